#include "daemon/reduce/pass.h"

#include <stdlib.h>

enum {
    PRODUCT_OUTPUT_WORDS = 2, /* a pair of doubles */
    TILES_BETWEEN_PAUSES = 4096,
    ALL_EXACT_COPIES = 32, /* 18 KiB, shared among the sums: more would cost a GPU teams */
};

/* In words, but for the exact sums. */
struct tally_needs {
    size_t exact_sums, sums, maxima, scratch, output;
    double cost;
};

struct pass {
    struct elements *elements;
    unsigned workers;
    bool is_cuda;
    unsigned exact_copies; /* on CUDA: see exact.cuh */
    unsigned count, setting_count;
    struct tally *tallies[MAX_TALLIES];
    u64 records[MAX_TALLIES][RECORD_KEYS]; /* the best so far, of extremes that have them */
    struct tally_needs total;
    struct kernel_tallies in_kernel;
    struct tallies_args args;
    struct walk_order order;
};

static bool has_record(const struct tally *tally)
{
    return tally->kind == TALLY_EXTREME && (tally->parts > 1 || tally->flags & TALLY_INDEXED);
}

static struct tally_needs needs_of(const struct pass *pass, const struct tally *tally)
{
    size_t counters = HISTOGRAM_FIRST_BIN + (size_t)tally->setting.histogram.bins;
    size_t digits = EXACT_WORDS * (pass->is_cuda ? pass->exact_copies : 1);
    switch (tally->kind) {
    case TALLY_COUNT:
        return (struct tally_needs){.sums = 1, .cost = 2};
    case TALLY_SUM:
        return (struct tally_needs){.exact_sums = 1, .scratch = digits, .cost = 15};
    case TALLY_SQUARES:
        return (struct tally_needs){.exact_sums = SQUARES_SUMS,
                                    .scratch = SQUARES_SUMS * digits,
                                    .cost = 35.0 * tally->parts};
    case TALLY_EXTREME:
        if (has_record(tally))
            return (struct tally_needs){.sums = RECORD_WORDS * pass->workers, .cost = 15};
        return (struct tally_needs){.maxima = 1, .cost = 6};
    case TALLY_PRODUCT:
        return (struct tally_needs){
            .sums = 1, .maxima = FACTOR_KINDS, .output = PRODUCT_OUTPUT_WORDS, .cost = 40};
    case TALLY_SPAN:
        return (struct tally_needs){.maxima = SEEN_WORDS, .cost = 20};
    case TALLY_HISTOGRAM:
        return (struct tally_needs){.sums = counters,
                                    .scratch =
                                        tally->setting.histogram.in_scratch ? counters / 2 + 1 : 0,
                                    .cost = 40};
    case TALLY_WINDOW:
        if (tally_is_listing(tally))
            return (struct tally_needs){.cost = 20};
        return (struct tally_needs){
            .sums = WINDOW_BINS, .maxima = SEEN_WORDS, .scratch = WINDOW_BINS / 2, .cost = 20};
    case TALLY_KEY_SET:
        break;
    }
    return (struct tally_needs){.cost = 150};
}

/* Says whether there was room. Places count from the start of their own kind of word for now. */
static bool admit(struct pass *pass, struct tally *tally)
{
    struct tally_needs needs = needs_of(pass, tally), *total = &pass->total;
    if (pass->count == MAX_TALLIES ||
        (tally->has_setting && pass->setting_count == MAX_TALLY_SETTINGS) ||
        (pass->count && total->sums + needs.sums > LAUNCH_MAX_WORDS * 3 / 4) ||
        (pass->count &&
         (total->scratch + needs.scratch) * sizeof(u64) > walk_scratch_limit(pass->elements)))
        return false;

    pass->args.places[pass->count] = (struct tally_place){
        .sums_at = (u32)(needs.exact_sums ? total->exact_sums * EXACT_WORDS : total->sums),
        .maxima_at = (u32)total->maxima,
        .scratch_at = (u32)total->scratch,
        .output_at = (u32)total->output};
    total->exact_sums += needs.exact_sums;
    total->sums += needs.sums;
    total->maxima += needs.maxima;
    total->scratch += needs.scratch;
    total->output += needs.output;
    total->cost += needs.cost * (tally->parts ? tally->parts : 1);

    kernel_tallies_add(&pass->in_kernel, tally, tally->has_setting ? pass->setting_count : 0,
                       &pass->order);
    if (tally->has_setting)
        pass->args.settings[pass->setting_count++] = tally->setting;
    number_set_integer(&tally->number, 1);
    pass->tallies[pass->count++] = tally;
    return true;
}

/* ---- While it runs ---- */

static bool keys_are_better(const u64 *keys, const u64 *than)
{
    for (int i = 0; i < RECORD_KEYS; i++)
        if (keys[i] != than[i])
            return keys[i] > than[i];
    return false;
}

/* Records do not add, so each worker has its own, which is taken after every step. */
static void take_records(void *context)
{
    struct pass *pass = context;
    for (unsigned i = 0; i < pass->count; i++) {
        u64 *record = pass->order.words + pass->args.places[i].sums_at;
        u64 *best = pass->records[i];
        for (unsigned worker = 0; has_record(pass->tallies[i]) && worker < pass->workers;
             worker++) {
            if (keys_are_better(record + 1, best))
                memcpy(best, record + 1, RECORD_KEYS * sizeof *best);
            memset(record, 0, RECORD_WORDS * sizeof *record);
            record += RECORD_WORDS;
        }
    }
}

static gpuq_status multiply_tiles(struct pass *pass, unsigned number, const double *outputs,
                                  uint64_t tiles, gpuq_error *err)
{
    const struct tally_place *place = &pass->args.places[number];
    struct dyadic *product = &pass->tallies[number]->number.exact, high, low;
    for (uint64_t tile = 0; tile < tiles; tile++) {
        const double *pair = outputs + tile * pass->total.output + place->output_at;
        dyadic_set_double(&high, pair[0]);
        dyadic_set_double(&low, pair[1]);
        dyadic_add(&high, &high, &low);
        dyadic_multiply(product, product, &high);
        dyadic_shorten(product);
        if ((tile + 1) % TILES_BETWEEN_PAUSES == 0)
            TRY(job_pause(pass->elements->job, err));
    }
    return GPUQ_OK;
}

static gpuq_status take_products(void *context, const double *outputs, uint64_t tiles,
                                 gpuq_error *err)
{
    struct pass *pass = context;
    for (unsigned i = 0; i < pass->count; i++)
        if (pass->tallies[i]->kind == TALLY_PRODUCT)
            TRY(multiply_tiles(pass, i, outputs, tiles, err));
    return GPUQ_OK;
}

/* ---- Results ---- */

static void add_exact_sum(struct number *number, const u64 *words, int power)
{
    struct dyadic sum;
    dyadic_set_digits(&sum, words, EXACT_DIGITS, 32, DYADIC_LEAST_POWER + power);
    dyadic_add(&number->exact, &number->exact, &sum);
    number->not_finite += sum_not_finite(words[EXACT_NANS] || words[EXACT_POSITIVE_INFINITIES],
                                         words[EXACT_NANS] || words[EXACT_NEGATIVE_INFINITIES]);
}

static void read_sum(struct tally *tally, const u64 *words)
{
    number_set_double(&tally->number, 0);
    tally->number.is_integer = tally->is_integer;
    add_exact_sum(&tally->number, words, 0);
    if (tally->kind == TALLY_SQUARES) {
        add_exact_sum(&tally->number, words + SQUARES_TINY * EXACT_WORDS, -2 * SQUARES_SCALE);
        add_exact_sum(&tally->number, words + SQUARES_HUGE * EXACT_WORDS, 2 * SQUARES_SCALE);
    }
}

static void read_product(struct tally *tally, i64 exponent, const u64 *seen)
{
    struct number *product = &tally->number;
    double sign = product->exact.negative ? -1 : 1;
    product->exact.power += exponent;
    if (seen[FACTOR_NAN] || (seen[FACTOR_ZERO] && seen[FACTOR_INFINITY]))
        number_set_double(product, NAN);
    else if (seen[FACTOR_ZERO] || seen[FACTOR_INFINITY])
        number_set_double(product, sign * (seen[FACTOR_ZERO] ? 0 : INFINITY));
    product->is_integer = tally->is_integer;
}

static gpuq_status read_tally(const struct pass *pass, unsigned number, gpuq_error *err)
{
    struct tally *tally = pass->tallies[number];
    const u64 *sums = pass->order.words + pass->args.places[number].sums_at;
    const u64 *maxima = pass->order.words + pass->args.places[number].maxima_at;
    const struct tally_needs needs = needs_of(pass, tally);
    if (tally->kind == TALLY_COUNT)
        tally->count = sums[0];
    if (tally->kind == TALLY_SUM || tally->kind == TALLY_SQUARES)
        read_sum(tally, sums);
    if (tally->kind == TALLY_PRODUCT)
        read_product(tally, (i64)sums[0], maxima);
    if (tally->kind == TALLY_EXTREME) {
        tally_set_extreme(tally, has_record(tally) ? pass->records[number] : maxima);
        tally->position = ~pass->records[number][tally->parts];
    }
    if ((tally->kind == TALLY_SPAN || tally->kind == TALLY_WINDOW) && needs.maxima)
        memcpy(tally->seen, maxima, sizeof tally->seen);
    if ((tally->kind == TALLY_HISTOGRAM || tally->kind == TALLY_WINDOW) && needs.sums) {
        size_t size = needs.sums * sizeof *sums;
        if (!(tally->counts = malloc(size)))
            return error_no_memory(err, "a histogram");
        memcpy(tally->counts, sums, size);
    }
    return GPUQ_OK;
}

/* ---- Running ---- */

static void describe(void *context, struct kernel_code *code)
{
    const struct pass *pass = context;
    kernel_tallies_describe(&pass->in_kernel, code);
    struct text *out = code_definitions(code);
    text_printf(out, "#define EXACT_COPIES (WARP > 1 ? %u : 1)\n#define PRODUCTS(X)",
                pass->exact_copies);
    for (unsigned i = 0; i < pass->count; i++)
        if (pass->tallies[i]->kind == TALLY_PRODUCT)
            text_printf(out, " X(%u)", i);
    text_add(out, "\n");
}

static void complete_order(struct pass *pass)
{
    const struct tally_needs *total = &pass->total;
    struct walk_order *order = &pass->order;
    size_t exact_words = total->exact_sums * EXACT_WORDS;
    for (unsigned i = 0; i < pass->count; i++) {
        struct tally_place *place = &pass->args.places[i];
        if (!needs_of(pass, pass->tallies[i]).exact_sums)
            place->sums_at += (u32)exact_words;
        place->maxima_at += (u32)(exact_words + total->sums);
    }

    order->cost = total->cost;
    order->scratch_bytes = total->scratch * sizeof(u64);
    order->layout = (struct word_layout){total->exact_sums, total->sums, total->maxima};
    order->output_words = pass->args.output_words = total->output;
}

static unsigned choose_exact_copies(const struct pass *pass, const struct tally *tally)
{
    size_t sums = 0;
    for (; tally; tally = tally->next)
        sums += needs_of(pass, tally).exact_sums;
    unsigned copies = ALL_EXACT_COPIES;
    while (copies > 1 && copies * sums > ALL_EXACT_COPIES)
        copies /= 2;
    return copies;
}

/* Runs as many tallies from *next on as fit, and moves *next past them. */
static gpuq_status run_some(struct pass *pass, struct tally **next, gpuq_error *err)
{
    pass->exact_copies = choose_exact_copies(pass, *next);
    while (*next && admit(pass, *next))
        *next = (*next)->next;
    complete_order(pass);
    pass->order.words = calloc(word_layout_size(&pass->order.layout), sizeof(u64));
    if (!pass->order.words)
        return error_no_memory(err, "a pass's results");
    TRY(walk_run(pass->elements, &pass->order, err));
    for (unsigned i = 0; i < pass->count; i++)
        TRY(read_tally(pass, i, err));
    return GPUQ_OK;
}

gpuq_status pass_run(struct tally_list *list, struct buffer *work, gpuq_error *err)
{
    gpuq_status status = GPUQ_OK;
    for (struct tally *next = list->first; next && status == GPUQ_OK;) {
        struct pass pass = {.elements = list->elements,
                            .workers = pool_of(list->elements->job)->workers,
                            .is_cuda = pool_of(list->elements->job)->backend == BACKEND_CUDA,
                            .total = {.maxima = WALK_OWN_MAXIMA},
                            .order = {.file = "daemon/reduce/tallies.cu",
                                      .args = &pass.args.walk,
                                      .args_size = sizeof pass.args,
                                      .work = work,
                                      .context = &pass,
                                      .describe = describe,
                                      .on_step = take_records,
                                      .on_outputs = take_products}};
        status = run_some(&pass, &next, err);
        free(pass.order.words);
    }
    return status;
}

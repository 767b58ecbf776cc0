/* Doubles are mapped to 64-bit keys in the same order. A pass counts the keys of a window in
 * WINDOW_BINS bins, and the next window is the bin that holds the wanted rank, cut down to the
 * least and greatest key seen, which ends a run of equal values at once. When few keys are left, a
 * pass lists them and the host narrows down the rest. A wide integer is found one part after
 * another. */
#include "daemon/reduce/select.h"

#include "daemon/reduce/pass.h"

#include <stdlib.h>

#define KEY_OF_INFINITY 0xfff0000000000000ULL

enum {
    /* A list should cost the host less than a further pass costs the workers. */
    ELEMENTS_PER_LISTED_KEY = 2048,
    SHORTEST_LIST_LIMIT = 1 << 12,
    LONGEST_LIST_LIMIT = 1 << 16,
    USUAL_FURTHER_PASSES = 2,
};

/* The search for one order statistic. */
struct rank_search {
    expr_id value;
    unsigned parts; /* 0 once it is over, or if it is not needed */
    struct window_setting window;
    uint64_t rank, population; /* within the window */
    struct tally *tally;       /* of the pass in hand */
    struct number found;
};

/* A quantile lies `fraction` of the way from one order statistic to the next. */
struct selection {
    struct reducer *reducer;
    struct dyadic fraction;
    struct rank_search searches[2];
};

static void set_window(struct window_setting *window, u64 low, u64 high)
{
    window->low = low;
    window->span = high - low;
    for (window->shift = 0; window->span >> window->shift >= WINDOW_BINS;)
        window->shift++;
}

/* Everything but NaN. */
static void open_window(struct window_setting *window)
{
    set_window(window, ~KEY_OF_INFINITY, KEY_OF_INFINITY);
}

static double level_of(const struct reducer *reducer)
{
    return reducer->node.reducer == REDUCER_MEDIAN ? 0.5 : reducer->arguments[0];
}

gpuq_status select_plan(struct reducer *reducer, struct tally_list *list, gpuq_error *err)
{
    double level = level_of(reducer);
    if (!(level >= 0 && level <= 1))
        return error_set(err, GPUQ_ERR_INVALID, "a quantile must be from 0 to 1, not %.17g", level);
    unsigned walks = list->elements->walks_done + 1 + USUAL_FURTHER_PASSES;
    if (list->elements->walks_expected < walks)
        list->elements->walks_expected = walks;
    union tally_setting setting = {.window = {.part = 0}};
    open_window(&setting.window);
    return tallies_add(list, (struct tally_request){TALLY_WINDOW, reducer->node.a, 0, &setting},
                       &reducer->tally, err);
}

/* ---- Narrowing ---- */

static void take_part(struct rank_search *search, u64 key)
{
    struct window_setting *window = &search->window;
    double part = double_of_key(key);
    if (window->part + 1 < search->parts) {
        window->prefix[window->part++] = part;
        open_window(window);
        return;
    }
    number_set_double(&search->found, part);
    for (unsigned i = 0; i < window->part; i++) {
        struct dyadic earlier;
        dyadic_set_double(&earlier, window->prefix[i]);
        dyadic_add(&search->found.exact, &search->found.exact, &earlier);
    }
    search->parts = 0;
}

/* Says whether that settled a part. */
static bool narrow(struct rank_search *search, const u64 *counts, const u64 *seen)
{
    struct window_setting *window = &search->window;
    u64 least = ~seen[SEEN_LEAST], greatest = seen[SEEN_GREATEST];
    bool is_last_part = window->part + 1 == search->parts;
    if (is_last_part && search->rank == 0)
        greatest = least;
    else if (is_last_part && search->rank + 1 == search->population)
        least = greatest;

    u64 bin = 0;
    for (; bin + 1 < WINDOW_BINS && search->rank >= counts[bin]; bin++)
        search->rank -= counts[bin];
    search->population = counts[bin];
    u64 low = bin << window->shift, high = low | ((1ULL << window->shift) - 1);
    set_window(window, window->low + (low > least ? low : least),
               window->low + (high < greatest ? high : greatest));
    if (window->span)
        return false;
    take_part(search, window->low);
    return true;
}

/* `offsets` are the keys of the search's present window, less its low end. */
static void narrow_in_list(struct rank_search *search, const u64 *offsets, size_t count,
                           u64 *counts)
{
    const struct window_setting *window = &search->window;
    u64 list_low = window->low;
    for (bool settled = false; !settled;) {
        u64 seen[SEEN_WORDS] = {0}, low = window->low - list_low, span = window->span;
        memset(counts, 0, WINDOW_BINS * sizeof *counts);
        for (size_t i = 0; i < count; i++) {
            u64 offset = offsets[i] - low;
            if (offset > span)
                continue;
            counts[offset >> window->shift]++;
            seen[SEEN_GREATEST] = offset > seen[SEEN_GREATEST] ? offset : seen[SEEN_GREATEST];
            seen[SEEN_LEAST] = ~offset > seen[SEEN_LEAST] ? ~offset : seen[SEEN_LEAST];
        }
        settled = narrow(search, counts, seen);
    }
}

/* ---- Passes ---- */

struct selector {
    struct elements *elements;
    struct selection *selections;
    size_t search_count; /* two for each selection */
    struct tally_list list;
    struct buffer *lists;
    unsigned holder; /* of the lists */
    u64 *offsets;    /* one of them, joined */
    u64 *counts;     /* WINDOW_BINS of them, for narrowing that down */
};

static struct rank_search *search_at(const struct selector *selector, size_t i)
{
    return &selector->selections[i / 2].searches[i % 2];
}

static uint64_t list_limit(const struct elements *elements)
{
    uint64_t limit = elements->count / ELEMENTS_PER_LISTED_KEY;
    return limit < SHORTEST_LIST_LIMIT  ? SHORTEST_LIST_LIMIT
           : limit > LONGEST_LIST_LIMIT ? LONGEST_LIST_LIMIT
                                        : limit;
}

static gpuq_status plan_pass(struct selector *selector, gpuq_error *err)
{
    for (size_t i = 0; i < selector->search_count; i++) {
        struct rank_search *search = search_at(selector, i);
        search->tally = NULL;
        if (!search->parts)
            continue;
        /* With the count, a lone search uses the kernel of its first pass again. */
        const struct tally *count = selector->selections[i / 2].reducer->count;
        TRY(tallies_add(&selector->list,
                        (struct tally_request){TALLY_COUNT, count->value, count->flags, NULL},
                        &search->tally, err));
        union tally_setting setting = {.window = search->window};
        if (search->population <= list_limit(selector->elements))
            setting.window.list_size = (u32)search->population;
        TRY(tallies_add(&selector->list,
                        (struct tally_request){TALLY_WINDOW, search->value, 0, &setting},
                        &search->tally, err));
    }
    return GPUQ_OK;
}

static gpuq_status make_lists(struct selector *selector, gpuq_error *err)
{
    uint64_t words = 0;
    for (struct tally *tally = selector->list.first; tally; tally = tally->next) {
        if (tally == selector->list.first || selector->holder != POOL_ALL_WORKERS)
            selector->holder = elements_holder(selector->elements, &tally->value, 1);
        if (tally_is_listing(tally)) {
            tally->setting.window.list_at = (u32)words;
            words += 1 + tally->setting.window.list_size;
        }
    }
    if (!words)
        return GPUQ_OK;
    TRY(pool_alloc_on(selector->elements->job, selector->holder, words * sizeof(u64),
                      &selector->lists, err));
    return pool_zero(selector->elements->job, selector->lists, err);
}

/* A list is its length and then its keys. `moves` and `lengths` have room for each worker. */
static gpuq_status gather_list(struct selector *selector, const struct window_setting *window,
                               struct pool_move *moves, u64 *lengths, gpuq_error *err)
{
    struct job *job = selector->elements->job;
    bool is_on_all = selector->holder == POOL_ALL_WORKERS;
    unsigned count = is_on_all ? pool_of(job)->workers : 1;
    for (unsigned i = 0; i < count; i++)
        moves[i] = (struct pool_move){.from = {selector->lists, is_on_all ? i : selector->holder,
                                               window->list_at * sizeof(u64)},
                                      .size = sizeof(u64)};
    TRY(pool_gather(job, moves, count, lengths, err));
    u64 total = 0;
    for (unsigned i = 0; i < count; i++) {
        moves[i].from.offset += sizeof(u64);
        moves[i].size = lengths[i] * sizeof(u64);
        total += lengths[i];
    }
    if (total != window->list_size)
        return error_set(err, GPUQ_ERR_INTERNAL, "two passes over the elements disagree");
    return pool_gather(job, moves, count, selector->offsets, err);
}

/* Joins the workers' lists in `offsets`. */
static gpuq_status read_list(struct selector *selector, const struct window_setting *window,
                             gpuq_error *err)
{
    unsigned workers = pool_of(selector->elements->job)->workers;
    struct pool_move *moves = calloc(workers, sizeof *moves);
    u64 *lengths = calloc(workers, sizeof *lengths);
    gpuq_status status = moves && lengths ? gather_list(selector, window, moves, lengths, err)
                                          : error_no_memory(err, "a list of workers");
    free(moves);
    free(lengths);
    return status;
}

static gpuq_status run_pass(struct selector *selector, gpuq_error *err)
{
    TRY(make_lists(selector, err));
    TRY(pass_run(&selector->list, selector->lists, err));
    const struct tally *in_offsets = NULL;
    for (size_t i = 0; i < selector->search_count; i++) {
        struct rank_search *search = search_at(selector, i);
        struct tally *tally = search->tally;
        if (tally && tally_is_listing(tally)) {
            if (tally != in_offsets)
                TRY(read_list(selector, &tally->setting.window, err));
            in_offsets = tally;
            narrow_in_list(search, selector->offsets, tally->setting.window.list_size,
                           selector->counts);
        } else if (tally) {
            narrow(search, tally->counts, tally->seen);
        }
    }
    return GPUQ_OK;
}

static gpuq_status run_passes(struct selector *selector, gpuq_error *err)
{
    for (;;) {
        TRY(plan_pass(selector, err));
        if (!selector->list.first)
            return GPUQ_OK;
        TRY(run_pass(selector, err));
        tallies_clear(&selector->list);
        pool_free(selector->lists);
        selector->lists = NULL;
    }
}

/* ---- Quantiles ---- */

static void begin_selection(struct selection *selection, struct reducer *reducer)
{
    const struct tally *first = reducer->tally;
    uint64_t count = 0;
    for (size_t bin = 0; bin < WINDOW_BINS; bin++)
        count += first->counts[bin];
    selection->reducer = reducer;
    if (!count || count != reducer->count->count) {
        number_set_double(&selection->searches[0].found, NAN);
        return;
    }

    struct dyadic position, whole;
    dyadic_set_double(&position, level_of(reducer));
    dyadic_set(&whole, count - 1);
    dyadic_multiply(&position, &position, &whole);
    uint64_t rank = dyadic_bits(&position, 0);
    dyadic_set(&whole, rank);
    dyadic_subtract(&selection->fraction, &position, &whole);
    for (unsigned i = 0; i < (dyadic_sign(&selection->fraction) ? 2U : 1U); i++) {
        struct rank_search *search = &selection->searches[i];
        search->value = first->value;
        search->parts = first->parts;
        search->window = first->setting.window;
        search->rank = rank + i;
        search->population = count;
        narrow(search, first->counts, first->seen);
    }
}

static void end_selection(const struct selection *selection)
{
    const struct number *below = &selection->searches[0].found;
    const struct number *above = &selection->searches[1].found;
    struct number *value = &selection->reducer->value;
    number_copy(value, below);
    if (!dyadic_sign(&selection->fraction))
        return;
    value->not_finite += above->not_finite;
    struct dyadic step;
    dyadic_subtract(&step, &above->exact, &below->exact);
    dyadic_multiply(&step, &step, &selection->fraction);
    dyadic_add(&value->exact, &value->exact, &step);
}

gpuq_status select_finish(struct elements *elements, struct reducer *reducers, size_t count,
                          gpuq_error *err)
{
    size_t selecting = 0;
    for (size_t i = 0; i < count; i++)
        selecting += reducer_selects(&reducers[i]);
    if (!selecting)
        return GPUQ_OK;

    struct selector selector = {.elements = elements,
                                .selections = calloc(selecting, sizeof(struct selection)),
                                .search_count = 2 * selecting,
                                .list = {.elements = elements},
                                .offsets = malloc((1 + list_limit(elements)) * sizeof(u64)),
                                .counts = malloc(WINDOW_BINS * sizeof(u64))};
    gpuq_status status = GPUQ_OK;
    if (!selector.selections || !selector.offsets || !selector.counts)
        status = error_no_memory(err, "quantiles");
    for (size_t i = 0, next = 0; i < count && status == GPUQ_OK; i++)
        if (reducer_selects(&reducers[i]))
            begin_selection(&selector.selections[next++], &reducers[i]);
    if (status == GPUQ_OK)
        status = run_passes(&selector, err);
    for (size_t i = 0; i < selecting && status == GPUQ_OK; i++)
        end_selection(&selector.selections[i]);

    tallies_clear(&selector.list);
    pool_free(selector.lists);
    free(selector.selections);
    free(selector.offsets);
    free(selector.counts);
    return status;
}

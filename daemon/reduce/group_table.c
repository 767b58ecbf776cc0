#include "daemon/reduce/group_table.h"

#include "daemon/reduce/merge.h"

#include <stdlib.h>

enum {
    COLUMN_COST = 60,
    MOST_COPIES = 32, /* one for each thread of a warp */
    COPIES_BYTES = 16 << 10,
    READ_SLICE_WORDS = 128 << 10,
};

static bool is_wide_extreme(const struct tally *tally)
{
    return tally->kind == TALLY_EXTREME && tally->parts > 1;
}

gpuq_status group_table_plan(struct group_table *table, const struct tally_list *columns,
                             struct tally_list *survey, gpuq_error *err)
{
    table->elements = columns->elements;
    for (struct tally *tally = columns->first; tally; tally = tally->next) {
        if (table->column_count == MAX_TALLIES)
            return error_set(err, GPUQ_ERR_LIMIT,
                             "--axis and --by take %d sums, counts and extremes at most",
                             MAX_TALLIES);
        struct tally **surveys = table->columns[table->column_count].surveys;
        table->columns[table->column_count++].tally = tally;
        struct tally_request span = {TALLY_SPAN, tally->value, tally->flags, NULL};
        struct tally_request least = {TALLY_EXTREME, tally->value, TALLY_LEAST, NULL};
        struct tally_request greatest = {TALLY_EXTREME, tally->value, 0, NULL};
        if (tally->kind == TALLY_SUM)
            TRY(tallies_add(survey, span, &surveys[0], err));
        if (is_wide_extreme(tally)) {
            TRY(tallies_add(survey, least, &surveys[0], err));
            TRY(tallies_add(survey, greatest, &surveys[1], err));
        }
    }
    return GPUQ_OK;
}

void group_table_close(struct group_table *table)
{
    pool_free(table->buffer);
    free(table->rows);
}

/* ---- The layout of a row ---- */

static u32 bit_position(u64 double_bits)
{
    return (u32)(ilogb(double_of_bits(double_bits)) - DYADIC_LEAST_POWER);
}

static void fit_digits(struct column *column, const u64 *seen, u32 digit_bits)
{
    column->digits = 1;
    if (!seen[SEEN_GREATEST])
        return;
    column->lowest_bit = bit_position(~seen[SEEN_LEAST]);
    column->digits += (bit_position(seen[SEEN_GREATEST]) - column->lowest_bit) / digit_bits;
}

static gpuq_status fit_wide_extreme(struct column *column, struct tally *const *surveys,
                                    gpuq_error *err)
{
    const struct dyadic *least = &surveys[0]->number.exact;
    struct dyadic span;
    dyadic_subtract(&span, &surveys[1]->number.exact, least);
    if (dyadic_length(&span) > 64)
        return error_set(err, GPUQ_ERR_LIMIT,
                         "with --axis or --by, min and max take integers that differ by less than "
                         "2^64; float(x) rounds them instead");
    column->base = least->negative ? -dyadic_bits(least, 0) : dyadic_bits(least, 0);
    return GPUQ_OK;
}

static gpuq_status lay_out(struct group_table *table, const struct grouping *grouping,
                           gpuq_error *err)
{
    /* An element puts MAX_PARTS doubles at most into a row, and a word has a sign. */
    u32 count_bits = 64 - (u32)__builtin_clzll(grouping->most_elements * MAX_PARTS | 1);
    struct table_shape *shape = &table->args.table;
    *shape = (struct table_shape){.entries = grouping->entries, .digit_bits = 62 - count_bits};
    for (unsigned i = 0; i < table->column_count; i++) {
        enum tally_kind kind = table->columns[i].tally->kind;
        struct column *column = &table->args.columns[i];
        column->at = shape->row_sums;
        if (kind == TALLY_SUM)
            fit_digits(column, table->columns[i].surveys[0]->seen, shape->digit_bits);
        shape->row_sums += kind == TALLY_COUNT ? 1 : column->digits;
    }
    shape->row_words = shape->row_sums;
    for (unsigned i = 0; i < table->column_count; i++) {
        const struct tally *tally = table->columns[i].tally;
        struct column *column = &table->args.columns[i];
        if (tally->kind == TALLY_EXTREME)
            column->at = shape->row_words++;
        if (is_wide_extreme(tally))
            TRY(fit_wide_extreme(column, table->columns[i].surveys, err));
        if (tally->kind == TALLY_SUM && table->columns[i].surveys[0]->seen[SEEN_NOT_FINITE]) {
            column->not_finite_at = shape->row_words;
            shape->row_words += 2;
        }
    }
    return GPUQ_OK;
}

/* ---- Filling ---- */

static uint64_t table_words(const struct group_table *table)
{
    return (uint64_t)table->args.table.entries * table->args.table.row_words;
}

/* Gives the bytes that they take. */
static size_t choose_copies(struct group_table *table)
{
    size_t copy_bytes = (table_words(table) | 1) * sizeof(u64);
    u32 *copies = &table->args.copies;
    *copies = copy_bytes <= walk_scratch_limit(table->elements);
    while (*copies && *copies < MOST_COPIES && *copies < pool_of(table->elements->job)->team &&
           2 * *copies * copy_bytes <= COPIES_BYTES)
        *copies *= 2;
    return *copies * copy_bytes;
}

struct groups_kernel {
    struct kernel_tallies columns;
    bool is_in_scratch;
    unsigned key_value, key_parts;
};

static void describe(void *context, struct kernel_code *code)
{
    const struct groups_kernel *kernel = context;
    kernel_tallies_describe(&kernel->columns, code);
    code_set(code, "IN_SCRATCH", kernel->is_in_scratch);
    code_set(code, "KEY_VALUE", (int)kernel->key_value);
    code_set(code, "KEY_PARTS", (int)kernel->key_parts);
}

static gpuq_status walk_groups(struct group_table *table, const struct grouping *grouping,
                               gpuq_error *err)
{
    struct groups_args *args = &table->args;
    args->stride = grouping->stride;
    args->period = grouping->stride * grouping->most_elements;
    args->least_key = (u64)grouping->least_key;
    args->keys_are_sparse = grouping->sparse_keys != NULL;
    u64 words[WALK_OWN_MAXIMA] = {0};
    struct groups_kernel kernel = {.key_parts = elements_parts(table->elements, grouping->key)};
    struct walk_order order = {.file = "daemon/reduce/groups.cu",
                               .cost = COLUMN_COST * (1.0 + table->column_count),
                               .args = &args->walk,
                               .args_size = sizeof *args,
                               .work = table->buffer,
                               .scratch_bytes = choose_copies(table),
                               .layout = {.maxima = WALK_OWN_MAXIMA},
                               .words = words,
                               .context = &kernel,
                               .describe = describe};
    kernel.is_in_scratch = args->copies != 0;
    kernel.key_value = walk_value(&order, grouping->key);
    for (unsigned i = 0; i < table->column_count; i++)
        kernel_tallies_add(&kernel.columns, table->columns[i].tally, 0, &order);
    return walk_run(table->elements, &order, err);
}

static unsigned choose_holder(const struct group_table *table, const struct grouping *grouping)
{
    expr_id values[1 + MAX_TALLIES] = {grouping->key};
    for (unsigned i = 0; i < table->column_count; i++)
        values[1 + i] = table->columns[i].tally->value;
    return elements_holder(table->elements, values, 1 + table->column_count);
}

gpuq_status group_table_fill(struct group_table *table, const struct grouping *grouping,
                             gpuq_error *err)
{
    struct job *job = table->elements->job;
    TRY(lay_out(table, grouping, err));
    uint64_t table_bytes = table_words(table) * sizeof(u64);
    uint64_t key_bytes = grouping->sparse_keys ? grouping->entries * sizeof(int64_t) : 0;
    unsigned holder = choose_holder(table, grouping);
    TRY(pool_alloc_on(job, holder, table_bytes + key_bytes, &table->buffer, err));
    TRY(pool_zero(job, table->buffer, err));
    TRY(pool_write(job, (struct place){table->buffer, POOL_ALL_WORKERS, table_bytes},
                   grouping->sparse_keys, key_bytes, err));
    TRY(walk_groups(table, grouping, err));
    return merge_workers(job, table->buffer, holder, table_words(table),
                         (struct merge_args){.table = table->args.table}, &table->merged, err);
}

/* ---- Reading ---- */

static gpuq_status fetch_rows(struct group_table *table, uint32_t first, gpuq_error *err)
{
    const struct table_shape *shape = &table->args.table;
    size_t row_bytes = shape->row_words * sizeof(u64);
    uint32_t most = READ_SLICE_WORDS / shape->row_words, left = shape->entries - first;
    table->first_row = first;
    table->row_count = left < most ? left : most;
    if (!table->rows && !(table->rows = calloc(table->row_count, row_bytes)))
        return error_no_memory(err, "a table of results");
    table->merged.offset = first * row_bytes;
    return pool_read(table->elements->job, table->merged, table->rows, table->row_count * row_bytes,
                     err);
}

static void read_cell(const struct group_table *table, unsigned number, const u64 *row)
{
    struct tally *tally = table->columns[number].tally;
    const struct column *column = &table->args.columns[number];
    const u64 *cell = row + column->at, *infinities = row + column->not_finite_at;
    if (tally->kind == TALLY_COUNT) {
        tally->count = *cell;
    } else if (tally->kind == TALLY_SUM) {
        tally->number.is_integer = tally->is_integer;
        tally->number.not_finite =
            column->not_finite_at ? sum_not_finite(infinities[0], infinities[1]) : 0;
        dyadic_set_digits(&tally->number.exact, cell, column->digits, table->args.table.digit_bits,
                          (int64_t)column->lowest_bit + DYADIC_LEAST_POWER);
    } else if (is_wide_extreme(tally)) {
        number_set_integer(&tally->number, tally->flags & TALLY_LEAST ? ~*cell : *cell);
        dyadic_add(&tally->number.exact, &tally->number.exact,
                   &table->columns[number].surveys[0]->number.exact);
    } else {
        tally_set_extreme(tally, cell);
    }
}

gpuq_status group_table_read(struct group_table *table, uint32_t entry, gpuq_error *err)
{
    if (entry >= table->first_row + table->row_count)
        TRY(fetch_rows(table, entry, err));
    const u64 *row = table->rows + (size_t)(entry - table->first_row) * table->args.table.row_words;
    for (unsigned i = 0; i < table->column_count; i++)
        read_cell(table, i, row);
    return GPUQ_OK;
}

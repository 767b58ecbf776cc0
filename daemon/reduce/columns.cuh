/* The columns of a table of groups. A kind K defines struct K_column, in which a lane gathers the
 * elements of one entry, and
 *
 *   K_begin(&state)
 *   K_clear(&state, lanes)
 *   K_add(&state, &cells, &value)
 *   K_flush(&state, &cells, lanes)      moves those lanes' state to the table */
#ifndef GPUQ_REDUCE_COLUMNS_CUH
#define GPUQ_REDUCE_COLUMNS_CUH

#include "daemon/device/exact.cuh"
#include "daemon/reduce/elements.cuh"

/* A column in the row of each lane's entry. */
struct cells {
    int parts, flags;
    const struct groups_args *args;
    const struct column *column;
    u64 *table; /* the worker's, or this thread's copy in the team's scratch */
    uword entry;
};

DEVICE u64 *cell_row(const struct cells *cells, int lane)
{
    return cells->table + LANE(cells->entry, lane) * cells->args->table.row_words;
}

DEVICE void cell_add(u64 *word, i64 amount)
{
    if (amount && IN_SCRATCH)
        team_accumulate(word, amount);
    else if (amount)
        atomic_add(word, (u64)amount);
}

DEVICE void cell_max(u64 *word, u64 value)
{
    if (atomic_read(word) >= value)
        return;
    if (IN_SCRATCH)
        team_max(word, value);
    else
        atomic_max(word, value);
}

struct count_column {
    uword count;
};

DEVICE void count_begin(struct count_column *state)
{
    state->count = uword_splat(0);
}

DEVICE void count_clear(struct count_column *state, mask lanes)
{
    state->count = uword_choose(lanes, uword_splat(0), state->count);
}

DEVICE void count_add(struct count_column *state, const struct cells *cells,
                      const struct value *value)
{
    state->count += uword_choose(value_counts(value, cells->flags), uword_splat(1), uword_splat(0));
}

DEVICE void count_flush(struct count_column *state, const struct cells *cells, mask lanes)
{
    FOR_LANES (lane)
        if (LANE(lanes, lane))
            cell_add(cell_row(cells, lane) + cells->column->at, (i64)LANE(state->count, lane));
}

/* A sum is digits of table.digit_bits in signed words, so narrow that no word can overflow. */
struct sum_column {
    struct exact pair;
};

OUTLINED void add_digits(u64 *row, const struct column *column, u32 digit_bits, double x)
{
    u64 bits = double_bits(x);
    struct exact_mantissa mantissa = exact_unpack(bits);
    if (!mantissa.is_finite) {
        if (x != -REAL_INFINITY)
            cell_max(row + column->not_finite_at, 1);
        if (x != REAL_INFINITY)
            cell_max(row + column->not_finite_at + 1, 1);
        return;
    }
    int offset = mantissa.position - (int)column->lowest_bit;
    u64 rest = offset < 0 ? mantissa.size >> -offset : mantissa.size;
    u32 last = column->digits - 1, position = offset < 0 ? 0 : (u32)offset;
    u32 digit = position / digit_bits < last ? position / digit_bits : last;
    for (u32 shift = position - digit * digit_bits; rest; digit++, shift = 0) {
        /* A partial sum may be larger than any element, so the last digit takes all that is left.
         */
        u64 amount = digit == last ? rest << shift : (rest << shift) & ((1ULL << digit_bits) - 1);
        cell_add(row + column->at + digit, (i64)(bits >> 63 ? -amount : amount));
        rest = digit == last ? 0 : rest >> (digit_bits - shift);
    }
}

DEVICE void add_lanes_digits(const struct cells *cells, real x)
{
    FOR_LANES (lane)
        if (LANE(x, lane) != 0)
            add_digits(cell_row(cells, lane), cells->column, cells->args->table.digit_bits,
                       LANE(x, lane));
}

DEVICE void sum_begin(struct sum_column *state)
{
    state->pair.high = state->pair.low = splat(0);
}

DEVICE void sum_clear(struct sum_column *state, mask lanes)
{
    state->pair.high = choose(lanes, splat(0), state->pair.high);
    state->pair.low = choose(lanes, splat(0), state->pair.low);
}

DEVICE void sum_add(struct sum_column *state, const struct cells *cells, const struct value *value)
{
    UNROLL
    for (int i = 0; i < cells->parts; i++) {
        real spilled;
        if (exact_hold(&state->pair, choose(value->kept, value->parts[i], splat(0)), &spilled))
            add_lanes_digits(cells, spilled);
    }
}

DEVICE void sum_flush(struct sum_column *state, const struct cells *cells, mask lanes)
{
    add_lanes_digits(cells, choose(lanes, state->pair.high, splat(0)));
    add_lanes_digits(cells, choose(lanes, state->pair.low, splat(0)));
}

/* The greatest extreme_key; for a wide integer, its distance from the column's base. */
struct extreme_column {
    uword key;
};

DEVICE void extreme_begin(struct extreme_column *state)
{
    state->key = uword_splat(0);
}

DEVICE void extreme_clear(struct extreme_column *state, mask lanes)
{
    state->key = uword_choose(lanes, uword_splat(0), state->key);
}

DEVICE void extreme_add(struct extreme_column *state, const struct cells *cells,
                        const struct value *value)
{
    uword key = extreme_key(value->rounded, cells->flags);
    if (cells->parts > 1) {
        uword distance = value->low_bits - cells->column->base;
        key = cells->flags & TALLY_LEAST ? ~distance : distance;
    }
    state->key = uword_choose(value->kept & (key > state->key), key, state->key);
}

DEVICE void extreme_flush(struct extreme_column *state, const struct cells *cells, mask lanes)
{
    FOR_LANES (lane)
        if (LANE(lanes, lane))
            cell_max(cell_row(cells, lane) + cells->column->at, LANE(state->key, lane));
}

#endif

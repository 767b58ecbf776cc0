/* A walk over the elements of some arrays and a range, giving the values of formulas at each.
 *
 *   FOR_TILES(tile)
 *       FOR_BATCHES(batch, &args->walk, tile)
 *           FOR_ITEMS(item) {
 *               struct element element;
 *               take_element(&element, &batch, item, frame, &args->walk, env);
 *
 * A batch is ITEMS elements for each lane. On CUDA a thread takes runs of RUN neighbours, of up to
 * 16 bytes. The compiled form loads a whole batch before it uses any, and the interpreted one loads
 * each element as it comes to it. A lane meets the same elements in the same order in both. Arrays
 * are padded to whole tiles, so loads need no bounds, and what lies past the end is merely not
 * kept.
 *
 * A kernel's GENERATED starts with WALK_GENERATED, which walk.c fills in. With HAS_INNER_INTEGRALS,
 * `filter` and `values` give one more result, which says that such an integral has missed its
 * tolerance. The compiled form also gets ARRAYS(X), as X(slot, buffer, dtype), and IS_LIGHT. */
#ifndef GPUQ_REDUCE_ELEMENTS_CUH
#define GPUQ_REDUCE_ELEMENTS_CUH

#include "daemon/device/dtypes.cuh"
#include "daemon/reduce/reduce_args.cuh"

#define WALK_GENERATED(X)                                                                          \
    X(SETTING, VARIABLE_COUNT)                                                                     \
    X(SETTING, RANGE_SLOT)                                                                         \
    X(SETTING, VALUE_COUNT)                                                                        \
    X(SETTING, HAS_FILTER)                                                                         \
    X(SETTING, HAS_INNER_INTEGRALS)                                                                \
    X(SETTING, CUDA_ITEMS)                                                                         \
    X(SETTING, CUDA_RUN)                                                                           \
    X(LIST, variable_sources)                                                                      \
    X(EXACT_FUNCTION, filter)                                                                      \
    X(EXACT_FUNCTION, values)

/* For tally_list.cuh. */
#define TALLIES_GENERATED(X)                                                                       \
    X(SETTING, TALLIES_IN_KERNEL)                                                                  \
    X(LIST, tally_kinds)                                                                           \
    X(LIST, tally_values)                                                                          \
    X(LIST, tally_parts)                                                                           \
    X(LIST, tally_flags)                                                                           \
    X(LIST, tally_settings)

#include "generated.h"

#define BATCH_ELEMENTS (TEAM * LANES * ITEMS)

#ifdef __CUDACC__

#if INTERPRETED
#define ITEMS CUDA_RUN
#else
#define ITEMS CUDA_ITEMS
#endif
#define RUN CUDA_RUN

template <class stored, int count> struct alignas(count * sizeof(stored)) run {
    stored items[count];
};

#define LANES_OF(stored) stored
#define RUN_OF(stored) run<stored, RUN>
#define RUN_ITEM(runs, item) (runs)[(item) / RUN].items[(item) % RUN]
#define PREFETCH(address)

DEVICE mask lanes_below(int count)
{
    return count > 0;
}

#else

#define ITEMS 1
#define RUN 1
#define LANES_OF(stored) __typeof__(stored __attribute__((vector_size(LANES * sizeof(stored)))))
#define RUN_OF LANES_OF
#define RUN_ITEM(runs, item) (runs)[item]
#define PREFETCH(address) __builtin_prefetch((const char *)(address) + 2048)

DEVICE mask lanes_below(int count)
{
    return lane_numbers() < (double)count;
}

#endif

/* A tally may hold back HELD_ITEMS, to work on them together. */
#if INTERPRETED
#define HELD_ITEMS 1
#define UNROLL_ITEMS NO_UNROLL
#else
#define HELD_ITEMS ITEMS
#define UNROLL_ITEMS UNROLL
#endif

struct element_batch {
    u64 index;    /* of this thread's first element */
    u64 position; /* the same within the shard */
    int left;     /* the elements from there to the end of the tile */
#if !INTERPRETED
#define DECLARE_RUNS(slot, buffer, dtype) RUN_OF(stored_##dtype) runs##slot[ITEMS / RUN];
    ARRAYS(DECLARE_RUNS)
#endif
};

/* From a thread's first element to the first lane of an item. */
DEVICE int item_offset(int item)
{
    return ITEMS == RUN ? item : item / RUN * (TEAM * LANES * RUN) + item % RUN;
}

DEVICE struct element_batch batch_first(const struct frame *frame, const struct walk *walk,
                                        u64 tile)
{
    u64 start = tile * walk->tile_elements, rest = walk->count - start;
    int own = team_rank() * RUN;
    struct element_batch batch = {0};
    batch.index = walk->first_index + start + own;
    batch.position = (tile - frame->base_tile) * walk->tile_elements + own;
    batch.left = (int)(rest < walk->tile_elements ? rest : walk->tile_elements) - own;
    return batch;
}

/* Says, alike for the whole team, whether there is such a batch. */
DEVICE int batch_load(struct element_batch *batch, const struct frame *frame)
{
    if (batch->left + team_rank() * RUN <= 0)
        return 0;
#if !INTERPRETED
#define LOAD_RUNS(slot, buffer, dtype)                                                             \
    UNROLL                                                                                         \
    for (int item = 0; item < ITEMS; item += RUN) {                                                \
        const stored_##dtype *first =                                                              \
            (const stored_##dtype *)frame->buffers[buffer] + batch->position + item_offset(item);  \
        PREFETCH(first);                                                                           \
        batch->runs##slot[item / RUN] = *(const RUN_OF(stored_##dtype) *)first;                    \
    }
    ARRAYS(LOAD_RUNS)
#endif
    return 1;
}

DEVICE void batch_advance(struct element_batch *batch)
{
    batch->index += BATCH_ELEMENTS;
    batch->position += BATCH_ELEMENTS;
    batch->left -= BATCH_ELEMENTS;
}

#define FOR_BATCHES(name, walk, tile)                                                              \
    NO_UNROLL                                                                                      \
    for (struct element_batch name = batch_first(frame, walk, tile); batch_load(&name, frame);     \
         batch_advance(&name))

#define FOR_ITEMS(item)                                                                            \
    UNROLL_ITEMS                                                                                   \
    for (int item = 0; item < ITEMS; item++)

struct element {
    int item;    /* of the HELD_ITEMS */
    mask kept;   /* it exists, and passes the filter */
    mask missed; /* an inner integral of the filter, or of a kept value, needs a second chance */
    uword index;
    real x[ROOM(VARIABLE_COUNT + 1, WALK_MAX_VARIABLES)];
    FAR_ARRAY(whole, wide_x, ROOM(VARIABLE_COUNT + 1, WALK_MAX_VARIABLES));
    real values[ROOM(VALUE_COUNT + 2, WALK_MAX_VALUES + 1)];
    FAR_ARRAY(whole, wide_values, ROOM(VALUE_COUNT + 1, WALK_MAX_VALUES));
};

/* Notes the first index of these lanes in one of the launch's maxima. */
DEVICE void note_first_index(u64 *word, mask lanes, uword index)
{
    if (any_lane(lanes))
        FOR_LANES (lane)
            if (LANE(lanes, lane) && *word < ~LANE(index, lane))
                atomic_max(word, ~LANE(index, lane));
}

/* Takes the host's values for the rows that it has mended. */
DEVICE void mend_element(struct element *element, const double *rows, u32 count)
{
    const u32 row_size = 2 + VALUE_COUNT;
    FOR_LANES (lane) {
        const double index = (double)LANE(element->index, lane);
        u32 first = 0;
        for (u32 end = LANE(element->missed, lane) ? count : 0; first < end;) {
            u32 middle = (first + end) / 2;
            if (rows[middle * row_size] < index)
                first = middle + 1;
            else
                end = middle;
        }
        const double *row = rows + first * row_size;
        if (!LANE(element->missed, lane) || first == count || row[0] != index)
            continue;
        LANE(element->missed, lane) = 0;
        LANE(element->kept, lane) = LANE(splat(row[1]) != 0.0, lane);
        UNROLL
        for (int i = 0; i < VALUE_COUNT; i++)
            LANE(element->values[i], lane) = row[2 + i];
    }
}

DEVICE void widen_arrays(struct element *element, const struct element_batch *batch, int item,
                         const struct frame *frame)
{
#if INTERPRETED
#define WIDEN(dtype)                                                                               \
    case FROM_##dtype: {                                                                           \
        const stored_##dtype *array = (const stored_##dtype *)frame->buffers[++buffer];            \
        LANES_OF(stored_##dtype) stored = *(const LANES_OF(stored_##dtype) *)(array + position);   \
        WIDEN_##dtype(stored, element->x[slot], element->wide_x[slot]);                            \
        break;                                                                                     \
    }
    const u64 position = batch->position + item_offset(item);
    NO_UNROLL
    for (int slot = 0, buffer = WORK_BUFFER; slot < VARIABLE_COUNT; slot++)
        switch (variable_sources(slot)) {
            STORED_TYPES(WIDEN)
        }
#else
#define WIDEN(slot, buffer, dtype)                                                                 \
    WIDEN_##dtype(RUN_ITEM(batch->runs##slot, item), element->x[slot], element->wide_x[slot]);
    ARRAYS(WIDEN)
#endif
}

DEVICE void take_element(struct element *element, const struct element_batch *batch, int item,
                         const struct frame *frame, const struct walk *walk, struct env env)
{
    real *x = element->x, *out = element->values;
    widen_arrays(element, batch, item, frame);
    if (RANGE_SLOT < VARIABLE_COUNT)
        x[RANGE_SLOT] =
            (double)(walk->range_first + (i64)batch->index) + (lane_numbers() + item_offset(item));

    mask kept = lanes_below(batch->left - item_offset(item));
    mask overflowed = no_lanes(), missed = no_lanes();
    if (HAS_FILTER) {
        overflowed = kept & filter(x, element->wide_x, env, out, element->wide_values);
        if (HAS_INNER_INTEGRALS)
            missed = kept & (out[1] != 0);
        kept = kept & (out[0] != 0);
    }
    if (VALUE_COUNT) {
        overflowed |= kept & values(x, element->wide_x, env, out, element->wide_values);
        if (HAS_INNER_INTEGRALS)
            missed |= kept & (out[VALUE_COUNT] != 0);
    }
    element->item = item % HELD_ITEMS;
    element->index = CONVERT(lane_numbers(), uword) + (batch->index + item_offset(item));
    element->kept = kept;
    element->missed = missed;
    note_first_index(frame->words + walk->overflow_at, overflowed, element->index);
    if (HAS_INNER_INTEGRALS && any_lane(missed)) {
        mend_element(element, (const double *)frame->input, walk->mended_rows);
        note_first_index(frame->words + walk->overflow_at + 1, element->missed, element->index);
    }
}

/* A value as a sum of doubles. A wide integer's magnitude is cut into parts of PART_BITS, each with
 * the integer's sign and the greatest first, so values compare as their lists of parts do. */
struct value {
    int item; /* of the HELD_ITEMS */
    int part_count;
    real parts[MAX_PARTS];
    real rounded;
    uword low_bits; /* of a whole number, in two's complement */
    mask kept;
    uword index;
};

DEVICE void split_wide(struct value *value, whole wide)
{
    uword high = uword_splat(0), low = uword_splat(0);
    UNROLL
    FOR_LANES (lane) {
        LANE(high, lane) = (u64)wide.lanes[lane].high;
        LANE(low, lane) = wide.lanes[lane].low;
    }
    value->low_bits = low;
    uword sign = sign_spread(high);
    high = (high ^ sign) + uword_choose(low == 0, -sign, uword_splat(0));
    low = (low ^ sign) - sign;

    const u64 part_mask = (1ULL << PART_BITS) - 1;
    const double part_unit = (double)(1ULL << PART_BITS);
    uword pieces[MAX_PARTS] = {low & part_mask,
                               (low >> PART_BITS | high << (64 - PART_BITS)) & part_mask,
                               high >> (2 * PART_BITS - 64)};
    double unit = 1;
    UNROLL
    for (int i = 0; i < MAX_PARTS; i++, unit *= part_unit)
        value->parts[MAX_PARTS - 1 - i] = small_integer_real((pieces[i] ^ sign) - sign) * unit;
    if (value->part_count < MAX_PARTS) {
        value->parts[0] = value->parts[1];
        value->parts[1] = value->parts[2];
    }
}

/* Formula `number`, which has that many parts; with none, a value that only counts. */
DEVICE void take_value(struct value *value, const struct element *element, int number, int parts,
                       int flags)
{
    value->item = element->item;
    value->part_count = parts;
    value->rounded = parts ? element->values[number] : splat(1);
    value->index = element->index;
    value->kept = element->kept;
    if (flags & TALLY_SKIPS_NAN)
        value->kept = value->kept & (value->rounded == value->rounded);
    value->parts[0] = value->rounded;
    value->low_bits = uword_splat(0);
    if (parts > 1)
        split_wide(value, element->wide_values[number]);
    else
        FOR_LANES (lane)
            LANE(value->low_bits, lane) = (u64)(i64)LANE(value->rounded, lane);
}

/* The value less `x`: exact where they are close, and always of the right sign. */
DEVICE real value_less(const struct value *value, real x)
{
    real difference = value->parts[0] - x;
    UNROLL
    for (int i = 1; i < MAX_PARTS; i++)
        if (i < value->part_count)
            difference += value->parts[i];
    return difference;
}

/* The kept lanes that a count with these flags takes. */
DEVICE mask value_counts(const struct value *value, int flags)
{
    if (flags & TALLY_NONZEROS)
        return value->kept & (value->rounded != 0);
    if (flags & TALLY_ZEROS)
        return value->kept & (value->rounded == 0);
    if (flags & TALLY_FRACTIONS)
        return value->kept & (value->rounded != real_floor(value->rounded));
    return value->kept;
}

/* Greatest for the extreme that the flags ask for, and for NaN greater still. Never 0. */
DEVICE uword extreme_key(real x, int flags)
{
    uword key = order_key(x);
    return uword_choose(x == x, flags & TALLY_LEAST ? ~key : key, uword_splat(~0ULL));
}

#endif

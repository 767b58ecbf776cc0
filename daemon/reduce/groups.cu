/* Sums, counts and extremes for each entry along an axis or for each key, exactly.
 *
 * Each worker has a whole table. A lane gathers in registers for as long as its elements belong to
 * one entry, and then adds integers to the table, so order plays no part. A small table would be
 * fought over, so each team then works on copies in its scratch (IN_SCRATCH).
 *
 * The columns are tallies, as tally_list.cuh describes. With --by, the key is value KEY_VALUE and
 * has KEY_PARTS parts; along an axis it has none. */
#define BUILT_FOR_TEAMS 256
#define GENERATED(X)                                                                               \
    WALK_GENERATED(X)                                                                              \
    TALLIES_GENERATED(X)                                                                           \
    X(SETTING, IN_SCRATCH)                                                                         \
    X(SETTING, KEY_VALUE)                                                                          \
    X(SETTING, KEY_PARTS)

#include "daemon/reduce/columns.cuh"

#define KINDS COLUMN_KINDS
#define STATE_TYPE(prefix) struct prefix##_column
#include "daemon/reduce/tally_list.cuh"

DEVICE u64 rank_of_key(const i64 *keys, u32 count, i64 key)
{
    u32 rank = 0;
    for (; count > 1; count -= count / 2)
        if (keys[rank + count / 2] <= key)
            rank += count / 2;
    return rank;
}

DEVICE uword entry_by_key(const struct element *element, const struct frame *frame,
                          const struct groups_args *args)
{
    struct value key;
    take_value(&key, element, KEY_VALUE, KEY_PARTS, 0);
    uword entry = key.low_bits;
    if (!args->keys_are_sparse)
        return entry - args->least_key;
    const i64 *keys =
        (const i64 *)frame->buffers[WORK_BUFFER] + (u64)args->table.entries * args->table.row_words;
    FOR_LANES (lane)
        LANE(entry, lane) = rank_of_key(keys, args->table.entries, (i64)LANE(entry, lane));
    return entry;
}

/* For whole numbers below 2^51, where a guess from the reciprocal is out by one at most. */
DEVICE real whole_quotient(real a, double b)
{
    real guess = real_floor(a * (1 / b)), rest = a - guess * b;
    return guess + choose(rest < 0, splat(-1), choose(rest >= b, splat(1), splat(0)));
}

DEVICE uword entry_along_axis(const struct element *element, const struct groups_args *args)
{
    double stride = (double)args->stride;
    real index = small_integer_real(element->index);
    real inner = index - whole_quotient(index, stride) * stride;
    real entry = whole_quotient(index, (double)args->period) * stride + inner;
    return real_bits(entry + 0x1p52) - double_bits(0x1p52);
}

DEVICE u32 table_words(const struct groups_args *args)
{
    return args->table.entries * args->table.row_words;
}

/* An odd distance between copies spreads them over the banks of shared memory. */
DEVICE u64 *scratch_copy(const struct frame *frame, const struct groups_args *args, u32 copy)
{
    return (u64 *)team_scratch(frame) + copy * (table_words(args) | 1);
}

DEVICE u64 *open_table(const struct frame *frame, const struct groups_args *args)
{
    if (!IN_SCRATCH)
        return (u64 *)frame->buffers[WORK_BUFFER];
    u64 *end = scratch_copy(frame, args, args->copies);
    for (u64 *word = scratch_copy(frame, args, 0) + team_rank(); word < end; word += TEAM)
        *word = 0;
    team_sync();
    return scratch_copy(frame, args, team_rank() & (args->copies - 1));
}

DEVICE void close_table(const struct frame *frame, const struct groups_args *args)
{
    if (!IN_SCRATCH)
        return;
    team_sync();
    u64 *table = (u64 *)frame->buffers[WORK_BUFFER];
    for (u32 i = team_rank(); i < table_words(args); i += TEAM) {
        int is_sum = table_word_is_sum(&args->table, i);
        u64 word = 0;
        for (u32 copy = 0; copy < args->copies; copy++)
            word = combine_word(is_sum, word, scratch_copy(frame, args, copy)[i]);
        if (word && is_sum)
            atomic_add(table + i, word);
        else if (word)
            atomic_max(table + i, word);
    }
}

#define CELLS(number, parts, flags)                                                                \
    const struct cells cells = {parts, flags, args, &args->columns[number], table, entry}

#define BEGIN(prefix, number, formula, parts, flags, setting)                                      \
    prefix##_begin(STATE_OF(prefix, number));

#define FLUSH(prefix, number, formula, parts, flags, setting)                                      \
    {                                                                                              \
        CELLS(number, parts, flags);                                                               \
        prefix##_flush(STATE_OF(prefix, number), &cells, leaving);                                 \
        prefix##_clear(STATE_OF(prefix, number), leaving);                                         \
    }

#define ADD(prefix, number, formula, parts, flags, setting)                                        \
    {                                                                                              \
        CELLS(number, parts, flags);                                                               \
        struct value value;                                                                        \
        take_value(&value, &element, formula, parts, flags);                                       \
        prefix##_add(STATE_OF(prefix, number), &cells, &value);                                    \
    }

#define NO_ENTRY (~0ULL)

KERNEL(struct groups_args)
{
    u64 *table = open_table(frame, args);
    uword entry = uword_splat(NO_ENTRY);
    DECLARE_TALLIES
    TALLIES(BEGIN)
    FOR_TILES (tile) {
        FOR_BATCHES (batch, &args->walk, tile) {
            FOR_ITEMS (item) {
                struct element element;
                take_element(&element, &batch, item, frame, &args->walk, env);
                uword own = KEY_PARTS ? entry_by_key(&element, frame, args)
                                      : entry_along_axis(&element, args);
                uword next = uword_choose(element.kept, own, entry);
                mask leaving = (next != entry) & (entry != NO_ENTRY);
                if (any_lane(leaving)) {
                    TALLIES(FLUSH)
                }
                entry = next;
                TALLIES(ADD)
            }
        }
    }
    mask leaving = entry != NO_ENTRY;
    TALLIES(FLUSH)
    close_table(frame, args);
}

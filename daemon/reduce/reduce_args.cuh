/* What the kernels of `reduce` and `eval` are told. Shared by host code and kernels. */
#ifndef GPUQ_REDUCE_REDUCE_ARGS_CUH
#define GPUQ_REDUCE_REDUCE_ARGS_CUH

#include "daemon/device/frame.cuh"

enum {
    WORK_BUFFER = 0, /* the kernel's own; the arrays follow */
    MAX_PARTS = 3,   /* the doubles that a value takes: see elements.cuh */
    PART_BITS = 48,
    MAX_TALLIES = 32,
    WALK_MAX_VALUES = MAX_TALLIES + 1,          /* and a key */
    WALK_MAX_VARIABLES = FRAME_MAX_BUFFERS + 1, /* the arrays, and a range */
};

/* The types of arrays, in the order of gpuq_dtype. */
#define STORED_TYPES(X)                                                                            \
    X(bool)                                                                                        \
    X(int8)                                                                                        \
    X(uint8)                                                                                       \
    X(int16)                                                                                       \
    X(uint16)                                                                                      \
    X(int32)                                                                                       \
    X(uint32)                                                                                      \
    X(int64)                                                                                       \
    X(uint64)                                                                                      \
    X(float16)                                                                                     \
    X(float32)                                                                                     \
    X(float64)

/* Where a walk takes a variable from: nowhere, an array of some type, or the range. */
enum variable_source {
    FROM_NOWHERE,
#define NAME_SOURCE(dtype) FROM_##dtype,
    STORED_TYPES(NAME_SOURCE)
#undef NAME_SOURCE
    FROM_RANGE,
};

/* Comes first in each kernel's arguments. */
struct walk {
    u64 first_index; /* of the element that starts tile 0 */
    u64 count;       /* of the elements from there on */
    i64 range_first; /* the range's variable at index 0 */
    u32 tile_elements;
    /* Two maxima: the complements of the first indices where an integer overflowed, and where an
     * inner integral missed its tolerance. */
    u32 overflow_at;
    u32 mended_rows; /* in frame->input, in order: each is its index, the filter, and the values */
};

/* ---- misses.cu ---- */

enum {
    MOST_MENDED_ROWS = 4096
};

/* The words are a count of rows, and room for the most: each is its index, and its variables. */
struct misses_args {
    struct walk walk;
    u64 last_index; /* that is listed */
};

/* ---- tallies.cu ---- */

/* Each kind of tally, with the prefix of its functions in kernels, and what it gives the host in a
 * struct tally. The first three are also columns of groups.cu. */
#define COLUMN_KINDS(X, with)                                                                      \
    X(TALLY_COUNT, count, with)     /* `count` */                                                  \
    X(TALLY_SUM, sum, with)         /* `number` */                                                 \
    X(TALLY_EXTREME, extreme, with) /* `number`, and if asked `position`, if anything was kept */
#define TALLY_KINDS(X, with)                                                                       \
    COLUMN_KINDS(X, with)                                                                          \
    X(TALLY_SQUARES, squares, with)     /* `number` */                                             \
    X(TALLY_PRODUCT, product, with)     /* `number` */                                             \
    X(TALLY_SPAN, span, with)           /* `seen` */                                               \
    X(TALLY_HISTOGRAM, histogram, with) /* `counts` */                                             \
    X(TALLY_WINDOW, window, with)       /* `counts` and `seen`, or a list in the work buffer */    \
    X(TALLY_KEY_SET, key_set, with)     /* a set in the work buffer */

enum tally_kind {
#define NAME_KIND(kind, prefix, unused) kind,
    TALLY_KINDS(NAME_KIND, )
#undef NAME_KIND
};

enum {
    TALLY_SKIPS_NAN = 1,
    TALLY_LEAST = 2,      /* an extreme is the minimum */
    TALLY_INDEXED = 4,    /* an extreme comes with its first index */
    TALLY_NONZEROS = 8,   /* a count is of these alone... */
    TALLY_ZEROS = 16,     /* ...or of these... */
    TALLY_FRACTIONS = 32, /* ...or of what is not a whole number */
};

enum {
    MAX_TALLY_SETTINGS = 8,
    WINDOW_BITS = 12,
    WINDOW_BINS = 1 << WINDOW_BITS,
    RECORD_KEYS = MAX_PARTS + 1,    /* an extreme's parts, and its index */
    RECORD_WORDS = 1 + RECORD_KEYS, /* a version comes first */
    SQUARES_SCALE = 600,
    BIN_FRACTION_BITS = 20,
};

/* The exact sums of a tally of squares. Values were multiplied by 2^SQUARES_SCALE for the second,
 * and divided by it for the third. */
enum {
    SQUARES_USUAL,
    SQUARES_TINY,
    SQUARES_HUGE,
    SQUARES_SUMS
};

/* The maxima of a product: 1 if there was such a factor. */
enum {
    FACTOR_ZERO,
    FACTOR_INFINITY,
    FACTOR_NAN,
    FACTOR_KINDS
};

/* The maxima of a window and of a span. */
enum {
    SEEN_GREATEST,
    SEEN_LEAST, /* complemented */
    SEEN_NOT_FINITE,
    SEEN_WORDS
};

/* A histogram's counts: these, and then its bins. */
enum {
    HISTOGRAM_BELOW,
    HISTOGRAM_ABOVE,
    HISTOGRAM_NANS,
    HISTOGRAM_FIRST_BIN
};

/* Edge i is (origin + i * step) * unit, but for the last. The unit is a power of two that keeps
 * the rest clear of overflow and underflow. */
struct histogram_setting {
    double origin, step, unit, last_edge;
    u32 bins;
    u32 doubt; /* how far rounding may move an edge or a value, in units of 2^-BIN_FRACTION_BITS */
    u32 in_scratch; /* whether each team has counts of its own */
};

#define HISTOGRAM_EDGE(setting, i) (((setting)->origin + (i) * (setting)->step) * (setting)->unit)

/* The values whose earlier parts are `prefix`, and whose next part has a key in low..low + span. */
struct window_setting {
    double prefix[MAX_PARTS - 1];
    u64 low, span;
    u32 part;
    u32 shift;     /* from a key less `low` to its bin */
    u32 list_at;   /* in the work buffer: a count and then keys... */
    u32 list_size; /* ...which, unless this is 0, are listed instead of counted in bins */
};

/* The work buffer holds keys less `least`: their count, room for a list of the most, and a hash set
 * of them. A free place in either is 0. */
struct key_set_setting {
    u64 least;
    u32 slot_bits;
    u32 most_keys; /* the set stops growing once it has more */
};

union tally_setting {
    struct histogram_setting histogram;
    struct window_setting window;
    struct key_set_setting key_set;
};

/* Offsets, in words. */
struct tally_place {
    u32 sums_at; /* its exact sums, if it has any */
    u32 maxima_at;
    u32 scratch_at;
    u32 output_at; /* within a tile's output */
};

struct tallies_args {
    struct walk walk;
    u64 output_words; /* of each tile */
    struct tally_place places[MAX_TALLIES];
    union tally_setting settings[MAX_TALLY_SETTINGS];
};

/* ---- groups.cu and merge.cu ---- */

/* Where a tally lies within an entry's row of words. */
struct column {
    u32 at;
    u32 digits;        /* of a sum */
    u32 lowest_bit;    /* of a sum's first digit, counted from 2^-1074 */
    u32 not_finite_at; /* two maxima: an infinity of each sign, or both for NaN */
    u64 base;          /* taken from a wide extreme, so that it fits a word */
};

/* A table has a row for each entry: words that are added, and then maxima. */
struct table_shape {
    u32 entries;
    u32 row_sums;
    u32 row_words;
    u32 digit_bits;
};

SHARED_FUNCTION int table_word_is_sum(const struct table_shape *table, u64 word)
{
    return word % table->row_words < table->row_sums;
}

SHARED_FUNCTION u64 combine_word(int is_sum, u64 a, u64 b)
{
    return is_sum ? a + b : a > b ? a : b;
}

/* The work buffer is the table, followed by the keys in order if they are sparse. */
struct groups_args {
    struct walk walk;
    struct table_shape table;
    u64 stride, period; /* of the axis, and the same times its length */
    u64 least_key;
    u32 keys_are_sparse;
    u32 copies; /* of the table in each team's scratch: 0 or a power of two */
    struct column columns[MAX_TALLIES];
};

enum {
    MERGE_TILE_WORDS = 4096
};

struct merge_args {
    struct table_shape table;
    struct key_set_setting key_set; /* one of the two is left zero */
    u64 first_word, word_count;
};

/* ---- eval.cu ---- */

enum narrowing {
    TO_BOOL,
    TO_INTEGER,
    TO_FLOAT
};

struct eval_args {
    struct walk walk;
    i64 least; /* of an integer type */
    u64 greatest;
    u64 misfit_at; /* as overflow_at, for a value that the type cannot hold */
};

#endif

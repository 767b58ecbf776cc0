#include "daemon/integrate/sampling/sobol.h"

#include "daemon/integrate/sampling/philox.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

enum {
    DIGITS = 52,
    FOR_SCRAMBLE = 0,
    FOR_SHIFTS = 1,
};

#define ONE 0x3ff0000000000000ULL

static const uint16_t joe_kuo[] = {
#include "daemon/integrate/sampling/joe_kuo.inc"
};

/* `count` is even. */
static void draw_digits(uint64_t seed, struct philox_block counter, u64 *out, unsigned count)
{
    for (unsigned i = 0; i < count; i += 2) {
        counter.words[0] = i;
        struct philox_block block = philox(counter, seed);
        out[i] = ((u64)block.words[0] << 32 | block.words[1]) >> (64 - DIGITS);
        out[i + 1] = ((u64)block.words[2] << 32 | block.words[3]) >> (64 - DIGITS);
    }
}

/* Bratley and Fox's recurrence. Returns the next dimension's entry. */
static const uint16_t *direction_numbers(const uint16_t *entry, u64 *directions)
{
    unsigned polynomial = entry[0], degree = 31 - (unsigned)__builtin_clz(polynomial);
    for (unsigned j = 0; j < SAMPLING_COLUMNS; j++) {
        if (j < degree) {
            directions[j] = (u64)(j ? entry[j] : 1) << (DIGITS - 1 - j);
            continue;
        }
        directions[j] = directions[j - degree] >> degree;
        for (unsigned back = 1; back <= degree; back++)
            directions[j] ^= directions[j - back] & -(u64)(polynomial >> (degree - back) & 1);
    }
    return entry + degree;
}

/* Each digit flips a random set of those below it. The last digit is left to the shift. */
static void scramble(struct sobol *sobol, unsigned k, const u64 *directions)
{
    u64 flips[DIGITS];
    draw_digits(sobol->seed, (struct philox_block){{0, k, 0, FOR_SCRAMBLE}}, flips, DIGITS);
    for (unsigned digit = 0; digit < DIGITS; digit++)
        flips[digit] = (flips[digit] & ((1ULL << digit) - 1) & ~1ULL) | 1ULL << digit;
    for (unsigned j = 0; j < SAMPLING_COLUMNS; j++) {
        u64 column = 0;
        for (u64 rest = directions[j]; rest; rest &= rest - 1)
            column ^= flips[__builtin_ctzll(rest)];
        sobol->columns[j * sobol->dims + k] = column;
    }
}

static bool has_cell_bit(const struct sobol *sobol, const u64 *row, unsigned bit)
{
    assert(sobol->dims > 0);
    return row[bit % sobol->dims] >> (DIGITS - 1 - bit / sobol->dims) & 1;
}

/* Clears the bit from `row` with the column that sets it. */
static void clear_cell_bit(const struct sobol *sobol, u64 *row, unsigned bit)
{
    const u64 *setter = sobol->columns + (SOBOL_CELL_SHIFT + bit) * sobol->dims;
    if (row != setter && has_cell_bit(sobol, row, bit))
        for (unsigned k = 0; k < sobol->dims; k++)
            row[k] ^= setter[k];
}

/* Gaussian elimination: for each bit of a cell's number, the earliest column that sets it moves to
 * the top and is cleared from the rest. The early columns span the same points as before, so cells
 * that hold equally many still make up one net. The sequence fills every cell, so there always is
 * such a column. */
static void separate_cells(struct sobol *sobol)
{
    unsigned dims = sobol->dims;
    for (unsigned bit = 0; bit < sobol->cell_bits; bit++) {
        u64 *row = sobol->columns, *top = row + (SOBOL_CELL_SHIFT + bit) * dims;
        while (row < top && !has_cell_bit(sobol, row, bit))
            row += dims;
        for (unsigned k = 0; k < dims; k++) {
            u64 setter = row[k];
            u64 *at = row + k;
            for (; at < sobol->columns + (SOBOL_CELL_SHIFT - 1) * dims; at += dims)
                at[0] = at[dims];
            *at = top[k];
            top[k] = setter;
        }
        for (unsigned j = 0; j < SAMPLING_COLUMNS; j++)
            clear_cell_bit(sobol, sobol->columns + j * dims, bit);
    }
}

gpuq_status sobol_create(unsigned dims, unsigned cell_bits, uint64_t seed, struct pacer *pacer,
                         struct sobol **out, gpuq_error *err)
{
    if (dims == 0 || dims > SOBOL_MAX_DIMS)
        return error_set(err, GPUQ_ERR_LIMIT, "qmc and vegas take 1 to %d variables, not %u",
                         SOBOL_MAX_DIMS, dims);
    struct sobol *sobol = malloc(sizeof *sobol + SAMPLING_COLUMNS * dims * sizeof(u64));
    if (!sobol)
        return error_no_memory(err, "Sobol points");
    *sobol = (struct sobol){.dims = dims, .cell_bits = cell_bits, .seed = seed};

    u64 directions[SAMPLING_COLUMNS];
    for (unsigned j = 0; j < SAMPLING_COLUMNS; j++)
        directions[j] = 1ULL << (DIGITS - 1 - j);
    const uint16_t *entry = joe_kuo;
    for (unsigned k = 0; k < dims; k++) {
        if (k > 0)
            entry = direction_numbers(entry, directions);
        scramble(sobol, k, directions);
        pacer_count(pacer, DIGITS * SAMPLING_COLUMNS);
    }
    separate_cells(sobol);
    *out = sobol;
    return GPUQ_OK;
}

void sobol_add_mirror(struct sobol *sobol, const bool *flips)
{
    unsigned dims = sobol->dims;
    memmove(sobol->columns + dims, sobol->columns, (SAMPLING_COLUMNS - 1) * dims * sizeof(u64));
    for (unsigned k = 0; k < dims; k++)
        sobol->columns[k] = flips[k] ? (1ULL << DIGITS) - 2 : 0;
}

void sobol_shifts(const struct sobol *sobol, uint32_t stream, u64 *shifts)
{
    for (unsigned k = 0; k < sobol->dims; k++) {
        u64 digits[SAMPLING_REPLICATES];
        draw_digits(sobol->seed, (struct philox_block){{0, k, stream, FOR_SHIFTS}}, digits,
                    SAMPLING_REPLICATES);
        for (unsigned r = 0; r < SAMPLING_REPLICATES; r++)
            shifts[r * sobol->dims + k] = ONE | digits[r] | 1;
    }
    for (unsigned r = 0; r < SAMPLING_REPLICATES; r++)
        for (unsigned bit = 0; bit < sobol->cell_bits; bit++)
            clear_cell_bit(sobol, shifts + r * sobol->dims, bit);
}

void sobol_point(const struct sobol *sobol, const u64 *shift, u64 index, double *u)
{
    for (unsigned k = 0; k < sobol->dims; k++) {
        u64 bits = shift[k];
        for (u64 rest = index; rest; rest &= rest - 1)
            bits ^= sobol->columns[(unsigned)__builtin_ctzll(rest) * sobol->dims + k];
        memcpy(&u[k], &bits, sizeof bits);
        u[k] -= 1;
    }
}

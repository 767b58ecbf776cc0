/* The host's accumulator against a sum that is kept one bit to a cell. */
#include "daemon/device/exact_sum.h"
#include "proto/common/error.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    LEAST_POWER = -1074,
    CELLS = 2176,
    MOST_TERMS = 400,
};

static uint64_t next_random(uint64_t *state)
{
    uint64_t z = *state += 0x9e3779b97f4a7c15ULL;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9ULL;
    z = (z ^ z >> 27) * 0x94d049bb133111ebULL;
    return z ^ z >> 31;
}

/* Gives the carry out of the top, which is negative if the sum is. */
static long add_in_cells(const double *terms, size_t count, double sign, long *cells)
{
    memset(cells, 0, CELLS * sizeof *cells);
    for (size_t i = 0; i < count; i++) {
        double rest = fabs(terms[i]);
        while (rest != 0) {
            cells[ilogb(rest) - LEAST_POWER] += sign * terms[i] < 0 ? -1 : 1;
            rest -= ldexp(1, ilogb(rest));
        }
    }
    long carry = 0;
    for (int i = 0; i < CELLS; i++) {
        carry += cells[i];
        cells[i] = carry & 1;
        carry >>= 1;
    }
    return carry;
}

/* The C library does the rounding, from the sum's hexadecimal digits. */
static double reference_sum(const double *terms, size_t count)
{
    long cells[CELLS];
    double sign = add_in_cells(terms, count, 1, cells) < 0 ? -1 : 1;
    add_in_cells(terms, count, sign, cells);
    char text[CELLS / 4 + 16] = "0x", *next = text + 2;
    for (int i = CELLS - 4; i >= 0; i -= 4)
        *next++ =
            "0123456789abcdef"[cells[i] + 2 * cells[i + 1] + 4 * cells[i + 2] + 8 * cells[i + 3]];
    memcpy(next, "p-1074", sizeof "p-1074");
    return sign * strtod(text, NULL);
}

static double sum_of(const double *terms, size_t count)
{
    u64 sum[EXACT_WORDS] = {0};
    for (size_t i = 0; i < count; i++)
        exact_sum_add(sum, terms[i]);
    return exact_sum_round(sum);
}

#define SUM(...) sum_of((double[]){__VA_ARGS__}, COUNT_OF(((double[]){__VA_ARGS__})))

/* Short mantissas make ties, and repeats of earlier terms make cancellation. */
static size_t make_terms(uint64_t *random, double *terms)
{
    size_t count = 1 + next_random(random) % MOST_TERMS;
    int spread = 1 << next_random(random) % 12;
    int least = LEAST_POWER - 60 + (int)(next_random(random) % 2200);
    unsigned dropped_bits =
        next_random(random) % 2 ? 11 : 11 + (unsigned)(next_random(random) % 53);
    for (size_t i = 0; i < count; i++) {
        int power = least + (int)(next_random(random) % (unsigned)spread);
        double size = ldexp((double)(next_random(random) >> dropped_bits), power);
        terms[i] = fmin(size, DBL_MAX) * (next_random(random) % 2 ? -1 : 1);
        if (i && next_random(random) % 3 == 0)
            terms[i] = -terms[next_random(random) % i];
    }
    return count;
}

static void random_sums_are_correctly_rounded_however_they_are_split(void **state)
{
    (void)state;
    uint64_t random = 1;
    for (int trial = 0; trial < 3000; trial++) {
        double terms[MOST_TERMS];
        size_t count = make_terms(&random, terms);
        u64 shares[3][EXACT_WORDS] = {{0}};
        for (size_t i = 0; i < count; i++)
            exact_sum_add(shares[next_random(&random) % 3], terms[i]);
        exact_sum_merge(shares[0], shares[1]);
        exact_sum_merge(shares[0], shares[2]);
        double expected = reference_sum(terms, count);
        if (sum_of(terms, count) != expected || exact_sum_round(shares[0]) != expected)
            fail_msg("trial %d: %a and %a, not %a", trial, sum_of(terms, count),
                     exact_sum_round(shares[0]), expected);
    }
}

static void ties_go_to_even_unless_any_bit_lies_below(void **state)
{
    (void)state;
    assert_true(SUM(0x1p53, 1) == 0x1p53);
    assert_true(SUM(0x1p53, 3) == 0x1p53 + 4);
    assert_true(SUM(0x1p53, 1, DBL_TRUE_MIN) == 0x1p53 + 2);
    assert_true(SUM(-0x1p53, -3, DBL_TRUE_MIN) == -0x1p53 - 2);
}

static void only_the_total_can_overflow(void **state)
{
    (void)state;
    assert_true(SUM(DBL_MAX, DBL_MAX, DBL_TRUE_MIN, -DBL_MAX, -DBL_MAX) == DBL_TRUE_MIN);
    assert_true(SUM(DBL_MAX, 0x1p970, -DBL_TRUE_MIN) == DBL_MAX);
    assert_true(SUM(DBL_MAX, 0x1p970) == INFINITY);
    assert_true(SUM(-DBL_MAX, -DBL_MAX) == -INFINITY);
}

static void infinities_and_nan_add_as_in_ieee(void **state)
{
    (void)state;
    assert_true(SUM(1, INFINITY, -DBL_MAX, -DBL_MAX, INFINITY) == INFINITY);
    assert_true(SUM(-INFINITY, DBL_MAX, DBL_MAX) == -INFINITY);
    assert_true(isnan(SUM(INFINITY, 1, -INFINITY)));
    assert_true(isnan(SUM(INFINITY, -NAN)));
}

static void scaling_rounds_once(void **state)
{
    (void)state;
    u64 huge[EXACT_WORDS] = {0}, small[EXACT_WORDS] = {0};
    for (int i = 0; i < 4; i++)
        exact_sum_add(huge, DBL_MAX);
    assert_true(exact_sum_round_scaled(huge, -2) == DBL_MAX);
    exact_sum_add(small, 2.5);
    assert_true(exact_sum_round_scaled(small, LEAST_POWER) == 2 * DBL_TRUE_MIN);
    exact_sum_add(small, 0x1p-100);
    assert_true(exact_sum_round_scaled(small, LEAST_POWER) == 3 * DBL_TRUE_MIN);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_sums_are_correctly_rounded_however_they_are_split),
        cmocka_unit_test(ties_go_to_even_unless_any_bit_lies_below),
        cmocka_unit_test(only_the_total_can_overflow),
        cmocka_unit_test(infinities_and_nan_add_as_in_ieee),
        cmocka_unit_test(scaling_rounds_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

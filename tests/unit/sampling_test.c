/* The parts of qmc and vegas that need no workers: random bits, Sobol points, maps and bounds. */
#include "daemon/device/exact_sum.h"
#include "daemon/integrate/sampling/map.h"
#include "daemon/integrate/sampling/philox.h"
#include "daemon/integrate/sampling/sobol.h"
#include "daemon/integrate/sampling/tally.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

/* From kat_vectors of Random123, by the generator's authors. */
static void philox_gives_the_published_values(void **state)
{
    (void)state;
    static const struct {
        struct philox_block counter;
        uint64_t key;
        struct philox_block output;
    } vectors[] = {
        {{{0, 0, 0, 0}}, 0, {{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}}},
        {{{~0U, ~0U, ~0U, ~0U}}, ~0ULL, {{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}}},
        {{{0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}},
         0x299f31d0a4093822,
         {{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}}},
    };
    for (size_t i = 0; i < COUNT_OF(vectors); i++) {
        struct philox_block output = philox(vectors[i].counter, vectors[i].key);
        assert_memory_equal(&output, &vectors[i].output, sizeof output);
    }
}

/* Returns points[count][dims] of the last replicate, from index `first`. */
static double *make_points(unsigned dims, unsigned cell_bits, uint64_t seed, u64 first,
                           unsigned count)
{
    struct sobol *sobol = NULL;
    assert_int_equal(sobol_create(dims, cell_bits, seed, &(struct pacer){0}, &sobol, NULL),
                     GPUQ_OK);
    u64 *shifts = test_calloc(SAMPLING_REPLICATES * dims, sizeof *shifts);
    double *points = test_calloc(count * dims, sizeof *points);
    sobol_shifts(sobol, 3, shifts);
    for (unsigned i = 0; i < count; i++)
        sobol_point(sobol, shifts + (SAMPLING_REPLICATES - 1) * dims, first + i, points + i * dims);
    test_free(shifts);
    free(sobol);
    return points;
}

/* Whether 2^bits points fill equally the boxes that halve the first axes as often as `cuts` says.
 */
static bool fills_equally(const double *points, unsigned dims, unsigned bits, const unsigned *cuts,
                          unsigned axes)
{
    unsigned counts[1 << 10] = {0}, all_cuts = 0;
    for (unsigned k = 0; k < axes; k++)
        all_cuts += cuts[k];
    for (unsigned i = 0; i < 1U << bits; i++) {
        unsigned box = 0;
        for (unsigned k = 0; k < axes; k++)
            box = box << cuts[k] | (unsigned)ldexp(points[i * dims + k], (int)cuts[k]);
        if (++counts[box] > 1U << (bits - all_cuts))
            return false;
    }
    return true;
}

static void every_axis_is_stratified_in_every_block(void **state)
{
    (void)state;
    static const u64 firsts[] = {0, 1 << 10, 1ULL << 38};
    for (size_t i = 0; i < COUNT_OF(firsts); i++) {
        double *points = make_points(SOBOL_MAX_DIMS, 0, i, firsts[i], 1 << 10);
        for (unsigned k = 0; k < SOBOL_MAX_DIMS; k++)
            assert_true(fills_equally(points + k, SOBOL_MAX_DIMS, 10, (unsigned[]){10}, 1));
        for (unsigned j = 0; j < SOBOL_MAX_DIMS << 10; j++)
            assert_true(points[j] > 0 && points[j] < 1);
        test_free(points);
    }
}

/* Sobol's t is the sum of the polynomials' degrees less one each: 0, 1 and 3 for 2, 3 and 4 axes.
 */
static void first_axes_form_nets_of_the_known_quality(void **state)
{
    (void)state;
    double *points = make_points(4, 0, 7, 0, 1 << 10);
    for (unsigned a = 0; a <= 10; a++) {
        assert_true(fills_equally(points, 4, 10, (unsigned[]){a, 10 - a}, 2));
        for (unsigned b = 0; a + b <= 9; b++) {
            assert_true(fills_equally(points, 4, 10, (unsigned[]){a, b, 9 - a - b}, 3));
            for (unsigned c = 0; a + b + c <= 7; c++)
                assert_true(fills_equally(points, 4, 10, (unsigned[]){a, b, c, 7 - a - b - c}, 4));
        }
    }
    test_free(points);
}

/* Joe and Kuo's numbers have Sobol's property A: 2^d points fall one in each orthant. */
static void first_points_fill_every_orthant(void **state)
{
    (void)state;
    static const unsigned halves[] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
    for (unsigned dims = 1; dims <= COUNT_OF(halves); dims++) {
        double *points = make_points(dims, 0, dims, 0, 1U << dims);
        assert_true(fills_equally(points, dims, dims, halves, dims));
        test_free(points);
    }
}

static void cells_hold_their_own_points_and_together_a_net(void **state)
{
    (void)state;
    double all[2 << 10];
    for (unsigned cell = 0; cell < 256; cell++) {
        double *points = make_points(2, 8, 5, (u64)cell << SOBOL_CELL_SHIFT, 4);
        for (unsigned i = 0; i < 4; i++)
            for (unsigned bit = 0; bit < 8; bit++)
                assert_int_equal((unsigned)ldexp(points[2 * i + bit % 2], (int)(bit / 2 + 1)) % 2,
                                 cell >> bit & 1);
        memcpy(all + 8 * cell, points, 8 * sizeof *points);
        test_free(points);
    }
    for (unsigned a = 0; a <= 10; a++)
        assert_true(fills_equally(all, 2, 10, (unsigned[]){a, 10 - a}, 2));
}

static void too_many_variables_are_refused(void **state)
{
    (void)state;
    struct sobol *sobol = NULL;
    gpuq_error err;
    assert_int_equal(sobol_create(SOBOL_MAX_DIMS + 1, 0, 0, &(struct pacer){0}, &sobol, &err),
                     GPUQ_ERR_LIMIT);
    assert_non_null(strstr(err.message, "1024"));
}

static void a_map_inverts_its_density(void **state)
{
    (void)state;
    struct profile profile = {.count = PROFILE_MAX_NODES, .unit = 1};
    for (unsigned i = 0; i < profile.count; i++) {
        profile.at[i] = i / 5.;
        profile.root[i] = exp(-profile.at[i] / 2);
    }
    struct axis_map map;
    map_from_profile(&map, (struct interval){.lower = 0, .upper = INFINITY}, &profile);
    for (int i = 1; i < 100; i++) {
        double x = i / 8.;
        assert_true(fabs(map_position(&map, -expm1(-x)) - x) < 1e-3);
        assert_true(fabs(map_jacobian_at(&map, x) * exp(-x) - 1) < 0.02);
    }
    assert_true(map_position(&map, 1 - 0x1p-52) > 1e6);
}

static void a_map_never_reaches_a_limit_or_turns_back(void **state)
{
    (void)state;
    struct interval side = {.lower = 1, .upper = 2};
    double factors[2 * MAP_BINS];
    for (unsigned bin = 0; bin < 2 * MAP_BINS; bin++)
        factors[bin] = 1 / map_bin_share(bin);
    struct axis_map map;
    map_uniform(&map, side);
    assert_true(map_unresolved_share(&map) < 1e-14);
    for (int round = 0; round < 10; round++) {
        map_reweight(&map, side, factors);
        double previous = map_position(&map, 0x1p-52), last = map_position(&map, 1 - 0x1p-52);
        assert_true(previous > 1 && last < 2);
        for (int i = 1; i < 1000; i++) {
            double position = map_position(&map, i / 1000.);
            assert_true(position >= previous && position <= last);
            previous = position;
        }
    }
    assert_true(map_unresolved_share(&map) > 0.1);
}

/* Replicates of 1,024 points, whose estimates are 1 + offset and 1 - offset in turn. */
static struct reading read_replicates(double offset, double largest, bool may_jump)
{
    struct replicate_sums tally = {0};
    for (unsigned r = 0; r < SAMPLING_REPLICATES; r++) {
        exact_sum_add(tally.sums[r], 1024 * (r % 2 ? 1 + offset : 1 - offset));
        tally.largest[r] = r == 0 ? largest : 2;
    }
    return tally_read(&tally, 10, (struct hazards){.may_jump = may_jump});
}

static void the_bound_is_students_at_least(void **state)
{
    (void)state;
    struct reading reading = read_replicates(0x1p-10, 2, false);
    double standard_error = 0x1p-10 / sqrt(15), t_at_99_per_cent = 2.947;
    assert_true(reading.value == 1 && reading.unseen == 0);
    assert_true(reading.scatter > t_at_99_per_cent * standard_error);
    assert_true(reading.scatter < 1.2 * t_at_99_per_cent * standard_error);
}

static void replicates_that_agree_prove_nothing_beside_a_jump_or_a_pole(void **state)
{
    (void)state;
    double one_point = 1. / (SAMPLING_REPLICATES * 1024);
    assert_true(read_replicates(0, 2, true).unseen > -log(0.011) * 2 * one_point);
    assert_true(read_replicates(0, 100, false).unseen > -log(0.011) * 98 * one_point);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(philox_gives_the_published_values),
        cmocka_unit_test(every_axis_is_stratified_in_every_block),
        cmocka_unit_test(first_axes_form_nets_of_the_known_quality),
        cmocka_unit_test(first_points_fill_every_orthant),
        cmocka_unit_test(cells_hold_their_own_points_and_together_a_net),
        cmocka_unit_test(too_many_variables_are_refused),
        cmocka_unit_test(a_map_inverts_its_density),
        cmocka_unit_test(a_map_never_reaches_a_limit_or_turns_back),
        cmocka_unit_test(the_bound_is_students_at_least),
        cmocka_unit_test(replicates_that_agree_prove_nothing_beside_a_jump_or_a_pole),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

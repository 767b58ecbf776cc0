/* Cubature's rules, and the host's decisions. */
#include "daemon/integrate/cubature/budget.h"
#include "daemon/integrate/cubature/history.h"
#include "daemon/integrate/cubature/rules.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

/* Chebyshev's polynomial, on the interval from `inset` to 1 - inset. */
static double chebyshev(unsigned degree, double t, double inset)
{
    return cos(degree * acos(fmin(1, fmax(-1, (1 - 2 * t) / (1 - 2 * inset)))));
}

static const struct rule_set *rules_for(struct rule_choice choice)
{
    static struct cubature_tables tables;
    cubature_fill_tables(&choice, &tables);
    return &tables.rules[choice.power_count];
}

static void jacobi_rules_are_exact_for_a_power_times_a_polynomial(void **state)
{
    (void)state;
    const double powers[] = {-0.95, -0.3};
    for (unsigned k = 0; k < 2; k++) {
        const struct rule_set *rules = rules_for((struct rule_choice){INSET_WIDE, 1, {powers[k]}});
        for (unsigned order = 1; order <= CUBATURE_MAX_ORDER; order++) {
            for (unsigned degree = 0; degree < 2 * order; degree++) {
                double sum = 0, power = powers[k] + degree;
                for (unsigned i = 0; i < order; i++)
                    sum += rules->gauss[order][i].weight * pow(rules->gauss[order][i].at, power);
                assert_true(fabs(sum * (power + 1) - 1) < 2e-14);
            }
        }
    }
}

static void gauss_rules_are_exact_below_twice_their_order(void **state)
{
    (void)state;
    const struct rule_set *rules = rules_for((struct rule_choice){0});
    for (unsigned order = 1; order <= CUBATURE_MAX_ORDER; order++) {
        for (unsigned degree = 0; degree <= 2 * order; degree++) {
            double miss = degree % 2 ? 0 : 1 / (1 - (double)degree * degree);
            for (unsigned i = 0; i < order; i++) {
                struct rule_node node = rules->gauss[order][i];
                miss -= node.weight * chebyshev(degree, node.at, 0);
            }
            assert_true(degree < 2 * order ? fabs(miss) < 1e-14 : fabs(miss) > 0.5);
        }
    }
}

static void check_null_rules(const struct probe_node *nodes, unsigned count, double inset)
{
    for (unsigned rule = 0; rule < 2 * PROBE_NULL_PAIRS; rule++) {
        for (unsigned degree = 0; degree < count; degree++) {
            double sum = 0;
            for (unsigned i = 0; i < count; i++)
                sum += nodes[i].nulls[rule] * chebyshev(degree, nodes[i].at, inset);
            assert_true(fabs(sum - (degree == count - 1 - rule)) < 1e-12);
        }
    }
}

static void each_null_rule_measures_one_degree(void **state)
{
    (void)state;
    for (enum probe_inset inset = 0; inset < PROBE_INSETS; inset++)
        for (unsigned order = PROBE_LEAST_ORDER; order <= CUBATURE_MAX_ORDER; order++)
            check_null_rules(rules_for((struct rule_choice){.inset = inset})->probes[order],
                             2 * order + 2, probe_inset_share(inset));
}

static void halves_of_a_side_meet_and_keep_its_ends(void **state)
{
    (void)state;
    struct side graded = {.from = 8, .to = 0, .kind = SIDE_GRADED};
    struct side near = side_half(graded, 0), far = side_half(graded, 1);
    assert_true(near.from == 8 && near.to == 6 && near.kind == SIDE_GRADED);
    assert_true(far.from == 6 && far.to == 0 && far.kind == SIDE_PLAIN);

    struct side stretched = {.from = 0, .to = 8, .stretch = 6};
    for (int half = 0; half < 2; half++) {
        struct side part = side_half(stretched, half);
        double slope = 0, expected = side_position(&stretched, (half + 0.25) / 2, &slope);
        assert_true(fabs(side_position(&part, 0.25, &slope) - expected) < 1e-14);
    }

    struct side tail = {.from = -1, .to = -2, .kind = SIDE_TAIL};
    near = side_half(tail, 0);
    far = side_half(tail, 1);
    assert_true(near.from == -1 && near.to == -2 && near.kind == SIDE_PLAIN);
    assert_true(far.from == -2 && far.to == -5 && far.kind == SIDE_TAIL);
}

static u64 *bin_of(u64 *bins, double error)
{
    return bins + ilogb(error) + 1075;
}

static void the_budget_refines_large_errors_and_retires_small_ones(void **state)
{
    (void)state;
    u64 bins[ERROR_BINS] = {0};
    *bin_of(bins, 1e-3) = 2;
    *bin_of(bins, 1e-7) = 100;
    *bin_of(bins, 1e-12) = 1000;
    struct refinement refinement = budget_refinement(bins, (struct error_budget){1e-4, 1e-8});
    assert_true(refinement.threshold > 1e-7 && refinement.threshold <= 1e-3);
    assert_true(refinement.retire_below > 1e-12 && refinement.retire_below <= 1e-7);
    assert_true(refinement.target > 1e-5 && 2 * refinement.target + 100 * 1e-7 < 1e-4);

    refinement = budget_refinement(bins, (struct error_budget){1, 0});
    assert_true(refinement.threshold <= 1e-3 && refinement.retire_below == 0);
}

/* Rounds whose true error, `understated` times the claimed one, shrinks by `ratio` each time. */
static struct history geometric_history(double ratio, double understated)
{
    struct history history = {0};
    double value = 1, error = 1;
    for (unsigned i = 0; i < 12; i++) {
        history_add(&history, (struct round){value, error, value, UINT64_C(100) << i});
        value += understated * error * (ratio < 1 ? 1 - ratio : 1);
        error *= ratio;
    }
    return history;
}

static void history_measures_how_far_errors_fall_short(void **state)
{
    (void)state;
    struct history honest = geometric_history(0.5, 0.1), hopeful = geometric_history(0.9, 7);
    assert_true(history_caution(&honest) == 1);
    assert_true(history_caution(&hopeful) >= 7 && history_caution(&hopeful) < 14);
}

static void history_tells_divergence_from_slow_convergence(void **state)
{
    (void)state;
    struct history slow = geometric_history(0.9, 1), endless = geometric_history(1, 1);
    assert_false(history_diverges(&slow, 8));
    assert_true(history_diverges(&endless, 8));
    assert_false(history_diverges(&endless, 12));
}

static void history_forecasts_from_the_rate(void **state)
{
    (void)state;
    struct history history = geometric_history(0.5, 1);
    assert_true(fabs(history_forecast(&history, 0x1p-20) / (100 * 0x1p20) - 1) < 1e-9);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(gauss_rules_are_exact_below_twice_their_order),
        cmocka_unit_test(jacobi_rules_are_exact_for_a_power_times_a_polynomial),
        cmocka_unit_test(each_null_rule_measures_one_degree),
        cmocka_unit_test(halves_of_a_side_meet_and_keep_its_ends),
        cmocka_unit_test(the_budget_refines_large_errors_and_retires_small_ones),
        cmocka_unit_test(history_measures_how_far_errors_fall_short),
        cmocka_unit_test(history_tells_divergence_from_slow_convergence),
        cmocka_unit_test(history_forecasts_from_the_rate),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

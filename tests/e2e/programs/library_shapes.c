/* Answers that are more than one real number for each item, and the callers that cannot hold them.
 * The formulas are those of test_shapes.py, so that their kernels are shared. */
#include "library.h"

#include <complex.h>
#include <stddef.h>
#include <string.h>

static const gpuq_range unit = {.variable = "x", .lower = 0, .upper = 1};

/* a b x + c over 0:1, which is a b / 2 + c. */
static gpuq_integrate_options slope(const gpuq_sweep sweeps[3], const size_t grid[3])
{
    return (gpuq_integrate_options)GPUQ_INTEGRATE_OPTIONS(.formula = "a*b*x + c", .ranges = &unit,
                                                          .range_count = 1, .sweeps = sweeps,
                                                          .sweep_count = 3, .grid = grid);
}

static void grid_fills_the_callers_arrays(void **state)
{
    double list[] = {3, 7}, values[12];
    gpuq_sweep sweeps[] = {{"a", 0.1, 0.7, NULL}, {"b", .values = list}, {"c", 1, 2, NULL}};
    gpuq_integrate_options options = slope(sweeps, (size_t[]){3, 2, 2});
    options.item_values = values;
    gpuq_integral *integral;
    MUST(gpuq_integrate(*state, &options, &integral, &err));
    assert_null(integral->estimates);
    for (size_t item = 0; item < 12; item++) {
        double a = gpuq_item_parameter(&options, 0, item);
        assert_near(a, (double[]){0.1, 0.4, 0.7}[item / 4]);
        assert_near(values[item], a * list[item / 2 % 2] / 2 + (double)(1 + item % 2));
    }
    gpuq_free(integral);
}

static void wrong_grids_are_refused(void **state)
{
    gpuq_sweep sweeps[] = {{.name = "a"}, {.name = "b"}, {.name = "c"}};
    gpuq_integrate_options options = slope(sweeps, (size_t[]){3, 0, 2});
    EXPECT(GPUQ_ERR_INVALID, gpuq_integrate(*state, &options, NULL, &err));
    options.grid = (size_t[]){1 << 22, 1 << 21, (1 << 21) + 1};
    EXPECT(GPUQ_ERR_LIMIT, gpuq_integrate(*state, &options, NULL, &err));
    options.grid = (size_t[]){1000, 1000, 1000};
    EXPECT(GPUQ_ERR_LIMIT, gpuq_integrate(*state, &options, NULL, &err));
    options.grid = (size_t[]){3, 2, 2};
    options.items = 11;
    EXPECT(GPUQ_ERR_INVALID, gpuq_integrate(*state, &options, NULL, &err));
}

static void plain_answer_has_a_shape_too(void **state)
{
    struct line request;
    gpuq_integral *integral;
    line(&request, 3, 10)->any_shape = 1;
    MUST(gpuq_integrate(*state, &request.options, &integral, &err));
    assert_true(integral->dims == 0 && integral->items == 1 && integral->components == 1);
    assert_near(integral->value, 2.5);
    assert_near(integral->estimates->values[0], 2.5);
    assert_int_equal(integral->outcomes[0], GPUQ_FIXED);
    gpuq_free(integral);

    request.options.item_values = &(double){0};
    EXPECT(GPUQ_ERR_INVALID, gpuq_integrate(*state, &request.options, NULL, &err));
}

static void complex_vectors_and_their_derivatives_lie_in_c_order(void **state)
{
    const double complex z = 2 + 0.5 * I;
    gpuq_integrate_options options =
        GPUQ_INTEGRATE_OPTIONS(.formula = "[z*a*b, z*a^2*x]", .ranges = &unit, .range_count = 1,
                               .parameters = &(gpuq_parameter){"b", 5}, .parameter_count = 1,
                               .complex_parameters =
                                   &(gpuq_complex_parameter){"z", creal(z), cimag(z)},
                               .complex_parameter_count = 1,
                               .sweeps = &(gpuq_sweep){"a", 1, 3, NULL}, .sweep_count = 1,
                               .items = 3, .any_shape = 1, .grads = (const char *[]){"b", "a"},
                               .grad_count = 2);
    gpuq_integral *integral;
    MUST(gpuq_integrate(*state, &options, &integral, &err));
    assert_true(integral->is_complex && integral->is_vector && isnan(integral->value));
    assert_true(integral->dims == 2 && integral->shape[0] == 3 && integral->shape[1] == 2);
    assert_string_equal(integral->grads[1]->parameter, "a");
    const gpuq_estimates *all[] = {integral->estimates, integral->grads[0], integral->grads[1]};
    for (size_t entry = 0; entry < 6; entry++) {
        double a = (double[]){1, 2, 3}[entry / 2];
        const double factors[3][2] = {{5 * a, a * a / 2}, {a, 0}, {5, a}};
        for (size_t i = 0; i < 3; i++) {
            double complex value = ((const double complex *)all[i]->values)[entry];
            assert_near(creal(value), creal(z) * factors[i][entry % 2]);
            assert_near(cimag(value), cimag(z) * factors[i][entry % 2]);
            assert_true(all[i]->errors[entry] <= 1e-10 * cabs(value));
        }
    }
    gpuq_free(integral);
}

/* Its options end before the fields that came later, whatever lies beyond them. */
static void released_caller_never_gets_a_part(void **state)
{
    const char *const formulas[] = {"[a, a*x]", "[a]", "a*x*1j"};
    for (size_t i = 0; i < 2 * (sizeof formulas / sizeof *formulas); i++) {
        double values[2] = {-1, -1};
        gpuq_integrate_options options =
            GPUQ_INTEGRATE_OPTIONS(.formula = formulas[i / 2], .ranges = &unit, .range_count = 1,
                                   .parameters = &(gpuq_parameter){"a", 1}, .parameter_count = 1,
                                   .sweeps = &(gpuq_sweep){"a", 1, 1, NULL}, .sweep_count = i % 2,
                                   .items = i % 2, .item_values = values);
        options.size = offsetof(gpuq_integrate_options, complex_parameters);
        memset((char *)&options + options.size, 0xff, sizeof options - options.size);
        EXPECT(GPUQ_ERR_UNSUPPORTED, gpuq_integrate(*state, &options, NULL, &err));
        assert_true(values[0] == -1 && values[1] == -1);
        if (options.items)
            assert_near(gpuq_item_parameter(&options, 0, 0), 1);
    }
}

static void missed_inner_integral_fails_unless_allowed(void **state)
{
    gpuq_reduce_options options =
        GPUQ_REDUCE_OPTIONS(.formulas = &(const char *){"sum(integral(t=0:1, t^-n))"},
                            .formula_count = 1,
                            .range = &(gpuq_range){.variable = "n", .lower = 0, .upper = 1});
    EXPECT(GPUQ_ERR_UNSUPPORTED, gpuq_reduce(*state, &options, NULL, &err));
    options.allow_missed = 1;
    gpuq_reduction *reduction;
    MUST(gpuq_reduce(*state, &options, &reduction, &err));
    assert_true(reduction->report->outcome > GPUQ_FIXED && *reduction->report->note);
    gpuq_free(reduction);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        WITH_CLIENT(grid_fills_the_callers_arrays),
        WITH_CLIENT(wrong_grids_are_refused),
        WITH_CLIENT(plain_answer_has_a_shape_too),
        WITH_CLIENT(complex_vectors_and_their_derivatives_lie_in_c_order),
        WITH_CLIENT(released_caller_never_gets_a_part),
        WITH_CLIENT(missed_inner_integral_fails_unless_allowed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

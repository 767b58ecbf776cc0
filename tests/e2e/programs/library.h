/* What the programs that test the library share. */
#ifndef GPUQ_TESTS_LIBRARY_H
#define GPUQ_TESTS_LIBRARY_H

#include <gpuq.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

#define ENDLESS_POINTS UINT64_C(4000000000000000)

static gpuq_error err;

/* cmocka's failure does not return, but is not declared so. */
#define EXPECT(status, call)                                                                       \
    do {                                                                                           \
        gpuq_status got = (call);                                                                  \
        if (got != (status)) {                                                                     \
            fail_msg("%s: %s", gpuq_status_name(got), got ? err.message : "");                     \
            __builtin_unreachable();                                                               \
        }                                                                                          \
    } while (0)
#define MUST(call) EXPECT(GPUQ_OK, call)

static inline void assert_near(double value, double expected)
{
    if (!(fabs(value - expected) <= 1e-13 * fabs(expected)))
        fail_msg("%.17g is not %.17g", value, expected);
}

static inline int connect_client(void **state)
{
    return gpuq_connect(NULL, (gpuq_client **)state, &err) != GPUQ_OK;
}

static inline int close_client(void **state)
{
    gpuq_close(*state);
    return 0;
}

#define WITH_CLIENT(test) cmocka_unit_test_setup_teardown(test, connect_client, close_client)

/* 1 + b x over 0:1 by the midpoint rule, which gives 1 + b / 2. */
struct line {
    gpuq_parameter parameters[2];
    gpuq_range x;
    gpuq_integrate_options options;
};

static inline gpuq_integrate_options *line(struct line *line, double slope, uint64_t points)
{
    *line = (struct line){{{"a", 1}, {"b", slope}},
                          {.variable = "x", .lower = 0, .upper = 1},
                          GPUQ_INTEGRATE_OPTIONS(.formula = "a + b*x", .ranges = &line->x,
                                                 .range_count = 1, .parameters = line->parameters,
                                                 .parameter_count = 2,
                                                 .method = GPUQ_METHOD_MIDPOINT, .points = points)};
    return &line->options;
}

static inline void assert_line_is_right(gpuq_client *client, double slope)
{
    struct line request;
    gpuq_integral *integral;
    MUST(gpuq_integrate(client, line(&request, slope, 10), &integral, &err));
    assert_near(integral->value, 1 + slope / 2);
    gpuq_free(integral);
}

#endif

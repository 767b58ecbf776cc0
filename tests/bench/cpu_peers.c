/* What people would run on one core instead.
 *
 *   cpu_peers loop POINTS       a scalar midpoint rule on exp(-x^2)*sin(x)+log(1+x) over 0:1
 *   cpu_peers qags ITEMS        GSL on x^3/expm1(a*x) over 0:50, for a in 0.5:2
 *   cpu_peers cubature RTOL     hcubature on (1+x+2y+3z)^-4 over the unit cube
 *
 * A peer that is not installed exits with 77. */
#include "timing.h"

#include <math.h>
#include <string.h>
#ifdef WITH_GSL
#include <gsl/gsl_integration.h>
#endif
#ifdef WITH_CUBATURE
#include <cubature.h>
#endif

enum {
    REPEATS = 3,
    ABSENT = 77
};

static double loop(double points)
{
    double width = 1 / points, sum = 0;
    for (long i = 0; i < (long)points; i++) {
        double x = ((double)i + 0.5) * width;
        sum += exp(-x * x) * sin(x) + log(1 + x);
    }
    return sum * width;
}

#ifdef WITH_GSL
static double planck(double x, void *a)
{
    return x * x * x / expm1(*(double *)a * x);
}

/* Returns the last item's value. */
static double qags(double items)
{
    enum {
        INTERVALS = 1000
    };
    gsl_integration_workspace *workspace = gsl_integration_workspace_alloc(INTERVALS);
    double a, value = NAN, error;
    gsl_function function = {planck, &a};
    for (long i = 0; i < (long)items; i++) {
        a = 0.5 + 1.5 * (double)i / (items - 1);
        if (gsl_integration_qags(&function, 0, 50, 0, 1e-10, INTERVALS, workspace, &value, &error))
            fail("qags", "no convergence");
    }
    gsl_integration_workspace_free(workspace);
    return value;
}
#endif

#ifdef WITH_CUBATURE
static int corner_peak(unsigned dims, const double *x, void *context, unsigned count, double *value)
{
    (void)dims, (void)context, (void)count;
    double base = 1 + x[0] + 2 * x[1] + 3 * x[2];
    *value = 1 / (base * base * base * base);
    return 0;
}

static double cubature(double rtol)
{
    double lower[] = {0, 0, 0}, upper[] = {1, 1, 1}, value, error;
    if (hcubature(1, corner_peak, NULL, 3, lower, upper, 0, 0, rtol, ERROR_INDIVIDUAL, &value,
                  &error))
        fail("hcubature", "failed");
    return value;
}
#endif

static const struct {
    const char *name;
    double (*run)(double size);
} peers[] = {
    {"loop", loop},
#ifdef WITH_GSL
    {"qags", qags},
#endif
#ifdef WITH_CUBATURE
    {"cubature", cubature},
#endif
};

int main(int argc, char **argv)
{
    if (argc != 3)
        fail("usage", "see the head of cpu_peers.c");
    for (size_t i = 0; i < sizeof peers / sizeof peers[0]; i++) {
        if (strcmp(peers[i].name, argv[1]) != 0)
            continue;
        double times[REPEATS], value = NAN;
        for (int repeat = 0; repeat < REPEATS; repeat++) {
            double start = now_seconds();
            value = peers[i].run(strtod(argv[2], NULL));
            times[repeat] = now_seconds() - start;
        }
        printf("{\"value\": %.17g, \"p50\": %g}\n", value, percentile(times, REPEATS, 50));
        return 0;
    }
    return ABSENT;
}

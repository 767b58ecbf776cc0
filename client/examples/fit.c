/* A maximum-likelihood fit.
 *
 * A detector records photons whose energies have the density E^power / (exp(E / temperature) - 1),
 * but only between a threshold, which differs from event to event, and TOP. So each event's
 * density needs its own normalisation. For each trial of the two parameters, one sweep integrates
 * the spectrum from a grid of thresholds, and one reduction over the resident events interpolates
 * in that table and sums their log-likelihoods. Only parameters change, so only the first trial
 * compiles anything.
 *
 *     cc fit.c $(pkg-config --cflags --libs gpuq) -lm -o fit && gpuq up && ./fit
 */
#include <gpuq.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define SPECTRUM "(E^power / expm1(E / temperature))"

static const double LOWEST_THRESHOLD = 0.5, HIGHEST_THRESHOLD = 3, TOP = 20;

enum {
    EVENTS = 100000,
    GRID = 251,
    MOST_STEPS = 30
};

struct model {
    double power, temperature;
};

static gpuq_client *client;
static gpuq_error err;
static double grid[GRID];

static void must(gpuq_status status)
{
    if (status == GPUQ_OK)
        return;
    fprintf(stderr, "fit: %s\n", err.message);
    exit(EXIT_FAILURE);
}

static void put(const char *name, const double *values, uint64_t count)
{
    gpuq_put_options options = GPUQ_PUT_OPTIONS(.name = name, .lifetime = GPUQ_ON_CONNECTION,
                                                .dims = 1, .shape = &count, .data = values);
    must(gpuq_put(client, &options, NULL, &err));
}

static double uniform(double low, double high)
{
    static uint64_t state = 1; /* Knuth's 64-bit linear congruential generator */
    state = state * 6364136223846793005U + 1442695040888963407U;
    return low + (high - low) * ldexp((double)(state >> 11), -53);
}

/* Stands in for a measurement: a black body, whose power is 2, at a temperature of 1.5. */
static void put_events(void)
{
    static double energy[EVENTS], threshold[EVENTS];
    const double above_the_peak = 1.5;
    for (size_t i = 0; i < EVENTS; i++) {
        threshold[i] = uniform(LOWEST_THRESHOLD, HIGHEST_THRESHOLD);
        do
            energy[i] = uniform(threshold[i], TOP);
        while (uniform(0, above_the_peak) > energy[i] * energy[i] / expm1(energy[i] / 1.5));
    }
    put("E", energy, EVENTS);
    put("threshold", threshold, EVENTS);
}

static double log_likelihood(struct model model)
{
    gpuq_parameter parameters[] = {{"power", model.power}, {"temperature", model.temperature}};
    gpuq_range energies = {"E", .lower_formula = "cut", .upper = TOP};
    gpuq_sweep cuts = {"cut", .values = grid};
    double areas[GRID];
    gpuq_integrate_options sweep =
        GPUQ_INTEGRATE_OPTIONS(.formula = SPECTRUM, .ranges = &energies, .range_count = 1,
                               .parameters = parameters, .parameter_count = 2, .sweeps = &cuts,
                               .sweep_count = 1, .items = GRID, .item_values = areas);
    gpuq_integral *integral;
    must(gpuq_integrate(client, &sweep, &integral, &err));
    bool converged = integral->outcome == GPUQ_CONVERGED;
    gpuq_free(integral);
    if (!converged)
        return NAN;
    put("areas", areas, GRID);

    const char *formula = "sum(log(" SPECTRUM " / interp(threshold, cuts, areas)))";
    gpuq_reduce_options sum = GPUQ_REDUCE_OPTIONS(.formulas = &formula, .formula_count = 1,
                                                  .parameters = parameters, .parameter_count = 2);
    gpuq_reduction *reduction;
    must(gpuq_reduce(client, &sum, &reduction, &err));
    double value = reduction->results[0]->value;
    gpuq_free(reduction);
    return value;
}

static struct model moved(struct model from, double power, double temperature)
{
    return (struct model){from.power + power, from.temperature + temperature};
}

/* Newton's step from central differences. The inverse of the curvature gives the variances too. */
static struct model newton_step(struct model at, double here, struct model *variance)
{
    const double h = 1e-3;
    double right = log_likelihood(moved(at, h, 0)), left = log_likelihood(moved(at, -h, 0));
    double up = log_likelihood(moved(at, 0, h)), down = log_likelihood(moved(at, 0, -h));
    double diagonal = log_likelihood(moved(at, h, h)) + log_likelihood(moved(at, -h, -h));

    struct model slope = {(right - left) / (2 * h), (up - down) / (2 * h)};
    double pp = (2 * here - right - left) / (h * h), tt = (2 * here - up - down) / (h * h);
    double pt = ((2 * here - diagonal) / (h * h) - pp - tt) / 2;
    double determinant = pp * tt - pt * pt;
    *variance = (struct model){tt / determinant, pp / determinant};
    return (struct model){(tt * slope.power - pt * slope.temperature) / determinant,
                          (pp * slope.temperature - pt * slope.power) / determinant};
}

int main(void)
{
    must(gpuq_connect(NULL, &client, &err));
    put_events();
    for (int i = 0; i < GRID; i++)
        grid[i] = LOWEST_THRESHOLD + (HIGHEST_THRESHOLD - LOWEST_THRESHOLD) * i / (GRID - 1);
    put("cuts", grid, GRID);

    struct model best = {1.5, 1.2}, variance;
    bool settled = false;
    for (int i = 0; i < MOST_STEPS && !settled; i++) {
        struct model step = newton_step(best, log_likelihood(best), &variance);
        best = moved(best, step.power, step.temperature);
        settled = fabs(step.power) < 0.01 * sqrt(variance.power) &&
                  fabs(step.temperature) < 0.01 * sqrt(variance.temperature);
    }
    if (settled)
        printf("power       = %.4f +/- %.4f\ntemperature = %.4f +/- %.4f\n", best.power,
               sqrt(variance.power), best.temperature, sqrt(variance.temperature));
    else
        fprintf(stderr, "fit: Newton's method did not settle; start nearer the maximum\n");
    gpuq_close(client);
    return settled ? EXIT_SUCCESS : EXIT_FAILURE;
}

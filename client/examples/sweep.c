/* Many integrals in one request, from and into plain arrays: the gamma function at 1, 2, ... 10. */
#include <gpuq.h>
#include <math.h>
#include <stdio.h>

enum {
    ITEMS = 10
};

int main(void)
{
    double arguments[ITEMS], values[ITEMS], errors[ITEMS];
    uint8_t outcomes[ITEMS];
    for (int i = 0; i < ITEMS; i++)
        arguments[i] = i + 1;

    gpuq_range t = {.variable = "t", .lower = 0, .upper = INFINITY};
    gpuq_sweep z = {.name = "z", .values = arguments};
    gpuq_integrate_options options =
        GPUQ_INTEGRATE_OPTIONS(.formula = "t^(z-1) * exp(-t)", .ranges = &t, .range_count = 1,
                               .sweeps = &z, .sweep_count = 1, .items = ITEMS,
                               .item_values = values, .item_errors = errors,
                               .item_outcomes = outcomes);

    gpuq_client *client = NULL;
    gpuq_error err;
    bool done = gpuq_connect(NULL, &client, &err) == GPUQ_OK &&
                gpuq_integrate(client, &options, NULL, &err) == GPUQ_OK;
    for (int i = 0; done && i < ITEMS; i++)
        printf("gamma(%g) = %.9g +/- %.1e (%s)\n", arguments[i], values[i], errors[i],
               gpuq_outcome_name(outcomes[i]));
    if (!done)
        fprintf(stderr, "%s\n", err.message);
    gpuq_close(client);
    return !done;
}

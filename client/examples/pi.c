/* One integral.
 *
 *     cc pi.c $(pkg-config --cflags --libs gpuq) -o pi && gpuq up && ./pi
 */
#include <gpuq.h>
#include <stdio.h>

int main(void)
{
    gpuq_range x = {.variable = "x", .lower = 0, .upper = 1};
    gpuq_integrate_options options =
        GPUQ_INTEGRATE_OPTIONS(.formula = "4/(1+x^2)", .ranges = &x, .range_count = 1);

    gpuq_client *client = NULL;
    gpuq_integral *integral = NULL;
    gpuq_error err;
    bool done = gpuq_connect(NULL, &client, &err) == GPUQ_OK &&
                gpuq_integrate(client, &options, &integral, &err) == GPUQ_OK;
    if (done)
        printf("%.15f +/- %.1e (%s, on %s)\n", integral->value, integral->error,
               gpuq_outcome_name(integral->outcome), integral->backend);
    else
        fprintf(stderr, "%s\n", err.message);

    gpuq_free(integral);
    gpuq_close(client);
    return !done;
}

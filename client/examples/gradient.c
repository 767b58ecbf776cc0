/* Several outputs from one pass, with their derivatives: two moments of exp(-a x), at a = 2. */
#include <gpuq.h>
#include <math.h>
#include <stdio.h>

int main(void)
{
    gpuq_range x = {.variable = "x", .lower = 0, .upper = INFINITY};
    gpuq_parameter a = {"a", 2};
    gpuq_integrate_options options =
        GPUQ_INTEGRATE_OPTIONS(.formula = "f = exp(-a*x); [f, x*f]", .ranges = &x, .range_count = 1,
                               .parameters = &a, .parameter_count = 1, .any_shape = 1,
                               .grads = &a.name, .grad_count = 1);

    gpuq_client *client = NULL;
    gpuq_integral *integral = NULL;
    gpuq_error err;
    bool done = gpuq_connect(NULL, &client, &err) == GPUQ_OK &&
                gpuq_integrate(client, &options, &integral, &err) == GPUQ_OK;
    for (size_t k = 0; done && k < integral->components; k++)
        printf("moment %zu = %.9g  d/da = %.9g  (%s)\n", k, integral->estimates->values[k],
               integral->grads[0]->values[k], gpuq_outcome_name(integral->outcome));
    if (!done)
        fprintf(stderr, "%s\n", err.message);
    gpuq_free(integral);
    gpuq_close(client);
    return !done;
}

/* Sends an array once, and asks several things of it in one pass. */
#include <gpuq.h>
#include <stdio.h>

enum {
    COUNT = 1001
};

static gpuq_status describe(gpuq_client *client, const double *data, gpuq_error *err)
{
    uint64_t shape[] = {COUNT};
    gpuq_put_options put = GPUQ_PUT_OPTIONS(.name = "x", .lifetime = GPUQ_ON_CONNECTION, .dims = 1,
                                            .shape = shape, .data = data);
    gpuq_status status = gpuq_put(client, &put, NULL, err);
    if (status != GPUQ_OK)
        return status;

    const char *formulas[] = {"count()", "mean(x)", "median(x)", "max(x)"};
    gpuq_parameter least = {"least", 500};
    gpuq_reduce_options reduce =
        GPUQ_REDUCE_OPTIONS(.formulas = formulas, .formula_count = 4, .parameters = &least,
                            .parameter_count = 1, .where = "x >= least");
    gpuq_reduction *reduction;
    status = gpuq_reduce(client, &reduce, &reduction, err);
    if (status != GPUQ_OK)
        return status;
    for (size_t i = 0; i < reduction->count; i++)
        printf("%s = %g\n", formulas[i], reduction->results[i]->value);
    gpuq_free(reduction);
    return GPUQ_OK;
}

int main(void)
{
    double data[COUNT];
    for (int i = 0; i < COUNT; i++)
        data[i] = i;

    gpuq_client *client = NULL;
    gpuq_error err;
    bool done =
        gpuq_connect(NULL, &client, &err) == GPUQ_OK && describe(client, data, &err) == GPUQ_OK;
    if (!done)
        fprintf(stderr, "%s\n", err.message);
    gpuq_close(client);
    return !done;
}

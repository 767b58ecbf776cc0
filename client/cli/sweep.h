/* `integrate --sweep`: reading the swept values, and showing or saving the items. */
#ifndef GPUQ_CLI_SWEEP_H
#define GPUQ_CLI_SWEEP_H

#include "client/cli/cli.h"

/* Fills in the sweeps, and room for their results, if there is any --sweep. */
gpuq_status sweep_parse(struct cli *cli, gpuq_integrate_options *options, gpuq_error *err);

/* A row for each item: the swept values, value, error, and 1 or 0 for converged. */
struct sweep_rows {
    size_t swept, count; /* of swept columns, and of rows */
    const char **names;
    const double **columns;
    const uint8_t *outcomes;
};

enum {
    SWEEP_RESULT_COLUMNS = 3
};

/* An integral that is no sweep gives one row. */
gpuq_status sweep_gather(struct cli *cli, const gpuq_integrate_options *options,
                         const gpuq_integral *integral, struct sweep_rows *out, gpuq_error *err);

/* Adds the lists to an open JSON object. */
void sweep_put_json(const struct sweep_rows *rows);

/* On a terminal, a sample of the rows and a plot; elsewhere every row, separated by tabs. */
gpuq_status sweep_print(const struct sweep_rows *rows, gpuq_error *err);

bool outcome_is_met(gpuq_outcome outcome);

#endif

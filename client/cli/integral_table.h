/* An integral as a table, with a row for each component of each item: the swept values, a vector's
 * component, value and error, each derivative and its error, and the status. */
#ifndef GPUQ_CLI_INTEGRAL_TABLE_H
#define GPUQ_CLI_INTEGRAL_TABLE_H

#include "client/cli/cli.h"

/* Writes it to -o. */
gpuq_status integral_save(struct cli *cli, const gpuq_integrate_options *options,
                          const gpuq_integral *integral, gpuq_error *err);

/* On a terminal, a sample of the rows and a plot; elsewhere every row, separated by tabs. What has
 * but one row or one value in each is printed as bare values. */
gpuq_status integral_print(struct cli *cli, const gpuq_integrate_options *options,
                           const gpuq_integral *integral, gpuq_error *err);

#endif

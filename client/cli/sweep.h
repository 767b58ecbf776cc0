/* Reading --sweep and --grid. */
#ifndef GPUQ_CLI_SWEEP_H
#define GPUQ_CLI_SWEEP_H

#include "client/cli/parameters.h"

gpuq_status sweep_parse(struct cli *cli, struct known_parameters known,
                        gpuq_integrate_options *options, gpuq_error *err);

#endif

/* --param, and the other numbers of a command line that may be formulas of parameters. */
#ifndef GPUQ_CLI_PARAMETERS_H
#define GPUQ_CLI_PARAMETERS_H

#include "client/cli/cli.h"

struct known_parameters {
    gpuq_parameter *reals;
    size_t real_count;
    gpuq_complex_parameter *complexes;
    size_t complex_count;
};

/* For the options of any request with formulas. */
#define SET_PARAMETERS(options, known)                                                             \
    ((options).parameters = (known).reals, (options).parameter_count = (known).real_count,         \
     (options).complex_parameters = (known).complexes,                                             \
     (options).complex_parameter_count = (known).complex_count)

/* Every --param. */
gpuq_status parse_parameters(struct cli *cli, struct known_parameters *out, gpuq_error *err);

/* A real number, or a formula such as a*pi/2, which the daemon is asked to work out. */
gpuq_status parse_constant(struct cli *cli, const char *text, const char *what,
                           struct known_parameters known, double *out, gpuq_error *err);

#endif

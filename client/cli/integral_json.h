/* The answer of `integrate --json`. */
#ifndef GPUQ_CLI_INTEGRAL_JSON_H
#define GPUQ_CLI_INTEGRAL_JSON_H

#include "gpuq.h"

/* `output` is the file that has a sweep's lists instead, or NULL. */
void integral_put_json(const gpuq_integrate_options *options, const gpuq_integral *integral,
                       const char *output);

#endif

/* Showing the result of one formula of a reduction. */
#ifndef GPUQ_CLI_RESULTS_H
#define GPUQ_CLI_RESULTS_H

#include "gpuq.h"

/* Adds its fields to an open JSON object; a vector's lists only `with_entries`. */
void result_put_json(const gpuq_result *result, bool with_entries);

/* A scalar is one line, a shaped result a line for each row, and the others tables. */
gpuq_status result_print(const gpuq_result *result, gpuq_error *err);

#endif

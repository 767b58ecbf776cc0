/* Showing arrays, as a table or as JSON. */
#ifndef GPUQ_CLI_ARRAY_REPORT_H
#define GPUQ_CLI_ARRAY_REPORT_H

#include "client/cli/cli.h"

/* Adds the array's fields to the open object. */
void array_json_fields(const gpuq_array *array);

/* The whole answer of a command that lists or makes arrays. */
gpuq_status arrays_report(struct cli *cli, const gpuq_array *const *arrays, size_t count,
                          gpuq_error *err);

#endif

/* Building the parts that several requests share. Their memory belongs to a `scratch` result,
 * whose result_check() says whether all of it could be had. */
#ifndef GPUQ_LIB_REQUEST_H
#define GPUQ_LIB_REQUEST_H

#include "client/lib/wire.h"

/* Protobuf takes its strings as writable, and leaves them alone. NULL becomes "". */
char *request_string(const char *string);

/* The formula, or else the number as one. */
char *request_number(void *scratch, const char *formula, double number);

/* What the options of every request with formulas have. */
struct given_parameters {
    const gpuq_parameter *reals;
    size_t real_count;
    const gpuq_complex_parameter *complexes;
    size_t complex_count;
};

#define GIVEN_PARAMETERS(options)                                                                  \
    ((struct given_parameters){(options).parameters, (options).parameter_count,                    \
                               (options).complex_parameters, (options).complex_parameter_count})

gpuq_status request_check_parameters(struct given_parameters given, gpuq_error *err);
Gpuq__Wire__Parameter **request_parameters(void *scratch, struct given_parameters given,
                                           size_t *count);

Gpuq__Wire__Range **request_ranges(void *scratch, const gpuq_range *ranges, size_t count);

/* NULL for NULL. */
Gpuq__Wire__Range *request_range(void *scratch, const gpuq_range *range);

/* A list of pointers to initialised messages. */
void *request_list(void *scratch, const ProtobufCMessageDescriptor *type, size_t count);

/* Refuses a list that has a count and no pointer. */
gpuq_status request_check_list(const void *list, size_t count, const char *name, gpuq_error *err);

#endif

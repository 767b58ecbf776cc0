/* What the fuzz targets share. */
#ifndef GPUQ_TESTS_FUZZ_FUZZ_H
#define GPUQ_TESTS_FUZZ_FUZZ_H

#include "proto/common/error.h"

#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* Unlike assert, it holds in every build. */
#define REQUIRE(condition)                                                                         \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "%s:%d: not so: %s\n", __FILE__, __LINE__, #condition);                \
            abort();                                                                               \
        }                                                                                          \
    } while (0)

/* Returns whether it is GPUQ_OK. Any other status must blame the input, and say why. */
static inline bool accepted(gpuq_status status, const gpuq_error *err)
{
    if (status == GPUQ_OK)
        return true;
    REQUIRE(status != GPUQ_ERR_INTERNAL && status != GPUQ_ERR_NOMEM);
    REQUIRE(err->status == status && *err->message);
    return false;
}

#endif

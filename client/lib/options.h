/* Reading a size-versioned option struct of any release. */
#ifndef GPUQ_LIB_OPTIONS_H
#define GPUQ_LIB_OPTIONS_H

#include "proto/common/error.h"

/* Fills `known` from `given`, with zero for what that lacks or if it is NULL. Refuses fields that
 * this release does not know, unless they are zero. */
gpuq_status options_read(void *known, size_t known_size, const void *given, gpuq_error *err);

/* Refuses a `reserved` field that is in use. */
gpuq_status options_check_reserved(uint32_t reserved, gpuq_error *err);

#endif

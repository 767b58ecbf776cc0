#include "proto/formats/dtype.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

const char *gpuq_dtype_name(gpuq_dtype dtype)
{
    return dtype_name(dtype);
}

gpuq_status gpuq_dtype_parse(const char *name, gpuq_dtype *out, gpuq_error *err)
{
    return dtype_parse(name, out, err);
}

size_t gpuq_dtype_bytes(gpuq_dtype dtype)
{
    return dtype_size(dtype);
}

double gpuq_element_value(gpuq_dtype dtype, const void *element)
{
    return dtype_to_double(dtype, element);
}

char *gpuq_format_element(gpuq_dtype dtype, const void *element, char text[GPUQ_NUMBER_CHARS])
{
    double value = dtype_to_double(dtype, element);
    if (dtype_kind(dtype) == DTYPE_FLOAT)
        return gpuq_format_double(value, text);
    uint64_t bits = 0;
    if (dtype_size(dtype) == sizeof bits)
        memcpy(&bits, element, sizeof bits);
    else
        bits = (uint64_t)(int64_t)value;
    (void)snprintf(text, GPUQ_NUMBER_CHARS, "%s%" PRIu64, value < 0 ? "-" : "",
                   value < 0 ? -bits : bits);
    return text;
}

#include "proto/dtype.h"

const char *gpuq_dtype_name(gpuq_dtype dtype)
{
    return dtype_name(dtype);
}

size_t gpuq_dtype_bytes(gpuq_dtype dtype)
{
    return dtype_size(dtype);
}

#include "client/lib/options.h"

#include <string.h>

enum {
    LARGEST_PLAUSIBLE_BYTES = 4096
};

gpuq_status options_read(void *known, size_t known_size, const void *given, gpuq_error *err)
{
    memset(known, 0, known_size);
    if (!given)
        return GPUQ_OK;
    size_t size = *(const size_t *)given;
    if (size < sizeof size || size > LARGEST_PLAUSIBLE_BYTES || size % sizeof(uint32_t))
        return error_set(err, GPUQ_ERR_INVALID,
                         "the options' `size` is not set: make them with their GPUQ_..._OPTIONS "
                         "macro");
    for (size_t i = known_size; i < size; i++)
        TRY(options_check_reserved(((const unsigned char *)given)[i], err));
    memcpy(known, given, size < known_size ? size : known_size);
    return GPUQ_OK;
}

gpuq_status options_check_reserved(uint32_t reserved, gpuq_error *err)
{
    if (reserved)
        return error_set(err, GPUQ_ERR_UNSUPPORTED,
                         "an option is set that libgpuq " GPUQ_VERSION_STRING " does not know");
    return GPUQ_OK;
}

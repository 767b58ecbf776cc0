#include "proto/formats/dtype.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

static const struct {
    const char *name;
    enum dtype_kind kind;
    size_t size;
    const char *aliases[3];
} types[] = {
    [GPUQ_DTYPE_DEFAULT] = {"unknown", DTYPE_FLOAT, 0, {NULL}},
    [GPUQ_BOOL] = {"bool", DTYPE_BOOL, 1, {"b1"}},
    [GPUQ_INT8] = {"int8", DTYPE_SIGNED, 1, {"i1"}},
    [GPUQ_UINT8] = {"uint8", DTYPE_UNSIGNED, 1, {"u1"}},
    [GPUQ_INT16] = {"int16", DTYPE_SIGNED, 2, {"i2", "i16"}},
    [GPUQ_UINT16] = {"uint16", DTYPE_UNSIGNED, 2, {"u2", "u16"}},
    [GPUQ_INT32] = {"int32", DTYPE_SIGNED, 4, {"i4", "i32"}},
    [GPUQ_UINT32] = {"uint32", DTYPE_UNSIGNED, 4, {"u4", "u32"}},
    [GPUQ_INT64] = {"int64", DTYPE_SIGNED, 8, {"i8", "i64"}},
    [GPUQ_UINT64] = {"uint64", DTYPE_UNSIGNED, 8, {"u8", "u64"}},
    [GPUQ_FLOAT16] = {"float16", DTYPE_FLOAT, 2, {"f2", "f16", "half"}},
    [GPUQ_FLOAT32] = {"float32", DTYPE_FLOAT, 4, {"f4", "f32", "single"}},
    [GPUQ_FLOAT64] = {"float64", DTYPE_FLOAT, 8, {"f8", "f64", "double"}},
};

bool dtype_is_known(gpuq_dtype dtype)
{
    return dtype != GPUQ_DTYPE_DEFAULT && (size_t)dtype < COUNT_OF(types);
}

static size_t row_of(gpuq_dtype dtype)
{
    return dtype_is_known(dtype) ? dtype : GPUQ_DTYPE_DEFAULT;
}

size_t dtype_size(gpuq_dtype dtype)
{
    return types[row_of(dtype)].size;
}

const char *dtype_name(gpuq_dtype dtype)
{
    return types[row_of(dtype)].name;
}

enum dtype_kind dtype_kind(gpuq_dtype dtype)
{
    return types[row_of(dtype)].kind;
}

gpuq_dtype dtype_of_kind(int kind, size_t size)
{
    for (size_t i = 1; i < COUNT_OF(types); i++)
        if ((int)types[i].kind == kind && types[i].size == size)
            return (gpuq_dtype)i;
    return GPUQ_DTYPE_DEFAULT;
}

gpuq_status dtype_parse(const char *text, gpuq_dtype *dtype, gpuq_error *err)
{
    for (size_t i = 1; i < COUNT_OF(types); i++) {
        bool matches = strcasecmp(text, types[i].name) == 0;
        for (size_t k = 0; k < COUNT_OF(types[i].aliases) && types[i].aliases[k]; k++)
            matches |= strcmp(text, types[i].aliases[k]) == 0;
        if (matches) {
            *dtype = (gpuq_dtype)i;
            return GPUQ_OK;
        }
    }
    return error_set(err, GPUQ_ERR_INVALID,
                     "unknown dtype '%s': use bool, int8, int16, int32, int64, uint8, uint16, "
                     "uint32, uint64, float16, float32 or float64",
                     text);
}

static double half_to_double(uint64_t bits)
{
    int exponent = (int)(bits >> 10 & 31);
    double fraction = (double)(bits & 1023);
    double size = exponent == 0    ? ldexp(fraction, -24)
                  : exponent != 31 ? ldexp(1024 + fraction, exponent - 25)
                  : fraction == 0  ? INFINITY
                                   : NAN;
    return bits >> 15 ? -size : size;
}

double dtype_to_double(gpuq_dtype dtype, const void *element)
{
    union {
        uint64_t bits;
        int8_t int8;
        int16_t int16;
        int32_t int32;
        int64_t int64;
        float float32;
        double float64;
    } as = {0};
    memcpy(&as, element, dtype_size(dtype));
    switch (dtype) {
    case GPUQ_BOOL:
        return as.bits != 0;
    case GPUQ_INT8:
        return as.int8;
    case GPUQ_INT16:
        return as.int16;
    case GPUQ_INT32:
        return as.int32;
    case GPUQ_INT64:
        return (double)as.int64;
    case GPUQ_FLOAT16:
        return half_to_double(as.bits);
    case GPUQ_FLOAT32:
        return as.float32;
    case GPUQ_FLOAT64:
        return as.float64;
    default:
        return (double)as.bits;
    }
}

static inline void swap_each(unsigned char *bytes, size_t count, size_t size)
{
    for (size_t i = 0; i < count; i++, bytes += size) {
        uint64_t word = 0;
        memcpy(&word, bytes, size);
        word = __builtin_bswap64(word) >> (64 - 8 * size);
        memcpy(bytes, &word, size);
    }
}

void dtype_swap_bytes(gpuq_dtype dtype, void *elements, size_t count)
{
    /* A constant size lets each call compile to a plain loop. */
    size_t size = dtype_size(dtype);
    if (size == 2)
        swap_each(elements, count, 2);
    else if (size == 4)
        swap_each(elements, count, 4);
    else if (size == 8)
        swap_each(elements, count, 8);
}

gpuq_status dtype_count_elements(gpuq_dtype dtype, size_t dims, const uint64_t *shape,
                                 uint64_t *count, gpuq_error *err)
{
    if (!dtype_is_known(dtype))
        return error_set(err, GPUQ_ERR_INVALID, "an array needs a dtype, and %d is none",
                         (int)dtype);
    if (dims > GPUQ_MAX_ARRAY_DIMS)
        return error_set(err, GPUQ_ERR_LIMIT, "an array has at most %d dimensions, not %zu",
                         GPUQ_MAX_ARRAY_DIMS, dims);

    /* The other sides of an empty array are bounded too, so that no stride overflows. */
    uint64_t bytes = dtype_size(dtype);
    *count = 1;
    for (size_t i = 0; i < dims; i++) {
        if (__builtin_mul_overflow(bytes, shape[i] ? shape[i] : 1, &bytes) || bytes > UINT64_C(1)
                                                                                          << 62)
            return error_set(err, GPUQ_ERR_LIMIT, "the array's shape spans more than 2^62 bytes");
        *count *= shape[i];
    }
    return GPUQ_OK;
}

struct size_text size_text(uint64_t bytes)
{
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    double size = (double)bytes;
    size_t unit = 0;
    for (; size >= 1024; unit++)
        size /= 1024;
    struct size_text out;
    (void)snprintf(out.text, sizeof out.text, "%.4g %s", size, units[unit]);
    return out;
}

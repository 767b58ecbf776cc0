/* Results: a struct, and the memory that it points to, released together by gpuq_free(). */
#ifndef GPUQ_LIB_RESULT_H
#define GPUQ_LIB_RESULT_H

#include "proto/common/error.h"

/* These give NULL when memory runs out. That sticks, and a NULL `result` is accepted, so a series
 * of calls needs one result_check() at its end. */
void *result_create(size_t size);                               /* zeroed */
void *result_allocate(void *result, size_t count, size_t size); /* zeroed */
char *result_copy_string(void *result, const char *string);

/* An array of pointers to `count` zeroed structs. */
void *result_allocate_list(void *result, size_t count, size_t size);

/* `release(owned)` runs when the result is freed, or at once if false is returned. To make one
 * result part of another, pass gpuq_free. */
bool result_adopt(void *result, void *owned, void (*release)(void *owned));

gpuq_status result_check(const void *result, gpuq_error *err);

#endif

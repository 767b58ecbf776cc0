/* Making arrays, and charging them to their owners. */
#ifndef GPUQ_STORE_SHARDS_H
#define GPUQ_STORE_SHARDS_H

#include "daemon/store/catalogue.h"

/* Checks a dtype and shape, and fills in a form with them and their count. */
gpuq_status array_form(gpuq_dtype dtype, size_t dims, const uint64_t *shape, struct array *form,
                       gpuq_error *err);

bool array_forms_match(const struct array *a, const struct array *b);

/* The memory that it takes over all workers, padding included. */
uint64_t array_footprint(const struct array *form);

/* Held once, and charged to the account from this call on until it goes. */
gpuq_status array_create(struct job *job, struct account *account, const struct array *form,
                         const struct array **out, gpuq_error *err);

const struct array *array_hold(const struct array *array);

/* Called before each part of a long fill, which it may hold back or end. */
struct fill_pace {
    gpuq_status (*before_part)(void *context, struct job *job, gpuq_error *err);
    void *context;
};

#endif

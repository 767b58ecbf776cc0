/* The results of an integral's items, as they arrive: into the caller's arrays, or with `any_shape`
 * into the arrays that the result will own. */
#ifndef GPUQ_LIB_ITEMS_H
#define GPUQ_LIB_ITEMS_H

#include "client/lib/wire.h"

struct received_items {
    size_t swept; /* the number of items; 0 without a sweep */
    size_t received;
    bool any_shape;
    size_t grad_count;
    struct text grad_names; /* strings, one after another */
    uint64_t *shape;        /* of a sweep, with room for one more axis */
    size_t dims;

    /* The first part says these. */
    uint32_t vector_components; /* 0: no vector */
    bool is_complex;

    /* All of the integral's, and then all of each derivative's. */
    double *values, *errors;
    uint8_t *outcomes;
};

/* False if memory is short. Call items_release() in any case. */
bool items_expect(struct received_items *items, const gpuq_integrate_options *options);
void items_release(struct received_items *items);

/* Before each sending of the request. */
void items_restart(struct received_items *items);

gpuq_status items_take(struct received_items *items, const Gpuq__Wire__SweepItems *part,
                       gpuq_error *err);

/* Completes a result that has what the last reply says, and is to be checked afterwards. */
gpuq_status items_finish(struct received_items *items, gpuq_integral *integral, gpuq_error *err);

#endif

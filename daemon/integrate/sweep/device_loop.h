/* The host's side of sweep.cu, which runs the adaptive loop of many items at once. */
#ifndef GPUQ_INTEGRATE_SWEEP_DEVICE_LOOP_H
#define GPUQ_INTEGRATE_SWEEP_DEVICE_LOOP_H

#include "daemon/integrate/adaptive/adaptive.h"
#include "daemon/integrate/sweep/values.h"

struct sweep_batch {
    uint64_t first;
    size_t count;
    double *values, *errors;
    uint8_t *outcomes; /* SWEEP_UNSETTLED until an item has one */
};

struct device_loop {
    const struct adaptive *method;
    const struct sweep_values *values;
    struct kernel *kernel;
    struct sweep_args args;
    size_t tile_items;
    double *input;
    char *output;
};

/* Whether the kernel can vouch for this formula. */
bool device_loop_suits(const struct adaptive *method);

/* Call device_loop_close even if it fails. */
gpuq_status device_loop_open(const struct adaptive *method, const struct goal *goal,
                             const struct sweep_values *values, struct device_loop *loop,
                             gpuq_error *err);
void device_loop_close(struct device_loop *loop);

/* Fills in the batch, whose values are loaded, and adds to *evaluations. A failure leaves the batch
 * as it was. */
gpuq_status device_loop_run(struct device_loop *loop, struct sweep_batch *batch,
                            uint64_t *evaluations, gpuq_error *err);

#endif

/* The kernels that the workers have loaded, or that are on their way there. */
#ifndef GPUQ_ENGINE_KERNEL_CACHE_H
#define GPUQ_ENGINE_KERNEL_CACHE_H

#include "daemon/engine/state.h"

/* What a launch needs to know of a kernel. */
struct kernel {
    uint32_t id;
    unsigned parameter_count, literal_count;
    const double *literals;
};

/* One job's claim on a kernel. */
struct kernel_hold;

gpuq_status kernel_cache_create(struct engine *engine, struct kernel_cache **out, gpuq_error *err);
void kernel_cache_destroy(struct kernel_cache *cache);

/* Takes a job's whole list. */
void kernel_holds_release(struct kernel_hold *holds, bool was_cancelled);

#endif

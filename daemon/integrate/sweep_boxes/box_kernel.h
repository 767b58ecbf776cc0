/* boxes.cu for one integral: its generated code, its rule, and its launches. */
#ifndef GPUQ_INTEGRATE_SWEEP_BOXES_BOX_KERNEL_H
#define GPUQ_INTEGRATE_SWEEP_BOXES_BOX_KERNEL_H

#include "daemon/integrate/sweep/tier.h"
#include "daemon/integrate/sweep_boxes/boxes_args.cuh"

struct box_kernel {
    struct kernel *kernel; /* NULL if it cannot take the integral */
    struct box_args args;
    struct box_node nodes[BOX_MOST_NODES];
    size_t scratch_bytes, order_bytes;
};

/* The nodes along a side of a box; 0 if even a low order is too much work for one team. */
unsigned box_kernel_nodes(const struct integral *integral, const struct goal *goal);

gpuq_status box_kernel_load(const struct run *run, struct box_kernel *out, gpuq_error *err);

static inline uint64_t box_kernel_rule_points(const struct box_kernel *kernel)
{
    return (uint64_t)kernel->args.lines * kernel->args.nodes;
}

/* The reports of the orders that a failure keeps it from have the ending BOX_NOT_REACHED. */
gpuq_status box_kernel_launch(const struct run *run, const struct box_kernel *kernel,
                              const void *orders, size_t count, struct box_report *reports,
                              gpuq_error *err);

#endif

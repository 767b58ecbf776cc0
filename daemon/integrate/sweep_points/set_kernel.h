/* item_points.cu for one integral and design: its generated code, and its launches. */
#ifndef GPUQ_INTEGRATE_SWEEP_POINTS_SET_KERNEL_H
#define GPUQ_INTEGRATE_SWEEP_POINTS_SET_KERNEL_H

#include "daemon/integrate/sweep_points/shared_design.h"
#include "daemon/integrate/sweep_points/witnesses.h"

struct set_kernel {
    struct kernel *kernel; /* NULL if it cannot take the integral */
    struct witnesses witnesses;
    /* The integrand times the Jacobian, of the positions and then of the swept values. */
    expr_id of_ranges;
    unsigned shared_count;
    double point_cost; /* for one item of a full set, in additions */
    int least_level;   /* a replicate has two to its level of points */
};

gpuq_status set_kernel_load(const struct run *run, const struct shared_design *design,
                            struct set_kernel *out, gpuq_error *err);

/* Is shown what a tile has drawn for an item, tile by tile in order: see DRAWN_SUM. */
typedef void drawn_taker(void *context, size_t item, unsigned replicate, const double *drawn);

struct points_draw {
    const double *swept; /* of each item */
    size_t items;
    int from_level, level; /* from NO_LEVEL at first */
    drawn_taker *take;
    void *context;
};

/* Adds to the run's evaluations. */
gpuq_status set_kernel_draw(struct run *run, struct shared_design *design,
                            const struct set_kernel *kernel, const struct points_draw *draw,
                            gpuq_error *err);

enum {
    MOST_DRAWN_BYTES = 8 << 20 /* that a draw holds at once */
};

#endif

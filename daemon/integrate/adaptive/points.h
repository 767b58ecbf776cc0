/* Formulas of one variable at many points, by the kernel points.cu. A point's values do not depend
 * on the other points. */
#ifndef GPUQ_INTEGRATE_ADAPTIVE_POINTS_H
#define GPUQ_INTEGRATE_ADAPTIVE_POINTS_H

#include "daemon/integrate/problem/integral.h"

enum {
    MOST_POINT_ROOTS = 512, /* so that a tile's output from each of 64 GPUs fits one step */
    /* In additions. From here on a formula takes the host about as long, for one panel, as a launch
     * takes, and one GPU thread far longer. */
    COSTLY_FORMULA = 2000,
};

/* Formulas that are evaluated together. */
struct root_list {
    expr_id *roots;
    size_t count;
};

/* Set the first group, and leave the rest zero. It is compiled when it is first needed, which may
 * change the roots for others of the same value. */
struct points_kernel {
    const struct root_list *lists;
    size_t list_count;
    bool is_unfused; /* so that a formula has the same bits wherever it stands */

    struct kernel *kernel;
    double *costs; /* of each list */
    size_t tile_points;
};

/* Sets out[i * roots + k] to root k of that list at x[i], under the integral's bindings. */
gpuq_status points_evaluate(struct job *job, const struct integral *integral,
                            struct points_kernel *kernel, size_t list, const double *x,
                            size_t count, double *out, gpuq_error *err);

void points_release(struct points_kernel *kernel);

#endif

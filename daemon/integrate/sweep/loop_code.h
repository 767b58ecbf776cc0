/* The generated code of the kernels for sweeps in one variable. */
#ifndef GPUQ_INTEGRATE_SWEEP_LOOP_CODE_H
#define GPUQ_INTEGRATE_SWEEP_LOOP_CODE_H

#include "daemon/integrate/sweep/table_blocks.h"
#include "daemon/integrate/sweep/tier.h"

enum {
    LOOP_TEAM = 128
};

struct loop_kernel {
    struct kernel *kernel;
    double cost;           /* of a sample */
    double rounding_share; /* see tiers_relative_rounding */
};

/* sweep.cu */
gpuq_status loop_kernel_load(const struct run *run, struct loop_kernel *out, gpuq_error *err);

/* What sweep_hard.cu is to deal with. */
struct hardships {
    bool has_waves, has_origins, has_unwatched_terms;
    struct smooth_tables tables;
};

/* Gives no kernel if the formulas that it needs could not be watched. */
gpuq_status loop_kernel_load_hard(const struct run *run, const struct hardships *hardships,
                                  struct loop_kernel *out, gpuq_error *err);

#endif

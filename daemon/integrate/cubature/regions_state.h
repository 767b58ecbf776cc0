/* What regions.c shares with rule_launch.c. */
#ifndef GPUQ_INTEGRATE_CUBATURE_REGIONS_STATE_H
#define GPUQ_INTEGRATE_CUBATURE_REGIONS_STATE_H

#include "daemon/integrate/cubature/regions.h"

/* In additions. The rule's kernel for a formula that costs less cannot run in slices. */
#define SLICED_FORMULA_COST 500

struct regions {
    struct job *job;
    const struct integral *integral;
    unsigned workers;
    unsigned holder; /* the job's home while its rounds are small, and then POOL_ALL_WORKERS */
    size_t region_bytes;
    const struct rule_choice *rules;
    struct kernel *rule_kernel, *regions_kernel;
    struct buffer *buffers[CUBATURE_BUFFERS];
    uint64_t buffer_bytes[CUBATURE_BUFFERS];
    struct cubature_region_args args;
    uint64_t fresh_parts; /* over all workers */
    struct region_sums retired;

    /* For each worker. */
    struct holding *holdings;
    struct schedule_words *schedules;
    struct refine_words *proposed;
    uint64_t *items, *tile_starts;
    struct pool_move *moves; /* two for each */
};

static inline double regions_cost_of(const struct regions *r, double evaluations)
{
    return evaluations * (r->integral->cost + CUBATURE_NODE_COST);
}

/* Loses the buffer's contents if it has to grow. */
gpuq_status regions_reserve(struct regions *r, unsigned which, uint64_t items, uint64_t item_bytes,
                            gpuq_error *err);

/* Runs the rule's kernel on r->items, whose lanes make `rounds` evaluations at most: in slices, as
 * cubature_integrand.cuh describes, if a whole item would hold a step up. */
gpuq_status regions_launch_rule(struct regions *r, struct cubature_rule_args args, uint64_t rounds,
                                u64 *failures, gpuq_error *err);

#endif

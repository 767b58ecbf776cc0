/* Sampling in two stages, for a costly formula and for the parts of a complex or vector one. A
 * kernel evaluates the formulas at the panels' points, and the host makes the reports.
 *
 * Parts are evaluated in groups, as many together as share enough to make that cheap. A group's
 * samples are kept, so a later part launches only for panels that no earlier one asked for. */
#ifndef GPUQ_INTEGRATE_ADAPTIVE_SAMPLER_H
#define GPUQ_INTEGRATE_ADAPTIVE_SAMPLER_H

#include "daemon/integrate/adaptive/loop_watch.h"
#include "daemon/integrate/adaptive/mesh.h"

/* What is evaluated, and at which of a panel's points. */
enum panel_probe {
    PROBE_SAMPLES,      /* the integrand, its features and any alarm; at all the samples */
    PROBE_RANGE_LOSS,   /* see formula/passes/range_loss.h; at the two outer nodes */
    PROBE_CANCELLATION, /* the absolute part of the rounding's bound; at the few nodes */
    PROBE_COUNT,
};

struct sampled_part {
    struct sampler *sampler;
    size_t group;
    struct watched_loops loops;

    /* For each probe, where its formulas are in the group's list. The host evaluates a probe that
     * has none. */
    uint16_t *columns[PROBE_COUNT];
    size_t column_counts[PROBE_COUNT];
    bool is_costly; /* alone or with its group */
    struct watch_layout layout;
    bool has_alarm; /* its last sampled formula holds wherever range may be lost */
};

/* Whether the head samples so many points itself, at that cost for each. It takes under about 20 us
 * for them, which is less than a launch takes to go and return. The last bits depend on the choice,
 * so nothing else may decide it. */
static inline bool work_suits_head(double points, double cost)
{
    return points * cost <= 1 << 16;
}

/* Makes the sampler of a run and its siblings ahead of time, if they need one. */
gpuq_status sampler_prepare(const struct run *like, gpuq_error *err);

/* Finds the run's part, or gives NULL for a lone, cheap formula that needs nothing from here. */
gpuq_status sampler_begin_run(const struct run *run, const struct sampled_part **out,
                              gpuq_error *err);

static inline bool sampler_has(const struct sampled_part *part, enum panel_probe probe)
{
    return part && part->column_counts[probe] > 0;
}

/* Finding the formula of a part's range loss takes longer than a short run. So until some step
 * overflows or underflows, this rules a loss out on the fresh panels, once for a whole group. */
gpuq_status sampler_screen_range(struct mesh *mesh, gpuq_error *err);

/* `values` has a row of the part's formulas for each of the probe's points. */
struct probe_pass {
    enum panel_probe probe;
    bool (*wants)(const struct mesh *mesh, const struct panel *panel);
    void (*take)(struct mesh *mesh, struct panel *panel, double *values);
};

/* Over the panels from `first` on, in order. */
gpuq_status sampler_probe(struct mesh *mesh, size_t first, const struct probe_pass *pass,
                          gpuq_error *err);

#endif

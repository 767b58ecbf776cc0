/* The subexpressions that can make something thin, which nodes could step over: a layer, a dip, a
 * peak inside a function, a narrow support. Each does so where it comes nearest to zero, and is
 * itself smooth and visible from afar, so a search can follow it there. */
#ifndef GPUQ_INTEGRATE_ANALYSIS_GATES_H
#define GPUQ_INTEGRATE_ANALYSIS_GATES_H

#include "daemon/formula/passes/features.h"
#include "daemon/integrate/analysis/box.h"

/* How far a gate's nearness falls across what counts as its layer. Derived: exp and its kin are
 * then within 5% of their limits, and a denominator has grown twenty times. */
#define GATE_DROP 3.0

struct gate {
    struct expr_feature feature;
    /* Heights to climb, which rise towards the layer: where g is positive, and where negative. */
    expr_id nearness[2];

    double turns;   /* for which it stands, if it is in a long loop; else 1 */
    uint64_t axes;  /* of the box, along which g changes; as a node's `variables` */
    expr_id frozen; /* the integrand with one more variable for the feature's source, once made */
};

struct gates {
    /* The watched come first. The rest can only make a peak of the whole integrand, which the
     * survey finds. */
    unsigned count, watched_count;
    struct gate items[EXPR_MAX_FEATURES + EXPR_MAX_LOOP_FEATURES];
};

static inline bool gate_is_of_support(const struct gate *gate)
{
    return gate->feature.effect == FEATURE_KINK || gate->feature.effect == FEATURE_JUMP;
}

static inline bool gate_moves_along(const struct gate *gate, unsigned axis)
{
    return gate->axes >> (axis < 63 ? axis : 63) & 1;
}

static inline bool gate_has_several_axes(const struct gate *gate)
{
    return gate->axes & (gate->axes - 1);
}

/* Moves one that is not watched yet to the end of those that are. */
void gates_watch(struct gates *gates, unsigned which);

/* Leaves out those that change little over the box. Adds nodes to the graph. */
gpuq_status gates_find(const struct box *box, const struct expr_features *features,
                       struct gates *out, gpuq_error *err);

/* False if intervals show that the gate has no layer in the part. */
bool gate_may_act(const struct box *box, const struct gate *gate, const struct interval *part);

#endif

/* The points that all items of a sweep share, and the positions that they stand for. */
#ifndef GPUQ_INTEGRATE_SWEEP_POINTS_SHARED_DESIGN_H
#define GPUQ_INTEGRATE_SWEEP_POINTS_SHARED_DESIGN_H

#include "daemon/integrate/sampling/sampling.h"

/* It is fitted to one item, the *model*, whose box the positions are in. Start from zero. */
struct shared_design {
    bool is_usable;
    struct integral *model;
    struct analysis analysis;
    struct goal goal;
    struct run *fitting;      /* a struct sampling */
    struct channels channels; /* one, or none for even points */
    double *rotation;         /* or NULL */
    struct text input;        /* item_points.cu's, but for the swept values */
    unsigned placing_rows;
    double weight;
    double unresolved_share;
};

/* Takes the model from run->batch, and counts any training in the run's evaluations. Release the
 * design even if this fails. */
gpuq_status shared_design_fit(struct run *run, bool is_mapped, struct shared_design *design,
                              gpuq_error *err);

/* Leaves it zero. */
void shared_design_release(struct shared_design *design);

/* Sets, for each axis, a formula of the positions and parameters that gives the variable; or
 * EXPR_NONE where that is the position. Returns the Jacobian, with the box's sign. */
expr_id shared_design_place(const struct shared_design *design, struct builder *builder,
                            expr_id *variables);

#endif

/* The parts of a formula that could hide something from a sample of points.
 *
 * A narrow peak, a thin layer, a small region or a pole need not show in the integrand's own
 * values. But the part of the formula that makes it is then zero at every point, or has most of its
 * sum at a few. So a sample is trusted only if each of these *witnesses* is spread over many
 * points. */
#ifndef GPUQ_INTEGRATE_SWEEP_POINTS_WITNESSES_H
#define GPUQ_INTEGRATE_SWEEP_POINTS_WITNESSES_H

#include "daemon/formula/graph/build.h"
#include "daemon/integrate/sweep_points/item_points_args.cuh"

/* In the order in which they are listed. */
enum witness_kind {
    WITNESS_OF_MASS, /* a term of the integrand, which takes the points' weights */
    /* The integrand if its terms did not cancel, which is weighted too. It must not be far larger,
     * as roots and logarithms that cancel may leave something narrow. */
    WITNESS_OF_CANCELLING,
    WITNESS_OF_SIDE, /* of a kink or jump */
    WITNESS_OF_POLE,
    /* Maps put some points very far out, where the integrand has long died away but the rest of
     * these have not. So for them only the bulk of the points counts. */
    WITNESS_OF_PRODUCT, /* inside a function */
    WITNESS_OF_SLOPE,   /* of exp or its kin */
    /* The largest argument of many of those. It need not be spread, but must stay small. */
    WITNESS_OF_STEEPNESS,
};

struct witnesses {
    expr_id roots[MOST_WITNESSES];
    enum witness_kind kinds[MOST_WITNESSES];
    unsigned count, weighted_count, bulk_count;
    bool is_complete; /* otherwise there are none, as the formula has too many such parts */
    bool has_jumps;
};

/* `has_even_weights` is for points that no map has moved. A failure is left in the builder. */
void witnesses_find(struct builder *builder, expr_id root, bool has_even_weights,
                    struct witnesses *out);

#endif

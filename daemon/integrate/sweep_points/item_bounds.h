/* What interval arithmetic shows of sampled items over their whole box. Neighbouring items are
 * taken together, with their swept values as intervals. */
#ifndef GPUQ_INTEGRATE_SWEEP_POINTS_ITEM_BOUNDS_H
#define GPUQ_INTEGRATE_SWEEP_POINTS_ITEM_BOUNDS_H

#include "daemon/integrate/analysis/box.h"

struct item_bound {
    bool is_sound; /* no function leaves its domain, and the tails fade */
    /* Of the integrand's size, times the Jacobian: as near the faces as points come, and on them.
     */
    double most_inside, most;
};

struct bounded_items {
    const struct box *box;
    expr_id root;          /* takes the positions, and then the swept values */
    const double *typical; /* in an infinite box, a position where the integrand has mass */
    const double *swept;   /* `each` for every item */
    size_t each, count;
};

void item_bounds_find(struct bounded_items items, struct item_bound *out);

#endif

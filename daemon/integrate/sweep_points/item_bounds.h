/* What interval arithmetic shows of sampled items over their whole box. Neighbouring items are
 * taken together, with their swept values as intervals. */
#ifndef GPUQ_INTEGRATE_SWEEP_POINTS_ITEM_BOUNDS_H
#define GPUQ_INTEGRATE_SWEEP_POINTS_ITEM_BOUNDS_H

#include "daemon/integrate/analysis/box.h"

struct item_bound {
    bool is_defined;
    /* Of the integrand's size, times the Jacobian: as near the faces as points come, and on them.
     */
    double most_inside, most;
};

/* `root` takes the positions, and then the `swept_count` values that `swept` has for each item. */
void item_bounds_find(const struct box *box, expr_id root, const double *swept, size_t swept_count,
                      size_t items, struct item_bound *out);

#endif

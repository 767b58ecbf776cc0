/* A tier settles many items of a sweep at once. The tiers of a request are tried in turn, each on
 * the items that are still open, and the full method takes those that are left. */
#ifndef GPUQ_INTEGRATE_SWEEP_TIER_H
#define GPUQ_INTEGRATE_SWEEP_TIER_H

#include "daemon/integrate/method/method.h"
#include "daemon/integrate/sweep/values.h"

struct tier {
    /* Whether it can vouch for the integral of `like` in place of the method that was `asked` for.
     * The features have been found. */
    bool (*suits)(const struct method *asked, const struct run *like);

    /* Is opened when an item first reaches it, with run->batch->swept set. It never ends. Each
     * advance tries those items of run->batch whose outcome is SWEEP_UNSETTLED, and gives a value,
     * an error and GPUQ_CONVERGED or GPUQ_FIXED to those that it is sure of, also if it then fails.
     * It adds to the estimate's evaluations, and may set the estimate's method.
     *
     * An item's parameters are batch->swept's, which may be more than the integral's swept_count,
     * and then the integral's, which may change between advances. */
    struct method method;
};

#endif

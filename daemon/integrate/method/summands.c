#include "daemon/integrate/method/summands.h"

#define LEAST_AWAITED_SHARE (1.0 / 256) /* of the tolerance that most have; tuned */

static double size_of(const struct summand_goal *goal, const struct summand_estimate *estimate,
                      double doubt)
{
    return (fabs(estimate->value) + (doubt > 0 ? doubt * estimate->error : 0)) / fabs(goal->weight);
}

/* For values that are larger by `doubt` times their errors. */
static double tolerance_of(const struct summand_goal *goals,
                           const struct summand_estimate *estimates, unsigned which, double doubt)
{
    const struct summand_goal *own = &goals[which];
    double size = size_of(own, &estimates[which], doubt);
    if (own->partner != NO_PARTNER)
        size = hypot(size, size_of(&goals[own->partner], &estimates[own->partner], doubt));
    return fabs(own->weight) * fmax(own->atol, own->rtol * size);
}

double summand_tolerance(const struct summand_goal *goals, const struct summand_estimate *estimates,
                         unsigned which)
{
    return tolerance_of(goals, estimates, which, 0);
}

bool summand_is_awaited(const struct summand_goal *goals, const struct summand_estimate *estimates,
                        unsigned count, unsigned which)
{
    double own = tolerance_of(goals, estimates, which, 1);
    unsigned far_looser = 0;
    for (unsigned i = 0; i < count; i++)
        far_looser += LEAST_AWAITED_SHARE * summand_tolerance(goals, estimates, i) > own;
    return own > 0 && isfinite(estimates[which].value) && estimates[which].value != 0 &&
           2 * far_looser < count;
}

struct summands_verdict summands_judge(const struct summand_goal *goals,
                                       const struct summand_estimate *estimates, unsigned count)
{
    struct summands_verdict verdict = {0, INFINITY};
    for (unsigned i = 0; i < count; i++) {
        if (!summand_is_awaited(goals, estimates, count, i))
            continue;
        double tolerance = summand_tolerance(goals, estimates, i);
        verdict.shortfall = fmax(verdict.shortfall, estimates[i].error / tolerance);
        verdict.least_tolerance = fmin(verdict.least_tolerance, tolerance);
    }
    return verdict;
}

/* Several integrands from one pass. A method is given their weighted sum, and analyses, refines and
 * audits that as it would any integrand. Besides, it sums each weighted *summand* over the same
 * points, and goes on until each meets its own tolerance. */
#ifndef GPUQ_INTEGRATE_METHOD_SUMMANDS_H
#define GPUQ_INTEGRATE_METHOD_SUMMANDS_H

#include "daemon/integrate/problem/integral.h"

enum {
    NO_PARTNER = -1
};

/* The tolerances are of the integrands before they were weighted. */
struct summand_goal {
    double weight, rtol, atol;
    int partner; /* the other part of a complex number */
};

/* Weighted. */
struct summand_estimate {
    double value, error;
};

struct summands_verdict {
    double shortfall;       /* the largest ratio of an error to its tolerance */
    double least_tolerance; /* weighted */
};

/* Weighted. */
double summand_tolerance(const struct summand_goal *goals, const struct summand_estimate *estimates,
                         unsigned which);

/* One that cancels, or was weighted badly, would hold up the rest. It is left to run alone. */
bool summand_is_awaited(const struct summand_goal *goals, const struct summand_estimate *estimates,
                        unsigned count, unsigned which);

/* Of those that are awaited. */
struct summands_verdict summands_judge(const struct summand_goal *goals,
                                       const struct summand_estimate *estimates, unsigned count);

#endif

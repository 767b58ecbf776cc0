/* One term of an integrand as heights over the box, for host code to search. */
#ifndef GPUQ_INTEGRATE_ANALYSIS_LOG_INTEGRAND_H
#define GPUQ_INTEGRATE_ANALYSIS_LOG_INTEGRAND_H

#include "daemon/integrate/analysis/box.h"
#include "daemon/integrate/analysis/terms.h"

/* Heights above this are logs of sizes. Those below are where the term is zero or undefined, and
 * rise towards where it is not. */
#define LOG_INTEGRAND_FLOOR (-1e200)

struct log_integrand {
    const struct box *box;
    struct term term;
    bool is_bare; /* the Jacobian is left out */
};

/* Never NaN. Once the evaluator has failed every height is the lowest, so searches run out. */
double log_integrand_height(const struct log_integrand *log_f, const double *t);

/* No point of `part` is higher. */
double log_integrand_ceiling(const struct log_integrand *log_f, const struct interval *part);

/* Whether intervals allow a pole within rounding of `t`, for a peak that is so wide on each axis.
 */
bool log_integrand_may_be_infinite(const struct log_integrand *log_f, const double *t,
                                   const double *below, const double *above);

#endif

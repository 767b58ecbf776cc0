/* An integral whose integrand and value are logarithms. The methods are given exp(formula - scale),
 * where the *scale* is a parameter that is set, for each item, to about the formula's height where
 * the mass lies. */
#ifndef GPUQ_INTEGRATE_OUTPUTS_LOGARITHM_H
#define GPUQ_INTEGRATE_OUTPUTS_LOGARITHM_H

#include "daemon/integrate/analysis/analysis.h"

/* The errors of a derivative and of the integral add up in that of a logarithm's derivative. */
#define SHARE_OF_QUOTIENT 0.49

gpuq_status logarithm_make_integrand(const struct integral *whole, expr_id formula, uint32_t scale,
                                     expr_id *out, gpuq_error *err);

/* For an analysis that has forgotten its item. */
gpuq_status logarithm_find_scale(struct analysis *analysis, uint32_t scale, gpuq_error *err);

/* If the run ended for want of a better scale, sets one. The analysis must then forget its item. */
gpuq_status logarithm_correct_scale(struct analysis *analysis, uint32_t scale,
                                    const struct estimate *estimate, bool *has_changed,
                                    gpuq_error *err);

/* What to ask of the integral itself. */
struct goal logarithm_goal(const struct goal *goal, double scale, bool has_derivatives);

/* Turns the estimate of a derivative of the scaled integral into that of its logarithm's. */
void logarithm_of_derivative(struct estimate *derivative, const struct estimate *integral);

/* Turns the estimate of the scaled integral into that of the logarithm. */
void logarithm_of_estimate(struct estimate *estimate, const struct goal *goal, double scale);

#endif

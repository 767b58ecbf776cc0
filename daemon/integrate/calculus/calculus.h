/* Principal values, and derivatives in a parameter, of one real integral. */
#ifndef GPUQ_INTEGRATE_CALCULUS_CALCULUS_H
#define GPUQ_INTEGRATE_CALCULUS_CALCULUS_H

#include "daemon/integrate/method/method.h"

struct calculus;

/* Rewrites an integral as it was read, which has axes of its own, for the principal value about its
 * axes' poles, and for its derivative in `parameter` unless that is EXPR_NONE. *out is NULL if a
 * method's answer to the result is all that is needed. Close it even on a failure. */
gpuq_status calculus_open(struct integral *integral, expr_id parameter, struct calculus **out,
                          gpuq_error *err);
void calculus_close(struct calculus *calculus);

/* Adds what the host finds to a method's own converged answer for the item in hand. Takes its
 * ending away if the item needs calculus_solve. */
gpuq_status calculus_amend(struct calculus *calculus, const struct run *like,
                           struct estimate *estimate, gpuq_error *err);

/* As run_to_end, for the item in hand. `calculus` may be NULL. */
gpuq_status calculus_solve(struct calculus *calculus, const struct method *method,
                           const struct run *like, struct estimate *estimate, gpuq_error *err);

#endif

/* A derivative in one variable: the integral of the integrand's derivative, in pieces if there are
 * windows, and the terms that the host has found. */
#ifndef GPUQ_INTEGRATE_CALCULUS_PIECES_H
#define GPUQ_INTEGRATE_CALCULUS_PIECES_H

#include "daemon/integrate/calculus/motion.h"

/* One integral for all the pieces, whose limits and velocity are parameters. Start from zero. */
struct pieces {
    struct integral *integral; /* made when it is first needed */
    struct analysis analysis;
    uint32_t lower, upper, velocity; /* their slots */
};

void pieces_release(struct pieces *pieces);

/* `like` is for the whole range, with nothing moving. */
gpuq_status pieces_solve(struct pieces *pieces, const struct motion *motion,
                         const struct moving_terms *terms, const struct method *method,
                         const struct run *like, struct estimate *estimate, gpuq_error *err);

/* 1, or -1 if the limits are reversed. */
static inline double motion_sign(const struct motion *motion)
{
    return motion->written->axes->lower_value > motion->written->axes->upper_value ? -1 : 1;
}

#endif

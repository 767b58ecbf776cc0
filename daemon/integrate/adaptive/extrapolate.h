/* The limit of a sequence whose distance from it is a sum of geometric sequences. */
#ifndef GPUQ_INTEGRATE_ADAPTIVE_EXTRAPOLATE_H
#define GPUQ_INTEGRATE_ADAPTIVE_EXTRAPOLATE_H

#include <stdbool.h>
#include <stddef.h>

enum {
    EXTRAPOLATE_MAX_TERMS = 32
};

struct limit {
    long double value;
    double error;     /* infinite if the sequence shows no sign of converging */
    bool is_at_noise; /* more terms would not help */
};

/* `noise` is the rounding error of a member. */
struct limit extrapolate_limit(const long double *sequence, size_t count, double noise);

#endif

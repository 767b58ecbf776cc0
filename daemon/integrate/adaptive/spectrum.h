/* The frequencies in an oscillating tail, read off the formula: a product has the sums and the
 * differences of those of its factors. A small difference is a slow beat. */
#ifndef GPUQ_INTEGRATE_ADAPTIVE_SPECTRUM_H
#define GPUQ_INTEGRATE_ADAPTIVE_SPECTRUM_H

#include "daemon/integrate/adaptive/tail.h"

enum {
    SPECTRUM_MAX_LINES = 128, /* beyond that, the fastest are left out */
    SPECTRUM_MAX_AMPLITUDES = 32,
    SPECTRUM_OCTAVES = 40,
};

/* How far a phase advances over the tail's first octave, and over the one SPECTRUM_OCTAVES further.
 * Both are zero for the part of the integrand that does not oscillate. */
struct spectral_line {
    long double near, far;
    long double size; /* of the terms of `far`, which is rounded in proportion */
};

struct spectrum {
    int count;                                      /* 0 if it could not be had */
    struct spectral_line lines[SPECTRUM_MAX_LINES]; /* the slowest first */
    int amplitude_count;
    expr_id amplitudes[SPECTRUM_MAX_AMPLITUDES]; /* the largest parts that vary without waves */
};

void spectrum_find(struct mesh *mesh, const struct tail *tail, struct spectrum *out);

#endif

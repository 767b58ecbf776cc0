/* The slopes at the knots that make a piecewise cubic a spline, or keep it monotonic. */
#ifndef GPUQ_FORMULA_TABLES_SLOPES_H
#define GPUQ_FORMULA_TABLES_SLOPES_H

#include "daemon/formula/graph/pacer.h"

/* At least two ascending knots. The values, and the slopes to be set, lie `stride` apart. */
struct knot_line {
    size_t count;
    const double *xs, *ys;
    double *slopes;
    size_t stride;
};

size_t spline_scratch_bytes(size_t count);

/* With not-a-knot ends: the third derivative is continuous at the second knot and at the last but
 * one. Two knots give a line, and three a parabola. */
void spline_slopes(const struct knot_line *line, void *scratch, struct pacer *pacer);

/* Fritsch and Butland's weighted harmonic means, and a parabola's slope, held back, at the ends. */
void pchip_slopes(const struct knot_line *line, struct pacer *pacer);

#endif

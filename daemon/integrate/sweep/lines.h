/* An integrand that is a polynomial in waves, taken apart into its *lines*: the terms that go with
 * one sum or difference of the phases, each as a formula. adaptive/spectrum.h finds the same
 * frequencies for one integral, as numbers, and also those of other functions of waves. */
#ifndef GPUQ_INTEGRATE_SWEEP_LINES_H
#define GPUQ_INTEGRATE_SWEEP_LINES_H

#include "daemon/integrate/analysis/analysis.h"
#include "daemon/integrate/sweep/sweep_args.cuh"

struct wave_line {
    expr_id value;                   /* all lines add up to the integrand, where no wave is early */
    expr_id shape[LINE_SHAPE_COUNT]; /* see enum line_shape */
};

struct wave_lines {
    size_t count; /* 0 if the integrand has no waves, or is no such polynomial */
    struct wave_line items[SWEEP_MAX_LINES];
};

/* The derivative in the integral's variable; NaN if some function has none. */
expr_id rate_or_nan(struct builder *builder, const struct integral *integral, expr_id root);

/* For an analysis that has its features. A failure is left in the builder. */
void lines_find(struct builder *builder, const struct analysis *analysis, struct wave_lines *out);

#endif

/* A watch on the terms of long loops and of sums over data, for a kernel that cannot afford to
 * follow each term: two formulas, which say how fast any denominator or steep argument of any term
 * comes nearer to zero, and how fast any goes away from it, each beside its own size. A peak or a
 * pole between two samples makes the first large at one of them, and the second at the next. */
#ifndef GPUQ_INTEGRATE_SWEEP_TERM_RATES_H
#define GPUQ_INTEGRATE_SWEEP_TERM_RATES_H

#include "daemon/formula/graph/build.h"
#include "daemon/integrate/analysis/analysis.h"

/* Returns whether those stand for all that the features miss. A failure is left in the builder. */
bool term_rates_find(struct builder *builder, const struct analysis *analysis, expr_id rates[2]);

#endif

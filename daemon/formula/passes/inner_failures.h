/* Where an inner integral fails, and that matters to a formula's value. */
#ifndef GPUQ_FORMULA_PASSES_INNER_FAILURES_H
#define GPUQ_FORMULA_PASSES_INNER_FAILURES_H

#include "daemon/formula/functions/functions.h"
#include "daemon/formula/graph/build.h"

/* For a kernel: the condition that an inner integral which the root uses there has missed its
 * tolerance. EXPR_NONE if it has none. */
expr_id expr_inner_miss(struct builder *builder, expr_id root);

/* The root, made NaN where a comparison would otherwise swallow an inner integral's failure. */
expr_id expr_expose_failures(struct builder *builder, expr_id root);

/* The root, with each outermost integral bounding the rounding in its body as well. */
expr_id expr_bound_bodies(struct builder *builder, expr_id root, enum maths_library library);

#endif

/* What a formula loses where a step overflows or underflows and a later one hides that, as in
 * x/sqrt(1 + x^2), which doubles make zero from 1e154 on. */
#ifndef GPUQ_FORMULA_PASSES_RANGE_LOSS_H
#define GPUQ_FORMULA_PASSES_RANGE_LOSS_H

#include "daemon/formula/graph/build.h"

/* Both are EXPR_NONE if no step can bring a value back into the range of doubles. */
struct range_loss {
    /* Roughly the error. It is many times as costly as the formula, and zero where that is not
     * finite. */
    expr_id error;
    expr_id is_possible; /* a cheap condition that holds wherever the error is not zero */
};

/* A failure is left in the builder. */
struct range_loss expr_find_range_loss(struct builder *builder, expr_id root);

#endif

/* Telling a true zero from an underflow. */
#ifndef GPUQ_FORMULA_PASSES_NONZERO_H
#define GPUQ_FORMULA_PASSES_NONZERO_H

#include "daemon/formula/graph/build.h"

/* A condition that holds wherever `root` is not zero, and also where it only underflows to zero.
 * A failure is left in the builder. */
expr_id expr_may_be_nonzero(struct builder *builder, expr_id root);

#endif

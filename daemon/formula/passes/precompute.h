/* Working out once what a kernel would work out at every point: in x^a/gamma(a), gamma(a). No
 * compiler moves such a call out of a kernel's loop. */
#ifndef GPUQ_FORMULA_PASSES_PRECOMPUTE_H
#define GPUQ_FORMULA_PASSES_PRECOMPUTE_H

#include "daemon/formula/eval/evaluate.h"

/* Gives `value` a new parameter's slot, or fails with GPUQ_ERR_LIMIT if none is left. */
typedef gpuq_status add_parameter_fn(void *context, double value, uint32_t *slot, gpuq_error *err);

/* Makes a parameter of each costly subexpression that depends on fixed parameters alone, as far as
 * there is room. The new roots have the same structure whatever their values. */
gpuq_status expr_precompute(struct evaluator *evaluator, expr_id *roots, size_t count,
                            add_parameter_fn *add, void *context, gpuq_error *err);

#endif

/* Working out once what a kernel would work out at every point: in x^a/gamma(a), gamma(a). No
 * compiler moves such a call out of a kernel's loop. */
#ifndef GPUQ_FORMULA_PASSES_PRECOMPUTE_H
#define GPUQ_FORMULA_PASSES_PRECOMPUTE_H

#include "daemon/formula/eval/evaluate.h"

struct expr_arguments {
    const struct expr_env *env;
    unsigned swept_count; /* the first parameters, whose values will change */
    /* Gives `value` a new parameter's slot, or fails with GPUQ_ERR_LIMIT if none is left. */
    gpuq_status (*add)(void *context, double value, uint32_t *slot, gpuq_error *err);
    void *context;
};

/* Makes a parameter of each costly subexpression that depends on fixed parameters alone, as far as
 * there is room. The new *root has the same structure whatever their values. */
gpuq_status expr_precompute(struct expr_graph *graph, expr_id *root,
                            const struct expr_arguments *arguments, gpuq_error *err);

#endif

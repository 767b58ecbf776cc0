#include "daemon/integrate/calculus/calculus.h"

gpuq_status calculus_open(struct integral *integral, expr_id parameter, struct calculus **out,
                          gpuq_error *err)
{
    *out = NULL;
    bool has_poles = false;
    for (unsigned k = 0; k < integral->dims; k++)
        has_poles |= integral->axes[k].pole_count > 0;
    if (has_poles || parameter != EXPR_NONE)
        return error_set(err, GPUQ_ERR_UNSUPPORTED,
                         "this daemon takes no principal values or derivatives");
    return GPUQ_OK;
}

void calculus_close(struct calculus *calculus)
{
    (void)calculus;
}

gpuq_status calculus_solve(struct calculus *calculus, const struct method *method,
                           const struct run *like, struct estimate *estimate, gpuq_error *err)
{
    (void)calculus;
    return run_to_end(method, like, estimate, err);
}

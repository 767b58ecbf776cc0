/* The default method. */
#include "daemon/jobs/integrate/methods.h"

gpuq_status auto_integrate(struct job *job, struct integral *integral, const struct goal *goal,
                           struct estimate *estimate, gpuq_error *err)
{
    struct goal chosen = *goal;
    chosen.method = integral->dims == 1   ? GPUQ_METHOD_ADAPTIVE
                    : integral->dims <= 8 ? GPUQ_METHOD_CUBATURE
                                          : GPUQ_METHOD_QMC;
    return method_integrate(job, integral, &chosen, estimate, err);
}

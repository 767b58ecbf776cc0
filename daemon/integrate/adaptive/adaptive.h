/* The adaptive method for one variable, for a caller that runs it many times on one formula. */
#ifndef GPUQ_INTEGRATE_ADAPTIVE_ADAPTIVE_H
#define GPUQ_INTEGRATE_ADAPTIVE_ADAPTIVE_H

#include "daemon/integrate/adaptive/watch.h"
#include "daemon/integrate/methods.h"

/* What depends on the formula alone, and not on its parameters or limits. */
struct adaptive {
    struct job *job;
    const struct integral *integral;
    struct watch watch;
    struct kernel *kernel; /* NULL until it is first needed */
    bool reports_progress;
};

gpuq_status adaptive_open(struct job *job, struct integral *integral, struct adaptive *adaptive,
                          gpuq_error *err);

/* As a method_fn, with the integral's parameters and limits as they are now. */
gpuq_status adaptive_run(struct adaptive *adaptive, const struct goal *goal,
                         struct estimate *estimate, gpuq_error *err);

#endif

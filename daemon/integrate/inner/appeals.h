/* The second chance of an inner integral that the kernels' loop cannot settle: the whole adaptive
 * method, on a copy of it in a graph of its own. That happens in the middle of a walk on the host,
 * which a job's fiber allows. */
#ifndef GPUQ_INTEGRATE_INNER_APPEALS_H
#define GPUQ_INTEGRATE_INNER_APPEALS_H

#include "daemon/request/names.h"

/* Start from the job alone. */
struct appeals {
    struct job *job;
    struct formula_names *names;
    struct appeals *outer; /* where these are for the integrals inside another's copy */
    struct inner_copy *copies;
    double wasted_work; /* on appeals that failed, in additions */
};

/* From now on `appeals`, which is a struct appeals, hears those of these names' evaluator. */
void appeals_attach(void *appeals, struct formula_names *names);
void appeals_release(struct appeals *appeals);

/* For such an evaluator, before an item of a sweep: no earlier one has a say in its appeals. */
void appeals_begin_item(struct evaluator *evaluator);

#endif

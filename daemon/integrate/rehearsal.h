/* Small integrals by each method, at the start, so that no client's request pays for tables of
 * rules, first allocations and pages that were never touched. */
#ifndef GPUQ_INTEGRATE_REHEARSAL_H
#define GPUQ_INTEGRATE_REHEARSAL_H

#include "daemon/engine/job.h"

/* For a pool that has its interpreters. It is only for speed, so a failure is left for the request
 * that meets it again. */
void integrate_rehearse(struct job *job);

#endif

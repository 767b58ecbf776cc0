/* Threads that join their owner in one piece of work at a time. */
#ifndef GPUQ_BACKEND_CPU_CREW_H
#define GPUQ_BACKEND_CPU_CREW_H

#include "proto/error.h"

struct crew;

/* `size` counts the calling thread, which is member 0. */
gpuq_status crew_create(unsigned size, struct crew **out, gpuq_error *err);
void crew_destroy(struct crew *crew);

/* Runs `work` on this thread and on up to `wanted` - 1 others. One that wakes too late stays out,
 * so any single call of `work` must be ready to do all that is left. */
void crew_run(struct crew *crew, unsigned wanted, void (*work)(void *context, unsigned member),
              void *context);

#endif

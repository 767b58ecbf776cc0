/* Threads that join their owner in one piece of work at a time. */
#ifndef GPUQ_BACKEND_CPU_THREAD_TEAM_H
#define GPUQ_BACKEND_CPU_THREAD_TEAM_H

#include "proto/common/error.h"

struct thread_team;

/* `size` counts the calling thread, which is member 0. */
gpuq_status thread_team_create(unsigned size, struct thread_team **out, gpuq_error *err);
void thread_team_destroy(struct thread_team *team);

/* Runs `work` on this thread and on up to `wanted` - 1 others. One that wakes too late stays out,
 * so any single call of `work` must be ready to do all that is left. */
void thread_team_run(struct thread_team *team, unsigned wanted,
                     void (*work)(void *context, unsigned member), void *context);

#endif

/* A function on a stack of its own, which can stop and go on later, within one thread. */
#ifndef GPUQ_ENGINE_FIBER_H
#define GPUQ_ENGINE_FIBER_H

#include "proto/common/error.h"

#include <stdbool.h>

struct fiber;

gpuq_status fiber_create(struct fiber **out, gpuq_error *err);
void fiber_destroy(struct fiber *fiber);

/* Gives it its next function; the last must have returned. */
void fiber_assign(struct fiber *fiber, void (*function)(void *argument), void *argument);

/* Runs it until it yields or its function returns, and says whether that has returned. */
bool fiber_resume(struct fiber *fiber);

/* From inside the fiber. */
void fiber_yield(struct fiber *fiber);

#endif

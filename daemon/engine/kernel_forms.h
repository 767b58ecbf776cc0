/* Which form of a kernel runs, and when the compiled one is built. No bit of a result depends on
 * it, so all of this may go by the clock. */
#ifndef GPUQ_ENGINE_KERNEL_FORMS_H
#define GPUQ_ENGINE_KERNEL_FORMS_H

#include "daemon/engine/kernel_cache.h"

/* How much longer the interpreted form is taken to run, so that steps stay short. */
enum {
    INTERPRETED_SLOWDOWN = 16
};

static inline bool choice_interprets(enum kernel_choice choice)
{
    return choice == KERNELS_AUTO || choice == KERNELS_INTERPRETED;
}

void forms_do_without_compiler(struct engine *engine, const gpuq_error *cause);

/* When a job first holds the entry, and when it has ended. */
void forms_begin_use(struct job *job, struct kernel_hold *hold);
void forms_end_use(struct job *job, struct kernel_hold *hold, bool was_cancelled);

/* Sleeps until the compiled form is loaded, or fails as its compile does. */
gpuq_status forms_await_compiled(struct job *job, struct kernel_hold *hold, gpuq_error *err);

/* Before each step: starts the compile if it is due, and loads its result if it has come.
 * `tile_ns` is the forecast for one tile of the compiled form. */
gpuq_status forms_prepare_step(struct job *job, struct kernel_hold *hold, double tile_ns,
                               gpuq_error *err);

/* The form of the step that has just been begun. */
bool forms_is_compiled(const struct engine *engine, const struct kernel_hold *hold);

void forms_note_step(struct engine *engine, struct kernel_hold *hold, bool was_compiled,
                     uint64_t busy_ns);

#endif

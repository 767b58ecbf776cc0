/* The job of a `doctor` request: checks the ranks, their devices and the links between them. */
#ifndef GPUQ_DOCTOR_DOCTOR_H
#define GPUQ_DOCTOR_DOCTOR_H

#include "daemon/engine/engine.h"

/* For engine_options.tasks, on every rank. */
extern const struct worker_task doctor_host_task, doctor_echo_task;
#define DOCTOR_WORKER_TASKS &doctor_host_task, &doctor_echo_task

struct finding_sink {
    void *context;
    /* The strings are valid during the call. `remedy` may be "". */
    void (*add)(void *context, const char *check, gpuq_verdict verdict, const char *detail,
                const char *remedy);
};

/* A check that fails is a finding. The job itself fails only if it is cancelled or out of time. */
gpuq_status doctor_run(struct job *job, const struct finding_sink *sink, gpuq_error *err);

/* All that a rank of `gpuqd --try-direct-path` does. Returns its exit code. */
int doctor_try_direct_path(struct engine_options options);

#endif

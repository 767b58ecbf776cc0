/* A job as its own code sees it.
 *
 * A job is an ordinary function that runs on the head alone, on a stack of its own, and drives the
 * workers through pool.h. Jobs take turns on the engine's thread, and one gives way to another
 * only inside a call that takes the job and a gpuq_error, or in job_offload. So jobs share data
 * without locks, but must expect it to change across such a call. Those calls fail with
 * GPUQ_ERR_CANCELLED or GPUQ_ERR_TIMEOUT when the job should end. */
#ifndef GPUQ_ENGINE_JOB_H
#define GPUQ_ENGINE_JOB_H

#include "proto/common/error.h"

#include <stdbool.h>

struct job;

struct caller {
    const char *user;
    bool admin;
    uint64_t connection;        /* never reused; 0 for the daemon's own jobs */
    struct head_memory *memory; /* see head_memory.h; NULL: nothing is counted */
};

struct progress {
    double fraction; /* negative where unknown */
    double value;    /* NaN if there is no estimate */
    double error;
    uint64_t evaluations;
};

/* Bytes that a client sends after its request. */
struct upload {
    void *context;
    /* Sleeps for the next piece, which is valid until the next call. Size 0 is the end. */
    gpuq_status (*next)(void *context, struct job *job, const void **data, size_t *size,
                        gpuq_error *err);
};

const struct caller *job_caller(const struct job *job);

/* Gives way if the job's turn is over. Cheap: call it every millisecond or so of host work. */
gpuq_status job_pause(struct job *job, gpuq_error *err);

/* Sleeps until job_wake, which any thread may call. A wake that comes first is kept, and one may
 * be spurious: wait in a loop on the condition. */
gpuq_status job_wait(struct job *job, gpuq_error *err);
void job_wake(struct job *job);

/* Sleeps for this long, while other jobs go on. */
gpuq_status job_sleep(struct job *job, uint64_t ns, gpuq_error *err);

/* By clock_now_ns, or 0 for none. The second sets it, and returns the one before. */
uint64_t job_deadline(const struct job *job);
uint64_t job_swap_deadline(struct job *job, uint64_t deadline_ns);

/* A time slice bounds work that can be begun again. From end_ns on (0: never), job_check_slice and
 * the steps of launches fail with GPUQ_ERR_TIMEOUT. Unlike the deadline, it never stops host work
 * half way, so what that has built stays sound. */
void job_begin_slice(struct job *job, uint64_t end_ns);
gpuq_status job_check_slice(struct job *job, gpuq_error *err);
bool job_was_preempted(const struct job *job); /* in this slice, by such a failure */

/* Runs blocking work, such as disk I/O, on another thread while other jobs go on. Returns only
 * when it has finished, even if the job is cancelled meanwhile. */
void job_offload(struct job *job, void (*work)(void *argument), void *argument);

/* Cheap: reports reach the client a few times a second at most. */
void job_progress(struct job *job, const struct progress *progress);

#endif

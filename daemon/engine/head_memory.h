/* The head's memory that jobs hold: tables, results and whatever else a request can make large.
 *
 * Of one user's jobs, the one that holds most may take what it needs, and the others share the
 * user's limit. So any request can run alone, a job that waits always waits for one that can go on,
 * and a user holds no more than the limit and one request. No job waits for another user's: past
 * the limit for all users together, it is refused. */
#ifndef GPUQ_ENGINE_HEAD_MEMORY_H
#define GPUQ_ENGINE_HEAD_MEMORY_H

#include "daemon/engine/job.h"

#include <stdatomic.h>

/* ---- For jobs ---- */

/* Call it before allocating. It may sleep, but not while the job holds under 64 KiB in all. What is
 * not given back returns when the job ends. */
gpuq_status head_memory_take(struct job *job, uint64_t bytes, gpuq_error *err);
void head_memory_give(struct job *job, uint64_t bytes);

/* Has another job of the same user answer for memory that both use. */
void head_memory_pass(struct job *from, struct job *to, uint64_t bytes);

/* What no job holds of the limit for all users. A cache may fill it: `shrink` is told what is left
 * whenever a job takes more. There may be two caches. */
uint64_t head_memory_spare(struct job *job);
void head_memory_add_cache(void (*shrink)(uint64_t spare_bytes));

/* ---- For the engine's owner ---- */

/* A user's. Start it zeroed but for `all_bytes`. Any thread may read the counts. */
struct memory_account {
    _Atomic uint64_t *all_bytes; /* both counts, of every account */
    _Atomic uint64_t held_bytes, unread_bytes;
    struct head_memory *holders, *waiters; /* the engine thread's */
};

/* A job's, which its caller points to. Start it zeroed but for the first group. */
struct head_memory {
    struct memory_account *account;
    uint64_t user_limit_bytes, all_limit_bytes;

    atomic_bool is_waiting, is_refused;
    struct job *job;
    uint64_t held_bytes, wanted_bytes;
    struct head_memory *prev, *next, *prev_waiter, *next_waiter;
};

/* Once the job has ended, on the engine's thread. */
void head_memory_close(struct head_memory *memory);

/* From any thread: if the job is waiting for memory, that call fails with GPUQ_ERR_BUSY. */
void head_memory_refuse(struct job *job);

/* From any thread: replies that the user's clients have yet to read have grown or shrunk. */
void memory_account_add_unread(struct memory_account *account, int64_t bytes);

#endif

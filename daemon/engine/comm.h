/* Messages between ranks, for the main thread. comm.c and heartbeat.c are the only users of MPI.
 *
 * Every wait polls, because MPI's own waits burn a core and never time out. A failure, a silent
 * rank or a wait longer than stall_ns becomes the `fault`, which on the head names the ranks to
 * blame; from then on every call does nothing. */
#ifndef GPUQ_ENGINE_COMM_H
#define GPUQ_ENGINE_COMM_H

#include "daemon/backend/backoff.h"
#include "daemon/device/frame.cuh"
#include "daemon/engine/wakeup.h"
#include "proto/common/error.h"

#include <stdbool.h>

enum {
    HEAD_RANK = 0
};

#define COMM_ALL_RANKS (~0U)

struct comm_requests;
struct heartbeat;

struct comm {
    unsigned rank, size;
    uint64_t stall_ns;
    bool is_crowded;   /* this host has no cores to spare for spinning */
    bool steps_on_gpu; /* so spinning through a short step slows nobody */
    gpuq_error fault;
    struct wakeup wakeup;
    uint64_t *wakeup_names; /* each rank's, or 0 where the head cannot reach it */
    uint64_t *worked_ns;    /* when each rank last had work, as far as this one knows */
    uint64_t all_worked_ns;
    bool *is_blamed; /* on the head, for each rank */
    struct comm_requests *requests;
    struct heartbeat *heartbeat; /* NULL while the pool forms */
};

gpuq_status comm_open(struct comm *comm, uint64_t stall_ns, gpuq_error *err);

/* Collective, once the pool has formed. The head's timeout holds for all. */
void comm_start_heartbeat(struct comm *comm, uint64_t timeout_ns);

/* Collective, unless there is a fault. */
void comm_close(struct comm *comm);

static inline bool comm_has_failed(const struct comm *comm)
{
    return comm->fault.status != GPUQ_OK;
}

bool comm_is_cuda_aware(void);

/* ---- Among all ranks ---- */

/* For the start, when a rank may be long in coming. */
void comm_gather_all(struct comm *comm, const void *own, void *all, size_t size_each);

/* From the head, to ranks that expect it. */
void comm_broadcast(struct comm *comm, void *data, size_t size);

/* The allreduce: the first `sums` words are added, and of the next `maxima` the greatest is kept.
 */
void comm_combine(struct comm *comm, u64 *words, size_t sums, size_t maxima);

/* Joins every rank's `size` bytes at the start of the head's `data`, in log2(ranks) hops, and
 * returns their size. The other ranks' `data` holds what passes through them. */
size_t comm_gather(struct comm *comm, char *data, size_t size, size_t capacity);

/* ---- Commands, which the other ranks wait for ---- */

/* `to` may be COMM_ALL_RANKS, if no rank is at work on a command of its own. */
void comm_send_command(struct comm *comm, unsigned to, void *command, size_t size);

/* `size_of` reads a command's size from its first bytes. */
void comm_receive_command(struct comm *comm, void *command, size_t capacity,
                          size_t (*size_of)(const void *command));

/* After work a rank spins for a while, and does not need waking. Takes COMM_ALL_RANKS. */
void comm_note_work(struct comm *comm, unsigned rank, uint64_t ended_ns);

/* ---- Reports, which end a command that was for one rank ---- */

/* It is a posted send. */
void comm_post_report(struct comm *comm, const void *data, size_t size);

/* Never waits. A report that it finds is set aside for comm_receive_report. */
bool comm_find_report(struct comm *comm, unsigned *from);
void comm_receive_report(struct comm *comm, unsigned from, void *data, size_t size);

/* For a wait that the caller makes: how to pace it, and a check to make now and then. */
struct backoff comm_step_backoff(const struct comm *comm);
void comm_check_wait(struct comm *comm, uint64_t waited_ns);

/* ---- Between two ranks ---- */

/* A posted send goes on until comm_finish_sends. At most two sends for each rank may be posted at
 * once. */
void comm_post_send(struct comm *comm, unsigned to, const void *data, size_t size);
void comm_finish_sends(struct comm *comm);
void comm_receive(struct comm *comm, unsigned from, void *data, size_t size);

#endif

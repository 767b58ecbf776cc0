/* Messages between ranks: the only user of MPI, and only on the main thread.
 *
 * Every wait polls, because MPI's own waits burn a core and never time out. A failure, or a silence
 * longer than stall_ns, becomes the `fault`, which on the head names the silent ranks; from then on
 * every call does nothing. */
#ifndef GPUQ_ENGINE_COMM_H
#define GPUQ_ENGINE_COMM_H

#include "daemon/device/frame.cuh"
#include "daemon/engine/wakeup.h"
#include "proto/common/error.h"

#include <stdbool.h>

enum {
    HEAD_RANK = 0
};

/* What a wait is for, which decides how soon it starts to sleep. */
enum comm_wait {
    WAIT_TRANSFER, /* both ends are ready */
    WAIT_STEP,     /* the other ranks' work */
    WAIT_COMMAND,  /* the head's next command, just after some work */
    WAIT_IDLE,     /* the same, with nothing going on */
};

struct comm_requests;

struct comm {
    unsigned rank, size;
    uint64_t stall_ns;
    bool is_crowded;   /* this host has no cores to spare for spinning */
    bool steps_on_gpu; /* so spinning through a short step slows nobody */
    gpuq_error fault;
    uint64_t step_end_ns; /* of the last step; 0 before the first */
    struct wakeup wakeup;
    uint64_t *wakeup_names; /* each rank's, or 0 where the head cannot reach it */
    bool *is_blamed;        /* on the head, for each rank */
    struct comm_requests *posted;
};

gpuq_status comm_open(struct comm *comm, uint64_t stall_ns, gpuq_error *err);

/* Collective, unless there is a fault. */
void comm_close(struct comm *comm);

static inline bool comm_has_failed(const struct comm *comm)
{
    return comm->fault.status != GPUQ_OK;
}

bool comm_is_cuda_aware(void);

/* For the start, when a rank may be long in coming. */
void comm_gather_all(struct comm *comm, const void *own, void *all, size_t size_each);

/* Sends from the head. There, `wait` says how the others are waiting. */
void comm_broadcast(struct comm *comm, void *data, size_t size, enum comm_wait wait);

/* Ends a step. */
void comm_sum(struct comm *comm, u64 *words, size_t count);

/* A posted send goes on until comm_finish_sends. A rank may send to itself. At most two sends for
 * each rank may be posted at once. */
void comm_post_send(struct comm *comm, unsigned to, const void *data, size_t size);
void comm_finish_sends(struct comm *comm);
void comm_receive(struct comm *comm, unsigned from, void *data, size_t size);

#endif

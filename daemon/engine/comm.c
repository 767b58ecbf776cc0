#include "daemon/engine/comm.h"

#include "daemon/backend/patience.h"
#include "daemon/engine/log.h"
#include "proto/text.h"

#include <mpi.h>
#include <stdlib.h>
#if __has_include(<mpi-ext.h>)
#include <mpi-ext.h>
#endif

enum {
    TAG_DATA = 1,
    TAG_WAITING = 2,
    SENDS_PER_RANK = 2
};

#define START_NS (300 * NS_PER_S)

struct comm_requests {
    uint64_t waiting_in_step; /* what report_waiting sends */
    size_t count;
    MPI_Request list[];
};

static bool check(struct comm *comm, int result, const char *what)
{
    if (result != MPI_SUCCESS && !comm_has_failed(comm)) {
        char reason[MPI_MAX_ERROR_STRING] = "";
        int length;
        if (MPI_Error_string(result, reason, &length) != MPI_SUCCESS)
            reason[0] = '\0';
        error_describe(&comm->fault, GPUQ_ERR_INTERNAL, 0, "%s failed on rank %u: %s", what,
                       comm->rank, reason);
    }
    return !comm_has_failed(comm);
}

#define CALL(comm, function, ...)                                                                  \
    (!comm_has_failed(comm) && check(comm, function(__VA_ARGS__), #function))

gpuq_status comm_open(struct comm *comm, uint64_t stall_ns, gpuq_error *err)
{
    int threading = 0, rank = 0, size = 0;
    if (MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &threading) != MPI_SUCCESS)
        return error_set(err, GPUQ_ERR_INTERNAL, "MPI cannot start");
    if (!CALL(comm, MPI_Comm_set_errhandler, MPI_COMM_WORLD, MPI_ERRORS_RETURN) ||
        !CALL(comm, MPI_Comm_rank, MPI_COMM_WORLD, &rank) ||
        !CALL(comm, MPI_Comm_size, MPI_COMM_WORLD, &size))
        return error_set(err, GPUQ_ERR_INTERNAL, "%s", comm->fault.message);
    if (threading < MPI_THREAD_FUNNELED)
        return error_set(err, GPUQ_ERR_INTERNAL, "this MPI does not allow threads");
    comm->rank = (unsigned)rank;
    comm->size = (unsigned)size;
    comm->stall_ns = stall_ns;
    comm->is_crowded = true;
    comm->posted =
        calloc(1, sizeof *comm->posted + SENDS_PER_RANK * (comm->size + 1) * sizeof(MPI_Request));
    return comm->posted ? GPUQ_OK : error_no_memory(err, "MPI's requests");
}

void comm_close(struct comm *comm)
{
    if (!comm->posted || comm_has_failed(comm))
        return;
    if (MPI_Finalize() != MPI_SUCCESS)
        log_warning("MPI_Finalize failed on rank %u", comm->rank);
    free(comm->posted);
    comm->posted = NULL;
}

bool comm_is_cuda_aware(void)
{
#ifdef OMPI_HAVE_MPI_EXT_CUDA
    return MPIX_Query_cuda_support() == 1;
#else
    return false;
#endif
}

static struct patience patience_for(const struct comm *comm, enum comm_wait wait)
{
    struct patience patience = {
        .spin_ns = (comm->is_crowded ? 60 : 500) * NS_PER_US,
        .yields = comm->is_crowded,
        .nap_divisor = 8,
        .max_nap_ns = 2200 * NS_PER_US,
    };
    if (wait == WAIT_IDLE) {
        patience.waited_ns = patience.nap_divisor * patience.max_nap_ns;
    } else if (wait != WAIT_COMMAND) {
        patience.nap_divisor = 40;
        patience.max_nap_ns = NS_PER_MS;
        if (wait == WAIT_TRANSFER || (comm->steps_on_gpu && !comm->is_crowded))
            patience.spin_ns = 4 * NS_PER_MS;
    }
    return patience;
}

/* Says whether the request ended before the patience had waited `limit_ns` in all. */
static bool poll_until(struct comm *comm, MPI_Request *request, struct patience *patience,
                       uint64_t limit_ns)
{
    for (int done = 0; CALL(comm, MPI_Test, request, &done, MPI_STATUS_IGNORE) && !done;) {
        if (patience->waited_ns > limit_ns)
            return false;
        patience_pass(patience);
    }
    return true;
}

/* The head gives up first, as it can best say why. */
static uint64_t silence_limit_ns(const struct comm *comm)
{
    return comm->rank == HEAD_RANK ? comm->stall_ns : 2 * comm->stall_ns + 10 * NS_PER_S;
}

static void await(struct comm *comm, MPI_Request *request, enum comm_wait wait, uint64_t limit_ns)
{
    struct patience patience = patience_for(comm, wait);
    if (!poll_until(comm, request, &patience, limit_ns))
        error_describe(&comm->fault, GPUQ_ERR_INTERNAL, 0,
                       "rank %u has waited %g s for another that is stopped or cut off", comm->rank,
                       (double)limit_ns / (double)NS_PER_S);
}

/* The analyser knows MPI_Wait, but not that MPI_Test ends a request too. */
/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker) */

void comm_gather_all(struct comm *comm, const void *own, void *all, size_t size_each)
{
    MPI_Request request;
    if (CALL(comm, MPI_Iallgather, own, (int)size_each, MPI_BYTE, all, (int)size_each, MPI_BYTE,
             MPI_COMM_WORLD, &request))
        await(comm, &request, WAIT_COMMAND, START_NS);
}

void comm_broadcast(struct comm *comm, void *data, size_t size, enum comm_wait wait)
{
    MPI_Request request;
    if (comm->size > 1 &&
        CALL(comm, MPI_Ibcast, data, (int)size, MPI_BYTE, HEAD_RANK, MPI_COMM_WORLD, &request))
        await(comm, &request, wait, comm->steps ? silence_limit_ns(comm) : START_NS);
}

static void report_waiting(struct comm *comm)
{
    MPI_Request request;
    comm->posted->waiting_in_step = comm->steps;
    if (CALL(comm, MPI_Isend, &comm->posted->waiting_in_step, 1, MPI_UINT64_T, HEAD_RANK,
             TAG_WAITING, MPI_COMM_WORLD, &request))
        (void)CALL(comm, MPI_Request_free, &request);
}

static bool has_reported_waiting(struct comm *comm, int rank)
{
    uint64_t step = 0;
    int present = 0;
    while (CALL(comm, MPI_Iprobe, rank, TAG_WAITING, MPI_COMM_WORLD, &present, MPI_STATUS_IGNORE) &&
           present)
        (void)CALL(comm, MPI_Recv, &step, 1, MPI_UINT64_T, rank, TAG_WAITING, MPI_COMM_WORLD,
                   MPI_STATUS_IGNORE);
    return step == comm->steps;
}

static void blame_silent_ranks(struct comm *comm)
{
    struct text silent = {0};
    for (unsigned rank = 1; rank < comm->size; rank++)
        if (!has_reported_waiting(comm, (int)rank))
            text_printf(&silent, "%s rank %u", silent.size ? "," : "", rank);
    error_describe(&comm->fault, GPUQ_ERR_INTERNAL, 0,
                   "no answer for %g s (stall_timeout); stopped or cut off:%s",
                   (double)comm->stall_ns / (double)NS_PER_S,
                   silent.data ? silent.data : " a link between workers");
    text_free(&silent);
}

void comm_sum(struct comm *comm, u64 *words, size_t count)
{
    MPI_Request request;
    comm->steps++;
    if (comm->size == 1 || !CALL(comm, MPI_Iallreduce, MPI_IN_PLACE, words, (int)count,
                                 MPI_UINT64_T, MPI_SUM, MPI_COMM_WORLD, &request))
        return;
    struct patience patience = patience_for(comm, WAIT_STEP);
    if (comm->rank == HEAD_RANK) {
        if (!poll_until(comm, &request, &patience, comm->stall_ns))
            blame_silent_ranks(comm);
    } else if (!poll_until(comm, &request, &patience, comm->stall_ns / 2)) {
        report_waiting(comm);
        await(comm, &request, WAIT_IDLE, silence_limit_ns(comm));
    }
}

void comm_post_send(struct comm *comm, unsigned to, const void *data, size_t size)
{
    struct comm_requests *posted = comm->posted;
    if (size && CALL(comm, MPI_Isend, data, (int)size, MPI_BYTE, (int)to, TAG_DATA, MPI_COMM_WORLD,
                     &posted->list[posted->count]))
        posted->count++;
}

void comm_finish_sends(struct comm *comm)
{
    for (; comm->posted->count; comm->posted->count--)
        await(comm, &comm->posted->list[comm->posted->count - 1], WAIT_TRANSFER,
              silence_limit_ns(comm));
}

void comm_receive(struct comm *comm, unsigned from, void *data, size_t size)
{
    MPI_Request request;
    if (size && CALL(comm, MPI_Irecv, data, (int)size, MPI_BYTE, (int)from, TAG_DATA,
                     MPI_COMM_WORLD, &request))
        await(comm, &request, WAIT_TRANSFER, silence_limit_ns(comm));
}

/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

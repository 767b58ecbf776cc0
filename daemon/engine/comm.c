#include "daemon/engine/comm.h"

#include "daemon/backend/backoff.h"
#include "daemon/engine/sanitizers.h"
#include "proto/common/log.h"
#include "proto/common/text.h"

#include <mpi.h>
#include <stdlib.h>
#if __has_include(<mpi-ext.h>)
#include <mpi-ext.h>
#endif

enum {
    TAG_DATA = 1,
    TAG_ROLL_CALL = 2,
    SENDS_PER_RANK = 2
};

#define START_NS (300 * NS_PER_S)
#define ROLL_CALL_NS (500 * NS_PER_MS)

struct comm_requests {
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

/* The head tries every wakeup socket, and tells each rank whether it can count on being woken. */
static void try_wakeups(struct comm *comm)
{
    comm->wakeup = wakeup_open();
    comm_gather_all(comm, &comm->wakeup.name, comm->wakeup_names, sizeof comm->wakeup.name);
    for (unsigned rank = 0; comm->rank == HEAD_RANK && rank < comm->size; rank++)
        if (rank == HEAD_RANK || !wakeup_send(&comm->wakeup, comm->wakeup_names[rank]))
            comm->wakeup_names[rank] = 0;
    comm_broadcast(comm, comm->wakeup_names, comm->size * sizeof *comm->wakeup_names,
                   WAIT_TRANSFER);
}

gpuq_status comm_open(struct comm *comm, uint64_t stall_ns, gpuq_error *err)
{
    /* A lone process needs no helper daemon, which Open MPI 4 would fork. */
    if (setenv("OMPI_MCA_ess_singleton_isolated", "1", 0) != 0)
        return error_no_memory(err, "the environment");
    int threading = 0, rank = 0, size = 0;
    ASAN(__lsan_disable()); /* Open MPI leaks here */
    int started = MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &threading);
    ASAN(__lsan_enable());
    if (started != MPI_SUCCESS)
        return error_set(err, GPUQ_ERR_INTERNAL, "MPI cannot start");
    if (!CALL(comm, MPI_Comm_set_errhandler, MPI_COMM_WORLD, MPI_ERRORS_RETURN) ||
        !CALL(comm, MPI_Comm_rank, MPI_COMM_WORLD, &rank) ||
        !CALL(comm, MPI_Comm_size, MPI_COMM_WORLD, &size))
        return error_set(err, GPUQ_ERR_INTERNAL, "%s", comm->fault.message);
    comm->rank = (unsigned)rank;
    comm->size = (unsigned)size;
    comm->stall_ns = stall_ns;
    comm->is_crowded = true;
    comm->posted =
        calloc(1, sizeof *comm->posted + SENDS_PER_RANK * (comm->size + 1) * sizeof(MPI_Request));
    comm->wakeup_names = calloc(comm->size, sizeof *comm->wakeup_names);
    comm->is_blamed = calloc(comm->size, sizeof *comm->is_blamed);
    if (!comm->posted || !comm->wakeup_names || !comm->is_blamed)
        error_describe(&comm->fault, GPUQ_ERR_NOMEM, 0, "out of memory for MPI's requests");
    else if (threading < MPI_THREAD_FUNNELED)
        error_describe(&comm->fault, GPUQ_ERR_INTERNAL, 0, "this MPI does not allow threads");
    else
        try_wakeups(comm);
    return comm_has_failed(comm) ? error_set(err, GPUQ_ERR_INTERNAL, "%s", comm->fault.message)
                                 : GPUQ_OK;
}

void comm_close(struct comm *comm)
{
    if (!comm->posted || comm_has_failed(comm))
        return;
    ASAN(__lsan_do_leak_check()); /* later, nothing would show which leaks are Open MPI's */
    if (MPI_Finalize() != MPI_SUCCESS)
        log_warning("MPI_Finalize failed on rank %u", comm->rank);
    wakeup_close(&comm->wakeup);
    free(comm->wakeup_names);
    free(comm->is_blamed);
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

static uint64_t spin_ns(const struct comm *comm)
{
    return (comm->is_crowded ? 60 : 500) * NS_PER_US;
}

static struct backoff backoff_for(const struct comm *comm, enum comm_wait wait)
{
    struct backoff backoff = {.spin_ns = spin_ns(comm), .yields = comm->is_crowded};
    if (wait == WAIT_TRANSFER || wait == WAIT_STEP) {
        backoff.nap_divisor = 40;
        backoff.max_nap_ns = NS_PER_MS;
        if (wait == WAIT_TRANSFER || (comm->steps_on_gpu && !comm->is_crowded))
            backoff.spin_ns = 4 * NS_PER_MS;
        return backoff;
    }
    bool will_be_woken = comm->step_end_ns && comm->wakeup_names[comm->rank];
    backoff.nap_divisor = will_be_woken ? 2 : 8;
    backoff.max_nap_ns = (will_be_woken ? 20 : 3) * NS_PER_MS;
    if (wait == WAIT_IDLE)
        backoff.waited_ns = backoff.nap_divisor * backoff.max_nap_ns;
    return backoff;
}

static void send_roll_call(struct comm *comm, unsigned to)
{
    MPI_Request request;
    if (CALL(comm, MPI_Isend, NULL, 0, MPI_BYTE, (int)to, TAG_ROLL_CALL, MPI_COMM_WORLD, &request))
        (void)CALL(comm, MPI_Request_free, &request);
}

static bool receive_roll_call(struct comm *comm, unsigned from)
{
    int present = 0;
    return CALL(comm, MPI_Iprobe, (int)from, TAG_ROLL_CALL, MPI_COMM_WORLD, &present,
                MPI_STATUS_IGNORE) &&
           present &&
           CALL(comm, MPI_Recv, NULL, 0, MPI_BYTE, (int)from, TAG_ROLL_CALL, MPI_COMM_WORLD,
                MPI_STATUS_IGNORE);
}

/* A collective cannot tell who holds it up, so the head asks who is still there. */
static void blame_silent_ranks(struct comm *comm, uint64_t waited_ns)
{
    for (unsigned rank = 1; rank < comm->size; rank++)
        send_roll_call(comm, rank);
    for (uint64_t end_ns = clock_now_ns() + ROLL_CALL_NS; clock_now_ns() < end_ns;) {
        (void)receive_roll_call(comm, HEAD_RANK); /* none comes: this keeps MPI moving */
        clock_sleep_ns(NS_PER_MS);
    }
    struct text silent = {0};
    for (unsigned rank = 1; rank < comm->size; rank++)
        if ((comm->is_blamed[rank] = !receive_roll_call(comm, rank)))
            text_printf(&silent, "%s rank %u", silent.size ? "," : "", rank);
    error_describe(&comm->fault, GPUQ_ERR_INTERNAL, 0, "no answer for %g s; stopped or cut off:%s",
                   (double)waited_ns / (double)NS_PER_S,
                   silent.data ? silent.data : " a link between workers");
    text_free(&silent);
}

/* The head gives up first, as it can best say why. */
static uint64_t silence_limit_ns(const struct comm *comm)
{
    if (!comm->step_end_ns)
        return START_NS;
    return comm->rank == HEAD_RANK ? comm->stall_ns : 2 * comm->stall_ns + 10 * NS_PER_S;
}

static void await(struct comm *comm, MPI_Request *request, enum comm_wait wait)
{
    struct backoff backoff = backoff_for(comm, wait);
    uint64_t limit_ns = silence_limit_ns(comm);
    for (int done = 0; CALL(comm, MPI_Test, request, &done, MPI_STATUS_IGNORE) && !done;) {
        uint64_t nap_ns = backoff_pass(&backoff);
        if (!nap_ns)
            continue;
        if (comm->rank == HEAD_RANK && backoff.waited_ns > limit_ns)
            blame_silent_ranks(comm, limit_ns);
        else if (backoff.waited_ns > limit_ns)
            error_describe(&comm->fault, GPUQ_ERR_INTERNAL, 0, "rank %u has lost the head",
                           comm->rank);
        else if (backoff.waited_ns > comm->stall_ns / 2 && receive_roll_call(comm, HEAD_RANK))
            send_roll_call(comm, HEAD_RANK);
        /* A command that is rung in may still have other ranks to pass through. */
        if (wakeup_wait(&comm->wakeup, nap_ns) && (wait == WAIT_COMMAND || wait == WAIT_IDLE))
            backoff = backoff_for(comm, WAIT_COMMAND);
    }
}

void comm_gather_all(struct comm *comm, const void *own, void *all, size_t size_each)
{
    MPI_Request request;
    if (CALL(comm, MPI_Iallgather, own, (int)size_each, MPI_BYTE, all, (int)size_each, MPI_BYTE,
             MPI_COMM_WORLD, &request))
        await(comm, &request, WAIT_COMMAND);
}

void comm_broadcast(struct comm *comm, void *data, size_t size, enum comm_wait wait)
{
    MPI_Request request;
    if (comm->size == 1 ||
        !CALL(comm, MPI_Ibcast, data, (int)size, MPI_BYTE, HEAD_RANK, MPI_COMM_WORLD, &request))
        return;
    if (comm->rank != HEAD_RANK) {
        await(comm, &request, wait);
        return;
    }
    if (wait == WAIT_IDLE ||
        (wait == WAIT_COMMAND && clock_now_ns() > comm->step_end_ns + spin_ns(comm) * 7 / 8))
        for (unsigned rank = 1; rank < comm->size; rank++)
            (void)wakeup_send(&comm->wakeup, comm->wakeup_names[rank]);
    await(comm, &request, WAIT_TRANSFER);
}

void comm_sum(struct comm *comm, u64 *words, size_t count)
{
    MPI_Request request;
    if (comm->size > 1 && CALL(comm, MPI_Iallreduce, MPI_IN_PLACE, words, (int)count, MPI_UINT64_T,
                               MPI_SUM, MPI_COMM_WORLD, &request))
        await(comm, &request, WAIT_STEP);
    comm->step_end_ns = clock_now_ns();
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
        await(comm, &comm->posted->list[comm->posted->count - 1], WAIT_TRANSFER);
}

void comm_receive(struct comm *comm, unsigned from, void *data, size_t size)
{
    MPI_Request request;
    if (size && CALL(comm, MPI_Irecv, data, (int)size, MPI_BYTE, (int)from, TAG_DATA,
                     MPI_COMM_WORLD, &request))
        await(comm, &request, WAIT_TRANSFER);
}

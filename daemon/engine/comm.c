#include "daemon/engine/comm.h"

#include "daemon/engine/heartbeat.h"
#include "daemon/engine/sanitizers.h"
#include "proto/common/log.h"
#include "proto/common/text.h"

#include <mpi.h>
#include <stdlib.h>
#include <string.h>
#if __has_include(<mpi-ext.h>)
#include <mpi-ext.h>
#endif

enum {
    TAG_DATA = TAG_HEARTBEAT + 1,
    TAG_COMMAND,
    TAG_REPORT,
    TAG_GATHER,
    SENDS_PER_RANK = 2,
    FIRST_BYTES = 256, /* of a broadcast command: Open MPI sends this much without waiting */
};

#define START_NS (300 * NS_PER_S)

struct comm_requests {
    MPI_Request broadcast; /* of the next command for all; it stays posted through the others */
    _Alignas(u64) char first_bytes[FIRST_BYTES];
    MPI_Message *reports; /* for each rank */
    size_t send_count;
    MPI_Request sends[];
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
    comm_broadcast(comm, comm->wakeup_names, comm->size * sizeof *comm->wakeup_names);
}

static bool allocate_lists(struct comm *comm)
{
    size_t most_sends = SENDS_PER_RANK * (comm->size + 1);
    comm->wakeup_names = calloc(comm->size, sizeof *comm->wakeup_names);
    comm->worked_ns = calloc(comm->size, sizeof *comm->worked_ns);
    comm->is_blamed = calloc(comm->size, sizeof *comm->is_blamed);
    comm->requests = calloc(1, sizeof *comm->requests + most_sends * sizeof(MPI_Request));
    if (!comm->wakeup_names || !comm->worked_ns || !comm->is_blamed || !comm->requests)
        return false;
    comm->requests->broadcast = MPI_REQUEST_NULL;
    comm->requests->reports = calloc(comm->size, sizeof(MPI_Message));
    return comm->requests->reports != NULL;
}

gpuq_status comm_open(struct comm *comm, uint64_t stall_ns, gpuq_error *err)
{
    /* A lone process needs no helper daemon, which Open MPI 4 would fork. */
    if (setenv("OMPI_MCA_ess_singleton_isolated", "1", 0) != 0)
        return error_no_memory(err, "the environment");
    int threading = 0, rank = 0, size = 0;
    ASAN(__lsan_disable()); /* Open MPI leaks here */
    int started = MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &threading);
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
    if (!allocate_lists(comm))
        error_describe(&comm->fault, GPUQ_ERR_NOMEM, 0, "out of memory for MPI's requests");
    else if (threading < MPI_THREAD_SERIALIZED)
        error_describe(&comm->fault, GPUQ_ERR_INTERNAL, 0, "this MPI does not allow threads");
    else
        try_wakeups(comm);
    return comm_has_failed(comm) ? error_set(err, GPUQ_ERR_INTERNAL, "%s", comm->fault.message)
                                 : GPUQ_OK;
}

void comm_start_heartbeat(struct comm *comm, uint64_t timeout_ns)
{
    comm_broadcast(comm, &timeout_ns, sizeof timeout_ns);
    if (comm->size > 1 && !comm_has_failed(comm))
        (void)heartbeat_start(comm->rank, comm->size, timeout_ns, &comm->heartbeat, &comm->fault);
}

void comm_close(struct comm *comm)
{
    if (!comm->requests || comm_has_failed(comm))
        return;
    if (comm->heartbeat)
        heartbeat_stop(comm->heartbeat);
    ASAN(__lsan_do_leak_check()); /* later, nothing would show which leaks are Open MPI's */
    if (MPI_Finalize() != MPI_SUCCESS)
        log_warning("MPI_Finalize failed on rank %u", comm->rank);
    wakeup_close(&comm->wakeup);
    free(comm->wakeup_names);
    free(comm->is_blamed);
    free(comm->worked_ns);
    free(comm->requests->reports);
    free(comm->requests);
    comm->requests = NULL;
}

bool comm_is_cuda_aware(void)
{
#ifdef OMPI_HAVE_MPI_EXT_CUDA
    return MPIX_Query_cuda_support() == 1;
#else
    return false;
#endif
}

/* ---- Waiting ---- */

static uint64_t spin_ns(const struct comm *comm)
{
    return (comm->is_crowded ? 60 : 500) * NS_PER_US;
}

/* Both ends are ready. */
static struct backoff transfer_backoff(const struct comm *comm)
{
    return (struct backoff){.spin_ns = 4 * NS_PER_MS,
                            .yields = comm->is_crowded,
                            .nap_divisor = 40,
                            .max_nap_ns = NS_PER_MS};
}

struct backoff comm_step_backoff(const struct comm *comm)
{
    struct backoff backoff = transfer_backoff(comm);
    if (!comm->steps_on_gpu || comm->is_crowded)
        backoff.spin_ns = spin_ns(comm);
    return backoff;
}

static struct backoff command_backoff(const struct comm *comm)
{
    bool will_be_woken = comm->heartbeat && comm->wakeup_names[comm->rank];
    return (struct backoff){.spin_ns = spin_ns(comm),
                            .yields = comm->is_crowded,
                            .nap_divisor = will_be_woken ? 2 : 8,
                            .max_nap_ns = (will_be_woken ? 20 : 3) * NS_PER_MS};
}

/* Says whether there were any. */
static bool blame(struct comm *comm, bool (*is_guilty)(const struct heartbeat *, unsigned),
                  const char *charge, uint64_t waited_ns)
{
    struct text ranks = {0};
    for (unsigned rank = 1; rank < comm->size; rank++)
        if ((comm->is_blamed[rank] = is_guilty(comm->heartbeat, rank)))
            text_printf(&ranks, "%s rank %u", ranks.size ? "," : "", rank);
    bool has_found = ranks.data != NULL;
    error_describe(&comm->fault, GPUQ_ERR_INTERNAL, 0, "no answer for %g s; %s:%s",
                   (double)waited_ns / (double)NS_PER_S, has_found ? charge : "stopped or cut off",
                   has_found ? ranks.data : " a link between workers");
    text_free(&ranks);
    return has_found;
}

static void give_up(struct comm *comm, uint64_t waited_ns)
{
    if (!comm->heartbeat)
        error_describe(&comm->fault, GPUQ_ERR_INTERNAL, 0, "the ranks did not all meet in %g s",
                       (double)waited_ns / (double)NS_PER_S);
    else if (comm->rank != HEAD_RANK)
        error_describe(&comm->fault, GPUQ_ERR_INTERNAL, 0, "rank %u has lost the head", comm->rank);
    else if (!blame(comm, heartbeat_is_overdue, "stopped or cut off", waited_ns))
        (void)blame(comm, heartbeat_was_working, "stuck in a step", waited_ns);
}

/* The head gives up first, as it can best say why. */
static uint64_t wait_limit_ns(const struct comm *comm)
{
    if (!comm->heartbeat)
        return START_NS;
    return comm->rank == HEAD_RANK ? comm->stall_ns : 2 * comm->stall_ns + 10 * NS_PER_S;
}

static void check_wait(struct comm *comm, uint64_t waited_ns, uint64_t now_ns)
{
    if (comm->heartbeat && !check(comm, heartbeat_attend(comm->heartbeat, now_ns), "a heartbeat"))
        return;
    if (comm->heartbeat && heartbeat_expired_ns(comm->heartbeat))
        give_up(comm, heartbeat_expired_ns(comm->heartbeat));
    else if (waited_ns > wait_limit_ns(comm))
        give_up(comm, wait_limit_ns(comm));
}

void comm_check_wait(struct comm *comm, uint64_t waited_ns)
{
    heartbeat_lock(comm->heartbeat);
    check_wait(comm, waited_ns, clock_now_ns());
    heartbeat_unlock(comm->heartbeat);
}

/* After a poll that found nothing. Says whether a wakeup came. */
static bool pass_time(struct comm *comm, struct backoff *backoff, uint64_t waited_ns)
{
    uint64_t nap_ns = backoff_pass(backoff);
    check_wait(comm, waited_ns, backoff->last_ns);
    return nap_ns && wakeup_wait(&comm->wakeup, nap_ns);
}

static void await(struct comm *comm, MPI_Request *request, struct backoff backoff,
                  MPI_Status *status)
{
    for (int done = 0; CALL(comm, MPI_Test, request, &done, status) && !done;)
        (void)pass_time(comm, &backoff, backoff.waited_ns);
}

/* Starts a transfer, whose last argument is its request, and waits for it. */
#define COMPLETE(comm, backoff, status, function, ...)                                             \
    do {                                                                                           \
        MPI_Request request;                                                                       \
        heartbeat_lock((comm)->heartbeat);                                                         \
        if (CALL(comm, function, __VA_ARGS__, &request))                                           \
            await(comm, &request, backoff(comm), status);                                          \
        heartbeat_unlock((comm)->heartbeat);                                                       \
    } while (0)

/* ---- Among all ranks ---- */

void comm_gather_all(struct comm *comm, const void *own, void *all, size_t size_each)
{
    COMPLETE(comm, command_backoff, MPI_STATUS_IGNORE, MPI_Iallgather, own, (int)size_each,
             MPI_BYTE, all, (int)size_each, MPI_BYTE, MPI_COMM_WORLD);
}

void comm_broadcast(struct comm *comm, void *data, size_t size)
{
    if (comm->size > 1 && size)
        COMPLETE(comm, transfer_backoff, MPI_STATUS_IGNORE, MPI_Ibcast, data, (int)size, MPI_BYTE,
                 HEAD_RANK, MPI_COMM_WORLD);
}

void comm_combine(struct comm *comm, u64 *words, size_t sums, size_t maxima)
{
    if (comm->size == 1)
        return;
    MPI_Request of_sums = MPI_REQUEST_NULL, of_maxima = MPI_REQUEST_NULL;
    heartbeat_lock(comm->heartbeat);
    (void)CALL(comm, MPI_Iallreduce, MPI_IN_PLACE, words, (int)sums, MPI_UINT64_T, MPI_SUM,
               MPI_COMM_WORLD, &of_sums);
    if (maxima)
        (void)CALL(comm, MPI_Iallreduce, MPI_IN_PLACE, words + sums, (int)maxima, MPI_UINT64_T,
                   MPI_MAX, MPI_COMM_WORLD, &of_maxima);
    await(comm, &of_sums, comm_step_backoff(comm), MPI_STATUS_IGNORE);
    await(comm, &of_maxima, transfer_backoff(comm), MPI_STATUS_IGNORE);
    heartbeat_unlock(comm->heartbeat);
}

/* A binomial tree. MPI's gather of unequal sizes has the root take each rank's in turn. */
size_t comm_gather(struct comm *comm, char *data, size_t size, size_t capacity)
{
    for (unsigned distance = 1; distance < comm->size; distance *= 2) {
        if (comm->rank & distance) {
            COMPLETE(comm, transfer_backoff, MPI_STATUS_IGNORE, MPI_Isend, data, (int)size,
                     MPI_BYTE, (int)(comm->rank - distance), TAG_GATHER, MPI_COMM_WORLD);
            break;
        }
        if (comm->rank + distance >= comm->size)
            continue;
        MPI_Status status;
        int received = 0;
        COMPLETE(comm, transfer_backoff, &status, MPI_Irecv, data + size, (int)(capacity - size),
                 MPI_BYTE, (int)(comm->rank + distance), TAG_GATHER, MPI_COMM_WORLD);
        heartbeat_lock(comm->heartbeat);
        (void)CALL(comm, MPI_Get_count, &status, MPI_BYTE, &received);
        heartbeat_unlock(comm->heartbeat);
        size += (size_t)received;
    }
    return comm_has_failed(comm) ? 0 : size;
}

/* ---- Commands ---- */

void comm_note_work(struct comm *comm, unsigned rank, uint64_t ended_ns)
{
    *(rank == COMM_ALL_RANKS ? &comm->all_worked_ns : &comm->worked_ns[rank]) = ended_ns;
}

static uint64_t idle_ns(const struct comm *comm, unsigned rank, uint64_t now_ns)
{
    uint64_t own_ns = comm->worked_ns[rank];
    return now_ns - (own_ns > comm->all_worked_ns ? own_ns : comm->all_worked_ns);
}

static void wake(const struct comm *comm, unsigned first_rank, unsigned end_rank)
{
    uint64_t now_ns = clock_now_ns();
    for (unsigned rank = first_rank; rank < end_rank; rank++)
        if (idle_ns(comm, rank, now_ns) > spin_ns(comm) * 7 / 8)
            (void)wakeup_send(&comm->wakeup, comm->wakeup_names[rank]);
}

void comm_send_command(struct comm *comm, unsigned to, void *command, size_t size)
{
    bool is_for_all = to == COMM_ALL_RANKS;
    MPI_Request request = MPI_REQUEST_NULL;
    if (comm->size == 1)
        return;
    heartbeat_lock(comm->heartbeat);
    if (is_for_all)
        (void)CALL(comm, MPI_Ibcast, command, FIRST_BYTES, MPI_BYTE, HEAD_RANK, MPI_COMM_WORLD,
                   &request);
    else
        (void)CALL(comm, MPI_Isend, command, (int)size, MPI_BYTE, (int)to, TAG_COMMAND,
                   MPI_COMM_WORLD, &request);
    wake(comm, is_for_all ? 1 : to, is_for_all ? comm->size : to + 1);
    await(comm, &request, transfer_backoff(comm), MPI_STATUS_IGNORE);
    heartbeat_unlock(comm->heartbeat);
    if (is_for_all && size > FIRST_BYTES)
        comm_broadcast(comm, (char *)command + FIRST_BYTES, size - FIRST_BYTES);
}

/* Leaves *own null if the command is a broadcast. */
static void await_command(struct comm *comm, MPI_Message *own)
{
    struct comm_requests *requests = comm->requests;
    if (requests->broadcast == MPI_REQUEST_NULL)
        (void)CALL(comm, MPI_Ibcast, requests->first_bytes, FIRST_BYTES, MPI_BYTE, HEAD_RANK,
                   MPI_COMM_WORLD, &requests->broadcast);
    struct backoff backoff = command_backoff(comm);
    uint64_t idle_before_ns = backoff.waited_ns = idle_ns(comm, comm->rank, clock_now_ns());
    int found = 0;
    while (CALL(comm, MPI_Test, &requests->broadcast, &found, MPI_STATUS_IGNORE) && !found &&
           CALL(comm, MPI_Improbe, HEAD_RANK, TAG_COMMAND, MPI_COMM_WORLD, &found, own,
                MPI_STATUS_IGNORE) &&
           !found) {
        *own = MPI_MESSAGE_NULL;
        /* A command that is rung in may still have other ranks to pass through. */
        if (pass_time(comm, &backoff, backoff.waited_ns - idle_before_ns))
            backoff.waited_ns = idle_before_ns = 0;
    }
}

void comm_receive_command(struct comm *comm, void *command, size_t capacity,
                          size_t (*size_of)(const void *command))
{
    MPI_Message own = MPI_MESSAGE_NULL;
    heartbeat_lock(comm->heartbeat);
    await_command(comm, &own);
    heartbeat_unlock(comm->heartbeat);
    if (own != MPI_MESSAGE_NULL) {
        COMPLETE(comm, transfer_backoff, MPI_STATUS_IGNORE, MPI_Imrecv, command, (int)capacity,
                 MPI_BYTE, &own);
        return;
    }
    memcpy(command, comm->requests->first_bytes, FIRST_BYTES);
    if (size_of(command) > FIRST_BYTES)
        comm_broadcast(comm, (char *)command + FIRST_BYTES, size_of(command) - FIRST_BYTES);
}

/* ---- Between two ranks ---- */

static void post(struct comm *comm, unsigned to, int tag, const void *data, size_t size)
{
    struct comm_requests *requests = comm->requests;
    heartbeat_lock(comm->heartbeat);
    if (CALL(comm, MPI_Isend, data, (int)size, MPI_BYTE, (int)to, tag, MPI_COMM_WORLD,
             &requests->sends[requests->send_count]))
        requests->send_count++;
    heartbeat_unlock(comm->heartbeat);
}

void comm_post_send(struct comm *comm, unsigned to, const void *data, size_t size)
{
    if (size)
        post(comm, to, TAG_DATA, data, size);
}

void comm_finish_sends(struct comm *comm)
{
    struct comm_requests *requests = comm->requests;
    heartbeat_lock(comm->heartbeat);
    for (; requests->send_count; requests->send_count--)
        await(comm, &requests->sends[requests->send_count - 1], transfer_backoff(comm),
              MPI_STATUS_IGNORE);
    heartbeat_unlock(comm->heartbeat);
}

void comm_receive(struct comm *comm, unsigned from, void *data, size_t size)
{
    if (size)
        COMPLETE(comm, transfer_backoff, MPI_STATUS_IGNORE, MPI_Irecv, data, (int)size, MPI_BYTE,
                 (int)from, TAG_DATA, MPI_COMM_WORLD);
}

void comm_post_report(struct comm *comm, const void *data, size_t size)
{
    post(comm, HEAD_RANK, TAG_REPORT, data, size);
}

bool comm_find_report(struct comm *comm, unsigned *from)
{
    int found = 0;
    MPI_Message report;
    MPI_Status status;
    heartbeat_lock(comm->heartbeat);
    /* A probe that finds nothing is what moves new messages in. */
    for (int probes = 0; probes < 2 && !found; probes++)
        (void)CALL(comm, MPI_Improbe, MPI_ANY_SOURCE, TAG_REPORT, MPI_COMM_WORLD, &found, &report,
                   &status);
    heartbeat_unlock(comm->heartbeat);
    if (!found || comm_has_failed(comm))
        return false;
    *from = (unsigned)status.MPI_SOURCE;
    comm->requests->reports[*from] = report;
    return true;
}

void comm_receive_report(struct comm *comm, unsigned from, void *data, size_t size)
{
    COMPLETE(comm, transfer_backoff, MPI_STATUS_IGNORE, MPI_Imrecv, data, (int)size, MPI_BYTE,
             &comm->requests->reports[from]);
}

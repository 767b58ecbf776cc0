#include "daemon/engine/heartbeat.h"

#include "proto/common/clock.h"

#include <mpi.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>

enum {
    BEATS_PER_TIMEOUT = 10
};

enum beat {
    BEAT_WAITING,
    BEAT_WORKING,
    BEAT_LAST
};

struct pulse {
    unsigned missed;
    unsigned char last_beat;
};

struct heartbeat {
    pthread_mutex_t lock;
    pthread_t thread;
    sem_t stop;
    unsigned first_peer, end_peer;
    uint64_t period_ns, due_ns;
    unsigned allowed_misses, most_missed;
    int mpi_error;
    struct pulse of_rank[];
};

#define CALL(heartbeat, function, ...)                                                             \
    ((heartbeat)->mpi_error == MPI_SUCCESS &&                                                      \
     ((heartbeat)->mpi_error = function(__VA_ARGS__)) == MPI_SUCCESS)

static void send_beats(struct heartbeat *heartbeat, enum beat beat)
{
    static const unsigned char beats[] = {BEAT_WAITING, BEAT_WORKING, BEAT_LAST};
    for (unsigned rank = heartbeat->first_peer; rank < heartbeat->end_peer; rank++) {
        MPI_Request request;
        if (CALL(heartbeat, MPI_Isend, &beats[beat], 1, MPI_BYTE, (int)rank, TAG_HEARTBEAT,
                 MPI_COMM_WORLD, &request))
            (void)CALL(heartbeat, MPI_Request_free, &request);
    }
}

static void receive_beats(struct heartbeat *heartbeat)
{
    /* A probe that finds nothing is what moves new messages in. */
    for (int empty_probes = 0, found = 0; empty_probes < 3;
         empty_probes = found ? 0 : empty_probes + 1) {
        MPI_Status status;
        if (!CALL(heartbeat, MPI_Iprobe, MPI_ANY_SOURCE, TAG_HEARTBEAT, MPI_COMM_WORLD, &found,
                  &status))
            return;
        if (!found)
            continue;
        struct pulse *pulse = &heartbeat->of_rank[status.MPI_SOURCE];
        pulse->missed = 0;
        (void)CALL(heartbeat, MPI_Recv, &pulse->last_beat, 1, MPI_BYTE, status.MPI_SOURCE,
                   TAG_HEARTBEAT, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
}

static void count_misses(struct heartbeat *heartbeat, uint64_t now_ns)
{
    heartbeat->due_ns = now_ns + heartbeat->period_ns;
    heartbeat->most_missed = 0;
    for (unsigned rank = heartbeat->first_peer; rank < heartbeat->end_peer; rank++)
        heartbeat->of_rank[rank].missed++;
    receive_beats(heartbeat);
    for (unsigned rank = heartbeat->first_peer; rank < heartbeat->end_peer; rank++) {
        const struct pulse *pulse = &heartbeat->of_rank[rank];
        if (pulse->last_beat != BEAT_LAST && heartbeat->most_missed < pulse->missed)
            heartbeat->most_missed = pulse->missed;
    }
}

static void beat_if_due(struct heartbeat *heartbeat, enum beat beat, uint64_t now_ns)
{
    if (now_ns < heartbeat->due_ns)
        return;
    send_beats(heartbeat, beat);
    count_misses(heartbeat, now_ns);
}

/* It never waits for the lock: a main thread that holds it beats for itself. */
static void *beat_unattended(void *argument)
{
    struct heartbeat *heartbeat = argument;
    struct timespec next;
    do {
        uint64_t now_ns = clock_now_ns();
        next = clock_timespec(now_ns + heartbeat->period_ns / 2);
        if (pthread_mutex_trylock(&heartbeat->lock) == 0) {
            beat_if_due(heartbeat, BEAT_WORKING, now_ns);
            next = clock_timespec(heartbeat->due_ns);
            pthread_mutex_unlock(&heartbeat->lock);
        }
    } while (sem_clockwait(&heartbeat->stop, CLOCK_MONOTONIC, &next) != 0);
    return NULL;
}

gpuq_status heartbeat_start(unsigned rank, unsigned size, uint64_t timeout_ns,
                            struct heartbeat **out, gpuq_error *err)
{
    struct heartbeat *heartbeat = calloc(1, sizeof *heartbeat + size * sizeof(struct pulse));
    if (!heartbeat)
        return error_no_memory(err, "the heartbeat");
    heartbeat->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    heartbeat->first_peer = rank == 0 ? 1 : 0;
    heartbeat->end_peer = rank == 0 ? size : 1;
    heartbeat->period_ns = timeout_ns / BEATS_PER_TIMEOUT;
    heartbeat->allowed_misses = rank == 0 ? BEATS_PER_TIMEOUT : 2 * BEATS_PER_TIMEOUT;
    (void)sem_init(&heartbeat->stop, 0, 0); /* it fails only on its arguments */
    int failure = pthread_create(&heartbeat->thread, NULL, beat_unattended, heartbeat);
    if (failure) {
        free(heartbeat);
        return error_errno(err, GPUQ_ERR_INTERNAL, failure, "cannot start the heartbeat");
    }
    (void)pthread_setname_np(heartbeat->thread, "gpuqd-heartbeat");
    *out = heartbeat;
    return GPUQ_OK;
}

void heartbeat_lock(struct heartbeat *heartbeat)
{
    if (heartbeat)
        pthread_mutex_lock(&heartbeat->lock);
}

void heartbeat_unlock(struct heartbeat *heartbeat)
{
    if (heartbeat)
        pthread_mutex_unlock(&heartbeat->lock);
}

int heartbeat_attend(struct heartbeat *heartbeat, uint64_t now_ns)
{
    beat_if_due(heartbeat, BEAT_WAITING, now_ns);
    return heartbeat->mpi_error;
}

uint64_t heartbeat_expired_ns(const struct heartbeat *heartbeat)
{
    bool has_expired = heartbeat->most_missed >= heartbeat->allowed_misses;
    return has_expired ? heartbeat->allowed_misses * heartbeat->period_ns : 0;
}

bool heartbeat_is_overdue(const struct heartbeat *heartbeat, unsigned rank)
{
    return heartbeat->of_rank[rank].missed >= BEATS_PER_TIMEOUT / 2;
}

bool heartbeat_was_working(const struct heartbeat *heartbeat, unsigned rank)
{
    return heartbeat->of_rank[rank].last_beat == BEAT_WORKING;
}

void heartbeat_stop(struct heartbeat *heartbeat)
{
    (void)sem_post(&heartbeat->stop);
    pthread_join(heartbeat->thread, NULL);
    send_beats(heartbeat, BEAT_LAST);
    for (unsigned rank = heartbeat->first_peer; rank < heartbeat->end_peer; rank++)
        while (heartbeat->of_rank[rank].last_beat != BEAT_LAST &&
               heartbeat->mpi_error == MPI_SUCCESS && !heartbeat_expired_ns(heartbeat)) {
            clock_sleep_ns(200 * NS_PER_US);
            receive_beats(heartbeat);
            if (clock_now_ns() >= heartbeat->due_ns)
                count_misses(heartbeat, clock_now_ns());
        }
    free(heartbeat);
}

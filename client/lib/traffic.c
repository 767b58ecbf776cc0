#include "client/lib/traffic.h"

#include "client/lib/client.h"
#include "proto/flow.h"

#include <poll.h>
#include <pthread.h>
#include <sched.h>

/* Waking a sleeper takes about as long as a small job, so a caller first spins for this long, if
 * its last reply came as soon and there are CORES_PER_SPINNER cores for each that waits. */
#define SPIN_NS (2 * NS_PER_MS)
#define YIELD_AFTER_NS (150 * NS_PER_US) /* CPU workers on this host may want the core */
#define RECENT_NS (10 * NS_PER_MS)

enum {
    CORES_PER_SPINNER = 4,
    PROBES_PER_SILENCE = 6,
    QUIET_MS = 500 /* no job is given up on while data is still coming in */
};

static atomic_int waiting_callers;
static int most_spinners;

static void count_cores(void)
{
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores) == 0)
        most_spinners = CPU_COUNT(&cores) / CORES_PER_SPINNER;
}

static void hear(gpuq_client *client)
{
    client->heard_ns = clock_now_ns();
    client->probed_ns = 0;
}

/* A job that may be queued keeps its data back: the daemon would stop reading, and a cancellation
 * or a probe would wait behind that data for as long as the running jobs take. */
static gpuq_job *next_upload(const gpuq_client *client)
{
    gpuq_job *job = client->uploads ? TAILQ_FIRST(&client->in_flight) : NULL;
    for (int ahead = 0; job && ahead < MAX_RUNNING_PER_CONNECTION;
         ahead++, job = TAILQ_NEXT(job, link))
        if (job->uploading)
            return job;
    return NULL;
}

static bool has_output(const gpuq_client *client)
{
    return next_upload(client) || stream_has_output(&client->stream);
}

/* ---- Receiving ---- */

/* NULL for a reply that nobody waits for. Jobs lie in the order of their ids, and replies come
 * roughly in that order, so the walk is short. */
static gpuq_job *find_job(const gpuq_client *client, uint64_t id)
{
    gpuq_job *job = TAILQ_LAST(&client->in_flight, job_list);
    if (job && job->id > id)
        job = TAILQ_FIRST(&client->in_flight);
    else if (job && job->id < id)
        return NULL;
    while (job && job->id < id)
        job = TAILQ_NEXT(job, link);
    return job && job->id == id ? job : NULL;
}

static gpuq_status deliver(gpuq_client *client, const uint8_t *message, size_t size,
                           gpuq_error *err)
{
    struct bulk_reply bulk;
    bool is_bulk = wire_view_bulk_reply(message, size, &bulk);
    wire_reply *unpacked = is_bulk ? NULL : gpuq__wire__reply__unpack(NULL, size, message);
    const wire_reply *reply = is_bulk ? &bulk.reply : unpacked;
    if (!reply)
        return error_set(err, GPUQ_ERR_PROTOCOL, "a reply cannot be decoded");

    gpuq_job *job = find_job(client, reply->id);
    if (job && !reply->more) {
        job_take_last(job, unpacked);
        return GPUQ_OK;
    }
    gpuq_status status = GPUQ_OK;
    if (job)
        job_take_part(job, reply);
    else if (reply->id == 0 && reply->body_case == REPLY(FAILURE))
        status = wire_failure(reply->failure, err);
    wire_free_reply(unpacked);
    return status;
}

static gpuq_status deliver_all(gpuq_client *client, gpuq_error *err)
{
    for (;;) {
        const uint8_t *message;
        size_t size;
        TRY(stream_take(&client->stream, &message, &size, err));
        if (!message)
            return GPUQ_OK;
        TRY(deliver(client, message, size, err));
    }
}

/* Returns whether anything happened, which includes losing the connection. */
static bool receive(gpuq_client *client, bool block)
{
    gpuq_error err;
    size_t size = 0;
    gpuq_status status = stream_fill(&client->stream, block, &size, &err);
    if (status == GPUQ_OK && !size)
        return false;
    if (status == GPUQ_OK)
        status = deliver_all(client, &err);
    if (status == GPUQ_OK)
        hear(client);
    else
        client_lose(client, &err);
    return true;
}

static bool await_reply(gpuq_client *client)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    (void)pthread_once(&once, count_cores);

    uint64_t start = clock_now_ns();
    bool spin = atomic_fetch_add(&waiting_callers, 1) < most_spinners && client->may_spin;
    bool received = false;
    while (spin && !received) {
        received = receive(client, false);
        uint64_t waited_ns = clock_now_ns() - start;
        spin = waited_ns < SPIN_NS;
        if (!received && waited_ns > YIELD_AFTER_NS)
            (void)sched_yield();
    }
    received = received || receive(client, true);
    atomic_fetch_sub(&waiting_callers, 1);
    client->may_spin = clock_now_ns() - start < SPIN_NS;
    return received;
}

/* ---- Sending ---- */

/* Returns whether anything happened. */
static bool flush(gpuq_client *client)
{
    gpuq_error err;
    size_t sent;
    bool bulk = client->stream.lent.iov_len > 0;
    if (stream_flush(&client->stream, &sent, &err) == GPUQ_OK) {
        if (bulk && sent)
            hear(client); /* a probe would wait behind the upload */
        return sent > 0;
    }
    /* Replies, or the daemon's reason for closing, may have come first. */
    while (stream_is_open(&client->stream) && receive(client, false))
        continue;
    if (stream_is_open(&client->stream))
        client_lose(client, &err);
    return true;
}

static bool send_some(gpuq_client *client)
{
    gpuq_job *job = stream_has_output(&client->stream) ? NULL : next_upload(client);
    if (job)
        job_queue_piece(job);
    return flush(client);
}

static void update_notifier(gpuq_client *client)
{
    if (!notifier_is_used(&client->notifier))
        return;
    const struct client_transport *transport = &client->stream.transport;
    enum notifier_alarm alarm = TAILQ_EMPTY(&client->in_flight) ? ALARM_OFF : ALARM_SOON;
    if (!TAILQ_EMPTY(&client->ended) || transport_has_buffered(transport))
        alarm = ALARM_NOW;
    notifier_update(&client->notifier, transport->fd, has_output(client), alarm);
}

void traffic_push(gpuq_client *client)
{
    if (stream_has_output(&client->stream))
        flush(client);
    /* The daemon may have stopped reading until its replies are read. */
    if (stream_has_output(&client->stream))
        receive(client, false);
    update_notifier(client);
}

void traffic_check_connection(gpuq_client *client, bool always)
{
    if (!TAILQ_EMPTY(&client->in_flight) ||
        (!always && clock_now_ns() - client->heard_ns < RECENT_NS))
        return;
    while (stream_is_open(&client->stream) && receive(client, false))
        continue;
    hear(client); /* silence counts only while an answer is owed */
}

/* ---- Waiting ---- */

/* The kernel answers for a stopped process, so only a request can show that the daemon lives. */
static void watch_silence(gpuq_client *client, uint64_t now)
{
    if (client->probed_ns && now >= ms_after(client->probed_ns, client->silence_ms)) {
        gpuq_error err;
        error_describe(&err, GPUQ_ERR_UNREACHABLE, 0, "it has not answered for %llu ms",
                       (unsigned long long)client->silence_ms);
        client_lose(client, &err);
    } else if (!client->probed_ns &&
               now >= ms_after(client->heard_ns, client->silence_ms / PROBES_PER_SILENCE)) {
        client_tell(client, wire_empty_request(REQUEST(STATUS)));
        client->probed_ns = now;
        flush(client);
    }
}

static void watch_timers(gpuq_client *client)
{
    uint64_t now = clock_now_ns();
    if (stream_is_open(&client->stream))
        watch_silence(client, now);
    if (stream_is_open(&client->stream) && now < ms_after(client->heard_ns, QUIET_MS))
        return;
    for (gpuq_job *job = TAILQ_FIRST(&client->in_flight), *next; job; job = next) {
        next = TAILQ_NEXT(job, link);
        if (now >= job->give_up_ns)
            job_give_up(job);
    }
}

static bool exchange(gpuq_client *client, uint64_t until_ns)
{
    bool output = has_output(client);
    if (!output && until_ns > clock_now_ns() + TRANSPORT_TICK_NS)
        return await_reply(client);
    int ready =
        transport_wait(&client->stream.transport, output ? POLLIN | POLLOUT : POLLIN, until_ns);
    bool received = (ready & POLLIN) && receive(client, false);
    bool sent = (ready & POLLOUT) && stream_is_open(&client->stream) && send_some(client);
    return received || sent;
}

void traffic_turn(gpuq_client *client, uint64_t until_ns)
{
    bool happened = false;
    if (stream_is_open(&client->stream)) {
        happened = exchange(client, until_ns);
    } else if (!TAILQ_EMPTY(&client->in_flight)) {
        client_reconnect(client);
        happened = stream_is_open(&client->stream) || TAILQ_EMPTY(&client->in_flight);
        if (!happened)
            transport_wait(&client->stream.transport, 0, until_ns);
    }
    if (!happened && !TAILQ_EMPTY(&client->in_flight))
        watch_timers(client);
}

gpuq_job *gpuq_poll(gpuq_client *client, int timeout_ms)
{
    uint64_t until = timeout_ms < 0 ? UINT64_MAX : ms_after(clock_now_ns(), (uint64_t)timeout_ms);
    for (bool last = false; !last && TAILQ_EMPTY(&client->ended);) {
        bool idle = TAILQ_EMPTY(&client->in_flight);
        last = idle || clock_now_ns() >= until || atomic_exchange(&client->interrupted, false);
        traffic_turn(client, last ? 0 : until);
    }
    gpuq_job *job = TAILQ_FIRST(&client->ended);
    if (job)
        job_move(job, &client->reported);
    notifier_acknowledge(&client->notifier);
    update_notifier(client);
    return job;
}

gpuq_status gpuq_descriptor(gpuq_client *client, int *out, gpuq_error *err)
{
    if (!notifier_is_used(&client->notifier))
        TRY(notifier_open(&client->notifier, err));
    update_notifier(client);
    *out = client->notifier.epoll;
    return GPUQ_OK;
}

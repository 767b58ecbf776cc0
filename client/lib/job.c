#include "client/lib/job.h"

#include "client/lib/client.h"
#include "client/lib/result.h"
#include "client/lib/traffic.h"
#include "client/lib/versions.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* How long the daemon has to answer after a deadline or a cancellation. */
enum {
    GRACE_MS = 2000
};

void job_move(gpuq_job *job, struct job_list *to)
{
    if (job->list)
        TAILQ_REMOVE(job->list, job, link);
    job->list = to;
    if (to)
        TAILQ_INSERT_TAIL(to, job, link);
    atomic_store_explicit(&job->client->busy, !TAILQ_EMPTY(&job->client->in_flight),
                          memory_order_relaxed);
}

static bool is_in_flight(const gpuq_job *job)
{
    return job->list == &job->client->in_flight;
}

void job_set_uploading(gpuq_job *job, bool uploading)
{
    job->client->uploads += (size_t)uploading - (size_t)job->uploading;
    job->uploading = uploading;
}

static void end(gpuq_job *job)
{
    job_set_uploading(job, false);
    stream_return_loan(&job->client->stream, job->id);
    job_move(job, &job->client->ended);
}

void job_fail(gpuq_job *job, const gpuq_error *cause)
{
    job->failure = *cause;
    end(job);
}

static void fail_as_cancelled(gpuq_job *job)
{
    error_describe(&job->failure, GPUQ_ERR_CANCELLED, 0, "the request was cancelled");
    end(job);
}

static void queue_cancel(gpuq_job *job)
{
    if (job->cancelled || !stream_is_open(&job->client->stream))
        return;
    job->cancelled = true;
    job_set_uploading(job, false);
    Gpuq__Wire__Cancel cancel = GPUQ__WIRE__CANCEL__INIT;
    cancel.target_case = GPUQ__WIRE__CANCEL__TARGET_REQUEST;
    cancel.request = job->id;
    client_tell(job->client, WIRE_REQUEST(CANCEL, .cancel = &cancel));
    job->give_up_ns = ms_after(clock_now_ns(), GRACE_MS);
}

/* Ends a job whose `failure` is filled in and that the daemon is still working on. */
static void abandon(gpuq_job *job, gpuq_status status)
{
    job->failure.status = status;
    queue_cancel(job);
    end(job);
}

void *job_create(gpuq_client *client, const struct client_job_kind *kind,
                 struct job_setting setting)
{
    gpuq_job *job = calloc(1, kind->size);
    if (!job)
        return NULL;
    job->client = client;
    job->kind = kind;
    job->setting = setting;
    job->id = ++client->last_id;
    if (setting.timeout_ms)
        job->deadline_ns = ms_after(clock_now_ns(), setting.timeout_ms);
    return job;
}

static void destroy(gpuq_job *job)
{
    job_move(job, NULL);
    if (job->kind->release)
        job->kind->release(job);
    text_free(&job->frame);
    wire_free_reply(job->reply);
    free(job);
}

void job_release_all(struct job_list *list)
{
    for (gpuq_job *job = TAILQ_FIRST(list), *next; job; job = next) {
        next = TAILQ_NEXT(job, link);
        destroy(job);
    }
}

/* ---- Sending ---- */

static void queue_request(gpuq_job *job)
{
    gpuq_client *client = job->client;
    text_append(&client->stream.queued, job->frame.data, job->frame.size);
    job->unrepeatable = job->sent;
    job->turned_away = false;
    if (!job->sent)
        job->catalogue_version = client->catalogue_version;
    job->sent = true;
    job->give_up_ns = job->deadline_ns ? ms_after(job->deadline_ns, GRACE_MS) : UINT64_MAX;
    if (job->kind->begin)
        job->kind->begin(job);
}

static void await_connection(gpuq_job *job)
{
    job_set_uploading(job, false);
    job->give_up_ns =
        job->deadline_ns ? job->deadline_ns : ms_after(clock_now_ns(), job->client->reconnect_ms);
}

static gpuq_status pack(gpuq_job *job, wire_request *request, gpuq_error *err)
{
    TRY(versions_adapt(request, job->client->greeting->welcome, err));
    job->frame.size = 0;
    frame_append(&job->frame, &request->base);
    TRY(text_check(&job->frame, "a request", err));
    uint32_t most = job->client->greeting->welcome->max_frame_bytes;
    if (job->frame.size - FRAME_HEADER_BYTES > most)
        return error_set(err, GPUQ_ERR_LIMIT,
                         "the request takes %zu bytes, and the daemon's limit for a frame is %u",
                         job->frame.size - FRAME_HEADER_BYTES, most);
    return GPUQ_OK;
}

static gpuq_status prepare(gpuq_job *job, wire_request *request, gpuq_error *err)
{
    request->id = job->id;
    request->timeout_seconds = (double)job->setting.timeout_ms / 1e3;
    request->want_progress = job->setting.on_progress != NULL;
    traffic_check_connection(job->client, job->kind->changes);
    if (!stream_is_open(&job->client->stream) && !client_may_reconnect(job->client))
        return error_set(err, GPUQ_ERR_UNREACHABLE, "%s", job->client->loss.message);
    return pack(job, request, err);
}

gpuq_status job_submit(gpuq_job *job, wire_request *request, void *scratch, gpuq_job **out,
                       gpuq_error *err)
{
    gpuq_status status = job && result_check(scratch, NULL) == GPUQ_OK
                             ? prepare(job, request, err)
                             : error_no_memory(err, "a request");
    gpuq_free(scratch);
    if (status != GPUQ_OK) {
        gpuq_job_release(job);
        return status;
    }
    gpuq_client *client = job->client;
    *out = job;
    job_move(job, &client->in_flight);
    if (stream_is_open(&client->stream))
        queue_request(job);
    else
        await_connection(job);
    traffic_push(client);
    return GPUQ_OK;
}

void job_queue_piece(gpuq_job *job)
{
    struct stream *stream = &job->client->stream;
    size_t room = job->client->greeting->welcome->max_frame_bytes - WIRE_CHUNK_OVERHEAD;
    size_t most = room < FRAME_CHUNK_BYTES ? room - room % sizeof(double) : FRAME_CHUNK_BYTES;
    const void *data = NULL;
    size_t size = 0;
    gpuq_status status = job->kind->next_piece(job, most, &data, &size, &job->failure);
    if (status != GPUQ_OK) {
        abandon(job, status);
    } else if (job->cancelled) { /* by its progress callback */
        return;
    } else if (size) {
        stream_lend_chunk(stream, job->id, data, size);
    } else {
        Gpuq__Wire__Chunk chunk = GPUQ__WIRE__CHUNK__INIT;
        chunk.last = true;
        wire_request request = WIRE_REQUEST(CHUNK, .id = job->id, .chunk = &chunk);
        frame_append(&stream->queued, &request.base);
        job_set_uploading(job, false);
    }
}

/* ---- Receiving ---- */

static void report(gpuq_job *job, const gpuq_progress *progress)
{
    if (job->setting.on_progress && !job->cancelled &&
        !job->setting.on_progress(job->setting.context, progress))
        queue_cancel(job);
}

bool gpuq_keep_progress(void *context, const gpuq_progress *progress)
{
    gpuq_kept_progress *kept = context;
    gpuq_kept_progress now = {
        .size = kept->size, .reports = kept->reports + 1, .latest = *progress};
    memcpy(kept, &now, now.size < sizeof now ? now.size : sizeof now);
    return true;
}

void job_report_transfer(gpuq_job *job, uint64_t bytes_done, uint64_t bytes_total)
{
    report(job, &(gpuq_progress){
                    .fraction = bytes_total ? (double)bytes_done / (double)bytes_total : 1,
                    .value = NAN,
                    .error = NAN,
                    .bytes_done = bytes_done,
                    .bytes_total = bytes_total,
                });
}

void job_take_part(gpuq_job *job, const wire_reply *reply)
{
    if (reply->body_case == REPLY(PROGRESS)) {
        const Gpuq__Wire__Progress *progress = reply->progress;
        if (!job->uploading)
            report(job, &(gpuq_progress){.job = progress->job,
                                         .fraction = progress->fraction,
                                         .value = progress->value,
                                         .error = progress->error,
                                         .evaluations = progress->evaluations});
    } else if (job->kind->take_part) {
        gpuq_status status = job->kind->take_part(job, reply, &job->failure);
        if (status != GPUQ_OK)
            abandon(job, status);
    }
}

static bool can_repeat(const gpuq_job *job)
{
    return !job->kind->changes && !job->cancelled && !job->unrepeatable &&
           client_may_reconnect(job->client);
}

void job_take_last(gpuq_job *job, wire_reply *reply)
{
    if (reply->body_case == REPLY(FAILURE) && reply->failure->stopping && can_repeat(job)) {
        wire_failure(reply->failure, &job->failure);
        wire_free_reply(reply);
        job->turned_away = true;
        await_connection(job);
        return;
    }
    job->reply = reply;
    if (reply->body_case == REPLY(FAILURE))
        wire_failure(reply->failure, &job->failure);
    else if (reply->body_case != job->kind->last_reply)
        error_describe(&job->failure, GPUQ_ERR_PROTOCOL, 0,
                       "the daemon's reply is of the wrong kind");
    else
        job->failure.status = GPUQ_OK;

    gpuq_client *client = job->client;
    if (reply->body_case == REPLY(ARRAY)) {
        if (client->catalogue_version < reply->array->catalogue_version)
            client->catalogue_version = reply->array->catalogue_version;
        if (reply->array->lifetime == GPUQ__WIRE__LIFETIME__LIFETIME_CONNECTION)
            client->made_connection_arrays = true;
    }
    end(job);
}

/* ---- A daemon that is lost or late ---- */

static void fail_as_unknown(gpuq_job *job, const char *cause)
{
    error_describe(&job->failure, GPUQ_ERR_UNKNOWN_OUTCOME, 0,
                   "%s; the change may or may not have been made", cause);
    end(job);
}

void job_lose_connection(gpuq_job *job)
{
    const gpuq_error *loss = &job->client->loss;
    if (job->kind->changes && loss->status != GPUQ_ERR_AUTH)
        fail_as_unknown(job, loss->message);
    else if (job->cancelled)
        fail_as_cancelled(job);
    else if (loss->status != GPUQ_ERR_UNREACHABLE || !can_repeat(job))
        job_fail(job, loss);
    else
        await_connection(job);
}

void job_resume(gpuq_job *job)
{
    wire_request *request =
        gpuq__wire__request__unpack(NULL, job->frame.size - FRAME_HEADER_BYTES,
                                    (uint8_t *)job->frame.data + FRAME_HEADER_BYTES);
    if (!request) {
        error_describe(&job->failure, GPUQ_ERR_NOMEM, 0, "out of memory for a request");
        end(job);
        return;
    }
    uint64_t now = ms_after(clock_now_ns(), 1);
    if (job->deadline_ns)
        request->timeout_seconds =
            job->deadline_ns > now ? (double)(job->deadline_ns - now) / 1e9 : 1e-3;
    if (request->body_case == REQUEST(INTEGRATE))
        request->integrate->if_unchanged_since = job->catalogue_version;
    else if (request->body_case == REQUEST(REDUCE))
        request->reduce->if_unchanged_since = job->catalogue_version;
    if (pack(job, request, &job->failure) == GPUQ_OK)
        queue_request(job);
    else
        end(job);
    gpuq__wire__request__free_unpacked(request, NULL);
}

void job_give_up(gpuq_job *job)
{
    if (!stream_is_open(&job->client->stream)) {
        job_fail(job, &job->client->loss);
    } else if (job->turned_away) {
        end(job);
    } else if (job->kind->changes) {
        queue_cancel(job);
        fail_as_unknown(job, "the daemon did not answer in time");
    } else if (job->cancelled) {
        fail_as_cancelled(job);
    } else {
        abandon(job,
                error_set(&job->failure, GPUQ_ERR_TIMEOUT, "the daemon did not answer in time"));
    }
}

/* ---- The caller's side ---- */

void gpuq_job_cancel(gpuq_job *job)
{
    if (!is_in_flight(job))
        return;
    if (stream_is_open(&job->client->stream) && !job->turned_away)
        queue_cancel(job);
    else
        fail_as_cancelled(job);
    traffic_push(job->client);
}

void gpuq_job_release(gpuq_job *job)
{
    if (!job)
        return;
    gpuq_client *client = job->client;
    if (is_in_flight(job))
        abandon(job, GPUQ_ERR_CANCELLED);
    destroy(job);
    traffic_push(client);
}

void *gpuq_job_context(const gpuq_job *job)
{
    return job->setting.context;
}

gpuq_status job_wait(gpuq_job *job, const struct client_job_kind *kind, gpuq_error *err)
{
    gpuq_status status = GPUQ_OK;
    if (job->kind != kind)
        status = error_set(err, GPUQ_ERR_INVALID, "the job was submitted as another kind");
    while (status == GPUQ_OK && is_in_flight(job)) {
        if (atomic_exchange(&job->client->interrupted, false))
            gpuq_job_cancel(job);
        else
            traffic_turn(job->client, UINT64_MAX);
    }
    if (status == GPUQ_OK && job->failure.status != GPUQ_OK)
        status = error_set(err, job->failure.status, "%s", job->failure.message);
    if (status != GPUQ_OK)
        gpuq_job_release(job);
    return status;
}

void *job_result(gpuq_job *job, size_t size)
{
    void *result = result_create(size);
    bool adopted = result_adopt(result, job->reply, wire_free_reply);
    job->reply = NULL;
    if (adopted)
        return result;
    gpuq_free(result);
    return NULL;
}

gpuq_status job_finish(gpuq_job *job, gpuq_status status, void *result, void *out, gpuq_error *err)
{
    if (status == GPUQ_OK)
        status = result_check(result, err);
    if (status == GPUQ_OK && out)
        memcpy(out, &result, sizeof result);
    else
        gpuq_free(result);
    gpuq_job_release(job);
    return status;
}

gpuq_status job_ask(gpuq_client *client, const struct client_job_kind *kind, wire_request request,
                    gpuq_job **out, gpuq_error *err)
{
    gpuq_job *job = job_create(client, kind, (struct job_setting){0});
    TRY(job_submit(job, &request, result_create(0), out, err));
    return job_wait(*out, kind, err);
}

gpuq_status job_order(gpuq_client *client, wire_request request, gpuq_error *err)
{
    static const struct client_job_kind kind = {
        .size = sizeof(gpuq_job), .last_reply = REPLY(DONE), .changes = true};
    gpuq_job *job;
    TRY(job_ask(client, &kind, request, &job, err));
    gpuq_job_release(job);
    return GPUQ_OK;
}

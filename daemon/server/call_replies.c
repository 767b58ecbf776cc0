#include "daemon/server/call.h"

#include "daemon/server/edge/scratch.h"
#include "proto/common/clock.h"
#include "proto/frame.h"

#include <stdlib.h>

#define NAP_NS (2 * NS_PER_MS)

static void post(struct parcel *parcel)
{
    loop_post(&parcel->call->connection->server->loop, &parcel->letter);
}

static bool is_behind(const struct call *call)
{
    return connection_backlog(call->connection) >= call->max_backlog;
}

void call_post(struct call *call, Gpuq__Wire__Reply *reply)
{
    struct parcel *parcel = reply ? malloc(sizeof *parcel) : NULL;
    if (parcel) {
        *parcel = (struct parcel){.kind = PARCEL_REPLY, .call = call};
        reply->id = call->request_id;
        reply->more = true;
        frame_append(&parcel->frame, &reply->base);
    }
    if (!parcel || parcel->frame.failed) {
        free(parcel);
        call->lost_reply = true;
        job_cancel(call->job);
        return;
    }
    call->connection->posted_bytes += parcel->frame.size;
    post(parcel);
}

static gpuq_status wait_for_reader(struct call *call, gpuq_error *err)
{
    if (!is_behind(call))
        return GPUQ_OK;
    gpuq_status status = GPUQ_OK;
    call->connection->blocked_jobs++;
    call->is_blocked = true;
    while (status == GPUQ_OK && is_behind(call))
        status = job_wait(call->job, err);
    call->is_blocked = false;
    call->connection->blocked_jobs--;
    return status;
}

gpuq_status call_send(struct call *call, Gpuq__Wire__Reply *reply, gpuq_error *err)
{
    TRY(wait_for_reader(call, err));
    call_post(call, reply);
    return GPUQ_OK;
}

static void nap(void *unused)
{
    (void)unused;
    clock_sleep_ns(NAP_NS);
}

gpuq_status call_send_results(struct call *call, Gpuq__Wire__Reply *reply, gpuq_error *err)
{
    gpuq_status status;
    /* Past its deadline a job cannot sleep in job_wait. */
    while ((status = call_send(call, reply, err)) == GPUQ_ERR_TIMEOUT && !call->cancel_reason)
        job_offload(call->job, nap, NULL);
    return status;
}

gpuq_status call_finish(struct call *call, Gpuq__Wire__Reply *reply, gpuq_error *err)
{
    reply->id = call->request_id;
    reply->seconds = (double)(clock_now_ns() - call->received_ns) / 1e9;
    frame_append(&call->end.frame, &reply->base);
    if (call->end.frame.size > FRAME_MAX_REPLY_BYTES)
        return error_set(err, GPUQ_ERR_LIMIT, "the reply would be longer than %d bytes",
                         FRAME_MAX_REPLY_BYTES);
    return text_check(&call->end.frame, "a reply", err);
}

gpuq_status call_run(struct job *job, void *context, gpuq_error *err)
{
    struct call *call = context;
    atomic_store_explicit(&call->has_started, true, memory_order_relaxed);
    struct scratch scratch = {0};
    return scratch_end(&scratch, call->kind->run(call, job, &scratch, err));
}

void call_on_progress(void *context, const struct progress *progress)
{
    struct call *call = context;
    call->fraction = progress->fraction;
    if (!call->request->want_progress || is_behind(call))
        return;
    Gpuq__Wire__Progress report = GPUQ__WIRE__PROGRESS__INIT;
    report.job = call->job_id;
    report.fraction = progress->fraction;
    report.value = progress->value;
    report.error = progress->error;
    report.evaluations = progress->evaluations;
    call_post(call, REPLY(PROGRESS, progress, &report));
}

void call_done(void *context, gpuq_status status, const gpuq_error *err)
{
    struct call *call = context;
    if (call->lost_reply)
        error_describe(&call->outcome, GPUQ_ERR_NOMEM, 0, "out of memory for a reply");
    else if (status != GPUQ_OK)
        error_describe(&call->outcome, status, 0, "%s", err->message);
    call->ended_ns = clock_now_ns();
    post(&call->end);
}

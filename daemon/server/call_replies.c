#include "daemon/server/call.h"

#include "daemon/server/buffered.h"
#include "daemon/server/edge/scratch.h"
#include "proto/common/clock.h"
#include "proto/frame.h"

#include <stdlib.h>

enum {
    SHORT_REPLY_BYTES = 16 << 10 /* a last reply up to this size does not wait to be sent */
};

static void post(struct parcel *parcel)
{
    loop_post(&parcel->call->connection->server->loop, &parcel->letter);
}

static void count_posted(struct parcel *parcel)
{
    parcel->posted_bytes = parcel->frame.size;
    buffered_add_posted(parcel->call->connection, (int64_t)parcel->posted_bytes);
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
    count_posted(parcel);
    post(parcel);
}

static gpuq_status wait_for_reader(struct call *call, gpuq_error *err)
{
    TRY(job_pause(call->job, err));
    if (!call_is_behind(call))
        return GPUQ_OK;
    gpuq_status status = GPUQ_OK;
    call->connection->blocked_jobs++;
    call->is_blocked = true;
    while (status == GPUQ_OK && call_is_behind(call))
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

static gpuq_status wait_past_deadline(struct call *call, gpuq_error *err)
{
    uint64_t deadline_ns = job_swap_deadline(call->job, 0);
    gpuq_status status = wait_for_reader(call, err);
    job_swap_deadline(call->job, deadline_ns);
    return status;
}

gpuq_status call_send_results(struct call *call, Gpuq__Wire__Reply *reply, gpuq_error *err)
{
    TRY(wait_past_deadline(call, err));
    call_post(call, reply);
    return GPUQ_OK;
}

gpuq_status call_finish(struct call *call, Gpuq__Wire__Reply *reply, gpuq_error *err)
{
    reply->id = call->request_id;
    reply->seconds = (double)(clock_now_ns() - call->received_ns) / 1e9;
    size_t size = protobuf_c_message_get_packed_size(&reply->base);
    if (size > FRAME_MAX_REPLY_BYTES - FRAME_HEADER_BYTES)
        return error_set(err, GPUQ_ERR_LIMIT, "the reply would be longer than %d bytes",
                         FRAME_MAX_REPLY_BYTES);
    if (size > SHORT_REPLY_BYTES)
        TRY(wait_past_deadline(call, err));
    frame_append(&call->end.frame, &reply->base);
    if (size > SHORT_REPLY_BYTES)
        count_posted(&call->end);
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
    if (!call->request->want_progress || call_is_behind(call))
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
    head_memory_close(&call->memory);
    call->ended_ns = clock_now_ns();
    post(&call->end);
}

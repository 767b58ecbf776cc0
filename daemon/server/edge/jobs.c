/* Requests about other requests: jobs and cancel. */
#include "daemon/server/edge/edge.h"
#include "daemon/server/edge/scratch.h"
#include "proto/common/clock.h"

#include <inttypes.h>
#include <utlist.h>

enum {
    SUMMARY_BYTES = 200,
    MAX_LISTED = 10000 /* the oldest; listing more would hold the loop up */
};

static bool may_manage(const struct connection *asker, const struct call *call)
{
    return asker->identity.admin || asker->identity.user == call->connection->identity.user;
}

gpuq_status answer_jobs(struct connection *connection, const Gpuq__Wire__Request *request,
                        gpuq_error *err)
{
    const struct server *server = connection->server;
    uint64_t now_ns = clock_now_ns();
    struct scratch scratch = {0};
    Gpuq__Wire__Jobs list = GPUQ__WIRE__JOBS__INIT;
    list.n_jobs = server->call_count < MAX_LISTED ? server->call_count : MAX_LISTED;
    list.jobs = scratch_messages(&scratch, &gpuq__wire__job__descriptor, list.n_jobs);
    const struct call *call = server->calls;
    for (size_t i = 0; list.jobs && i < list.n_jobs; i++, call = call->next) {
        Gpuq__Wire__Job *job = list.jobs[i];
        job->id = call->job_id;
        job->user = call->connection->identity.user->name;
        job->kind = (char *)call->kind->name;
        if (may_manage(connection, call))
            job->summary = scratch_text(&scratch, call_subject(call), SUMMARY_BYTES);
        job->started = call->has_started;
        job->age_seconds = (double)(now_ns - call->received_ns) / 1e9;
        job->fraction = call->fraction;
    }
    if (!scratch.failed)
        connection_reply(connection, request->id, REPLY(JOBS, jobs, &list));
    return scratch_end(&scratch, scratch_check(&scratch, err));
}

static gpuq_status find_target(const struct connection *connection,
                               const Gpuq__Wire__Cancel *cancel, struct call **out, gpuq_error *err)
{
    if (cancel->target_case == GPUQ__WIRE__CANCEL__TARGET_REQUEST) {
        *out = call_find(connection, cancel->request);
        return *out ? GPUQ_OK
                    : error_set(err, GPUQ_ERR_NOT_FOUND, "request %" PRIu64 " is not in flight",
                                cancel->request);
    }
    if (cancel->target_case != GPUQ__WIRE__CANCEL__TARGET_JOB)
        return error_set(err, GPUQ_ERR_INVALID, "the Cancel names neither a request nor a job");
    DL_SEARCH_SCALAR(connection->server->calls, *out, job_id, cancel->job);
    return *out ? GPUQ_OK
                : error_set(err, GPUQ_ERR_NOT_FOUND, "job %" PRIu64 " is not queued or running",
                            cancel->job);
}

gpuq_status answer_cancel(struct connection *connection, const Gpuq__Wire__Request *request,
                          gpuq_error *err)
{
    struct call *call;
    TRY(find_target(connection, request->cancel, &call, err));
    const struct user *owner = call->connection->identity.user;
    if (!may_manage(connection, call))
        return error_set(err, GPUQ_ERR_FORBIDDEN, "only %s or an admin may cancel job %" PRIu64,
                         owner->name, call->job_id);
    call_cancel(call, owner == connection->identity.user ? "the job was cancelled"
                                                         : "the job was cancelled by an admin");
    connection_reply(connection, request->id, REPLY_DONE);
    return GPUQ_OK;
}

#include "daemon/server/dispatch.h"

#include "daemon/server/buffered.h"
#include "daemon/server/edge/edge.h"

#include <inttypes.h>

typedef gpuq_status answer_function(struct connection *connection,
                                    const Gpuq__Wire__Request *request, gpuq_error *err);

/* A request is answered on the spot, or becomes a job. */
static const struct route {
    answer_function *answer;
    const struct job_kind *job;
} routes[] = {
    [REQUEST_BODY(CANCEL)] = {.answer = answer_cancel},
    [REQUEST_BODY(STATUS)] = {.answer = answer_status},
    [REQUEST_BODY(JOBS)] = {.answer = answer_jobs},
    [REQUEST_BODY(SHUTDOWN)] = {.answer = answer_shutdown},
    [REQUEST_BODY(DEVICES)] = {.job = &devices_job},
    [REQUEST_BODY(DOCTOR)] = {.job = &doctor_job},
    [REQUEST_BODY(INTEGRATE)] = {.job = &integrate_job},
    [REQUEST_BODY(REDUCE)] = {.job = &reduce_job},
    [REQUEST_BODY(PUT)] = {.job = &put_job},
    [REQUEST_BODY(LOAD)] = {.job = &load_job},
    [REQUEST_BODY(EVAL)] = {.job = &eval_job},
    [REQUEST_BODY(GET)] = {.job = &get_job},
    [REQUEST_BODY(REMOVE)] = {.job = &remove_job},
    [REQUEST_BODY(LIST)] = {.job = &list_job},
    [REQUEST_BODY(LIST_ARRAYS)] = {.job = &list_arrays_job},
    [REQUEST_BODY(REMOVE_ARRAYS)] = {.job = &remove_arrays_job},
};

static gpuq_status route_request(struct connection *connection, struct decoded *decoded,
                                 gpuq_error *err)
{
    size_t body = decoded->request->body_case;
    struct route route = body < COUNT_OF(routes) ? routes[body] : (struct route){0};
    if (body != REQUEST_BODY(CANCEL) && body != REQUEST_BODY(STATUS) &&
        body != REQUEST_BODY(SHUTDOWN))
        TRY(buffered_check_output(connection, err));
    if (route.answer)
        return route.answer(connection, decoded->request, err);
    if (route.job)
        return call_start(connection, route.job, decoded, err);
    return error_set(
        err, GPUQ_ERR_UNSUPPORTED, "this daemon (version %s) does not serve '%s'",
        GPUQ_VERSION_STRING,
        protobuf_c_message_descriptor_get_field(&gpuq__wire__request__descriptor, (unsigned)body)
            ->name);
}

static void greet(struct connection *connection, const Gpuq__Wire__Request *request,
                  gpuq_status status, gpuq_error *err)
{
    if (request->body_case != REQUEST_BODY(HELLO)) {
        error_describe(err, GPUQ_ERR_PROTOCOL, 0, "the first request must be a Hello");
        connection_fail(connection, 0, err);
    } else if (status != GPUQ_OK || answer_hello(connection, request, err) != GPUQ_OK) {
        connection_fail(connection, request->id, err);
    }
}

/* A failure here is one of the connection, as no single request can be blamed or answered. */
static gpuq_status converse(struct connection *connection, struct decoded *decoded,
                            gpuq_status status, gpuq_error *err)
{
    uint64_t id = decoded->request->id;
    struct call *call = call_find(connection, id);
    if (decoded->request->body_case == REQUEST_BODY(CHUNK)) {
        /* The Chunks of a request that has failed may still be on their way. */
        return status == GPUQ_OK && call ? upload_feed(call, decoded, err) : status;
    }
    if (decoded->request->body_case == REQUEST_BODY(HELLO))
        return error_set(err, GPUQ_ERR_PROTOCOL, "a connection has only one Hello");
    if (call)
        return error_set(err, GPUQ_ERR_PROTOCOL, "request %" PRIu64 " is still in flight", id);
    if (status != GPUQ_OK || route_request(connection, decoded, err) != GPUQ_OK) {
        connection->server->metrics.requests_refused++;
        connection_refuse(connection, id, err);
    }
    return GPUQ_OK;
}

void dispatch_frame(struct connection *connection, const void *message, size_t size)
{
    struct decoded decoded;
    gpuq_error err;
    gpuq_status status = decode_request(message, size, &decoded, &err);
    bool is_request = decoded.request && decoded.request->id;
    if (is_request && !connection->identity.user)
        greet(connection, decoded.request, status, &err);
    else if (!is_request || converse(connection, &decoded, status, &err) != GPUQ_OK)
        connection_fail(connection, 0, &err);
    decoded_free(&decoded);
}

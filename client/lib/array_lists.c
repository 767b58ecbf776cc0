/* Listing and removing arrays. Their answers are lists, which may come in parts. */
#include "client/lib/arrays.h"
#include "client/lib/options.h"
#include "client/lib/request.h"
#include "client/lib/result.h"

#include <stdlib.h>

struct list_job {
    gpuq_job job;
    gpuq_array_list *list; /* the result, which owns what `arrays` points to */
    struct text arrays;
};

static void release_list(gpuq_job *job)
{
    struct list_job *listing = (struct list_job *)job;
    gpuq_free(listing->list);
    listing->list = NULL;
    text_free(&listing->arrays);
}

/* A list that is asked for again starts afresh. */
static void begin_list(gpuq_job *job)
{
    release_list(job);
    ((struct list_job *)job)->list = result_create(sizeof(gpuq_array_list));
}

static gpuq_status take_list(gpuq_job *job, const wire_reply *reply, gpuq_error *err)
{
    struct list_job *listing = (struct list_job *)job;
    size_t count = reply->body_case == REPLY(ARRAYS) ? reply->arrays->n_arrays : 0;
    gpuq_array **arrays = result_allocate_list(listing->list, count, sizeof **arrays);
    for (size_t i = 0; arrays && i < count; i++)
        arrays_copy_description(listing->list, reply->arrays->arrays[i], arrays[i]);
    TRY(result_check(listing->list, err));
    text_append(&listing->arrays, arrays, count * sizeof *arrays);
    return text_check(&listing->arrays, "a result", err);
}

#define LIST_KIND(...)                                                                             \
    {                                                                                              \
        .size = sizeof(struct list_job), .take_part = take_list, .begin = begin_list,              \
        .release = release_list, __VA_ARGS__                                                       \
    }

static const struct client_job_kind list_kind = LIST_KIND(.last_reply = REPLY(ARRAYS));
static const struct client_job_kind remove_arrays_kind =
    LIST_KIND(.last_reply = REPLY(ARRAYS), .changes = true);
static const struct client_job_kind remove_kind =
    LIST_KIND(.last_reply = REPLY(DONE), .changes = true);

static gpuq_status ask_for_list(gpuq_client *client, const struct client_job_kind *kind,
                                wire_request request, uint64_t timeout_ms, gpuq_array_list **out,
                                gpuq_error *err)
{
    gpuq_job *job = job_create(client, kind, (struct job_setting){.timeout_ms = timeout_ms});
    TRY(job_submit(job, &request, result_create(0), &job, err));
    TRY(job_wait(job, kind, err));
    gpuq_status status = take_list(job, job->reply, err);

    struct list_job *listing = (struct list_job *)job;
    gpuq_array_list *list = listing->list;
    listing->list = NULL;
    if (status == GPUQ_OK && listing->arrays.size > 0) {
        *list = (gpuq_array_list){(const void *)listing->arrays.data,
                                  listing->arrays.size / sizeof(gpuq_array *)};
        result_adopt(list, listing->arrays.data, free);
        listing->arrays = (struct text){0};
    }
    return job_finish(job, status, list, out, err);
}

/* On the wire it would mean no user, and so the caller or everyone. */
static gpuq_status check_user(const char *user, gpuq_error *err)
{
    if (user && !*user)
        return error_set(err, GPUQ_ERR_INVALID, "the user's name is empty");
    return GPUQ_OK;
}

gpuq_status gpuq_list_arrays_with(gpuq_client *client, const gpuq_list_options *given,
                                  gpuq_array_list **out, gpuq_error *err)
{
    gpuq_list_options options;
    TRY(options_read(&options, sizeof options, given, err));
    TRY(check_user(options.user, err));
    Gpuq__Wire__ListArrays body = GPUQ__WIRE__LIST_ARRAYS__INIT;
    body.user = request_string(options.user);
    gpuq_status status =
        ask_for_list(client, &list_kind, WIRE_REQUEST(LIST_ARRAYS, .list_arrays = &body),
                     options.timeout_ms, out, err);
    if (status != GPUQ_ERR_UNSUPPORTED || options.user)
        return status;
    /* An earlier daemon knows only the list in one frame. */
    return ask_for_list(client, &list_kind, wire_empty_request(REQUEST(LIST)), options.timeout_ms,
                        out, err);
}

gpuq_status gpuq_list_arrays(gpuq_client *client, gpuq_array_list **out, gpuq_error *err)
{
    return gpuq_list_arrays_with(client, NULL, out, err);
}

gpuq_status gpuq_remove_with(gpuq_client *client, const gpuq_remove_options *given,
                             gpuq_array_list **out, gpuq_error *err)
{
    gpuq_remove_options options;
    TRY(options_read(&options, sizeof options, given, err));
    TRY(options_check_reserved(options.reserved, err));
    TRY(check_user(options.user, err));
    if (!options.user && !options.all) {
        Gpuq__Wire__ArrayName one = GPUQ__WIRE__ARRAY_NAME__INIT;
        one.name = request_string(options.name);
        return ask_for_list(client, &remove_kind, WIRE_REQUEST(REMOVE, .remove = &one),
                            options.timeout_ms, out, err);
    }
    Gpuq__Wire__RemoveArrays body = GPUQ__WIRE__REMOVE_ARRAYS__INIT;
    body.user = request_string(options.user);
    body.name = request_string(options.name);
    body.all = options.all != 0;
    return ask_for_list(client, &remove_arrays_kind,
                        WIRE_REQUEST(REMOVE_ARRAYS, .remove_arrays = &body), options.timeout_ms,
                        out, err);
}

gpuq_status gpuq_remove(gpuq_client *client, const char *name, gpuq_error *err)
{
    const gpuq_remove_options options = GPUQ_REMOVE_OPTIONS(.name = name);
    return gpuq_remove_with(client, &options, NULL, err);
}

/* One request, from its sending to its last reply. Each kind of request embeds a gpuq_job at the
 * start of its own state. */
#ifndef GPUQ_LIB_JOB_H
#define GPUQ_LIB_JOB_H

#include "client/lib/wire.h"

#include <sys/queue.h>

TAILQ_HEAD(job_list, gpuq_job);

/* The functions may be NULL, and their `err` never is. */
struct client_job_kind {
    size_t size; /* of the state */
    Gpuq__Wire__Reply__BodyCase last_reply;
    bool changes; /* the request may have an effect, and so is never repeated */
    /* Takes a reply that is marked `more` and is not Progress. */
    gpuq_status (*take_part)(gpuq_job *job, const wire_reply *reply, gpuq_error *err);
    /* Gives up to `most` bytes to send, valid until the next call; none at the end. */
    gpuq_status (*next_piece)(gpuq_job *job, size_t most, const void **data, size_t *size,
                              gpuq_error *err);
    /* Before each sending of the request. */
    void (*begin)(gpuq_job *job);
    void (*release)(gpuq_job *job);
};

/* What every option struct has. */
struct job_setting {
    uint64_t timeout_ms;
    gpuq_progress_fn *on_progress;
    void *context;
};

#define JOB_SETTING(options)                                                                       \
    ((struct job_setting){(options).timeout_ms, (options).on_progress, (options).context})

struct gpuq_job {
    gpuq_client *client;
    const struct client_job_kind *kind;
    struct job_setting setting;
    struct job_list *list; /* the one of the client's that holds it, if any */
    TAILQ_ENTRY(gpuq_job) link;

    uint64_t id;
    struct text frame;          /* of the request */
    uint64_t catalogue_version; /* the newest that the client knew when it first sent that */
    uint64_t deadline_ns;       /* 0: none */
    uint64_t give_up_ns;        /* when to stop waiting for the daemon */
    bool sent;                  /* on some connection */
    bool unrepeatable;
    bool turned_away; /* by a daemon that is stopping: it waits for the next */
    bool uploading;
    bool cancelled;

    wire_reply *reply; /* the last, on success */
    gpuq_error failure;
};

/* Returns the kind's zeroed state, or NULL. */
void *job_create(gpuq_client *client, const struct client_job_kind *kind,
                 struct job_setting setting);

/* Sends the request, or leaves it to wait for a connection. Frees `scratch`, the result that holds
 * the request's parts. Fails if that or `job` lacked memory, and then releases the job. */
gpuq_status job_submit(gpuq_job *job, wire_request *request, void *scratch, gpuq_job **out,
                       gpuq_error *err);

/* Blocks until the job has ended, and releases it if it failed. */
gpuq_status job_wait(gpuq_job *job, const struct client_job_kind *kind, gpuq_error *err);

/* Submits a request without a setting, and waits for it. */
gpuq_status job_ask(gpuq_client *client, const struct client_job_kind *kind, wire_request request,
                    gpuq_job **out, gpuq_error *err);

/* The same for a change that is answered by `done`. */
gpuq_status job_order(gpuq_client *client, wire_request request, gpuq_error *err);

/* A zeroed result of `size` bytes that owns the job's reply, or NULL. */
void *job_result(gpuq_job *job, size_t size);

/* Releases the job. Stores `result` in the pointer at `out`; or frees it, if `out` is NULL or if
 * `status` or result_check() tells of a failure. */
gpuq_status job_finish(gpuq_job *job, gpuq_status status, void *result, void *out, gpuq_error *err);

void job_set_uploading(gpuq_job *job, bool uploading);
void job_report_transfer(gpuq_job *job, uint64_t bytes_done, uint64_t bytes_total);

/* What the client tells a job that is in flight. Any of them may end it. */
void job_take_part(gpuq_job *job, const wire_reply *reply);
void job_take_last(gpuq_job *job, wire_reply *reply); /* takes ownership */
void job_queue_piece(gpuq_job *job);
void job_lose_connection(gpuq_job *job);
void job_resume(gpuq_job *job);
void job_give_up(gpuq_job *job);
void job_fail(gpuq_job *job, const gpuq_error *cause);

void job_move(gpuq_job *job, struct job_list *to);
void job_release_all(struct job_list *list);

#endif

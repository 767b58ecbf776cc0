#include "client/lib/private_daemon.h"

#include "client/lib/client.h"
#include "client/lib/daemon_plan.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    EXIT_MS = 3000
};

struct private_daemon {
    pid_t pid;
    int lifeline; /* the daemon exits when this closes, as it does when the caller dies */
    int log;
};

void private_daemon_stop(struct private_daemon *daemon)
{
    if (!daemon)
        return;
    if (daemon->lifeline >= 0)
        (void)close(daemon->lifeline);
    if (daemon->pid && !process_await(daemon->pid, ms_after(clock_now_ns(), EXIT_MS)))
        process_end(daemon->pid);
    if (daemon->log >= 0)
        (void)close(daemon->log);
    free(daemon);
}

void private_daemon_disown(const struct private_daemon *daemon)
{
    if (!daemon)
        return;
    (void)close(daemon->lifeline);
    (void)close(daemon->log);
}

void private_daemon_explain(const struct private_daemon *daemon, gpuq_error *err)
{
    if (daemon)
        daemon_quote_log(daemon->log, 0, err);
}

static gpuq_status launch_with(struct private_daemon *daemon, const struct daemon_plan *plan,
                               int contact_fd, gpuq_error *err)
{
    int lifeline[2];
    if (pipe2(lifeline, O_CLOEXEC) != 0)
        return error_errno(err, GPUQ_ERR_IO, errno, "cannot make a pipe");
    daemon->lifeline = lifeline[1];
    struct process_launch launch = {
        .descriptors = {-1, daemon->log, daemon->log, contact_fd, lifeline[0]},
        .descriptor_count = 5};
    daemon_plan_add_words(plan, &launch);
    launch_word(&launch, "--private");
    launch_option(&launch, "--listen", "127.0.0.1:0");
    launch_option(&launch, "--contact-fd", "3");
    launch_option(&launch, "--exit-with-fd", "4");
    gpuq_status status = process_start(&launch, &daemon->pid, err);
    (void)close(lifeline[0]);
    return status;
}

static gpuq_status start(struct private_daemon *daemon, const struct daemon_plan *plan,
                         struct text *contact, gpuq_error *err)
{
    TRY(daemon_open_memory_log(&daemon->log, err));
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_errno(err, GPUQ_ERR_IO, errno, "cannot make a pipe");
    gpuq_status status = launch_with(daemon, plan, ends[1], err);
    (void)close(ends[1]);
    if (status == GPUQ_OK && !process_read_to_end(ends[0], plan->deadline_ns, contact)) {
        status = error_set(err, GPUQ_ERR_TIMEOUT, "the daemon did not start in time");
    } else if (status == GPUQ_OK && !contact->size) {
        (void)process_await(daemon->pid, ms_after(clock_now_ns(), EXIT_MS));
        status = error_set(err, GPUQ_ERR_INTERNAL, "the daemon would not start:");
        private_daemon_explain(daemon, err);
    }
    (void)close(ends[0]);
    return status;
}

static gpuq_status connect_to(const struct text *yaml, gpuq_client **out, gpuq_error *err)
{
    struct contact contact;
    TRY(contact_parse(yaml->data, yaml->size, "the daemon's contact", &contact, err));
    gpuq_status status = client_connect_once(&contact, out, err);
    contact_clear(&contact);
    return status;
}

gpuq_status gpuq_connect_private(const gpuq_daemon_options *options, gpuq_client **out,
                                 gpuq_error *err)
{
    struct daemon_plan plan;
    TRY(daemon_plan_read(options, &plan, err));
    struct private_daemon *daemon = malloc(sizeof *daemon);
    struct text contact = {0};
    gpuq_status status = daemon ? GPUQ_OK : error_no_memory(err, "a daemon");
    if (daemon)
        *daemon = (struct private_daemon){.lifeline = -1, .log = -1};
    if (status == GPUQ_OK && plan.options.workers > 1)
        status = error_set(err, GPUQ_ERR_INVALID, "a private daemon has one worker");
    if (status == GPUQ_OK)
        status = start(daemon, &plan, &contact, err);
    if (status == GPUQ_OK)
        status = connect_to(&contact, out, err);
    if (status == GPUQ_OK)
        (*out)->daemon = daemon;
    else
        private_daemon_stop(daemon);
    text_free(&contact);
    daemon_plan_free(&plan);
    return status;
}

gpuq_status gpuq_private_contact(const gpuq_client *client, gpuq_contact **out, gpuq_error *err)
{
    if (!client->daemon)
        return error_set(err, GPUQ_ERR_INVALID, "the client did not start a private daemon");
    return endpoint_export((gpuq_contact){.address = client->contact.server,
                                          .token = client->contact.token,
                                          .certificate_file = ""},
                           out, err);
}

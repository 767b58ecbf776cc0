/* A client: its connection, which is made again when lost, and its jobs. */
#ifndef GPUQ_LIB_CLIENT_H
#define GPUQ_LIB_CLIENT_H

#include "client/lib/endpoint.h"
#include "client/lib/job.h"
#include "client/lib/notifier.h"
#include "client/lib/stream.h"

#include <stdatomic.h>

/* How far an attempt to connect came. */
enum attempt {
    ATTEMPT_NOT_CONNECTED,
    ATTEMPT_UNANSWERED, /* in time; during a restart, connections wait for the new ranks */
    ATTEMPT_DROPPED,    /* as by a head that was about to die */
    ATTEMPT_ANSWERED
};

struct gpuq_client {
    struct endpoint endpoint;
    uint64_t reconnect_ms, silence_ms;
    struct private_daemon *daemon; /* ends with the client */

    /* The latest connection. */
    struct stream stream;
    struct contact contact;
    wire_reply *greeting;
    uint64_t catalogue_version;
    bool made_connection_arrays;
    uint64_t heard_ns;  /* when data last moved */
    uint64_t probed_ns; /* when an unanswered probe was sent; else 0 */

    /* While there is none. */
    gpuq_error loss;
    bool loss_is_explained; /* by the daemon */
    uint64_t retry_ns;
    enum attempt attempt; /* the latest */

    uint64_t last_id;
    struct job_list in_flight, ended, reported; /* gpuq_poll() moves jobs to the last */
    size_t uploads;                             /* jobs with data still to send */

    atomic_bool interrupted;
    atomic_bool busy; /* whether any job is in flight */
    bool may_spin;    /* replies have been coming quickly */
    struct notifier notifier;
};

/* A deadline that saturates. */
uint64_t ms_after(uint64_t start_ns, uint64_t ms);

/* Connects to just this daemon, and never reconnects. May take the contact's strings. */
gpuq_status client_connect_once(struct contact *contact, gpuq_client **out, gpuq_error *err);

/* Sends `request` under a fresh id, and ignores its reply. */
void client_tell(gpuq_client *client, wire_request request);

bool client_may_reconnect(const gpuq_client *client);

/* The connection has failed: ends the jobs that cannot wait for another. */
void client_lose(gpuq_client *client, const gpuq_error *cause);

/* Makes one attempt, if one is due, and sends the waiting jobs. */
void client_reconnect(gpuq_client *client);

#endif

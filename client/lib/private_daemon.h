/* A daemon of one process that belongs to one client. */
#ifndef GPUQ_LIB_PRIVATE_DAEMON_H
#define GPUQ_LIB_PRIVATE_DAEMON_H

#include "gpuq.h"

struct private_daemon;

/* Both accept NULL. */
void private_daemon_stop(struct private_daemon *daemon);

/* Adds to the message what the daemon's log says of its end. */
void private_daemon_explain(const struct private_daemon *daemon, gpuq_error *err);

/* In the child of a fork: closes its descriptors, and leaves the daemon running. Accepts NULL. */
void private_daemon_disown(const struct private_daemon *daemon);

#endif

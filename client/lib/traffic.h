/* Moving a client's requests and replies. Failures end the jobs that they touch. */
#ifndef GPUQ_LIB_TRAFFIC_H
#define GPUQ_LIB_TRAFFIC_H

#include "gpuq.h"

/* Sends the queued frames that the socket takes at once. */
void traffic_push(gpuq_client *client);

/* Notices a connection that broke while it was idle, so that no request is entrusted to it. That
 * costs a system call, which is saved if it has just been in use, unless `always`. */
void traffic_check_connection(gpuq_client *client, bool always);

/* Sends and receives in step, so that neither end can block the other. Returns when something has
 * happened, at `until_ns`, or after a tick. */
void traffic_turn(gpuq_client *client, uint64_t until_ns);

#endif

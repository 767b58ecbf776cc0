/* What each user has used, as `status` and the metrics show it. */
#ifndef GPUQ_SERVER_USAGE_H
#define GPUQ_SERVER_USAGE_H

#include "daemon/server/call.h"

/* Brings every user's device time and arrays up to date. Asks nothing of the workers. */
void usage_refresh(struct server *server);

void usage_count_ended(struct call *call);

/* Of its requests, their tables and results, and the replies that it has yet to read. */
uint64_t usage_head_bytes(const struct user *user);

#endif

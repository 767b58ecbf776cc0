/* `gpuqd --supervise` keeps a pool running. It holds the site for its whole life, so that a restart
 * changes neither address nor token, and clients wait for the next head in the sockets' backlog. */
#ifndef GPUQ_SUPERVISOR_SUPERVISOR_H
#define GPUQ_SUPERVISOR_SUPERVISOR_H

#include "daemon/server/arguments.h"

/* Returns when told to stop, or with a failure, which it has logged: a bad config, or a first start
 * that leaving a host out would not mend. */
gpuq_status supervise(const struct arguments *arguments);

#endif

/* Admitting the callers on the Unix socket by their accounts.
 *
 * The name service can block, so it is asked on libuv's threads, and once for all the connections
 * of an account that wait. Nothing is cached here, so a new member of a group can connect at once.
 */
#ifndef GPUQ_SERVER_ACCOUNTS_H
#define GPUQ_SERVER_ACCOUNTS_H

#include "daemon/server/connection.h"

/* Later, welcomes or refuses those connections of `uid` whose Hello is waiting, and closes those
 * whose name or role no longer holds. */
gpuq_status accounts_check(struct server *server, uid_t uid, gpuq_error *err);

/* The same for every account that is connected, once server->local has changed. */
void accounts_check_all(struct server *server);

#endif

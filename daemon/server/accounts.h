/* Admitting the callers on the Unix socket by their accounts.
 *
 * The name service may never answer, so it is asked on threads that a stop can leave behind, which
 * libuv's are not, and once for all the connections of an account that wait. Nothing is cached
 * here, so a new member of a group can connect at once.
 */
#ifndef GPUQ_SERVER_ACCOUNTS_H
#define GPUQ_SERVER_ACCOUNTS_H

#include "daemon/server/connection.h"

gpuq_status accounts_open(struct server *server, gpuq_error *err);

/* Before the loop closes. */
void accounts_close(struct server *server);

/* Later, welcomes or refuses those connections of `uid` whose Hello is waiting, and closes those
 * whose name or role no longer holds. */
gpuq_status accounts_check(struct server *server, uid_t uid, gpuq_error *err);

/* The same for every account that is connected, once server->local has changed. */
void accounts_check_all(struct server *server);

#endif

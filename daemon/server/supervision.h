/* The head's dealings with its supervisor. All but the first do nothing where there is none. */
#ifndef GPUQ_SERVER_SUPERVISION_H
#define GPUQ_SERVER_SUPERVISION_H

#include "daemon/server/control.h"

struct engine;
struct server;

struct supervision {
    int fd;
    bool head_computes;
    bool has_told_of_client;
    uint64_t jobs_ended, busy_ns; /* when the pool was last seen to work */
    uint64_t wanted_ns;           /* since when a restart has been wanted; 0: it is not */
    struct control_news news;
};

/* Takes over the supervisor's site, in place of claiming one. */
gpuq_status supervision_begin(struct site *site, const char *socket_name, gpuq_error *err);

/* ---- On the server's thread ---- */

void supervision_tell(struct server *server, enum control_event event);

/* Takes the news in. False once the supervisor has gone. */
bool supervision_listen(struct server *server);

/* Whether the supervisor wants a restart, and one now would cost no job and no array. Call it at
 * every tick. */
bool supervision_allows_restart(struct server *server, uint64_t now_ns);

/* ---- On any thread ---- */

/* `engine` is NULL unless engine_run has failed. */
void supervision_tell_failure(const struct site *site, const struct engine *engine,
                              const gpuq_error *failure);

#endif

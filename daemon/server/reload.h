/* Rereading the tokens and the limits while the daemon runs. */
#ifndef GPUQ_SERVER_RELOAD_H
#define GPUQ_SERVER_RELOAD_H

#include "daemon/server/state.h"

/* Takes from `settings` what a reload may change. */
void reload_adopt(struct server *server, struct settings *settings);

/* Reads the files off the loop's thread. If one is at fault, all stays as it was. */
void reload_begin(struct server *server);

#endif

/* The head's server: a thread of its own, which takes requests and hands the engine their jobs. */
#ifndef GPUQ_SERVER_SERVER_H
#define GPUQ_SERVER_SERVER_H

#include "daemon/engine/engine.h"
#include "daemon/server/site.h"

struct server;

/* Call it before engine_run. The server gets ready by itself, and in the end stops the engine. */
gpuq_status server_start(struct engine *engine, struct site *site, struct server **out,
                         gpuq_error *err);

/* Call it after engine_run has succeeded. Frees the server, and fails if it could not get ready. */
gpuq_status server_finish(struct server *server, gpuq_error *err);

#endif

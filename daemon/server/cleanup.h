/* Work of the daemon's own that must be done on the engine's thread. */
#ifndef GPUQ_SERVER_CLEANUP_H
#define GPUQ_SERVER_CLEANUP_H

#include "daemon/engine/engine.h"

struct store;

/* Has the store drop the arrays of a connection that has closed. */
void cleanup_forget_connection(struct engine *engine, struct store *store, uint64_t connection);

#endif

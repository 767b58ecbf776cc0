/* What each frame from a client leads to. */
#ifndef GPUQ_SERVER_DISPATCH_H
#define GPUQ_SERVER_DISPATCH_H

#include "daemon/server/connection.h"

void dispatch_frame(struct connection *connection, const void *message, size_t size);

#endif

/* The bytes that wait in connections, on their way in or out. Each connection has its own limits,
 * but a user may have thousands. So past a user's limit each connection gets the least with which
 * it can go on, and well past it, more is refused. */
#ifndef GPUQ_SERVER_BUFFERED_H
#define GPUQ_SERVER_BUFFERED_H

#include "daemon/server/connection.h"

/* Brings its user's totals up to date. */
void buffered_count(struct connection *connection);

/* Replies on their way from the engine's thread. Any thread may call it. */
void buffered_add_posted(struct connection *connection, int64_t bytes);

/* While either holds, the connection is not read. Only its own progress is needed to end that. */
bool buffered_uploads_are_full(const struct connection *connection);
bool buffered_output_is_full(const struct connection *connection);

/* These fail with GPUQ_ERR_BUSY if the user's other connections hold far too much. */
gpuq_status buffered_check_input(const struct connection *connection, gpuq_error *err);
gpuq_status buffered_check_output(const struct connection *connection, gpuq_error *err);

#endif

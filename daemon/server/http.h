/* Just enough HTTP for /metrics and /healthz: one GET or HEAD a connection. */
#ifndef GPUQ_SERVER_HTTP_H
#define GPUQ_SERVER_HTTP_H

#include "daemon/server/state.h"

/* Takes over the site's socket. Sets *out also if it fails. */
gpuq_status http_open(struct server *server, struct http **out, gpuq_error *err);

/* These take NULL. Close it before the loop closes, and free it after. */
void http_check_clocks(struct http *http, uint64_t now_ns);
void http_close(struct http *http);
void http_free(struct http *http);

#endif

/* While the pool is down, the supervisor answers at its sockets and says so. Clients would
 * otherwise wait in the backlog for a head that is not coming. */
#ifndef GPUQ_SUPERVISOR_REFUSALS_H
#define GPUQ_SUPERVISOR_REFUSALS_H

#include "daemon/server/site.h"
#include "daemon/server/transport.h"

enum refused_socket {
    REFUSED_TCP,
    REFUSED_LOCAL,
    REFUSED_METRICS,
    REFUSED_SOCKETS
};

/* Set the first three fields, and zero the rest. */
struct refusals {
    uv_loop_t *loop;
    const struct site *site;
    const gpuq_error *cause; /* it names hosts, so strangers on the network are not told it */

    struct refusing_listener *listeners[REFUSED_SOCKETS];
    struct refused_caller *callers; /* the oldest first */
    size_t caller_count;
};

/* Call it regularly. Those who have already been accepted get their answer either way. */
void refusals_advance(struct refusals *refusals, bool is_down);

/* The loop frees the rest as it closes. */
void refusals_close(struct refusals *refusals);

#endif

/* Speaking to a daemon of an older protocol. */
#ifndef GPUQ_LIB_VERSIONS_H
#define GPUQ_LIB_VERSIONS_H

#include "client/lib/wire.h"

/* Drops the fields that only say what this client can read. Refuses a request that needs more than
 * the daemon knows: it would do so too, but could name only a field's number. */
gpuq_status versions_adapt(wire_request *request, const Gpuq__Wire__Welcome *daemon,
                           gpuq_error *err);

#endif

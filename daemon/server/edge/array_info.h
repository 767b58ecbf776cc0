/* An array's description on the wire. */
#ifndef GPUQ_SERVER_EDGE_ARRAY_INFO_H
#define GPUQ_SERVER_EDGE_ARRAY_INFO_H

#include "daemon/server/edge/scratch.h"
#include "daemon/store/store.h"

/* A copy, as a listing does not last. NULL if memory is short. */
Gpuq__Wire__ArrayInfo *array_info_of(struct scratch *scratch, const struct array_listing *listing);

#endif

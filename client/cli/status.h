#ifndef GPUQ_CLI_STATUS_H
#define GPUQ_CLI_STATUS_H

#include "gpuq.h"

/* The whole object of `status --json`. */
void status_put_json(const gpuq_pool *pool);

#endif

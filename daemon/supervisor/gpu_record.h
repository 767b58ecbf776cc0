/* The file `gpus` in the state directory, by which a service that is started again knows that it
 * has had GPUs, and how many on its own host. */
#ifndef GPUQ_SUPERVISOR_GPU_RECORD_H
#define GPUQ_SUPERVISOR_GPU_RECORD_H

#include "daemon/supervisor/roster.h"

void gpu_record_read(struct roster *roster);

/* A failure is only logged. */
void gpu_record_write(const struct roster *roster);

#endif

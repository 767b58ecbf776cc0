/* What this process may use of its host, within its affinity mask and control group. */
#ifndef GPUQ_BACKEND_HOST_H
#define GPUQ_BACKEND_HOST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

unsigned host_cores(void);
void host_memory(uint64_t *total_bytes, uint64_t *available_bytes);
void host_processor_name(char *name, size_t size);

/* Whether the path of a shared library in this process has that in it. */
bool host_has_loaded(const char *library);

#endif

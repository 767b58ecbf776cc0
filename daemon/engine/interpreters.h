/* The kernels' interpreted forms, which the workers load once, under the lowest ids. */
#ifndef GPUQ_ENGINE_INTERPRETERS_H
#define GPUQ_ENGINE_INTERPRETERS_H

#include "daemon/engine/state.h"

#define NO_MODULE UINT32_MAX

/* Its id on the workers; or NO_MODULE if they have none. */
uint32_t interpreters_find(const struct engine *engine, const char *file, unsigned team);

#endif

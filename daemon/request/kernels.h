/* From a request's formulas to a kernel on the workers. */
#ifndef GPUQ_REQUEST_KERNELS_H
#define GPUQ_REQUEST_KERNELS_H

#include "daemon/engine/pool.h"
#include "daemon/formula/emit/code.h"

/* pool_kernel for that file with this code, which it releases. */
gpuq_status code_load(struct job *job, struct kernel_code *code, const char *file, unsigned team,
                      struct kernel **out, gpuq_error *err);

#endif

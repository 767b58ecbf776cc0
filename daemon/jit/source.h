/* Joins a kernel file, what it includes and the generated code into one text that needs no other
 * file. It is the same for both back ends. */
#ifndef GPUQ_JIT_SOURCE_H
#define GPUQ_JIT_SOURCE_H

#include "daemon/jit/jit.h"

gpuq_status source_assemble(const struct jit_request *request, struct text *out, gpuq_error *err);

#endif

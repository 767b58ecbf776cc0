/* A kernel's code as C, in the language of kernel.cuh. */
#ifndef GPUQ_FORMULA_EMIT_EMIT_H
#define GPUQ_FORMULA_EMIT_EMIT_H

#include "daemon/formula/emit/code.h"

/* Appends the "generated.h" of planned code. It includes the maths that the functions need. */
void emit_code(const struct kernel_code *code, struct text *out);

#endif

/* A kernel's code as a program for the interpreter: see instructions.cuh. */
#ifndef GPUQ_FORMULA_INTERPRET_PROGRAM_H
#define GPUQ_FORMULA_INTERPRET_PROGRAM_H

#include "daemon/formula/emit/code.h"
#include "daemon/formula/interpret/instructions.cuh"

/* Writes planned code into an empty text. Returns the `real`s of workspace that a thread needs. */
size_t program_write(const struct kernel_code *code, struct text *out);

/* DO_RETURN if calls.cuh lacks the function. */
enum opcode program_opcode_of(const struct function *function);

#endif

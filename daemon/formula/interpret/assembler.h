/* One routine's instructions, written with any number of values, which then get few registers. */
#ifndef GPUQ_FORMULA_INTERPRET_ASSEMBLER_H
#define GPUQ_FORMULA_INTERPRET_ASSEMBLER_H

#include "daemon/formula/graph/pacer.h"
#include "daemon/formula/interpret/instructions.cuh"
#include "proto/common/text.h"

/* A value from assembler_value, or else a plain word. */
typedef uint64_t operand;

enum value_kind {
    VALUE_REAL = 1,
    VALUE_WHOLE,
};

/* Start from {pacer}. A failure sticks. */
struct assembler {
    struct pacer *pacer;
    struct text drafts, values, loops;
    struct text open_loops; /* their numbers, from the outermost */
};

/* It lives from the first instruction that names it to the last, or to the end of a loop in which
 * that one lies. So what a loop carries from turn to turn must be set before the loop. */
operand assembler_value(struct assembler *assembler, enum value_kind kind);

/* Returns the instruction's number. */
u32 assemble(struct assembler *assembler, enum opcode opcode, operand to, operand a, operand b,
             operand c);

/* Makes that jump go to the next instruction. */
void assembler_land(struct assembler *assembler, u32 jump);

/* Returns the number of the next instruction, to which the loop jumps back. */
u32 assembler_open_loop(struct assembler *assembler);
void assembler_close_loop(struct assembler *assembler);

struct register_counts {
    size_t of[VALUE_WHOLE + 1];
};

/* Appends the instructions, or marks the text as failed, and releases the assembler. */
struct register_counts assembler_finish(struct assembler *assembler, struct text *out);

#endif

/* What the files that write a routine share. Each follows its namesake in formula/emit. */
#ifndef GPUQ_FORMULA_INTERPRET_WRITER_H
#define GPUQ_FORMULA_INTERPRET_WRITER_H

#include "daemon/formula/emit/plan.h"
#include "daemon/formula/interpret/assembler.h"
#include "daemon/formula/interpret/program.h"

/* Zero where a step has none. */
struct step_values {
    operand value;
    operand whole, overflow; /* in exact code */
    operand missed;          /* of an inner integral */
    operand last;            /* of the index of a loop that a team shares out */
};

struct routine_writer {
    const struct kernel_code *code;
    const struct planned_function *function;
    const struct expr_node *steps;
    struct step_values *of; /* by step */
    struct assembler assembler;
    struct text *program; /* for data, which come before the routine */

    bool is_exact, may_overflow;
    bool shares_loops; /* a team would share out a loop over data that began here */
    operand work_left; /* for inner integrals: of each lane, or inside one, of that alone */
    operand lane;      /* whose outermost integral is being written */
    u32 state_reals;   /* of the integrals that are open */
    u32 most_state_reals;
};

/* Appends to the program, at a multiple of `alignment` bytes, and returns the place. */
u32 program_add(struct text *program, const void *data, size_t size, size_t alignment);

/* ---- steps.c ---- */

/* Each returns the new value. */
operand write_real(struct routine_writer *writer, enum opcode opcode, operand a, operand b,
                   operand c);
operand write_number(struct routine_writer *writer, double number);

enum opcode opcode_of_operation(enum expr_op op);

/* Sets `to` to the value of a step, from those of its operands. */
void write_value(struct routine_writer *writer, expr_id at, operand to);

/* Also one that closes a loop, which changes the total that it has. */
void write_step(struct routine_writer *writer, expr_id at);

void write_steps(struct routine_writer *writer, expr_id first, expr_id end);
void write_outputs(struct routine_writer *writer);

/* ---- loops.c and integrals.c: each writes all the steps from this opening to its closing ---- */

void write_loop(struct routine_writer *writer, expr_id opening);
void write_integral(struct routine_writer *writer, expr_id opening);

/* ---- whole.c ---- */

/* Either may be zero. */
operand write_either_overflow(struct routine_writer *writer, operand one, operand other);

/* For exact code: sets up the rest of a loop's total, once it has its value. */
void write_whole_total(struct routine_writer *writer, expr_id closing);

/* For exact code: writes the step's overflow, and the step itself if doubles cannot compute it.
 * Says whether it did that. */
bool write_whole_step(struct routine_writer *writer, expr_id at);

#endif

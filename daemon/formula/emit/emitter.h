/* What the files of the emitter share.
 *
 * Step number N of a schedule becomes the real vN. A truth value is also the mask mN. In exact code
 * an integer too large for a double is also the whole wN, and oN marks the lanes in which it, or
 * something that it was made from, overflowed. The compiler drops whichever are not used. */
#ifndef GPUQ_FORMULA_EMIT_EMITTER_H
#define GPUQ_FORMULA_EMIT_EMITTER_H

#include "daemon/formula/emit/emit.h"
#include "daemon/formula/emit/plan.h"

struct emitter {
    const struct kernel_code *code;
    const struct expr_graph *graph;
    const struct planned_function *function;
    int function_count; /* so far */
    bool is_exact, is_of_team;
    expr_id spread_loop;        /* the opening of the loop over data that the team is sharing out */
    expr_id outermost_integral; /* the opening of that whose steps are being written */
    struct text *out;
};

/* Like printf, but far quicker, and with these alone: %d an int; %s a string; %f a double; %m a
 * step as a mask; %w a step as a whole. */
void emit_text(const struct emitter *emitter, const char *format, ...);

static inline const struct expr_node *step_at(const struct emitter *emitter, expr_id at)
{
    return &emitter->function->schedule.steps[at];
}

/* Its name ends in the number, unless that is negative. */
void emit_function(struct emitter *emitter, const char *name, int number,
                   const struct planned_function *function);

/* The value of a step, from those of its operands. */
void emit_value(const struct emitter *emitter, expr_id at);

void emit_steps(struct emitter *emitter, expr_id first, expr_id end);

/* ---- integrals.c ---- */

/* Writes all the steps of the inner integral that opens here. */
void emit_integral(struct emitter *emitter, expr_id opening);

/* ---- loops.c ---- */

void emit_binder_opening(struct emitter *emitter, expr_id at);

/* Says whether the step is one that closes a loop over data, and so has been written. */
bool emit_data_loop_closing(struct emitter *emitter, expr_id at);

void emit_element(const struct emitter *emitter, const struct expr_node *step);

/* ---- whole.c ---- */

/* For exact code: writes the step's overflow, and the step itself if doubles cannot compute it.
 * Says whether it did that. */
bool emit_whole_step(const struct emitter *emitter, expr_id at);

#endif

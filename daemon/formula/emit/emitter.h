/* What the files of the emitter share.
 *
 * Step number N of a schedule becomes the real vN. A truth value is also the mask mN. In exact code
 * an integer too large for a double is also the whole wN, and oN marks the lanes in which it, or
 * something that it was made from, overflowed. The compiler drops whichever are not used. */
#ifndef GPUQ_FORMULA_EMIT_EMITTER_H
#define GPUQ_FORMULA_EMIT_EMITTER_H

#include "daemon/formula/emit/emit.h"
#include "daemon/formula/graph/schedule.h"

struct emitter {
    const struct expr_graph *graph;
    const char *name;
    bool is_exact, is_of_team;
    expr_id spread_loop;        /* the opening of the loop over data that the team is sharing out */
    expr_id outermost_integral; /* the opening of that whose steps are being written */
    struct schedule schedule;
    struct text *out;
};

/* Like printf, but far quicker, and with these alone: %d an int; %s a string; %f a double; %m a
 * step as a mask; %w a step as a whole. */
void emit_text(const struct emitter *emitter, const char *format, ...);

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

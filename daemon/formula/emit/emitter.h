/* What the two halves of the emitter share. Private to this folder.
 *
 * Step number N of a schedule becomes the real vN. A truth value is also the mask mN. In exact code
 * an integer too wide for a double is also the whole wN, and oN marks the lanes in which it, or
 * something that it was made from, overflowed. The compiler drops whichever are not used. */
#ifndef GPUQ_FORMULA_EMIT_EMITTER_H
#define GPUQ_FORMULA_EMIT_EMITTER_H

#include "daemon/formula/emit/emit.h"
#include "daemon/formula/graph/schedule.h"

struct emitter {
    const struct expr_graph *graph;
    const char *name;
    struct schedule schedule;
    struct text *out;
};

/* Schedules the roots and writes the tables that the function will need. A lack of memory sticks in
 * `out`. Release the schedule in either case. */
bool emitter_open(struct emitter *emitter, const expr_id *roots, size_t count);

/* Like printf, but far quicker, and with these alone: %d an int; %s a string; %f a double;
 * %m a step as a mask. */
void emit(const struct emitter *emitter, const char *format, ...);

/* Writes a step in doubles. */
void emit_real_step(const struct emitter *emitter, expr_id at);

/* The two parts of an EXPR_INDEX step, between which more of the loop's totals may be declared. */
void emit_loop_total(const struct emitter *emitter, expr_id at);
void emit_loop_head(const struct emitter *emitter, expr_id at);

#endif

/* Rows at which a kernel cannot bring an inner integral to its tolerance.
 *
 * A request is first tried as if there were none, and its first walk that meets one fails. In a
 * second attempt each walk is preceded by one that lists such rows. The host works out their
 * values, with the appeals of integrate/inner/, and the kernel takes those for its own. */
#ifndef GPUQ_REDUCE_MISSES_H
#define GPUQ_REDUCE_MISSES_H

#include "daemon/integrate/inner/appeals.h"
#include "daemon/reduce/report.h"

struct elements;
struct walk_order;

/* A walk's rows as its kernel takes them: see struct walk. */
struct mended_rows {
    double *rows;
    uint32_t count;
    expr_id *values; /* of the walk that they are for */
    unsigned value_count;
};

struct misses {
    struct inner_goal goal;
    struct appeals appeals;
    bool wants_second_attempt, is_second_attempt;
    struct mended_rows mended;
    gpuq_outcome outcome; /* of the first miss that stands, or 0 */
    char note[sizeof((struct reduce_report *)0)->note];
};

/* Calls `attempt` once or twice. It must open and close its elements with these misses, and end
 * with misses_conclude before it commits to anything. */
typedef gpuq_status attempt_fn(struct misses *misses, void *context, gpuq_error *err);
gpuq_status misses_attempt(struct job *job, struct inner_goal goal, attempt_fn *attempt,
                           void *context, gpuq_error *err);

/* Fills in the report, which may be NULL, or fails for a miss that the client could not see. */
gpuq_status misses_conclude(struct elements *elements, struct reduce_report *report,
                            gpuq_error *err);

/* For elements.c. */
void misses_attach(struct misses *misses, struct formula_names *names);
void misses_detach(struct misses *misses);

/* Fails if an inner integral is why this formula without rows is NaN. */
gpuq_status misses_refuse_constant(struct elements *elements, expr_id root, gpuq_error *err);

/* For walk.c, before a walk with inner integrals: in a second attempt, sets the mended rows. */
gpuq_status misses_mend(struct elements *elements, const struct walk_order *order, gpuq_error *err);

/* And after one whose kernel has missed. It fails in a first attempt. */
gpuq_status misses_meet(struct misses *misses, gpuq_error *err);

#endif

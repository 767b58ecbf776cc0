/* Evaluating formulas on the host, in several kinds of number. The last bits may differ from a
 * kernel's. */
#ifndef GPUQ_FORMULA_EVAL_EVALUATE_H
#define GPUQ_FORMULA_EVAL_EVALUATE_H

#include "daemon/device/frame.cuh"
#include "daemon/formula/tables/tables.h"

struct number;
struct premises;
struct schedule;
struct inner_appeal;

/* An inner integral that has no value, or has missed its tolerance. */
struct inner_failure {
    bool is_set, has_value;
    bool is_mended; /* it fails in a kernel, but has had its second chance here and met it */
    expr_id integral;
    gpuq_outcome outcome;
    char why[160];
};

/* For one thread at a time. Set the fields of the first group, and leave the rest zero.
 *
 * Once the graph's pacer has failed, or memory has run out, every value is NaN at once and searches
 * run out: ask evaluator_check before trusting what they found. */
struct evaluator {
    struct expr_graph *graph;
    const double *parameters;
    const struct expr_table *tables;
    /* The second chance of inner integrals, or NULL: see integral.h. */
    void (*hear_appeal)(void *context, struct inner_appeal *appeal);
    void *appeal_context;

    double work; /* done so far, in additions; it bounds searches, and so results depend on it */
    struct premises *premises;     /* while it records what it reads: see premises.h */
    struct kept_program *programs; /* by root, each made when it is first needed */
    size_t program_room, kept_steps;
    size_t used_steps; /* those of the programs that have run since the start or a restart */
    void *values;
    size_t value_bytes;
    struct interval *table_summaries[FRAME_MAX_TABLES]; /* see knots.c */
    double inner_work_left;                             /* in this evaluation */
    unsigned open_integrals;
    uint64_t appealed;      /* bit id % 64: an appeal has settled that integral before */
    bool seeks_failure;     /* for a message, whose appeals no budget refuses */
    bool forgoes_integrals; /* its work will be thrown away, so inner integrals fail at once */
    struct inner_failure last_failure; /* which is for its reader to clear */
};

void evaluator_release(struct evaluator *evaluator);

/* Drops the programs of nodes that the graph has lost. From then on it does and counts all as a new
 * one would, though it keeps the others. */
void evaluator_restart(struct evaluator *evaluator);

gpuq_status evaluator_check(const struct evaluator *evaluator, gpuq_error *err);
void evaluator_lack_memory(struct evaluator *evaluator); /* makes it fail */

/* Roughly the memory that it and its graph take, with a pass over that graph under way. */
size_t evaluator_bytes(const struct evaluator *evaluator);

/* For a search that is bounded by work, which an evaluator that has failed no longer does. */
static inline bool evaluator_may_work(const struct evaluator *evaluator, double last_work)
{
    return evaluator->work < last_work && !pacer_has_failed(&evaluator->graph->pacer);
}

/* In doubles. `x` may be NULL if there are no variables. */
double evaluate_real(struct evaluator *evaluator, expr_id root, const double *x);

/* The same. Returns whether some step overflowed or underflowed. */
bool evaluate_leaves_range(struct evaluator *evaluator, expr_id root, const double *x,
                           double *value);

/* Over a box. See interval.h for what the result promises. */
struct interval evaluate_interval(struct evaluator *evaluator, expr_id root,
                                  const struct interval *x);

/* The same, showing each operation but sums and products to `observe`: in a loop, at each turn. */
typedef void interval_observer(void *context, const struct expr_node *step,
                               const struct interval *operands, struct interval result);
struct interval evaluate_interval_observed(struct evaluator *evaluator, expr_id root,
                                           const struct interval *x, interval_observer *observe,
                                           void *context);

/* For the observer's sake alone. `is_operand` is NULL, or for a formula without binders has the
 * marks of the next function. Then no range is worked out that only sums and products use, and such
 * a wave is shown with its whole height. */
void evaluate_operands_observed(struct evaluator *evaluator, expr_id root, const struct interval *x,
                                const bool *is_operand, interval_observer *observe, void *context);

/* By node. NULL if memory is short; free it. */
bool *evaluator_mark_operands(struct evaluator *evaluator, expr_id root);

struct wide_value {
    long double value;
    long double change; /* the part of it that the offset made, if that is small */
    long double noise;  /* a rough bound on its error */
    bool is_lost;       /* cancellation has left under three digits; tuned */
    bool out_of_range;  /* it is zero or not finite, and some step overflowed or underflowed */
    bool has_dropped;   /* see evaluate_wide_without_lost_terms */
};

/* In wide numbers (wide.h), at x with `offset` added to its first coordinate. That is for where
 * doubles fail: close beside a singular point, and where a step on the way overflows, underflows or
 * cancels. With `snaps`, x is taken for the exact point that it is the rounding of: whatever is
 * zero there but for rounding, such as cos(x) at the double nearest pi/2, is exactly zero. */
struct wide_value evaluate_wide(struct evaluator *evaluator, expr_id root, const double *x,
                                long double offset, bool snaps);

/* The same, but each part of the formula that has cancelled to nothing but rounding, such as
 * 1 - tanh(x) far out, is taken for exactly zero. That shows what the other parts do. */
struct wide_value evaluate_wide_without_lost_terms(struct evaluator *evaluator, expr_id root,
                                                   const double *x, long double offset);

/* An inner integral that fails or misses its tolerance at x; or NULL. It lasts until the next
 * evaluation. */
const struct inner_failure *evaluate_inner_failure(struct evaluator *evaluator, expr_id root,
                                                   const double *x);

/* With exact integers, for a formula without variables. `reduced` has its reducers' values, by node
 * number. *out lasts until the next evaluation. */
gpuq_status evaluate_exact(struct evaluator *evaluator, expr_id root,
                           const struct number *const *reduced, const struct number **out,
                           gpuq_error *err);

#endif

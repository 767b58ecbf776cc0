/* What some work on a graph has taken from the parameters' values, so that its outcome can serve
 * again for other values.
 *
 * While an evaluator records, each parameter that it reads is *pinned*: the work holds only for
 * that very value. That is always safe. A pass that needs no more than an answer, such as whether a
 * sum cancels, asks for it as a *premise* instead, and holds wherever the answer is the same. */
#ifndef GPUQ_FORMULA_EVAL_PREMISES_H
#define GPUQ_FORMULA_EVAL_PREMISES_H

#include "daemon/formula/eval/evaluate.h"

enum {
    MOST_PREMISES = 128 /* further questions pin what they read */
};

/* Set the first group. The test reads nothing else but the graph and the evaluator. */
struct premise {
    int (*test)(struct evaluator *evaluator, struct premise *premise);
    expr_id a, b; /* constants, or EXPR_NONE */
    double number;
    expr_id c; /* a third, where `a` has a parameter anyway */

    double value; /* which the test may leave, for premise_bind */
    int answer;
    bool is_bound;
    uint32_t slot;
};

/* Start from zero. */
struct premises {
    uint64_t pinned[FRAME_MAX_PARAMETERS / 64];
    bool are_void;
    unsigned count, room;
    struct premise *asked;
};

void premises_release(struct premises *premises);

/* Runs the test, and gives its answer. */
int premise_ask(struct evaluator *evaluator, struct premise *premise);

/* Says that the value of one that has been asked went to this new parameter, and nowhere else. */
void premise_bind(struct evaluator *evaluator, const struct premise *premise, uint32_t slot);

/* A parameter's value. Whatever prepares a formula reads those in no other way. */
static inline double premises_read(const struct evaluator *evaluator, uint32_t slot)
{
    if (evaluator->premises)
        evaluator->premises->pinned[slot / 64] |= (uint64_t)1 << slot % 64;
    return evaluator->parameters[slot];
}

/* For work that depends on values in a way that is not recorded. */
void premises_pin_all(const struct evaluator *evaluator);

/* Ends the recording, of work that is not to be used again. */
void premises_void(struct evaluator *evaluator);

/* Whether no pinned one of these parameters differs from what it was. */
bool premises_keep_pins(const struct premises *premises, const double *parameters,
                        const double *former, unsigned count);

/* After that: whether every answer stands. It brings the bound ones among `parameters`, which are
 * the evaluator's, up to date. */
bool premises_hold(const struct premises *premises, struct evaluator *evaluator,
                   double *parameters);

#endif

/* The one walker over a formula's steps. A kind of number says how to load a leaf and apply an
 * operation, and gets loops, subscripts, caching and pauses from here. The walker is inlined into
 * each kind's file, so the calls through its constant table cost nothing. */
#ifndef GPUQ_FORMULA_EVAL_WALK_H
#define GPUQ_FORMULA_EVAL_WALK_H

#include "daemon/formula/eval/premises.h"
#include "daemon/formula/functions/scalar.cuh"
#include "daemon/formula/graph/schedule.h"

/* A walk that has come to the opening of an inner integral, or of a loop over data. */
struct integral_walk {
    const struct number_kind *kind;
    struct evaluator *evaluator;
    const struct schedule *program;
    expr_id opening;
    void *point;
};

/* `point` is whatever the kind handed to the walker. */
struct number_kind {
    size_t size;
    double cost; /* of an operation, in those on doubles */
    void (*set_whole)(void *out, double whole);
    double (*get_whole)(const void *number);
    /* A number or a parameter, whose value is given; a variable; or a reducer. */
    void (*load)(void *out, const struct expr_node *leaf, double value, void *point);
    /* Absent operands are 0, and `out` may be `a`. */
    void (*apply)(void *out, const struct expr_node *step, const void *a, const void *b,
                  const void *c, void *point);
    /* Sets the value of the closing step: see integral.h. False if the evaluator has failed. */
    bool (*integrate)(const struct integral_walk *walk);
    /* May be NULL. Takes a whole loop over data at once, or declines: see tables/blocks.h. */
    bool (*fold_data)(const struct integral_walk *walk);
};

/* Charges one evaluation, and makes room for its values. NULL if the evaluator has failed. */
const struct schedule *evaluator_prepare(struct evaluator *evaluator, expr_id root, size_t size,
                                         double cost);

/* The room alone, for a program of the caller's. False if the evaluator has failed. */
bool evaluator_reserve_values(struct evaluator *evaluator, const struct schedule *program,
                              size_t size);

/* Each is taken for the costliest of the program's. */
static inline unsigned operations_between_pauses(const struct schedule *program, double cost)
{
    return 1 + (unsigned)(WORK_BETWEEN_PAUSES / (cost * (program->costliest_step + 1)));
}

/* Returns the operations until the next pause, or 0 if the evaluator has failed. */
unsigned evaluator_pause(struct evaluator *evaluator, const struct schedule *program, double cost);

#define WALKER static inline __attribute__((always_inline))

WALKER void walk_leaf(const struct number_kind *kind, const struct evaluator *evaluator, void *out,
                      const struct expr_node *leaf, void *point)
{
    kind->load(out, leaf,
               leaf->op == EXPR_PARAMETER ? premises_read(evaluator, leaf->slot) : leaf->number,
               point);
}

/* In a walk that has been prepared. Absent operands read the value before the first. */
WALKER void *walk_value(const struct number_kind *kind, const struct evaluator *evaluator,
                        expr_id step)
{
    return (char *)evaluator->values + (step + 1) * (ptrdiff_t)kind->size;
}

/* Takes the steps from `first` up to `end`. False if the evaluator has failed. */
WALKER bool walk_steps(const struct number_kind *kind, struct evaluator *evaluator,
                       const struct schedule *program, expr_id first, expr_id end, void *point)
{
    char *values = walk_value(kind, evaluator, 0);
#define VALUE(step_number) (values + (step_number) * (ptrdiff_t)kind->size)
    const struct expr_node *steps = program->steps;
    unsigned until_pause = operations_between_pauses(program, kind->cost);
    for (expr_id at = first; at < end; at++) {
        const struct expr_node *step = &steps[at];
        if (step->op <= EXPR_PARAMETER || step->op == EXPR_REDUCE) {
            walk_leaf(kind, evaluator, VALUE(at), step, point);
        } else if (step->op < EXPR_REDUCE) {
            kind->apply(VALUE(at), step, VALUE(step->a), VALUE(step->b), VALUE(step->c), point);
            if (--until_pause == 0)
                until_pause = evaluator_pause(evaluator, program, kind->cost);
            if (until_pause == 0)
                return false;
            if (!step_closes_binder(step))
                continue;
            double index = kind->get_whole(VALUE(step->d)) + 1;
            kind->set_whole(VALUE(step->d), index);
            if (index <= kind->get_whole(VALUE(steps[step->d].c)))
                at = step->d;
        } else if (step_opens_integral(step)) {
            if (!kind->integrate(&(struct integral_walk){kind, evaluator, program, at, point}))
                return false;
            at = step->d;
        } else if (step->op == EXPR_INDEX && step->binds == BINDS_DATA && kind->fold_data &&
                   kind->fold_data(&(struct integral_walk){kind, evaluator, program, at, point})) {
            at = step->d;
        } else if (step->op == EXPR_INDEX) {
            bool runs_on = step->a != EXPR_NONE && kind->get_whole(VALUE(step->a)) >
                                                       kind->get_whole(VALUE(steps[step->a].b));
            if (!runs_on) {
                kind->set_whole(VALUE(at), kind->get_whole(VALUE(step->b)));
                kind->set_whole(VALUE(step->d), expr_identity_of(steps[step->d].op));
            }
            if (!(kind->get_whole(VALUE(at)) <= kind->get_whole(VALUE(step->c))))
                at = step->d;
        } else if (step->op == EXPR_PICK) {
            const struct pick *pick = &evaluator->graph->picks[step->slot];
            double place = kind->get_whole(VALUE(step->a)) - (double)pick->first;
            struct expr_node leaf = {.op = pick->kind};
            leaf.slot = pick->slots[scalar_choice(place, (int)pick->count)];
            walk_leaf(kind, evaluator, VALUE(at), &leaf, point);
        }
    }
    return true;
#undef VALUE
}

/* Returns the root's value, which lasts until the next walk; or NULL if the evaluator has failed.
 */
WALKER const void *walk_formula(const struct number_kind *kind, struct evaluator *evaluator,
                                expr_id root, void *point)
{
    const struct schedule *program = evaluator_prepare(evaluator, root, kind->size, kind->cost);
    if (!program)
        return NULL;
    kind->set_whole(walk_value(kind, evaluator, EXPR_NONE), 0);
    return walk_steps(kind, evaluator, program, 0, program->count, point)
               ? walk_value(kind, evaluator, program->count - 1)
               : NULL;
}

#endif

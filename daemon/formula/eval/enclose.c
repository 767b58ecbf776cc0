/* Evaluating a formula over a box. */
#include "daemon/formula/eval/interval.h"
#include "daemon/formula/eval/program.h"

#include "daemon/formula/functions/special.cuh"

static struct interval enclose_interp(const struct expr_table *table, struct interval a)
{
    if (is_empty(a))
        return a;
    i64 count = (i64)table->count;
    struct interval result = between(special_interp(a.lower, table->xs, table->ys, count),
                                     special_interp(a.upper, table->xs, table->ys, count));
    i64 end = special_knots_below(a.upper, table->xs, count);
    for (i64 knot = special_knots_below(a.lower, table->xs, count); knot < end; knot++)
        result = hull(result, interval_of(table->ys[knot]));
    return or_nan(result, a.may_be_nan);
}

static struct interval step_range(const struct expr_program *program, const struct expr_node *step,
                                  const struct interval *x, const struct expr_env *env)
{
    const struct interval *ranges = program->ranges;
    switch (step->op) {
    case EXPR_NUMBER:
    case EXPR_PARAMETER:
    case EXPR_REDUCE:
        return interval_of(fixed_leaf_value(step, env));
    case EXPR_VARIABLE:
        return x[step->slot];
    case EXPR_PICK: {
        struct expr_node leaf = program_picked(program, step, ranges[step->a].lower);
        return step_range(program, &leaf, x, env);
    }
    case EXPR_INTERP:
        return enclose_interp(&env->tables[step->slot], ranges[step->a]);
    default:
        return interval_apply(step, ranges[step->a], ranges[step->b], ranges[step->c]);
    }
}

/* Indices and bounds depend on no variable, so they are points. */
struct interval expr_enclose(struct expr_program *program, const struct interval *x,
                             const struct expr_env *env)
{
    static const struct expr_node add = {.op = EXPR_ADD};
    static const struct expr_node multiply = {.op = EXPR_MULTIPLY, .a = 0, .b = 1};
    const struct expr_node *steps = program->schedule.steps;
    struct interval *ranges = program->ranges;
    for (expr_id at = 0; at < program->schedule.count; at++) {
        const struct expr_node *step = &steps[at];
        if (step->op == EXPR_INDEX) {
            ranges[at] = ranges[step->b];
            ranges[step->d] = interval_of(steps[step->d].op == EXPR_PRODUCT_LOOP);
            if (ranges[step->b].lower > ranges[step->c].upper)
                at = step->d;
        } else if (is_loop(step)) {
            ranges[at] = interval_apply(step->op == EXPR_SUM_LOOP ? &add : &multiply, ranges[at],
                                        ranges[step->a], interval_of(0));
            ranges[step->d] = interval_of(ranges[step->d].lower + 1);
            if (ranges[step->d].lower <= ranges[step->c].upper)
                at = step->d;
        } else {
            ranges[at] = step_range(program, step, x, env);
        }
    }
    return ranges[program->result];
}

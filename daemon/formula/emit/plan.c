#include "daemon/formula/emit/plan.h"

#include <stdlib.h>

static bool is_power_of_two(const struct expr_node *step)
{
    return step->op == EXPR_NUMBER && fabs(frexp(step->number, &(int){0})) == 0.5;
}

static void take_in_constant(const struct expr_node *steps, struct expr_node *step)
{
    if (step->op == EXPR_POWER && expr_is_number_in(&steps[step->b], 2, 2)) {
        step->op = EXPR_MULTIPLY;
        step->b = step->a;
    } else if ((step->op == EXPR_POWER && expr_is_multiplied_power(&steps[step->b])) ||
               (step->op == EXPR_DIVIDE && is_power_of_two(&steps[step->b]))) {
        step->number = steps[step->b].number;
        step->b = EXPR_NONE;
    }
}

static void count_uses(struct planned_function *function, const struct expr_graph *graph)
{
    struct expr_node *steps = function->schedule.steps;
    for (expr_id at = 0; at < function->schedule.count; at++) {
        struct expr_node *step = &steps[at];
        graph_pace(graph, NODE_WORK);
        take_in_constant(steps, step);
        function->plans[at].product = EXPR_NONE;
        for (int i = 0; i < MAX_OPERANDS; i++) {
            if (step->operands[i] == EXPR_NONE)
                continue;
            struct step_plan *operand = &function->plans[step->operands[i]];
            operand->uses++;
            operand->is_argument |=
                step->op == EXPR_CALL || (step->op == EXPR_POWER && step->b != EXPR_NONE);
        }
    }
    for (size_t i = 0; i < function->given.count; i++)
        function->plans[plan_root_step(function, i)].uses++;
}

/* Compilers make much of 0 and 1. Beyond the arguments that go inline, a number stays as it is. */
static void make_literal(struct expr_node *step, struct kernel_code *code, bool is_exact)
{
    if (step->number == 0 || step->number == 1 || !isfinite(step->number) ||
        (is_exact && expr_needs_int128(step)))
        return;
    unsigned at = 0;
    graph_pace(code->graph, code->literal_count);
    while (at < code->literal_count && code->literals[at] != step->number)
        at++;
    if (code->parameter_count + at >= FRAME_INLINE_PARAMETERS)
        return;
    code->literals[at] = step->number;
    code->literal_count += at == code->literal_count;
    step->op = EXPR_PARAMETER;
    step->slot = code->parameter_count + at;
}

/* Only a product that nothing else reads, so that a value has the same bits for all its readers;
 * and only one of the same loop, which begins after `opening`. */
static void fuse(struct planned_function *function, expr_id at, expr_id opening)
{
    const struct expr_node *steps = function->schedule.steps, *step = &steps[at];
    if (!expr_is_sum(step) || (step_closes_binder(step) && step->binds == BINDS_INTEGRAL))
        return;
    for (int i = step_closes_binder(step); i < 2; i++) {
        expr_id operand = step->operands[i];
        if (steps[operand].op == EXPR_MULTIPLY && !step_closes_binder(&steps[operand]) &&
            operand > opening && function->plans[operand].uses == 1) {
            function->plans[at].product = operand;
            function->plans[operand].is_dropped = true;
            return;
        }
    }
}

static void plan_steps(struct planned_function *function, struct kernel_code *code, expr_id opening,
                       expr_id end)
{
    const bool is_exact = function->given.kind == CODE_EXACT;
    for (expr_id at = opening + 1; at < end; at++) {
        struct expr_node *step = &function->schedule.steps[at];
        graph_pace(code->graph, NODE_WORK);
        function->plans[at].is_dropped =
            step->op == EXPR_WATCH || (step->op == EXPR_NUMBER && !function->plans[at].uses);
        if (step->op == EXPR_INDEX) {
            plan_steps(function, code, at, step->d + 1);
            at = step->d;
        } else if (step->op == EXPR_NUMBER && function->plans[at].uses) {
            make_literal(step, code, is_exact);
        } else if (code->fuses && !is_exact) {
            fuse(function, at, opening);
        }
    }
}

bool plan_function(struct planned_function *function, struct kernel_code *code)
{
    struct schedule *schedule = &function->schedule;
    if (!schedule_make(schedule, code->graph, function->given.roots, function->given.count) ||
        !(function->plans = calloc((size_t)schedule->count + 1, sizeof *function->plans)))
        return false;
    count_uses(function, code->graph);
    plan_steps(function, code, EXPR_NONE, schedule->count);
    return true;
}

struct fused_sum plan_fused_sum(const struct planned_function *function, expr_id at)
{
    const struct expr_node *steps = function->schedule.steps, *sum = &steps[at];
    const expr_id product = function->plans[at].product;
    const bool subtracts = sum->op == EXPR_SUBTRACT, is_first = product == sum->a;
    return (struct fused_sum){steps[product].a, steps[product].b, is_first ? sum->b : sum->a,
                              subtracts && !is_first, subtracts && is_first};
}

bool *plan_captured_steps(const struct expr_graph *graph, const struct schedule *schedule,
                          expr_id opening)
{
    bool *is_captured = calloc((size_t)opening + 1, sizeof *is_captured);
    for (expr_id at = opening; is_captured && at <= schedule->steps[opening].d; at++) {
        const struct expr_node *step = &schedule->steps[at];
        graph_pace(graph, NODE_WORK);
        for (int i = 0; i < MAX_OPERANDS; i++)
            if (step->operands[i] != EXPR_NONE && step->operands[i] < opening)
                is_captured[step->operands[i]] = true;
    }
    return is_captured;
}

bool plan_picks_variables(const struct schedule *schedule, expr_id opening)
{
    for (expr_id at = opening; at < schedule->steps[opening].d; at++)
        if (schedule->steps[at].op == EXPR_PICK && schedule->steps[at].variables)
            return true;
    return false;
}

static bool is_whole_step(const struct schedule *schedule, expr_id at)
{
    return at != EXPR_NONE && expr_needs_int128(&schedule->steps[at]);
}

enum exact_way plan_exact_way(const struct schedule *schedule, expr_id at)
{
    const struct expr_node *step = &schedule->steps[at];
    bool has_whole_operand = is_whole_step(schedule, step->a) || is_whole_step(schedule, step->b);
    if (expr_is_comparison(step) && has_whole_operand)
        return EXACT_BY_COMPARING_WHOLES;
    bool is_whole_remainder = step->op == EXPR_MODULO && expr_is_integer(step) && has_whole_operand;
    return is_whole_remainder || (expr_needs_int128(step) && step->op != EXPR_REDUCE)
               ? EXACT_BY_WHOLES
               : EXACT_BY_REALS;
}

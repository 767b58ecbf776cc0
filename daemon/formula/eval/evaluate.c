#include "daemon/formula/eval/program.h"

#include <math.h>
#include <stdlib.h>

#include "daemon/formula/functions/special.cuh"

gpuq_status expr_program_create(const struct expr_graph *graph, expr_id root,
                                struct expr_program **out, gpuq_error *err)
{
    struct schedule schedule;
    struct expr_program *program = NULL;
    bool is_made = schedule_make(&schedule, graph, &root, 1);
    size_t entries = (size_t)schedule.count + 1;
    if (is_made)
        program = calloc(1, sizeof *program + entries * (sizeof(double) + sizeof(struct interval)));
    if (!program) {
        schedule_release(&schedule);
        return error_no_memory(err, "a formula");
    }
    double *values = (double *)(program + 1);
    *program = (struct expr_program){.graph = graph,
                                     .schedule = schedule,
                                     .result = schedule.step_of[root],
                                     .values = values + 1,
                                     .ranges = (struct interval *)(values + entries) + 1};
    *out = program;
    return GPUQ_OK;
}

void expr_program_destroy(struct expr_program *program)
{
    if (!program)
        return;
    schedule_release(&program->schedule);
    free(program);
}

struct expr_node program_picked(const struct expr_program *program, const struct expr_node *step,
                                double subscript)
{
    const struct pick *pick = &program->graph->picks[step->slot];
    int choice = special_choice(subscript - (double)pick->first, (int)pick->count);
    return (struct expr_node){.op = pick->kind, .slot = pick->slots[choice]};
}

double fixed_leaf_value(const struct expr_node *leaf, const struct expr_env *env)
{
    switch (leaf->op) {
    case EXPR_NUMBER:
        return leaf->number;
    case EXPR_PARAMETER:
        return env->parameters[leaf->slot];
    default:
        return env->reduced ? env->reduced[leaf->slot] : NAN;
    }
}

static double step_value(const struct expr_program *program, const struct expr_node *step,
                         const double *x, const struct expr_env *env)
{
    const double *values = program->values;
    switch (step->op) {
    case EXPR_NUMBER:
    case EXPR_PARAMETER:
    case EXPR_REDUCE:
        return fixed_leaf_value(step, env);
    case EXPR_VARIABLE:
        return x ? x[step->slot] : NAN;
    case EXPR_PICK: {
        struct expr_node leaf = program_picked(program, step, values[step->a]);
        return step_value(program, &leaf, x, env);
    }
    case EXPR_INTERP: {
        const struct expr_table *table = &env->tables[step->slot];
        return special_interp(values[step->a], table->xs, table->ys, (i64)table->count);
    }
    default:
        return expr_apply(step, values[step->a], values[step->b], values[step->c]);
    }
}

double expr_evaluate(struct expr_program *program, const double *x, const struct expr_env *env)
{
    const struct expr_node *steps = program->schedule.steps;
    double *values = program->values;
    for (expr_id at = 0; at < program->schedule.count; at++) {
        const struct expr_node *step = &steps[at];
        if (step->op == EXPR_INDEX) {
            values[at] = values[step->b];
            values[step->d] = steps[step->d].op == EXPR_PRODUCT_LOOP;
            if (!(values[step->b] <= values[step->c]))
                at = step->d;
        } else if (is_loop(step)) {
            double term = values[step->a];
            values[at] = step->op == EXPR_SUM_LOOP ? values[at] + term : values[at] * term;
            if (++values[step->d] <= values[step->c])
                at = step->d;
        } else {
            values[at] = step_value(program, step, x, env);
        }
    }
    return values[program->result];
}

gpuq_status expr_constant(const struct expr_graph *graph, expr_id root, const struct expr_env *env,
                          double *value, gpuq_error *err)
{
    const struct expr_node *node = expr_node(graph, root);
    if (node->op == EXPR_NUMBER || node->op == EXPR_PARAMETER) {
        *value = fixed_leaf_value(node, env);
        return GPUQ_OK;
    }
    struct expr_program *program;
    TRY(expr_program_create(graph, root, &program, err));
    *value = expr_evaluate(program, NULL, env);
    expr_program_destroy(program);
    return GPUQ_OK;
}

/* The kind of number is a column of doubles, one for each point. A loop's bounds and a subscript
 * depend on no variable, so all the points take the same steps. */
#include "daemon/formula/eval/columns.h"

#include "daemon/formula/eval/real.h"
#include "daemon/formula/eval/walk.h"
#include "daemon/formula/functions/functions.h"

#include <stdlib.h>
#include <sys/param.h>

struct point_column {
    double at[COLUMN_POINTS];
};

struct column_program {
    struct schedule schedule;
    double cost;
    size_t root_count;
    expr_id root_steps[];
};

struct column_points {
    struct point_column x;
    const struct expr_node *steps;
    const struct expr_table *tables;
};

static void set_whole(void *out, double whole)
{
    for (int i = 0; i < COLUMN_POINTS; i++)
        ((struct point_column *)out)->at[i] = whole;
}

static double get_whole(const void *number)
{
    return ((const struct point_column *)number)->at[0];
}

static void load(void *out, const struct expr_node *leaf, double value, void *point)
{
    if (leaf->op == EXPR_VARIABLE)
        *(struct point_column *)out = ((const struct column_points *)point)->x;
    else
        set_whole(out, value);
}

/* By squaring, as kernels do it. */
static void raise_to(struct point_column *result, const struct point_column *base,
                     unsigned exponent)
{
    *result = *base;
    for (int bit = 30 - __builtin_clz(exponent); bit >= 0; bit--) {
        for (int i = 0; i < COLUMN_POINTS; i++)
            result->at[i] *= result->at[i];
        for (int i = 0; i < COLUMN_POINTS && (exponent >> bit & 1); i++)
            result->at[i] *= base->at[i];
    }
}

static bool is_whole_power(const struct expr_node *step, const struct expr_node *steps)
{
    return step->op == EXPR_POWER && expr_is_multiplied_power(&steps[step->b]) &&
           steps[step->b].number >= 1 && steps[step->b].number == floor(steps[step->b].number);
}

WALKER void apply(void *out, const struct expr_node *step, const void *first, const void *second,
                  const void *third, void *point)
{
    const struct column_points *points = point;
    const double *a = first, *b = second, *c = third;
    struct point_column result;
#define EACH(value)                                                                                \
    for (int i = 0; i < COLUMN_POINTS; i++)                                                        \
    result.at[i] = (value)
    if (step->op == EXPR_ADD)
        EACH(a[i] + b[i]);
    else if (step->op == EXPR_SUBTRACT)
        EACH(a[i] - b[i]);
    else if (step->op == EXPR_MULTIPLY)
        EACH(a[i] * b[i]);
    else if (step->op == EXPR_DIVIDE)
        EACH(a[i] / b[i]);
    else if (step->op == EXPR_CALL && function_arity(step->function) == 1)
        EACH(step->function->value.of_one(a[i]));
    else if (is_whole_power(step, points->steps))
        raise_to(&result, first, (unsigned)b[0]);
    else
        EACH(real_apply(step, a[i], b[i], c[i], points->tables));
#undef EACH
    *(struct point_column *)out = result;
}

static const struct number_kind columns = {
    sizeof(struct point_column), COLUMN_POINTS, set_whole, get_whole, load, .apply = apply};

gpuq_status columns_prepare(const struct expr_graph *graph, const expr_id *roots, size_t count,
                            struct column_program **out, gpuq_error *err)
{
    struct column_program *program = malloc(sizeof *program + count * sizeof *roots);
    if (!program || !schedule_make(&program->schedule, graph, roots, count)) {
        columns_free(program);
        return error_no_memory(err, "a formula");
    }
    const struct schedule *schedule = &program->schedule;
    program->root_count = count;
    for (size_t k = 0; k < count; k++)
        program->root_steps[k] = schedule->step_of[roots[k]];
    program->cost = schedule->cost + (double)count;
    for (const struct expr_node *step = schedule->steps; step < schedule->steps + schedule->count;
         step++) {
        graph_pace(graph, 1);
        if (step_opens_integral(step) || (step->op != EXPR_NUMBER && expr_needs_int128(step)))
            program->cost = INFINITY;
    }
    free(schedule->step_of);
    program->schedule.step_of = NULL;
    *out = program;
    return GPUQ_OK;
}

void columns_free(struct column_program *program)
{
    if (program)
        schedule_release(&program->schedule);
    free(program);
}

size_t columns_bytes(const struct column_program *program)
{
    return program ? 2 * (size_t)program->schedule.count * sizeof(struct expr_node) : 0;
}

double columns_cost(const struct column_program *program)
{
    return program->cost;
}

gpuq_status columns_evaluate(struct evaluator *evaluator, const struct column_program *program,
                             const double *x, size_t count, double *out, gpuq_error *err)
{
    const struct schedule *schedule = &program->schedule;
    struct column_points points = {.steps = schedule->steps, .tables = evaluator->tables};
    if (!evaluator_reserve_values(evaluator, schedule, columns.size))
        return evaluator_check(evaluator, err);
    set_whole(walk_value(&columns, evaluator, EXPR_NONE), 0);
    for (size_t first = 0; first < count; first += COLUMN_POINTS) {
        for (size_t i = 0; i < COLUMN_POINTS; i++)
            points.x.at[i] = x[MIN(first + i, count - 1)];
        graph_pace(evaluator->graph, (size_t)(COLUMN_POINTS * program->cost));
        if (!walk_steps(&columns, evaluator, schedule, 0, schedule->count, &points))
            break;
        for (size_t k = 0; k < program->root_count; k++) {
            const struct point_column *values =
                walk_value(&columns, evaluator, program->root_steps[k]);
            for (size_t i = 0; i < MIN(COLUMN_POINTS, count - first); i++)
                out[(first + i) * program->root_count + k] = values->at[i];
        }
    }
    return evaluator_check(evaluator, err);
}

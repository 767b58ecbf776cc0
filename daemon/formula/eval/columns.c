/* The kind of number is a column of doubles, one for each point. A loop's bounds and a subscript
 * depend on no variable, so all the points take the same steps. */
#include "daemon/formula/eval/columns.h"

#include "daemon/formula/eval/integral.h"
#include "daemon/formula/eval/real.h"
#include "daemon/formula/functions/functions.h"
#include "daemon/quadrature/inner_on_host.h"

#include <stdlib.h>
#include <string.h>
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
    struct point_column inner_work_left;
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
    else if (step->op == EXPR_NEGATE)
        EACH(-a[i]);
    else if (step->op == EXPR_ABS)
        EACH(fabs(a[i]));
    else if (step->op == EXPR_LESS)
        EACH(a[i] < b[i]);
    else if (step->op == EXPR_WHERE)
        EACH(a[i] != 0 ? b[i] : c[i]);
    else if (step->op == EXPR_CALL && function_arity(step->function) == 1)
        EACH(step->function->value.of_one(a[i]));
    else if (is_whole_power(step, points->steps))
        raise_to(&result, first, (unsigned)b[0]);
    else
        EACH(real_apply(step, a[i], b[i], c[i], points->tables));
#undef EACH
    *(struct point_column *)out = result;
}

static bool integrate(const struct integral_walk *walk);

static const struct number_kind columns = {
    sizeof(struct point_column), COLUMN_POINTS, set_whole, get_whole, load, apply, integrate, NULL};

static bool walk_columns(struct evaluator *evaluator, const struct schedule *schedule,
                         expr_id first, expr_id end, struct column_points *points)
{
    return walk_steps(&columns, evaluator, schedule, first, end, points);
}

/* ---- Inner integrals. As in a kernel, the points take turns, and a failure has no appeal. ---- */

struct inner_turn {
    const struct integral_walk *walk;
    struct column_points points; /* all are the one whose turn it is */
    const struct inner_task *task;
    double *work_left;
};

static void sample_together(void *context, const double *t, int count, double *rows)
{
    struct inner_turn *turn = context;
    const struct integral_walk *walk = turn->walk;
    const struct expr_node *steps = walk->program->steps, *opening = &steps[walk->opening];
    const struct expr_node *closing = &steps[opening->d];
    struct point_column *values = walk_value(&columns, walk->evaluator, 0);
    for (int i = 0; i < COLUMN_POINTS; i++)
        values[walk->opening].at[i] = t[MIN(i, count - 1)];
    graph_pace(walk->evaluator->graph, (size_t)(COLUMN_POINTS * opening->number));
    if (pacer_has_failed(&walk->evaluator->graph->pacer) ||
        !walk_columns(walk->evaluator, walk->program, walk->opening + 1, opening->d,
                      &turn->points)) {
        *turn->work_left = 0;
        return;
    }
    const int watched = turn->task->layout.count;
    for (int i = 0; i < count; i++, rows += INNER_SAMPLE_SIZE(watched)) {
        rows[0] = values[closing->b].at[i];
        rows[1 + watched] = values[closing->c].at[i];
        for (expr_id at = closing->watched; at != EXPR_NONE; at = steps[at].b)
            rows[watched_place(&steps[at])] =
                watched_value(walk->evaluator, &steps[at], values[steps[at].a].at[i]);
    }
}

/* `outside` has the values of the steps before the opening. */
static struct inner_result take_turn(const struct integral_walk *walk,
                                     const struct point_column *outside, int place)
{
    struct column_points *points = walk->point;
    struct point_column *values = walk_value(&columns, walk->evaluator, 0);
    const struct expr_node *opening = &walk->program->steps[walk->opening];
    graph_pace(walk->evaluator->graph, (size_t)walk->opening * COLUMN_POINTS);
    for (expr_id at = 0; at < walk->opening; at++)
        set_whole(&values[at], outside[at].at[place]);
    const struct inner_task task =
        walk_inner_task(walk, outside[opening->b].at[place], outside[opening->c].at[place]);
    struct inner_turn turn = {walk, *points, &task, &points->inner_work_left.at[place]};
    set_whole(&turn.points.x, points->x.at[place]);
    return inner_integrate(&task, turn.work_left, sample_together, &turn);
}

static bool integrate(const struct integral_walk *walk)
{
    const struct column_points *points = walk->point;
    struct point_column *values = walk_value(&columns, walk->evaluator, 0);
    const expr_id end = walk->program->steps[walk->opening].d;
    const struct expr_node *closing = &walk->program->steps[end];
    const size_t bytes = (size_t)walk->opening * sizeof *values;
    struct point_column *outside = malloc(bytes), integrals;
    if (!outside) {
        evaluator_lack_memory(walk->evaluator);
        return false;
    }
    memcpy(outside, values, bytes);
    struct inner_result result = take_turn(walk, outside, 0);
    for (int i = 0; i < COLUMN_POINTS; i++) {
        if (i > 0 && closing->variables && points->x.at[i] != points->x.at[i - 1])
            result = take_turn(walk, outside, i);
        integrals.at[i] = closing->gives_error ? result.error : result.value;
    }
    memcpy(values, outside, bytes);
    free(outside);
    values[end] = integrals;
    return !pacer_has_failed(&walk->evaluator->graph->pacer);
}

/* ---- Programs ---- */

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
    for (expr_id at = 0, end_of_integral = 0; at < schedule->count; at++) {
        const struct expr_node *step = &schedule->steps[at];
        graph_pace(graph, 1);
        if ((step_opens_integral(step) && at < end_of_integral) ||
            (step->op != EXPR_NUMBER && expr_needs_int128(step)))
            program->cost = INFINITY;
        if (step_opens_integral(step))
            end_of_integral = step->d;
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

bool columns_are_mostly_integrals(const struct column_program *program)
{
    return program->schedule.integral_cost > program->cost / 2;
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
        set_whole(&points.inner_work_left, INNER_MOST_WORK(schedule->cost));
        if (!walk_columns(evaluator, schedule, 0, schedule->count, &points))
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

#include "daemon/formula/eval/integral.h"

#include "daemon/formula/functions/functions.h"
#include "daemon/quadrature/inner_on_host.h"

#include <fenv.h>
#include <stdio.h>
#include <string.h>

enum {
    MOST_SCALINGS = 2,
    RANGE_FLAGS = FE_OVERFLOW | FE_UNDERFLOW,
};

/* An integral that is the same at every point is worked out once, and so as well as can be. */
#define CONSTANT_RTOL 1e-12
#define NARROW_SHARE 0x1p-10 /* of a limit: a range this short is run over by offsets from it */
#define ORDINARY_SIZE                                                                              \
    1e250 /* a sample and its mass within this, and its inverse, are well in range */

struct quadrature_walk {
    const struct integral_walk *walk;
    const struct number_bridge *bridge;
    const struct expr_node *opening, *closing;
    int watched;
    bool is_by_offsets, is_scaled;
    /* Numbers of the walk's kind. Samples are given in units of `scale`, and `largest` is the
     * greatest in size of those that doubles cannot hold. */
    void *scale, *largest, *spare;
    bool has_overflow, has_ordinary_sample;
    bool has_tiny_capture, has_huge_capture; /* beyond doubles, as an appeal has found */
};

bool walk_integral_body(const struct integral_walk *walk, const struct number_kind *kind)
{
    const struct expr_node *opening = &walk->program->steps[walk->opening];
    /* The rule's own part is in doubles, whatever the kind. */
    const double work = kind->cost * (opening->number - SAMPLE_COST) + SAMPLE_COST;
    walk->evaluator->work += work;
    graph_pace(walk->evaluator->graph, (size_t)fmin(work, WORK_BETWEEN_PAUSES));
    return !pacer_has_failed(&walk->evaluator->graph->pacer) &&
           walk_steps(kind, walk->evaluator, walk->program, walk->opening + 1, opening->d,
                      walk->point);
}

static void *value_at(const struct quadrature_walk *q, expr_id step)
{
    return walk_value(q->walk->kind, q->walk->evaluator, step);
}

static double double_at(const struct quadrature_walk *q, expr_id step)
{
    return q->bridge->to_double(value_at(q, step));
}

/* Returns the result as a double. */
static double compute(const struct quadrature_walk *q, void *out, enum expr_op op, const void *a,
                      const void *b)
{
    const struct expr_node step = {.op = op,
                                   .operands = {0, b ? 1 : EXPR_NONE, EXPR_NONE, EXPR_NONE}};
    const void *absent = value_at(q, EXPR_NONE);
    q->walk->kind->apply(out, &step, a, b ? b : absent, absent, q->walk->point);
    return q->bridge->to_double(out);
}

/* Whether it is neither zero, infinite nor NaN, however far beyond the range of doubles. */
static bool has_size(const struct quadrature_walk *q, const void *number)
{
    return isfinite(compute(q, q->spare, EXPR_DIVIDE, number, number));
}

static void set_double(const struct quadrature_walk *q, void *out, double value)
{
    q->bridge->from_result(out, (struct inner_result){value, 0, INNER_MET}, q->walk->point);
}

static double scaled_at(const struct quadrature_walk *q, expr_id step)
{
    return q->is_scaled ? compute(q, q->spare, EXPR_DIVIDE, value_at(q, step), q->scale)
                        : double_at(q, step);
}

static void note_size(struct quadrature_walk *q, double t, double sample)
{
    const void *body = value_at(q, q->closing->b);
    const double size = fabs(sample), mass = fabs(sample * t);
    bool is_huge = fmax(size, mass) > ORDINARY_SIZE;
    q->has_ordinary_sample |= !is_huge && fmin(size, mass) >= 1 / ORDINARY_SIZE;
    if ((q->has_ordinary_sample && !is_huge) || !has_size(q, body))
        return;
    q->has_overflow |= is_huge;
    compute(q, q->spare, EXPR_ABS, body, NULL);
    compute(q, q->largest, EXPR_MAX, q->largest, q->spare);
}

double watched_value(const struct evaluator *evaluator, const struct expr_node *watch, double g)
{
    if (watch->degree != FEATURE_AT_KNOTS)
        return g;
    const struct expr_table *table = &evaluator->tables[watch->slot];
    return scalar_knot_position(table->xs, table->count, g);
}

static void sample_at(struct quadrature_walk *q, double t, double *sample)
{
    const struct integral_walk *walk = q->walk;
    const struct expr_node *steps = walk->program->steps;
    void *index = value_at(q, walk->opening);
    set_double(q, index, t);
    if (q->is_by_offsets)
        compute(q, index, EXPR_ADD, index, value_at(q, q->opening->b));
    if (!walk_integral_body(walk, walk->kind)) {
        walk->evaluator->inner_work_left = 0;
        return;
    }
    sample[0] = scaled_at(q, q->closing->b);
    sample[1 + q->watched] = scaled_at(q, q->closing->c);
    if (q->bridge->is_wide)
        note_size(q, t, sample[0]);
    for (expr_id at = q->closing->watched; at != EXPR_NONE; at = steps[at].b)
        sample[watched_place(&steps[at])] =
            watched_value(walk->evaluator, &steps[at], double_at(q, steps[at].a));
}

static void sample_in_turn(void *context, const double *t, int count, double *rows)
{
    struct quadrature_walk *q = context;
    const size_t size = INNER_SAMPLE_SIZE((size_t)q->watched);
    for (int i = 0; i < count; i++, rows += size) {
        if (i > 0 && t[i] == t[i - 1]) /* in a panel of a few doubles */
            memcpy(rows, rows - size, size * sizeof *rows);
        else
            sample_at(q, t[i], rows);
    }
}

/* Wide numbers go round again while their samples leave the range of doubles. */
static struct inner_result run_loop(struct quadrature_walk *q, const struct inner_task *task)
{
    struct evaluator *evaluator = q->walk->evaluator;
    struct inner_result unscaled = {0};
    for (int scalings = 0;; scalings++) {
        q->has_overflow = q->has_ordinary_sample = false;
        set_double(q, q->largest, 0);
        struct inner_result result =
            inner_integrate(task, &evaluator->inner_work_left, sample_in_turn, q);
        if (scalings == 0)
            unscaled = result;
        if (isnan(result.value) && isinf(unscaled.value)) {
            q->is_scaled = false;
            return unscaled;
        }
        if (!q->bridge->is_wide || scalings == MOST_SCALINGS ||
            (q->has_ordinary_sample && !q->has_overflow) || !has_size(q, q->largest))
            return result;
        if (q->is_scaled && fabs(log(compute(q, q->spare, EXPR_DIVIDE, q->largest, q->scale))) < 1)
            return result; /* it is the range that is so long or short */
        memcpy(q->scale, q->largest, q->walk->kind->size);
        q->is_scaled = true;
    }
}

static bool holds_in_double(const struct quadrature_walk *q, expr_id step)
{
    return !q->bridge->is_wide || isnormal(double_at(q, step)) || !has_size(q, value_at(q, step));
}

bool appeal_captured_value(const struct inner_appeal *appeal, expr_id node, double *value)
{
    struct quadrature_walk *q = appeal->walk;
    expr_id at = q->walk->opening - 1;
    while (at >= 0 && q->walk->program->steps[at].origin != node)
        at--;
    graph_pace(q->walk->evaluator->graph, (size_t)(q->walk->opening - at));
    *value = double_at(q, at);
    if (!holds_in_double(q, at))
        *(isinf(*value) ? &q->has_huge_capture : &q->has_tiny_capture) = true;
    return at >= 0 && !q->has_huge_capture && !isnan(*value);
}

static struct inner_failure plain_failure(const struct quadrature_walk *q,
                                          const struct inner_task *task, struct inner_result result)
{
    struct inner_failure failure = {
        .is_set = true, .integral = q->closing->origin, .outcome = GPUQ_ROUNDOFF};
    const char *why = "rounding errors exceed the tolerance";
    if (isnan(task->lower) || isnan(task->upper))
        failure.outcome = GPUQ_NON_FINITE, why = "a limit is not a number";
    else if (isinf(result.value))
        failure.outcome = GPUQ_NON_FINITE, why = "the integral is too large for a double";
    else if (result.verdict == INNER_OUT_OF_REACH)
        failure.outcome = GPUQ_MAX_EVALS, why = "it takes too much work, or is beyond doubles";
    else if (result.verdict == INNER_FAILED)
        failure.outcome = GPUQ_NON_FINITE, why = "it is singular or undefined somewhere";
    (void)snprintf(failure.why, sizeof failure.why, "%s", why);
    return failure;
}

static bool is_constant(const struct expr_node *closing)
{
    return !closing->variables && !closing->free_indices && !(closing->uses & EXPR_USES_SWEPT);
}

/* A value that has missed stands, as it does in a kernel, whose error the host must be able to
 * tell.
 */
static struct inner_result appeal_against(struct quadrature_walk *q, const struct inner_task *task,
                                          struct inner_result result)
{
    struct evaluator *evaluator = q->walk->evaluator;
    struct inner_appeal appeal = {q->closing->origin,
                                  task->lower,
                                  task->upper,
                                  task->rtol,
                                  q,
                                  result,
                                  .failure = plain_failure(q, task, result)};
    bool has_plain_limits =
        !q->is_by_offsets && holds_in_double(q, q->opening->b) && holds_in_double(q, q->opening->c);
    if (result.verdict == INNER_MISSED &&
        result.error <= evaluator->graph->inner_rtol * fabs(result.value))
        return result;
    if (result.verdict != INNER_MISSED && !has_plain_limits) {
        appeal.result.verdict = INNER_OUT_OF_REACH;
    } else if (isnan(result.value) && evaluator->hear_appeal && !isnan(task->lower) &&
               !isnan(task->upper)) {
        q->is_scaled = false;
        evaluator->hear_appeal(evaluator->appeal_context, &appeal);
        /* What underflows may be dropped beside other terms, but not as a factor of all. */
        if (q->has_huge_capture ||
            (q->has_tiny_capture && fabs(appeal.result.value) < 1 / ORDINARY_SIZE)) {
            appeal.result = (struct inner_result){NAN, INFINITY, INNER_OUT_OF_REACH};
            appeal.failure = plain_failure(q, task, appeal.result);
        }
    }
    evaluator->work += appeal.work;
    appeal.failure.has_value = appeal.result.verdict == INNER_MISSED;
    appeal.failure.is_mended = appeal.result.verdict == INNER_MET;
    evaluator->appealed |= (uint64_t)appeal.failure.is_mended << appeal.integral % 64;
    if (!appeal.failure.is_mended || !evaluator->last_failure.is_set)
        evaluator->last_failure = appeal.failure;
    return appeal.result;
}

struct inner_task walk_inner_task(const struct integral_walk *walk, double lower, double upper)
{
    return (struct inner_task){lower,
                               upper,
                               walk->evaluator->graph->inner_rtol,
                               schedule_sample_cost(walk->program, walk->opening),
                               schedule_watch_layout(walk->program, walk->opening),
                               schedule_dampers(walk->program, walk->opening)};
}

static struct inner_task task_of(struct quadrature_walk *q)
{
    struct inner_task task =
        walk_inner_task(q->walk, double_at(q, q->opening->b), double_at(q, q->opening->c));
    if (is_constant(q->closing))
        task.rtol = fmin(task.rtol, CONSTANT_RTOL);
    q->watched = task.layout.count;
    q->is_by_offsets =
        q->bridge->is_wide && fabs(task.upper - task.lower) < NARROW_SHARE * fabs(task.lower);
    if (q->is_by_offsets) {
        task.upper = compute(q, q->spare, EXPR_SUBTRACT, value_at(q, q->opening->c),
                             value_at(q, q->opening->b));
        task.lower = 0;
    }
    return task;
}

/* In wide numbers a loop that fails takes far longer than an appeal, so an integral that has needed
 * one begins with it. The full method appeals for the integrals inside, where it needs them. */
static struct inner_result settle(struct quadrature_walk *q, const struct inner_task *task)
{
    struct evaluator *evaluator = q->walk->evaluator;
    const bool may_appeal = evaluator->open_integrals == 0;
    struct inner_result result = {NAN, INFINITY, INNER_OUT_OF_REACH};
    if (evaluator->forgoes_integrals)
        return result;
    if (may_appeal && q->bridge->is_wide && (evaluator->appealed >> q->closing->origin % 64 & 1)) {
        result = appeal_against(q, task, result);
        if (result.verdict == INNER_MET && fabs(result.value) > 1 / ORDINARY_SIZE)
            return result;
    }
    evaluator->open_integrals++;
    result = run_loop(q, task);
    evaluator->open_integrals--;
    if (!may_appeal || result.verdict == INNER_MET || pacer_has_failed(&evaluator->graph->pacer))
        return result;
    return appeal_against(q, task, result);
}

bool walk_quadrature(const struct integral_walk *walk, const struct number_bridge *bridge)
{
    struct evaluator *evaluator = walk->evaluator;
    const struct expr_node *opening = &walk->program->steps[walk->opening];
    const size_t words = walk->kind->size / sizeof(max_align_t) + 1;
    max_align_t numbers[3][words];
    struct quadrature_walk q = {walk,
                                bridge,
                                opening,
                                &walk->program->steps[opening->d],
                                .scale = numbers[0],
                                .largest = numbers[1],
                                .spare = numbers[2]};
    const int raised_before = fetestexcept(RANGE_FLAGS);
    const struct inner_task task = task_of(&q);
    struct inner_result result = settle(&q, &task);

    /* Any rule has samples that underflow. That is no news unless the result is out of range. */
    if (!q.is_scaled && (isnormal(result.value) || result.verdict == INNER_FAILED))
        (void)feclearexcept(RANGE_FLAGS & ~raised_before); /* which cannot fail */
    if (q.closing->gives_error)
        result = (struct inner_result){result.error, 0, result.verdict};
    void *out = value_at(&q, opening->d);
    bridge->from_result(out, result, walk->point);
    if (q.is_scaled)
        compute(&q, out, EXPR_MULTIPLY, out, q.scale);
    return !pacer_has_failed(&evaluator->graph->pacer);
}

const struct inner_failure *evaluate_inner_failure(struct evaluator *evaluator, expr_id root,
                                                   const double *x)
{
    if (!(expr_node(evaluator->graph, root)->uses & EXPR_USES_INTEGRAL))
        return NULL;
    evaluator->last_failure.is_set = false;
    evaluator->seeks_failure = true;
    evaluate_real(evaluator, root, x);
    evaluator->seeks_failure = false;
    return evaluator->last_failure.is_set ? &evaluator->last_failure : NULL;
}

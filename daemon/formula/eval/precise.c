#include "daemon/formula/eval/precise.h"

#include "daemon/formula/eval/pair.h"

#include <fenv.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

struct step {
    struct expr_node node;       /* its operands are numbers of steps */
    struct expr_program *opaque; /* for a loop or a table, which stay in double precision */
    struct pair result;
};

struct precise {
    struct step *steps;
    size_t count;
    double *point; /* for opaque steps */
    size_t dims;
};

static bool is_opaque(enum expr_op op)
{
    return op > EXPR_CALL;
}

/* Gives each node that the root needs its step number, and the others EXPR_NONE. */
static size_t number_steps(const struct expr_graph *graph, expr_id root, expr_id *step_of)
{
    for (expr_id id = 0; id <= root; id++)
        step_of[id] = id == root ? 0 : EXPR_NONE;
    for (expr_id id = root; id >= 0; id--) {
        const struct expr_node *node = expr_node(graph, id);
        if (step_of[id] == EXPR_NONE || node->op <= EXPR_PARAMETER || is_opaque(node->op))
            continue;
        const expr_id operands[] = {node->a, node->b, node->c};
        for (size_t i = 0; i < COUNT_OF(operands); i++) {
            if (operands[i] != EXPR_NONE)
                step_of[operands[i]] = 0;
        }
    }
    expr_id count = 0;
    for (expr_id id = 0; id <= root; id++) {
        if (step_of[id] != EXPR_NONE)
            step_of[id] = count++;
    }
    return (size_t)count;
}

static gpuq_status fill_steps(struct precise *precise, const struct expr_graph *graph, expr_id root,
                              const expr_id *step_of, gpuq_error *err)
{
    for (expr_id id = 0; id <= root; id++) {
        const struct expr_node *node = expr_node(graph, id);
        if (node->op == EXPR_VARIABLE && node->slot >= precise->dims)
            precise->dims = node->slot + 1;
        if (step_of[id] == EXPR_NONE)
            continue;
        struct step *step = &precise->steps[step_of[id]];
        step->node = *node;
        expr_id *operands[] = {&step->node.a, &step->node.b, &step->node.c};
        for (size_t i = 0; i < COUNT_OF(operands); i++) {
            bool is_used = node->op > EXPR_PARAMETER && !is_opaque(node->op) && *operands[i] >= 0;
            *operands[i] = is_used ? step_of[*operands[i]] : 0;
        }
        if (is_opaque(node->op))
            TRY(expr_program_create(graph, id, &step->opaque, err));
    }
    precise->point = calloc(precise->dims + 1, sizeof *precise->point);
    return precise->point ? GPUQ_OK : error_no_memory(err, "a formula");
}

gpuq_status precise_create(const struct expr_graph *graph, expr_id root, struct precise **out,
                           gpuq_error *err)
{
    struct precise *precise = calloc(1, sizeof *precise);
    expr_id *step_of = calloc((size_t)root + 1, sizeof *step_of);
    if (precise && step_of) {
        size_t count = number_steps(graph, root, step_of);
        precise->steps = calloc(count + 1, sizeof *precise->steps);
        precise->count = precise->steps ? count : 0;
    }
    gpuq_status status = precise && precise->steps ? fill_steps(precise, graph, root, step_of, err)
                                                   : error_no_memory(err, "a formula");
    free(step_of);
    if (status != GPUQ_OK) {
        precise_destroy(precise);
        return status;
    }
    *out = precise;
    return GPUQ_OK;
}

void precise_destroy(struct precise *precise)
{
    if (!precise)
        return;
    for (size_t i = 0; i < precise->count; i++)
        expr_program_destroy(precise->steps[i].opaque);
    free(precise->steps);
    free(precise->point);
    free(precise);
}

struct place_of_evaluation {
    const double *x;
    long double offset;
    bool snaps;
    const struct expr_env *env;
};

/* A constant with all its digits is itself rounded. Near a singular point, snapping sees to that.
 * Far out, it leaves nothing of a difference such as pi/2 - atan(x). */
static struct pair constant(double value, const struct place_of_evaluation *at)
{
    struct pair pair = pair_exact(value);
    if (fabsl(at->offset) > 1e3 * fmax(fabs(value), 1) && (double)(float)value != value)
        pair.noise = DBL_EPSILON * fabs(value);
    return pair;
}

static struct pair run_opaque(struct precise *precise, const struct step *step,
                              const struct place_of_evaluation *at)
{
    memcpy(precise->point, at->x, precise->dims * sizeof *at->x);
    if (precise->dims > 0 && at->offset != 0) {
        precise->point[0] = (double)(at->x[0] + at->offset);
        if (precise->point[0] == at->x[0])
            precise->point[0] = nextafter(at->x[0], at->offset > 0 ? INFINITY : -INFINITY);
    }
    return (struct pair){0, expr_evaluate(step->opaque, precise->point, at->env), 0};
}

static struct pair run_step(struct precise *precise, const struct step *step,
                            const struct place_of_evaluation *at)
{
    const struct expr_node *node = &step->node;
    struct pair a = precise->steps[node->a].result, b = precise->steps[node->b].result;
    switch (node->op) {
    case EXPR_NUMBER:
        return constant(node->number, at);
    case EXPR_PARAMETER:
        return constant(at->env->parameters[node->slot], at);
    case EXPR_VARIABLE:
        return pair_of(at->x[node->slot], node->slot == 0 ? at->offset : 0);
    case EXPR_NEGATE:
        return pair_negate(a);
    case EXPR_NOT:
        return pair_exact(pair_value(a) == 0);
    case EXPR_ADD:
        return pair_add(a, b, at->snaps);
    case EXPR_SUBTRACT:
        return pair_add(a, pair_negate(b), at->snaps);
    case EXPR_MULTIPLY:
        return pair_multiply(a, b);
    case EXPR_DIVIDE:
        return pair_divide(a, b);
    case EXPR_MODULO:
        return pair_modulo(a, b, at->snaps);
    case EXPR_POWER:
        return pair_power(a, b);
    case EXPR_LESS:
        return pair_exact(pair_compare(a, b, at->snaps) < 0);
    case EXPR_LESS_EQUAL:
        return pair_exact(pair_compare(a, b, at->snaps) <= 0);
    case EXPR_EQUAL:
        return pair_exact(pair_compare(a, b, at->snaps) == 0);
    case EXPR_NOT_EQUAL:
        return pair_exact(pair_compare(a, b, at->snaps) != 0);
    case EXPR_AND:
        return pair_exact(pair_value(a) != 0 && pair_value(b) != 0);
    case EXPR_OR:
        return pair_exact(pair_value(a) != 0 || pair_value(b) != 0);
    case EXPR_WHERE:
        return pair_value(a) != 0 ? b : precise->steps[node->c].result;
    case EXPR_CALL:
        return pair_call((enum expr_function)node->function, a, b, at->snaps);
    default:
        return run_opaque(precise, step, at);
    }
}

static struct pair run_steps(struct precise *precise, const struct place_of_evaluation *at)
{
    for (size_t i = 0; i < precise->count; i++)
        precise->steps[i].result = run_step(precise, &precise->steps[i], at);
    return precise->steps[precise->count - 1].result;
}

static bool is_lost(struct pair result)
{
    return result.noise > 1e-3L * fabsl(pair_value(result));
}

/* As when a denominator has cancelled to zero. */
static bool fails_on_lost_digits(const struct precise *precise)
{
    for (const struct step *step = precise->steps; step < precise->steps + precise->count; step++) {
        const struct expr_node *node = &step->node;
        if (!isfinite(pair_value(step->result)) &&
            (is_lost(precise->steps[node->a].result) || is_lost(precise->steps[node->b].result)))
            return true;
    }
    return false;
}

struct precise_value precise_evaluate(struct precise *precise, const double *x, long double offset,
                                      bool snaps, const struct expr_env *env)
{
    const struct place_of_evaluation at = {x, offset, snaps, env};
    struct pair result = run_steps(precise, &at);
    struct precise_value out = {
        .value = pair_value(result), .change = result.change, .noise = result.noise};
    out.is_lost = is_lost(result) || (!isfinite(out.value) && fails_on_lost_digits(precise));
    if (out.value == 0 || !isfinite(out.value)) {
        /* Clearing the flags costs more than most formulas, so it waits until they are wanted. */
        feclearexcept(FE_OVERFLOW | FE_UNDERFLOW);
        run_steps(precise, &at);
        out.out_of_range = fetestexcept(FE_OVERFLOW | FE_UNDERFLOW) != 0;
    }
    return out;
}

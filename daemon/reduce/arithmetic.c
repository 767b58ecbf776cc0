#include "daemon/reduce/arithmetic.h"

#include "daemon/formula/functions/functions.h"

#include <stdlib.h>

enum {
    OPERANDS = 4,
    MAX_INTEGER_BITS = 4096,
};

struct arithmetic_step {
    expr_id id;
    unsigned round;
    struct expr_program *program; /* of a node that is evaluated whole, in doubles */
    struct number value;          /* an integer that is not finite is one taken modulo 0 */
};

struct mark {
    bool is_reached, needs_value;
    unsigned round;
};

static bool is_evaluated_whole(const struct expr_node *node)
{
    return node->op != EXPR_NUMBER && node->op != EXPR_REDUCE &&
           (node->op < EXPR_NEGATE || node->op > EXPR_CALL);
}

static bool is_histogram(const struct expr_node *node)
{
    return node->op == EXPR_REDUCE && node->reducer == REDUCER_HIST;
}

/* What a reducer runs over is no operand here. */
static expr_id operand_of(const struct expr_node *node, int i)
{
    const expr_id operands[OPERANDS] = {node->op == EXPR_REDUCE ? EXPR_NONE : node->a, node->b,
                                        node->c, node->d};
    return operands[i];
}

/* ---- Planning ---- */

static gpuq_status mark_nodes(const struct expr_graph *graph, struct mark *marks, gpuq_error *err)
{
    expr_id size = (expr_id)expr_graph_size(graph);
    for (expr_id id = size - 1; id >= 0; id--) {
        const struct expr_node *node = expr_node(graph, id);
        for (int i = 0; i < OPERANDS && marks[id].is_reached; i++) {
            expr_id operand = operand_of(node, i);
            if (operand == EXPR_NONE)
                continue;
            if (is_histogram(expr_node(graph, operand)))
                return error_set(err, GPUQ_ERR_FORMULA, "hist must be a whole formula");
            marks[operand].is_reached = true;
            marks[operand].needs_value |=
                node->op == EXPR_REDUCE || (marks[id].needs_value && !is_evaluated_whole(node));
        }
    }
    for (expr_id id = 0; id < size; id++) {
        const struct expr_node *node = expr_node(graph, id);
        for (int i = 0; i < OPERANDS; i++) {
            expr_id operand = operand_of(node, i);
            if (operand != EXPR_NONE && marks[operand].round > marks[id].round)
                marks[id].round = marks[operand].round;
        }
        marks[id].round += node->op == EXPR_REDUCE;
    }
    return GPUQ_OK;
}

static int by_round(const void *left, const void *right)
{
    const struct reducer *a = left, *b = right;
    return a->round != b->round ? (a->round > b->round) - (a->round < b->round) : a->id - b->id;
}

static gpuq_status list_steps(struct arithmetic *arithmetic, const struct mark *marks,
                              gpuq_error *err)
{
    const struct expr_graph *graph = arithmetic->elements->graph;
    size_t size = expr_graph_size(graph), reducers = 0, steps = 0;
    for (expr_id id = 0; id < (expr_id)size; id++) {
        reducers += marks[id].is_reached && expr_node(graph, id)->op == EXPR_REDUCE;
        steps += marks[id].needs_value;
    }
    arithmetic->reducers = calloc(reducers + 1, sizeof *arithmetic->reducers);
    arithmetic->steps = calloc(steps + 1, sizeof *arithmetic->steps);
    arithmetic->values = calloc(size + 1, sizeof *arithmetic->values);
    arithmetic->reduced = calloc(size + 1, sizeof *arithmetic->reduced);
    if (!arithmetic->reducers || !arithmetic->steps || !arithmetic->values || !arithmetic->reduced)
        return error_no_memory(err, "a formula");

    for (expr_id id = 0; id < (expr_id)size; id++) {
        const struct expr_node *node = expr_node(graph, id);
        if (marks[id].is_reached && node->op == EXPR_REDUCE) {
            arithmetic->reducers[arithmetic->reducer_count++] =
                (struct reducer){.id = id, .node = *node, .round = marks[id].round};
        } else if (marks[id].needs_value) {
            struct arithmetic_step *step = &arithmetic->steps[arithmetic->step_count++];
            step->id = id;
            step->round = marks[id].round;
            arithmetic->values[id] = &step->value;
            if (is_evaluated_whole(node))
                TRY(expr_program_create(graph, id, &step->program, err));
        }
    }
    qsort(arithmetic->reducers, reducers, sizeof *arithmetic->reducers, by_round);
    for (size_t i = 0; i < reducers; i++)
        arithmetic->values[arithmetic->reducers[i].id] = &arithmetic->reducers[i].value;
    return GPUQ_OK;
}

gpuq_status arithmetic_open(struct arithmetic *arithmetic, const struct elements *elements,
                            const expr_id *roots, size_t count, gpuq_error *err)
{
    *arithmetic = (struct arithmetic){.elements = elements};
    struct mark *marks = calloc(expr_graph_size(elements->graph), sizeof *marks);
    if (!marks)
        return error_no_memory(err, "a formula");
    for (size_t i = 0; i < count; i++)
        marks[roots[i]].is_reached = marks[roots[i]].needs_value = true;
    gpuq_status status = mark_nodes(elements->graph, marks, err);
    if (status == GPUQ_OK)
        status = list_steps(arithmetic, marks, err);
    free(marks);
    return status;
}

void arithmetic_close(struct arithmetic *arithmetic)
{
    for (size_t i = 0; i < arithmetic->step_count; i++)
        expr_program_destroy(arithmetic->steps[i].program);
    free(arithmetic->reducers);
    free(arithmetic->steps);
    free(arithmetic->values);
    free(arithmetic->reduced);
}

/* ---- Operations ---- */

static void set_literal(struct number *out, const struct expr_node *node)
{
    number_set_double(out, node->number);
    if (!node->is_integer)
        return;
    const u64 digits[] = {(u32)node->exact.low, node->exact.low >> 32, (u64)node->exact.high};
    dyadic_set_digits(&out->exact, digits, COUNT_OF(digits), 32, 0);
    out->is_integer = true;
}

static bool is_call(const struct expr_node *node, enum expr_function function)
{
    return node->op == EXPR_CALL && node->function == function;
}

static bool gives_truth(const struct expr_node *node)
{
    return node->op == EXPR_NOT || (node->op >= EXPR_LESS && node->op <= EXPR_OR) ||
           is_call(node, FUNCTION_ISNAN);
}

/* Says whether the node is one that is done exactly on integers. */
static bool apply_exactly(const struct expr_node *node, const struct dyadic *a,
                          const struct dyadic *b, struct number *out)
{
    number_set_integer(out, 0);
    if (node->op == EXPR_ADD) {
        dyadic_add(&out->exact, a, b);
    } else if (node->op == EXPR_SUBTRACT) {
        dyadic_subtract(&out->exact, a, b);
    } else if (node->op == EXPR_MULTIPLY) {
        dyadic_multiply(&out->exact, a, b);
    } else if (node->op == EXPR_MODULO) {
        if (dyadic_sign(b))
            dyadic_modulo(&out->exact, a, b);
        else
            out->not_finite = NAN;
    } else if (node->op == EXPR_DIVIDE && dyadic_sign(b) && dyadic_length(b) <= 64) {
        dyadic_copy(&out->exact, a);
        dyadic_divide(&out->exact, dyadic_bits(b, 0));
        out->exact.negative = (dyadic_sign(a) < 0) != b->negative;
        out->is_integer = false;
    } else if (node->op == EXPR_NEGATE || is_call(node, FUNCTION_ABS)) {
        dyadic_copy(&out->exact, a);
        out->exact.negative = node->op == EXPR_NEGATE && !a->negative;
    } else if (is_call(node, FUNCTION_MIN) || is_call(node, FUNCTION_MAX)) {
        dyadic_copy(&out->exact, (dyadic_compare(a, b) < 0) == is_call(node, FUNCTION_MIN) ? a : b);
    } else if (node->op >= EXPR_LESS && node->op <= EXPR_NOT_EQUAL) {
        number_set_integer(out, expr_apply(node, dyadic_compare(a, b), 0, 0) != 0);
    } else {
        return false;
    }
    return true;
}

static gpuq_status apply(const struct expr_node *node, const struct number *const *values,
                         struct number *out, gpuq_error *err)
{
    const struct number *a = values[node->a], *b = node->b == EXPR_NONE ? a : values[node->b];
    if (node->op == EXPR_WHERE) {
        const struct number *c = values[node->c];
        number_copy(out, number_to_double(a) != 0 ? b : c);
        out->is_integer = b->is_integer && c->is_integer;
        return GPUQ_OK;
    }
    if (a->is_integer && b->is_integer) {
        if (node->op == EXPR_MULTIPLY &&
            dyadic_length(&a->exact) + dyadic_length(&b->exact) > MAX_INTEGER_BITS)
            return error_set(err, GPUQ_ERR_LIMIT,
                             "an integer result overflows %d bits; float(x) rounds it instead",
                             MAX_INTEGER_BITS);
        if (apply_exactly(node, &a->exact, &b->exact, out)) {
            out->not_finite += a->not_finite + b->not_finite;
            return GPUQ_OK;
        }
    }
    number_set_double(out, expr_apply(node, number_to_double(a), number_to_double(b), 0));
    out->is_integer = gives_truth(node);
    return GPUQ_OK;
}

static void evaluate_whole(struct arithmetic *arithmetic, struct arithmetic_step *step)
{
    for (size_t i = 0; i < arithmetic->reducer_count; i++)
        arithmetic->reduced[arithmetic->reducers[i].id] =
            number_to_double(&arithmetic->reducers[i].value);
    struct expr_env env = names_env(arithmetic->elements->names);
    env.reduced = arithmetic->reduced;
    number_set_double(&step->value, expr_evaluate(step->program, NULL, &env));
}

gpuq_status arithmetic_run(struct arithmetic *arithmetic, unsigned round, gpuq_error *err)
{
    for (size_t i = 0; i < arithmetic->step_count; i++) {
        struct arithmetic_step *step = &arithmetic->steps[i];
        const struct expr_node *node = expr_node(arithmetic->elements->graph, step->id);
        if (step->round != round)
            continue;
        TRY(job_pause(arithmetic->elements->job, err));
        if (step->program)
            evaluate_whole(arithmetic, step);
        else if (node->op == EXPR_NUMBER)
            set_literal(&step->value, node);
        else
            TRY(apply(node, arithmetic->values, &step->value, err));
    }
    return GPUQ_OK;
}

gpuq_status arithmetic_value(const struct arithmetic *arithmetic, expr_id id,
                             const struct number **out, gpuq_error *err)
{
    *out = arithmetic->values[id];
    if ((*out)->is_integer && !number_is_finite(*out))
        return error_set(err, GPUQ_ERR_INVALID, "an integer result is taken modulo 0");
    return GPUQ_OK;
}

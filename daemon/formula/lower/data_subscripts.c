/* Subscripts of arrays. Each is checked for all the values that it takes, before anything runs: by
 * bounds where those settle it, and otherwise by a formula that looks for a value out of range. */
#include "daemon/formula/graph/schedule.h"
#include "daemon/formula/lower/data.h"
#include "daemon/formula/lower/diff.h"

#include <stdio.h>

enum {
    MOST_BOUNDED_NODES = 200,
    MOST_CHECK_COST = 300000000, /* in additions: about a second */
};

/* ---- Bounds ---- */

struct whole_bounder {
    struct lowering *lowering;
    int nodes_left;
};

static bool is_known(const struct expr_node *node)
{
    return !node->free_indices && !(node->uses & USES_UNKNOWNS);
}

static struct interval range_of_variable(const struct lowering *lowering, uint32_t slot)
{
    const struct expr_scope *scope = lowering->scope;
    struct expr_rows rows;
    return scope->find_rows && scope->find_rows(scope->context, slot, &rows) && !rows.array
               ? between((double)rows.first, (double)rows.first + (double)rows.count - 1)
               : interval_of(NAN);
}

static struct interval whole_operation(enum expr_op op, struct interval a, struct interval b)
{
    switch (op) {
    case EXPR_ADD:
        return between(a.lower + b.lower, a.upper + b.upper);
    case EXPR_SUBTRACT:
        return between(a.lower - b.upper, a.upper - b.lower);
    case EXPR_MULTIPLY:
        return hull(between(a.lower * b.lower, a.lower * b.upper),
                    between(a.upper * b.lower, a.upper * b.upper));
    case EXPR_MODULO:
        return b.lower > 0 ? between(0, b.upper - 1) : interval_of(NAN);
    case EXPR_MIN:
        return between(fmin(a.lower, b.lower), fmin(a.upper, b.upper));
    case EXPR_MAX:
        return between(fmax(a.lower, b.lower), fmax(a.upper, b.upper));
    default:
        return interval_of(NAN);
    }
}

/* Encloses a value that is surely a whole number; or else `may_be_nan` is set. */
static struct interval whole_range(struct whole_bounder *bounder, expr_id id)
{
    struct lowering *lowering = bounder->lowering;
    const struct expr_node node = *node_at(lowering, id);
    if (bounder->nodes_left-- <= 0)
        return interval_of(NAN);
    if (is_known(&node) && !(node.uses & EXPR_USES_BINDER)) {
        double value = evaluate_real(lowering->evaluator, id, NULL);
        return interval_of(value == floor(value) ? value : NAN);
    }
    if (node.op == EXPR_VARIABLE)
        return range_of_variable(lowering, node.slot);
    if (node.op == EXPR_INDEX && node.binds == BINDS_TURNS && node.slot < lowering->loop_count)
        return hull(whole_range(bounder, lowering->loops[node.slot].lower),
                    whole_range(bounder, lowering->loops[node.slot].upper));
    if (node.op < EXPR_ADD || node.op > EXPR_MAX)
        return interval_of(NAN);
    struct interval a = whole_range(bounder, node.a), b = whole_range(bounder, node.b);
    return or_nan(whole_operation(node.op, a, b), a.may_be_nan || b.may_be_nan);
}

static bool is_surely_below(struct lowering *lowering, expr_id subscript, uint64_t size)
{
    struct interval range =
        whole_range(&(struct whole_bounder){lowering, MOST_BOUNDED_NODES}, subscript);
    return !range.may_be_nan && range.lower >= 0 && range.upper < (double)size;
}

/* ---- The search for a value out of range ---- */

struct row_counter {
    struct lowering *lowering;
    uint64_t count;
};

/* Row k of a range is its first value plus k. */
static expr_id range_as_array(void *context, expr_id id)
{
    struct row_counter *counter = context;
    struct builder *builder = counter->lowering->builder;
    const struct expr_node node = *node_at(counter->lowering, id);
    if (node.op != EXPR_VARIABLE)
        return node.uses & EXPR_USES_VARIABLE ? EXPR_NONE : id;
    struct interval range = range_of_variable(counter->lowering, node.slot);
    if (range.may_be_nan)
        return id;
    counter->count = (uint64_t)(range.upper - range.lower) + 1;
    return build_binary(
        builder, EXPR_ADD, build_real(builder, range.lower),
        build_node(builder, (struct expr_node){.op = EXPR_INDEX, .slot = PLACEHOLDER_SLOT}));
}

static expr_id greatest_over_rows(struct lowering *lowering, const struct token *token,
                                  expr_id value)
{
    struct row_counter counter = {lowering, 0};
    value = lower_rows_as_arrays(lowering, value);
    const struct expr_array *array = lower_shape_of(lowering, token, value);
    value = build_replacing(lowering->builder, value, range_as_array, &counter);
    if (has_failed(lowering) || !is_array_valued(lowering, value))
        return value;
    uint64_t count = array ? array->count : counter.count;
    return count ? lower_loop_over_data(lowering, token, EXPR_MAX, value, count)
                 : build_real(lowering->builder, -INFINITY);
}

static expr_id greatest_over_loops(struct lowering *lowering, const struct token *token,
                                   expr_id value)
{
    for (unsigned slot = lowering->loop_count; slot-- > 0 && !has_failed(lowering);) {
        const struct open_loop loop = lowering->loops[slot];
        unsigned indices = node_at(lowering, value)->free_indices;
        /* A loop that is empty for some of the outer indices keeps those from being used. */
        unsigned in_bounds = node_at(lowering, loop.lower)->free_indices |
                             node_at(lowering, loop.upper)->free_indices;
        if (!(indices & (in_bounds | 1U << slot)))
            continue;
        double turns = lower_bound_range(lowering, loop.upper, token).upper -
                       lower_bound_range(lowering, loop.lower, token).lower + 1;
        value = build_node(lowering->builder, (struct expr_node){
                                                  .op = EXPR_BINDER,
                                                  .operands = {value, loop.lower, loop.upper},
                                                  .combine = EXPR_MAX,
                                                  .slot = slot,
                                                  .number = fmax(turns, 0),
                                              });
    }
    return value;
}

static void search_for_offender(struct lowering *lowering, const struct token *token,
                                struct subscript_check *check)
{
    check->offender = greatest_over_rows(lowering, token, check->offender);
    check->offender = greatest_over_loops(lowering, token, check->offender);
    if (has_failed(lowering))
        return;
    unsigned uses = node_at(lowering, check->offender)->uses;
    if (uses & EXPR_USES_REDUCER)
        refuse(lowering, token,
               "a subscript cannot use a reducer; ask for it first, and pass the result as a "
               "parameter");
    if (uses & (EXPR_USES_VARIABLE | EXPR_USES_INTEGRAL))
        refuse(lowering, token,
               "a subscript cannot depend on an integral or its variables; for values between the "
               "elements, use a table: interp(x, XS, YS)");
    double cost = expr_cost(lowering->builder->graph, &check->offender, 1);
    /* Ten searches of the longest kind use up the work of lowering. */
    lowering->work_left -= cost / 100;
    if (cost > MOST_CHECK_COST || lowering->work_left < 0)
        refuse_at_limit(lowering, token,
                        "this subscript takes too many values to check; bound it with %% or with "
                        "min and max");
    if (has_failed(lowering))
        return;
    const struct data_scope *data = lowering->scope->data;
    gpuq_error *err = lowering->builder->err;
    lower_check(lowering,
                uses & EXPR_USES_SWEPT ? data->defer_check(data->context, check, err)
                                       : subscript_check_run(lowering->evaluator, check, err),
                token);
}

static void check_subscript(struct lowering *lowering, const struct token *token, expr_id subscript,
                            expr_id exempt, struct subscript_check *check)
{
    lower_note_whole(lowering, subscript);
    if (has_failed(lowering) || is_surely_below(lowering, subscript, check->size))
        return;
    struct builder *builder = lowering->builder;
    check->offender =
        BUILD(builder, "where(c || (a == floor(a) && 0 <= a < b), -inf, where(a == -inf, nan, a))",
              subscript, build_real(builder, (double)check->size),
              exempt == EXPR_NONE ? build_real(builder, 0) : exempt);
    search_for_offender(lowering, token, check);
}

/* ---- The element ---- */

/* One element of an array that nothing else reads need not bring the whole array along. */
static expr_id read_element(struct lowering *lowering, const struct token *name, expr_id array,
                            expr_id position)
{
    const struct expr_scope *scope = lowering->scope;
    if (!expr_is_whole_array(lowering->builder->graph, array))
        return lower_element_of(lowering, name, array, position);
    uint32_t slot = node_at(lowering, array)->slot;
    const struct expr_array *whole = lower_array_in(lowering, slot);
    struct expr_node leaf = {.op = EXPR_ELEMENT};
    double place = is_known(node_at(lowering, position))
                       ? evaluate_real(lowering->evaluator, position, NULL)
                       : NAN;
    if (place >= 0 && place < (double)whole->count)
        lower_check(lowering,
                    scope->data->read_element(scope->data->context, slot, (uint64_t)place, &leaf,
                                              lowering->builder->err),
                    name);
    if (leaf.op != EXPR_ELEMENT)
        return build_node(lowering->builder, leaf);
    expr_id element = lower_element_of(lowering, name, array, position);
    if (scope->find_rows && whole->has_rounded)
        return refuse(lowering, name,
                      "'%s' holds integers beyond 2^53, which only a constant subscript reads "
                      "exactly; make an array of float(%s) with eval, and use that",
                      shown(name).text, shown(name).text);
    return element;
}

static bool has_subscript_for_each_axis(struct lowering *lowering, const struct syntax *name,
                                        const struct expr_array *array)
{
    unsigned count = (unsigned)syntax_count(name->children);
    if (count != array->dims)
        refuse(lowering, name->token, "'%s' has the shape %s, so it takes %u subscript%s, not %u",
               shown(name->token).text, array_shape_words(array).text, array->dims,
               array->dims == 1 ? "" : "s", count);
    return count == array->dims;
}

expr_id lower_checked_element(struct lowering *lowering, const struct syntax *name, expr_id array,
                              expr_id first, expr_id exempt)
{
    struct builder *builder = lowering->builder;
    const struct expr_array *form = lower_shape_of(lowering, name->token, array);
    if (!form || !has_subscript_for_each_axis(lowering, name, form))
        return EXPR_NONE;
    struct subscript_check check = {.dims = form->dims};
    (void)snprintf(check.name, sizeof check.name, "%s", shown(name->token).text);
    expr_id position = first;
    for (const struct syntax *node = name->children; node; node = node->next, check.axis++) {
        expr_id subscript = check.axis ? lower_node(lowering, node) : first;
        check.size = form->shape[check.axis];
        check_subscript(lowering, node->token, subscript, exempt, &check);
        if (check.axis)
            position = build_binary(builder, EXPR_ADD,
                                    build_binary(builder, EXPR_MULTIPLY, position,
                                                 build_real(builder, (double)check.size)),
                                    subscript);
    }
    return has_failed(lowering) ? EXPR_NONE : read_element(lowering, name->token, array, position);
}

/* Calls of functions and reducers. */
#include "daemon/formula/syntax/parser.h"

#include <math.h>
#include <string.h>

#include "daemon/formula/functions/special.cuh"

/* What a name before "(" stands for. */
struct callee {
    const char *name;
    enum expr_op op;
    unsigned which; /* the function or the reducer */
    unsigned arity;
    bool skips_nan;
    const char *parameters; /* for messages, where they are not obvious */
};

static const struct callee other_callees[] = {
    {"ln", EXPR_CALL, FUNCTION_LOG, 1, false, NULL},
    {"pow", EXPR_POWER, 0, 2, false, NULL},
    {"mod", EXPR_MODULO, 0, 2, false, NULL},
    {"where", EXPR_WHERE, 0, 3, false, "condition, a, b"},
    {"interp", EXPR_INTERP, 0, 3, false, "x, XS, YS"},
    {"sum", EXPR_REDUCE, REDUCER_SUM, 1, false, NULL},
    {"prod", EXPR_REDUCE, REDUCER_PROD, 1, false, NULL},
    {"mean", EXPR_REDUCE, REDUCER_MEAN, 1, false, NULL},
    {"var", EXPR_REDUCE, REDUCER_VAR, 1, false, NULL},
    {"std", EXPR_REDUCE, REDUCER_STD, 1, false, NULL},
    {"min", EXPR_REDUCE, REDUCER_MIN, 1, false, NULL},
    {"max", EXPR_REDUCE, REDUCER_MAX, 1, false, NULL},
    {"argmin", EXPR_REDUCE, REDUCER_ARGMIN, 1, false, NULL},
    {"argmax", EXPR_REDUCE, REDUCER_ARGMAX, 1, false, NULL},
    {"count", EXPR_REDUCE, REDUCER_COUNT, 1, false, NULL},
    {"any", EXPR_REDUCE, REDUCER_ANY, 1, false, NULL},
    {"all", EXPR_REDUCE, REDUCER_ALL, 1, false, NULL},
    {"norm", EXPR_REDUCE, REDUCER_NORM, 1, false, NULL},
    {"median", EXPR_REDUCE, REDUCER_MEDIAN, 1, false, NULL},
    {"quantile", EXPR_REDUCE, REDUCER_QUANTILE, 2, false, "x, q"},
    {"hist", EXPR_REDUCE, REDUCER_HIST, 4, false, "x, lo, hi, bins"},
    {"nansum", EXPR_REDUCE, REDUCER_SUM, 1, true, NULL},
    {"nanmean", EXPR_REDUCE, REDUCER_MEAN, 1, true, NULL},
    {"nanvar", EXPR_REDUCE, REDUCER_VAR, 1, true, NULL},
    {"nanstd", EXPR_REDUCE, REDUCER_STD, 1, true, NULL},
    {"nanmin", EXPR_REDUCE, REDUCER_MIN, 1, true, NULL},
    {"nanmax", EXPR_REDUCE, REDUCER_MAX, 1, true, NULL},
    {"nanmedian", EXPR_REDUCE, REDUCER_MEDIAN, 1, true, NULL},
};

static bool find_other_callee(const struct token *name, struct callee *out)
{
    for (size_t i = 0; i < COUNT_OF(other_callees); i++) {
        if (token_is(name, other_callees[i].name)) {
            *out = other_callees[i];
            return true;
        }
    }
    return false;
}

static bool find_function(const struct token *name, struct callee *out)
{
    for (unsigned i = 0; i < expr_function_count; i++) {
        const struct expr_function_info *function = &expr_functions[i];
        if (token_is(name, function->name)) {
            *out = (struct callee){function->name, EXPR_CALL, i, function->arity, false, NULL};
            return true;
        }
    }
    return false;
}

bool is_function_name(const struct token *name)
{
    struct callee callee;
    return find_function(name, &callee) || find_other_callee(name, &callee);
}

static expr_id refuse_unknown_function(struct parser *parser, const struct token *name)
{
    if (is_known_value(parser, name))
        return fail(parser, name, "'%s' is not a function; to multiply, write %s*(...)",
                    shown(name).text, shown(name).text);
    char wanted[MAX_NAME_BYTES + 1];
    copy_name(name, wanted);
    struct suggestion nearest = {.wanted = wanted};
    for (unsigned i = 0; i < expr_function_count; i++)
        suggestion_offer(&nearest, expr_functions[i].name);
    for (size_t i = 0; i < COUNT_OF(other_callees); i++)
        if (other_callees[i].op != EXPR_REDUCE || parser->scope->wants_reducers)
            suggestion_offer(&nearest, other_callees[i].name);
    if (!nearest.best[0])
        return fail(parser, name, "unknown function '%s'", shown(name).text);
    return fail(parser, name, "unknown function '%s'; did you mean '%s'?", shown(name).text,
                nearest.best);
}

static bool takes_any_number(const struct callee *callee)
{
    return callee->op == EXPR_CALL &&
           (callee->which == FUNCTION_MIN || callee->which == FUNCTION_MAX ||
            callee->which == FUNCTION_HYPOT);
}

static expr_id refuse_arity(struct parser *parser, const struct token *name,
                            const struct callee *callee, size_t given)
{
    if (callee->parameters)
        return fail(parser, name, "%s takes %u arguments (%s), not %zu", callee->name,
                    callee->arity, callee->parameters, given);
    return fail(parser, name, "%s takes %u%s argument%s, not %zu", callee->name, callee->arity,
                takes_any_number(callee) ? " or more" : "", callee->arity == 1 ? "" : "s", given);
}

/* Reads "(...)" into the node's operands, and where each starts. */
static bool parse_arguments(struct parser *parser, const struct token *name,
                            const struct callee *callee, struct expr_node *node,
                            const struct token *starts[MAX_OPERANDS])
{
    for (int i = 0; i < MAX_OPERANDS; i++) {
        *operand_place(node, i) = EXPR_NONE;
        starts[i] = name;
    }
    const struct token *opening = parser->next++;
    size_t count = 0;
    for (bool more = parser->next->kind != ')'; more; more = accept_token(parser, ',')) {
        if (count == 2 && takes_any_number(callee)) {
            node->a = build_call(&parser->builder, callee->which, node->a, node->b);
            count = 1;
        }
        const struct token *start = parser->next;
        expr_id argument = parse_block(parser);
        if (count < MAX_OPERANDS) {
            *operand_place(node, (int)count) = argument;
            starts[count] = start;
        }
        count++;
    }
    bool counts_rows = callee->op == EXPR_REDUCE && callee->which == REDUCER_COUNT && count == 0;
    if (expect_token(parser, ')', opening) && count != callee->arity && !counts_rows)
        refuse_arity(parser, name, callee, count);
    return !has_failed(parser);
}

static expr_id parse_function(struct parser *parser, const struct token *name,
                              const struct callee *callee)
{
    struct expr_node node = {.op = callee->op, .function = callee->which};
    const struct token *starts[MAX_OPERANDS];
    if (!parse_arguments(parser, name, callee, &node, starts))
        return EXPR_NONE;
    const struct expr_node *first = node_at(parser, node.a);
    if ((is_call(&node, FUNCTION_JN) || is_call(&node, FUNCTION_YN)) && first->op == EXPR_NUMBER &&
        !special_is_order(first->number))
        return fail(parser, starts[0],
                    "the order in %s(n, x) must be a whole number from -%d to %d", callee->name,
                    SPECIAL_MAX_ORDER, SPECIAL_MAX_ORDER);
    return build_node(&parser->builder, node);
}

static expr_id parse_reducer(struct parser *parser, const struct token *name,
                             const struct callee *callee)
{
    if (!parser->scope->wants_reducers && (token_is(name, "sum") || token_is(name, "prod")))
        return fail(parser, name,
                    "%s(x) is a reducer, which cannot be used here; a loop is "
                    "written %s(i=1:n, ...)",
                    callee->name, callee->name);
    if (!parser->scope->wants_reducers)
        return fail(parser, name, "%s is a reducer, which cannot be used here", callee->name);

    struct expr_node node = {
        .op = EXPR_REDUCE, .reducer = callee->which, .skips_nan = callee->skips_nan};
    const struct token *starts[MAX_OPERANDS];
    parser->open_reducers++;
    bool is_read = parse_arguments(parser, name, callee, &node, starts);
    parser->open_reducers--;

    for (int i = 0; is_read && i < MAX_OPERANDS && operand_of(&node, i) != EXPR_NONE; i++) {
        const struct expr_node *operand = node_at(parser, operand_of(&node, i));
        if (i == 0 && (operand->uses & EXPR_USES_REDUCER))
            return fail(parser, starts[i],
                        "a reducer cannot be used inside %s; ask for it first, and pass the result "
                        "as a parameter",
                        callee->name);
        if (i > 0 && (operand->uses & EXPR_USES_VARIABLE))
            return fail(parser, starts[i], "this argument of %s(%s) must be the same for all rows",
                        callee->name, callee->parameters);
        if (operand->free_indices)
            return demand_unrolling(parser, operand->free_indices, name);
    }
    return build_node(&parser->builder, node);
}

static expr_id add_interp(struct parser *parser, expr_id x, const struct token *xs,
                          const struct token *ys)
{
    char xs_name[MAX_NAME_BYTES + 1], ys_name[MAX_NAME_BYTES + 1];
    copy_name(xs, xs_name);
    copy_name(ys, ys_name);
    /* After y = log(y), the table would still be y as it was. */
    const struct token *defined = is_defined(parser, xs_name)   ? xs
                                  : is_defined(parser, ys_name) ? ys
                                                                : NULL;
    if (defined)
        return fail(parser, defined,
                    "'%s' is a definition, and interp needs an array: make one with eval, or "
                    "rename the definition",
                    shown(defined).text);
    struct expr_node node = {.op = EXPR_INTERP, .a = x};
    const struct expr_scope *scope = parser->scope;
    gpuq_error *err = parser->builder.err;
    parser_check(parser, scope->find_table(scope->context, xs_name, ys_name, &node.slot, err), xs);
    return build_node(&parser->builder, node);
}

static expr_id parse_interp(struct parser *parser, const struct token *name)
{
    if (!parser->scope->find_table)
        return fail(parser, name, "interp cannot be used here");
    parser->next++;
    expr_id x = parse_block(parser);
    const struct token *rest = parser->next;
    static const int wanted[] = {',', TOKEN_NAME, ',', TOKEN_NAME, ')'};
    for (size_t i = 0; i < COUNT_OF(wanted); i++)
        if (!accept_token(parser, wanted[i]))
            return fail(parser, parser->next,
                        "interp takes a value and the names of two arrays: interp(x, XS, YS)");
    return add_interp(parser, x, rest + 1, rest + 3);
}

expr_id parse_call(struct parser *parser, const struct token *name)
{
    struct callee callee;
    if (find_function(name, &callee)) {
        /* min(x) is a reducer, and min(x, y) is not. */
        if (takes_any_number(&callee) && parser->scope->wants_reducers && !parser->next->has_comma)
            find_other_callee(name, &callee);
    } else if (!find_other_callee(name, &callee)) {
        return refuse_unknown_function(parser, name);
    }
    if (callee.op == EXPR_REDUCE)
        return parse_reducer(parser, name, &callee);
    return callee.op == EXPR_INTERP ? parse_interp(parser, name)
                                    : parse_function(parser, name, &callee);
}

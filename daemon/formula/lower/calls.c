/* What a call means, and calls of built-in functions. */
#include "daemon/formula/functions/functions.h"
#include "daemon/formula/lower/data.h"
#include "daemon/formula/lower/diff.h"

#include <stdio.h>
#include <string.h>

/* Those of the families, and then those of complex numbers. */
static const struct function *find_function(const char *name, bool takes_internal)
{
    const struct function *function = function_named(name);
    for (size_t i = 0; !function && lower_complex_function_at(i); i++)
        if (strcmp(lower_complex_function_at(i)->name, name) == 0)
            function = lower_complex_function_at(i);
    return function && (takes_internal || !function->is_internal) ? function : NULL;
}

bool lower_is_callable(const char *name)
{
    return find_function(name, false) || lower_is_reducer(name) || lower_is_table(name) ||
           strcmp(name, "diff") == 0;
}

static void offer_all(const struct function *(*at)(size_t number), struct suggestion *nearest)
{
    for (size_t i = 0; at(i); i++)
        if (!at(i)->is_internal)
            suggestion_offer(nearest, at(i)->name);
}

void lower_offer_functions(const struct lowering *lowering, struct suggestion *nearest)
{
    struct pacer *pacer = &lowering->builder->graph->pacer;
    for (uint32_t i = 0; i < lowering->binding_count && !pacer_has_failed(pacer); i++) {
        pacer_count(pacer, SUGGESTION_WORK);
        if (lowering->bindings[i].function)
            suggestion_offer(nearest, token_name(&lowering->bindings[i].name).text);
    }
    offer_all(function_at, nearest);
    offer_all(lower_complex_function_at, nearest);
    lower_offer_tables(nearest);
    lower_offer_reducers(lowering, nearest);
    suggestion_offer(nearest, "diff");
    suggestion_offer(nearest, "integral");
    suggestion_offer(nearest, "vector");
}

static bool is_defined_later(const struct lowering *lowering, const char *name)
{
    for (uint32_t i = 0; i < lowering->binding_count; i++)
        if (lowering->bindings[i].function && token_is(&lowering->bindings[i].name, name))
            return true;
    return false;
}

static expr_id refuse_unknown(struct lowering *lowering, const struct token *token,
                              const char *name)
{
    expr_id value = lower_look_up(lowering, token, name);
    if (is_array_valued(lowering, value) || lower_length(lowering, value) > 0)
        return refuse(lowering, token, "'%s' is not a function; an element is written %s[...]",
                      shown(token).text, shown(token).text);
    if (value != EXPR_NONE || lower_binding_named(lowering, name, false) != NO_BINDING)
        return refuse(lowering, token, "'%s' is not a function; to multiply, write %s*(...)",
                      shown(token).text, shown(token).text);
    if (is_defined_later(lowering, name))
        return refuse(lowering, token,
                      "'%s' is not defined yet: a function may call only those before it, so there "
                      "is no recursion",
                      shown(token).text);
    return lower_refuse_function(lowering, token);
}

/* The message names the parameters if there are `many` or more, and so they are not obvious. */
static bool check_count(struct lowering *lowering, const struct syntax *call,
                        const char *const *parameters, bool takes_more, size_t many)
{
    size_t count = syntax_count(call->children), wanted = 0;
    while (parameters[wanted])
        wanted++;
    if (count == wanted || (takes_more && count > wanted))
        return true;
    char list[64] = "";
    for (size_t i = 0; i < wanted && wanted >= many; i++)
        (void)snprintf(list + strlen(list), sizeof list - strlen(list), "%s%s%s", i ? ", " : " (",
                       parameters[i], i + 1 == wanted ? ")" : "");
    refuse(lowering, call->token, "%s takes %zu%s argument%s%s, not %zu", shown(call->token).text,
           wanted, takes_more ? " or more" : "", wanted == 1 ? "" : "s", list, count);
    return false;
}

bool lower_arguments(struct lowering *lowering, const struct syntax *call,
                     const char *const *parameters, bool takes_more, struct expr_node *node)
{
    bool is_reducer = node->op == EXPR_REDUCE;
    if (!check_count(lowering, call, parameters, takes_more, is_reducer ? 2 : 3))
        return false;
    size_t count = 0;
    for (const struct syntax *argument = call->children; argument; argument = argument->next) {
        if (takes_more && count == 2) {
            node->a = lower_apply(lowering, call->token, *node);
            count = 1;
        }
        node->operands[count++] = (is_reducer ? lower_node : lower_value)(lowering, argument);
    }
    return !has_failed(lowering);
}

bool lower_check_order(struct lowering *lowering, const struct token *token,
                       const struct expr_node *call)
{
    const struct function *function = call->function;
    const struct expr_node *order = node_at(lowering, call->a);
    if (function->max_order > 0 && !function->definition && order->op == EXPR_NUMBER &&
        (fabs(order->number) > function->max_order || order->number != floor(order->number)))
        refuse(lowering, token + 2 /* its first argument */,
               "the order in %s(n, x) must be a whole number from -%u to %u", function->name,
               function->max_order, function->max_order);
    return !has_failed(lowering);
}

/* In the daemon's own formulas, a branch that is never taken is never built. */
static const struct syntax *decided_branch(struct lowering *lowering, const struct syntax *where)
{
    expr_id condition = lower_node(lowering, where->children);
    if (has_failed(lowering) || node_at(lowering, condition)->op != EXPR_NUMBER)
        return NULL;
    const struct syntax *then = where->children->next;
    return node_at(lowering, condition)->number != 0 ? then : then->next;
}

static expr_id lower_function(struct lowering *lowering, const struct syntax *call,
                              const struct function *function)
{
    const struct syntax *branch = function->op == EXPR_WHERE && lowering->is_expanding
                                      ? decided_branch(lowering, call)
                                      : NULL;
    if (branch)
        return lower_value(lowering, branch);
    struct expr_node node = {.op = function->op ? function->op : EXPR_CALL,
                             .function = function->op ? NULL : function};
    if (!lower_arguments(lowering, call, function->parameters, function->takes_more, &node))
        return EXPR_NONE;
    return lower_apply(lowering, call->token, node);
}

/* len of a name that is defined as a list; or else 0. */
static unsigned length_of_list(struct lowering *lowering, const struct syntax *call)
{
    const struct syntax *name = call->children;
    if (!token_is(call->token, "len") || !name || name->kind != SYNTAX_NAME || name->children ||
        name->next)
        return 0;
    return lower_length(lowering, lower_find_binding(lowering, token_name(name->token).text));
}

expr_id lower_call(struct lowering *lowering, const struct syntax *call)
{
    const struct name_text name = token_name(call->token);
    uint32_t defined = lower_binding_named(lowering, name.text, true);
    if (defined != NO_BINDING)
        return lower_defined_call(lowering, call, defined);
    if (lowering->scope && strcmp(name.text, "diff") == 0)
        return lower_diff(lowering, call);
    unsigned length = length_of_list(lowering, call);
    if (length > 0)
        return build_integer(lowering->builder, int128_from_i64(length));
    const struct function *function = find_function(name.text, !lowering->scope);
    if (lower_is_reducer(name.text) && (!function || lower_takes_for_reducer(lowering, call)))
        return lower_reducer(lowering, call);
    if (function)
        return lower_function(lowering, call, function);
    return lower_is_table(name.text) ? lower_table(lowering, call)
                                     : refuse_unknown(lowering, call->token, name.text);
}

void lower_check_built_in_call(struct lowering *lowering, const struct syntax *call)
{
    const struct name_text name = token_name(call->token);
    const struct function *function = find_function(name.text, !lowering->scope);
    if (function && !lower_is_reducer(name.text))
        check_count(lowering, call, function->parameters, function->takes_more, 3);
    else if (!lower_is_callable(name.text))
        refuse_unknown(lowering, call->token, name.text);
}

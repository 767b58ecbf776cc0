/* Equal subexpressions are one node, so in g(t) = diff(x*t, t); g(x) nothing would tell t from x,
 * and in g(2) nothing would be left of t. So the value of a name that a diff may ask for is wrapped
 * in a tag, until the whole formula is lowered. So is each argument of a function with a diff in
 * its body, which that diff holds fixed. */
#include "daemon/formula/lower/diff.h"

#include "daemon/formula/lower/data.h"
#include "daemon/formula/passes/derivative.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_DIFF_NAMES = 256,
    MOST_NOTED_NODES = 64, /* of one bound or subscript */
};

struct diff_names {
    const char *text; /* of the formula: a tag is known by where its name stands in that */
    size_t count;
    const struct token *items[MOST_DIFF_NAMES];
};

static bool is_diff(const struct syntax *node)
{
    return node->kind == SYNTAX_CALL && token_is(node->token, "diff");
}

static bool is_asked_for(const struct lowering *lowering, const struct token *name)
{
    const struct diff_names *names = lowering->diff_names;
    graph_pace(lowering->builder->graph, NODE_WORK * names->count);
    for (size_t i = 0; i < names->count; i++)
        if (token_is(names->items[i], token_name(name).text))
            return true;
    return false;
}

static void note_names(struct lowering *lowering, const struct syntax *node)
{
    struct diff_names *names = lowering->diff_names;
    graph_pace(lowering->builder->graph, NODE_WORK);
    const struct syntax *name = is_diff(node) && node->children ? node->children->next : NULL;
    if (name && name->kind == SYNTAX_NAME && !is_asked_for(lowering, name->token)) {
        if (names->count < MOST_DIFF_NAMES)
            names->items[names->count++] = name->token;
        else
            refuse_at_limit(lowering, name->token,
                            "diff is taken in too many names: the limit is %d", MOST_DIFF_NAMES);
    }
    for (const struct syntax *child = node->children; child; child = child->next)
        note_names(lowering, child);
}

void lower_find_diffs(struct lowering *lowering, const struct syntax_tree *tree)
{
    const struct token *token = tree->tokens, *end = token + tree->token_count;
    while (token < end && !(token->length == strlen("diff") && token_is(token, "diff")))
        token++;
    if (token == end)
        return;
    if (!(lowering->diff_names = calloc(1, sizeof *lowering->diff_names))) {
        lower_check(lowering, error_no_memory(lowering->builder->err, "a formula"), NULL);
        return;
    }
    lowering->diff_names->text = tree->tokens->text;
    note_names(lowering, tree->root);
}

static expr_id without_tags(struct builder *builder, expr_id root)
{
    bool *reached = NULL;
    expr_id *images = calloc((size_t)root + 1, sizeof *images);
    builder->status = images
                          ? graph_reach(builder->graph, &root, 1, REACH_ALL, &reached, builder->err)
                          : error_no_memory(builder->err, "a formula");
    for (expr_id id = 0; reached && id <= root && builder->status == GPUQ_OK; id++) {
        if (!reached[id])
            continue;
        struct expr_node node = *expr_node(builder->graph, id);
        for (int i = 0; i < MAX_OPERANDS; i++)
            node.operands[i] = node.operands[i] == EXPR_NONE ? EXPR_NONE : images[node.operands[i]];
        images[id] = expr_is_tag(&node) ? node.a : build_node(builder, node);
    }
    expr_id image = reached && builder->status == GPUQ_OK ? images[root] : EXPR_NONE;
    free(reached);
    free(images);
    return image;
}

expr_id lower_end_diffs(struct lowering *lowering, expr_id root)
{
    bool has_tags = lowering->diff_names && !has_failed(lowering);
    free(lowering->diff_names);
    return has_tags ? without_tags(lowering->builder, root) : root;
}

/* ---- Tags ---- */

enum tag_kind {
    TAG_OF_DEFINITION,
    TAG_OF_ARGUMENT,
    TAG_OF_IMAGINARY_ARGUMENT,
    TAG_KINDS,
};

static uint32_t tag_slot(const struct lowering *lowering, const struct token *name,
                         enum tag_kind kind)
{
    return 1 + TAG_KINDS * (uint32_t)(name->text - lowering->diff_names->text) + kind;
}

struct tagging {
    struct lowering *lowering;
    const struct token *name;
    enum tag_kind kind;
    bool is_imaginary; /* the part in hand */
};

static expr_id tag_part(void *context, enum expr_op combine, expr_id part)
{
    (void)combine;
    struct tagging *t = context;
    bool is_imaginary = t->is_imaginary;
    t->is_imaginary = true;
    if (has_failed(t->lowering))
        return EXPR_NONE;
    const struct expr_node *node = node_at(t->lowering, part);
    bool is_held = t->kind == TAG_OF_ARGUMENT && node->op != EXPR_NUMBER && !expr_is_integer(node);
    if (!is_held && (is_imaginary || !is_asked_for(t->lowering, t->name)))
        return part;
    uint32_t slot =
        tag_slot(t->lowering, t->name, is_imaginary ? TAG_OF_IMAGINARY_ARGUMENT : t->kind);
    return build_node(t->lowering->builder,
                      (struct expr_node){.op = EXPR_FLOAT, .a = part, .slot = slot});
}

static expr_id tagged(struct lowering *lowering, const struct token *name, enum tag_kind kind,
                      expr_id value)
{
    if (value == EXPR_NONE || has_failed(lowering) || lower_length(lowering, value) > 0 ||
        (kind == TAG_OF_DEFINITION && !is_asked_for(lowering, name)))
        return value;
    return lower_fold(lowering, name, EXPR_ADD, value, tag_part,
                      &(struct tagging){lowering, name, kind, false});
}

expr_id lower_tag_definition(struct lowering *lowering, const struct token *name, expr_id value)
{
    return lowering->diff_names ? tagged(lowering, name, TAG_OF_DEFINITION, value) : value;
}

static bool has_diff(const struct lowering *lowering, const struct syntax *node)
{
    graph_pace(lowering->builder->graph, NODE_WORK);
    for (const struct syntax *child = node->children; child; child = child->next)
        if (has_diff(lowering, child))
            return true;
    return is_diff(node);
}

expr_id lower_tag_argument(struct lowering *lowering, const struct token *name, expr_id value,
                           const struct syntax *body)
{
    return lowering->diff_names && has_diff(lowering, body)
               ? tagged(lowering, name, TAG_OF_ARGUMENT, value)
               : value;
}

/* ---- Whole numbers ---- */

static void note_whole(struct expr_graph *graph, expr_id id, int *nodes_left)
{
    struct expr_node *node = &graph->nodes[id];
    if (node->type == TYPE_BOOL || node->op == EXPR_CALL || node->op == EXPR_BINDER ||
        node->op == EXPR_PICK || node->op == EXPR_ELEMENT || --*nodes_left < 0)
        return;
    node->must_be_whole |= node->op == EXPR_PARAMETER || expr_is_tag(node);
    for (int i = node->op == EXPR_WHERE; i < MAX_OPERANDS && node->operands[i] != EXPR_NONE; i++)
        note_whole(graph, node->operands[i], nodes_left);
}

void lower_note_whole(struct lowering *lowering, expr_id value)
{
    if (!has_failed(lowering))
        note_whole(lowering->builder->graph, value, &(int){MOST_NOTED_NODES});
}

/* ---- The call ---- */

/* Of a complex value, the real part: along it, an analytic function has its complex derivative. */
static expr_id lower_target(struct lowering *lowering, const struct syntax *name)
{
    if (name->kind != SYNTAX_NAME)
        return refuse(lowering, name->token, "diff needs a name here, such as that of a parameter");
    expr_id target = lower_value(lowering, name);
    if (is_complex(lowering, target))
        target = node_at(lowering, target)->a;
    if (has_failed(lowering))
        return EXPR_NONE;
    const struct expr_node *node = node_at(lowering, target);
    if (node->op == EXPR_PICK)
        return lower_demand_unrolling(lowering, node->free_indices, name->token);
    if (node->must_be_whole)
        return refuse(lowering, name->token,
                      "'%s' bounds a loop or is a subscript, so there is no derivative in it",
                      shown(name->token).text);
    if (node->op != EXPR_VARIABLE && node->op != EXPR_PARAMETER && !expr_is_tag(node))
        return refuse(lowering, name->token,
                      "diff is taken in a variable, a parameter, a function's argument or a "
                      "definition of one number, and '%s' is none of those",
                      shown(name->token).text);
    return target;
}

static void hold_if_argument(struct lowering *lowering, struct derivation *derivation,
                             const struct token *name, expr_id value, expr_id target)
{
    const struct expr_node node = *node_at(lowering, value);
    if (node.op == EXPR_COMPLEX) {
        hold_if_argument(lowering, derivation, name, node.a, target);
        hold_if_argument(lowering, derivation, name, node.b, target);
    } else if (expr_is_tag(&node) && value != target &&
               (node.slot == tag_slot(lowering, name, TAG_OF_ARGUMENT) ||
                node.slot == tag_slot(lowering, name, TAG_OF_IMAGINARY_ARGUMENT))) {
        derivation_seed(derivation, value, EXPR_NONE);
    }
}

struct diff_call {
    struct lowering *lowering;
    struct derivation derivation;
    bool is_zero;
};

static expr_id differentiate(void *context, enum expr_op combine, expr_id term)
{
    (void)combine;
    struct diff_call *call = context;
    struct builder *builder = call->lowering->builder;
    expr_id derivative = derivation_of(&call->derivation, term);
    call->is_zero &= derivative == EXPR_NONE;
    derivative = derivative_or_zero(builder, derivative);
    return !has_failed(call->lowering) && expr_is_integer(node_at(call->lowering, derivative))
               ? build_unary(builder, EXPR_FLOAT, derivative)
               : derivative;
}

static expr_id take_derivative(struct lowering *lowering, const struct token *token, expr_id value,
                               expr_id target, bool holds_arguments, bool *is_zero)
{
    struct diff_call call = {
        lowering, {lowering->builder, .tables = lowering->evaluator->tables}, true};
    derivation_seed(&call.derivation, target, build_real(lowering->builder, 1));
    for (uint32_t i = 0; i < lowering->binding_count && holds_arguments; i++)
        if (lowering->bindings[i].value != EXPR_NONE)
            hold_if_argument(lowering, &call.derivation, &lowering->bindings[i].name,
                             lowering->bindings[i].value, target);
    expr_id derivative = lower_fold(lowering, token, EXPR_ADD, value, differentiate, &call);
    derivation_release(&call.derivation);
    lowering->visits_left -= (double)call.derivation.room / 256; /* what clearing those takes */
    *is_zero = call.is_zero;
    return derivative;
}

expr_id lower_diff(struct lowering *lowering, const struct syntax *call)
{
    if (syntax_count(call->children) != 2)
        return refuse(lowering, call->token,
                      "diff takes a formula and a name, as in diff(x^a, a); for a second "
                      "derivative, write diff(diff(x^a, a), a)");
    const struct syntax *name = call->children->next;
    expr_id value = lower_value(lowering, call->children);
    expr_id target = lower_target(lowering, name);
    if (has_failed(lowering))
        return EXPR_NONE;
    bool is_zero, is_zero_anyway = true;
    expr_id derivative = take_derivative(lowering, call->token, value, target, true, &is_zero);
    if (is_zero)
        take_derivative(lowering, call->token, value, target, false, &is_zero_anyway);
    /* D(u) = diff(u, x); D(x^2) */
    if (!is_zero_anyway)
        return refuse(lowering, call->token,
                      "a function's arguments are numbers, which do not move with '%s', so this "
                      "would be zero; take diff where the argument's formula is written",
                      shown(name->token).text);
    return lower_keep_shape(lowering, call->token, value, derivative);
}

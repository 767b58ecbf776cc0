#include "daemon/formula/emit/describe.h"

#include "daemon/formula/eval/evaluate.h"
#include "daemon/formula/functions/functions.h"
#include "daemon/formula/tables/tables.h"

enum {
    MOST_DEPTH = 8,
    MOST_INTEGRAL_BYTES = 64,
};

enum tightness {
    OF_ARGUMENT,
    OF_LOGIC,
    OF_COMPARISON,
    OF_SUM,
    OF_PRODUCT,
    OF_PREFIX,
    OF_POWER,
    OF_CALL,
};

/* An operator, or with OF_CALL a function. */
static const struct spelling {
    const char *text;
    enum tightness tightness;
} spellings[EXPR_LIST + 1] = {
    [EXPR_NEGATE] = {"-", OF_PREFIX},
    [EXPR_ABS] = {"abs", OF_CALL},
    [EXPR_FLOAT] = {"float", OF_CALL},
    [EXPR_NOT] = {"!", OF_PREFIX},
    [EXPR_IS_NAN] = {"isnan", OF_CALL},
    [EXPR_LESS] = {" < ", OF_COMPARISON},
    [EXPR_LESS_EQUAL] = {" <= ", OF_COMPARISON},
    [EXPR_EQUAL] = {" == ", OF_COMPARISON},
    [EXPR_NOT_EQUAL] = {" != ", OF_COMPARISON},
    [EXPR_AND] = {" && ", OF_LOGIC},
    [EXPR_OR] = {" || ", OF_LOGIC},
    [EXPR_ADD] = {" + ", OF_SUM},
    [EXPR_SUBTRACT] = {" - ", OF_SUM},
    [EXPR_MULTIPLY] = {"*", OF_PRODUCT},
    [EXPR_DIVIDE] = {"/", OF_PRODUCT},
    [EXPR_MODULO] = {"%", OF_PRODUCT},
    [EXPR_POWER] = {"^", OF_POWER},
    [EXPR_MIN] = {"min", OF_CALL},
    [EXPR_MAX] = {"max", OF_CALL},
    [EXPR_WHERE] = {"where", OF_CALL},
};

struct describer {
    const struct expr_graph *graph;
    const struct leaf_names *names;
    struct text *out;
    /* The innermost integral whose body this is, and the describer outside that. */
    const struct expr_node *integral;
    const struct describer *outer;
};

static void describe_leaf(const struct describer *d, const struct expr_node *leaf,
                          enum tightness least)
{
    const char *name = leaf->op == EXPR_NUMBER ? NULL : d->names->name_of(d->names->context, leaf);
    double value = leaf->op == EXPR_PARAMETER ? d->names->parameters[leaf->slot] : leaf->number;
    if (name)
        text_add(d->out, name);
    else
        text_printf(d->out, value < 0 && least > OF_SUM ? "(%.12g)" : "%.12g", value);
}

static void describe(const struct describer *d, expr_id id, enum tightness least, int depth);

static void describe_integral(const struct describer *d, const struct expr_node *node, int depth)
{
    text_printf(d->out, "integral(%s=", node->index_name);
    describe(d, node->b, OF_ARGUMENT, depth);
    text_add(d->out, ":");
    describe(d, node->c, OF_ARGUMENT, depth);
    text_add(d->out, ", ");
    describe(&(struct describer){d->graph, d->names, d->out, node, d}, node->a, OF_ARGUMENT, depth);
    text_add(d->out, ")");
}

static const char *name_of_index(const struct describer *d, const struct expr_node *index)
{
    while (d->integral && d->integral->slot != index->slot)
        d = d->outer;
    return d->integral ? d->integral->index_name : "...";
}

static void describe(const struct describer *d, expr_id id, enum tightness least, int depth)
{
    const struct expr_node *node = expr_node(d->graph, id);
    struct spelling its = node->op == EXPR_CALL ? (struct spelling){node->function->name, OF_CALL}
                          : node->op == EXPR_INTERP
                              ? (struct spelling){table_function_name(node), OF_CALL}
                              : spellings[node->op];
    if (node->is_seamless) {
        describe(d, node->c, least, depth);
    } else if (node->op <= EXPR_PARAMETER) {
        describe_leaf(d, node, least);
    } else if (node->op == EXPR_INDEX) {
        text_add(d->out, name_of_index(d, node));
    } else if (expr_is_integral(node) && depth > 0) {
        describe_integral(d, node, depth - 1);
    } else if (node->op == EXPR_BINDER && !expr_is_integral(node)) {
        text_add(d->out, node->combine == EXPR_ADD        ? "sum(...)"
                         : node->combine == EXPR_MULTIPLY ? "prod(...)"
                         : node->combine == EXPR_MIN      ? "min(...)"
                                                          : "max(...)");
    } else if (depth == 0 || !its.text) {
        text_add(d->out, "...");
    } else if (its.tightness == OF_CALL) {
        text_add(d->out, its.text);
        for (int i = 0; node->operands[i] != EXPR_NONE; i++) {
            text_add(d->out, i == 0 ? "(" : ", ");
            describe(d, node->operands[i], OF_ARGUMENT, depth - 1);
        }
        text_add(d->out, node->op == EXPR_INTERP ? ", ...)" : ")");
    } else {
        bool is_prefix = node->b == EXPR_NONE;
        text_add(d->out, its.tightness < least ? "(" : "");
        if (!is_prefix)
            describe(d, node->a, its.tightness + (node->op == EXPR_POWER), depth - 1);
        text_add(d->out, its.text);
        describe(d, is_prefix ? node->a : node->b, its.tightness + 1, depth - 1);
        text_add(d->out, its.tightness < least ? ")" : "");
    }
}

void expr_describe(const struct expr_graph *graph, expr_id root, const struct leaf_names *names,
                   size_t most_bytes, struct text *out)
{
    const size_t start = out->size;
    for (int depth = MOST_DEPTH; depth > 0; depth--) {
        out->size = start;
        describe(&(struct describer){graph, names, .out = out}, root, OF_ARGUMENT, depth);
        if (out->size - start <= most_bytes)
            return;
    }
}

void expr_describe_failure(const struct expr_graph *graph, const struct inner_failure *failure,
                           const struct leaf_names *names, const char *place, struct text *out)
{
    text_add(out, "the inner ");
    expr_describe(graph, failure->integral, names, MOST_INTEGRAL_BYTES, out);
    text_printf(out, " %s%s: %s", failure->has_value ? "misses the tolerance" : "fails", place,
                failure->is_mended
                    ? "it needs the full method, which only the method adaptive can call on"
                    : failure->why);
}

#include "daemon/integrate/analysis/terms.h"

#include "daemon/formula/functions/functions.h"
#include "daemon/formula/lower/lower.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

enum {
    MAX_DEPTH = 128,
    MAX_VISITS = 16384, /* shared nodes are visited once for each way to them */
    MAX_CROSS_TERMS = 8,
    MAX_GENTLE_POWER = 8,
};

struct rewriter {
    struct builder builder;
    bool *is_gentle; /* of each node up to the root */
    size_t known_nodes;
    unsigned visits;
    expr_id inner[MAX_INNER_TERMS];
    unsigned inner_count;
};

struct sum {
    expr_id terms[MAX_TERMS];
    unsigned count;
};

/* After a failure, which gives EXPR_NONE, all seems constant, so the rewriting runs out. */
static const struct expr_node *node_of(const struct rewriter *r, expr_id id)
{
    static const struct expr_node failed = {.op = EXPR_NUMBER};
    return id == EXPR_NONE ? &failed : expr_node(r->builder.graph, id);
}

static bool varies(const struct rewriter *r, expr_id id)
{
    return node_of(r, id)->variables != 0;
}

static bool is_gentle(const struct rewriter *r, expr_id id)
{
    return (size_t)id < r->known_nodes && r->is_gentle[id];
}

static bool keeps_size(const struct expr_node *node)
{
    return node->op == EXPR_NEGATE || node->op == EXPR_ABS || node->op == EXPR_FLOAT;
}

/* Polynomials and waves hide no narrow peak, so nothing is gained by taking them apart. */
static bool finds_gentle(const struct rewriter *r, expr_id id)
{
    const struct expr_node *node = node_of(r, id);
    if (!varies(r, id) || node->op == EXPR_VARIABLE)
        return true;
    if (node->op == EXPR_ADD || node->op == EXPR_SUBTRACT || node->op == EXPR_MULTIPLY)
        return is_gentle(r, node->a) && is_gentle(r, node->b);
    enum variation variation = node->op == EXPR_CALL ? node->function->variation : VARIES_SLOWLY;
    bool keeps_gentle =
        keeps_size(node) || variation == VARIES_GENTLY || variation == VARIES_AS_WAVE ||
        (node->op == EXPR_DIVIDE && !varies(r, node->b)) ||
        (node->op == EXPR_POWER && expr_is_number_in(node_of(r, node->b), 0, MAX_GENTLE_POWER));
    return keeps_gentle && is_gentle(r, node->a);
}

static bool has_room(struct rewriter *r, unsigned depth)
{
    return depth < MAX_DEPTH && r->visits++ < MAX_VISITS;
}

static bool may_descend(struct rewriter *r, expr_id id, unsigned depth)
{
    return has_room(r, depth) && varies(r, id) && !is_gentle(r, id);
}

/* ---- Splitting ---- */

static struct sum split(struct rewriter *r, expr_id id, unsigned depth);

static struct sum split_each(struct rewriter *r, struct expr_node outer, unsigned depth)
{
    struct sum sum = split(r, outer.a, depth);
    for (unsigned i = 0; i < sum.count; i++) {
        outer.a = sum.terms[i];
        sum.terms[i] = build_node(&r->builder, outer);
    }
    return sum;
}

static struct sum joined(struct sum a, struct sum b, expr_id whole)
{
    if (a.count + b.count > MAX_TERMS)
        return (struct sum){{whole}, 1};
    for (unsigned i = 0; i < b.count; i++)
        a.terms[a.count++] = b.terms[i];
    return a;
}

static struct sum multiplied(struct rewriter *r, struct sum a, struct sum b, expr_id whole)
{
    if (a.count > 1 && b.count > 1 && a.count * b.count > MAX_CROSS_TERMS)
        return (struct sum){{whole}, 1};
    struct sum product = {.count = 0};
    for (unsigned i = 0; i < a.count; i++)
        for (unsigned j = 0; j < b.count; j++)
            product.terms[product.count++] =
                build_binary(&r->builder, EXPR_MULTIPLY, a.terms[i], b.terms[j]);
    return product;
}

static struct sum split_where(struct rewriter *r, expr_id id, unsigned depth)
{
    struct expr_node node = *node_of(r, id);
    expr_id unmet = build_unary(&r->builder, EXPR_NOT, node.a);
    struct sum if_unmet = {{unmet}, 1};
    struct sum if_met = node_of(r, node.a)->op == EXPR_OR
                            ? split(r, node.a, depth)
                            : (struct sum){{build_unary(&r->builder, EXPR_NOT, unmet)}, 1};
    struct sum met_terms = multiplied(r, if_met, split(r, node.b, depth), id);
    return joined(met_terms, multiplied(r, if_unmet, split(r, node.c, depth), id), id);
}

static void note_inner_terms(struct rewriter *r, expr_id operand, unsigned depth)
{
    struct sum sum = split(r, operand, depth);
    for (unsigned i = 0; i < sum.count && r->inner_count < MAX_INNER_TERMS; i++) {
        bool is_new = varies(r, sum.terms[i]) && !is_gentle(r, sum.terms[i]);
        for (unsigned j = 0; j < r->inner_count; j++)
            is_new &= r->inner[j] != sum.terms[i];
        if (is_new)
            r->inner[r->inner_count++] = sum.terms[i];
    }
}

/* Terms whose sizes, added up, are large wherever the node's is. Signs are dropped. */
static struct sum split(struct rewriter *r, expr_id id, unsigned depth)
{
    struct expr_node node = *node_of(r, id);
    struct sum whole = {{id}, expr_is_number_in(node_of(r, id), 0, 0) ? 0 : 1};
    if (!may_descend(r, id, depth++))
        return whole;
    bool picks_one =
        (node.op == EXPR_MAX || node.op == EXPR_MIN) && varies(r, node.a) && varies(r, node.b);
    if (node.op == EXPR_ADD || node.op == EXPR_SUBTRACT || node.op == EXPR_OR || picks_one) {
        struct sum first = split(r, node.a, depth);
        return joined(first, split(r, node.b, depth), id);
    }
    if (node.op == EXPR_MULTIPLY) {
        struct sum first = split(r, node.a, depth);
        return multiplied(r, first, split(r, node.b, depth), id);
    }
    if (node.is_seamless)
        return whole;
    if (node.op == EXPR_WHERE)
        return split_where(r, id, depth);
    if (keeps_size(&node))
        return split(r, node.a, depth);
    bool is_function = node.op == EXPR_CALL || (node.op >= EXPR_POWER && node.op <= EXPR_MAX);
    if ((is_function || node.op == EXPR_DIVIDE) && node.b != EXPR_NONE)
        note_inner_terms(r, node.b, depth);
    if (node.op == EXPR_DIVIDE || expr_calls(&node, "sqrt") ||
        (node.op == EXPR_POWER && expr_is_number_in(node_of(r, node.b), 0, INFINITY)))
        return split_each(r, node, depth);
    if (is_function)
        note_inner_terms(r, node.a, depth);
    return whole;
}

/* ---- What guides a search ---- */

/* Of c + exp(a), with c positive, as a logistic step has it. Else EXPR_NONE. */
static expr_id log_of_step(struct rewriter *r, const struct expr_node *sum)
{
    expr_id level = varies(r, sum->a) ? sum->b : sum->a, rise = level == sum->a ? sum->b : sum->a;
    if (sum->op != EXPR_ADD || !expr_is_number_in(node_of(r, level), DBL_MIN, INFINITY) ||
        !expr_calls(node_of(r, rise), "exp"))
        return EXPR_NONE;
    return BUILD(&r->builder, "max(a, log(b)) + log1p(exp(-abs(a - log(b))))", node_of(r, rise)->a,
                 level);
}

static expr_id log_size(struct rewriter *r, expr_id id, bool keeps_noise, unsigned depth);

static bool has_exponential_factor(struct rewriter *r, expr_id id, unsigned depth)
{
    const struct expr_node node = *node_of(r, id);
    if (!may_descend(r, id, depth++))
        return false;
    if (node.op == EXPR_MULTIPLY || node.op == EXPR_DIVIDE)
        return has_exponential_factor(r, node.a, depth) || has_exponential_factor(r, node.b, depth);
    return expr_calls(&node, "exp");
}

/* An exponent may add up logarithms of densities. As written, each is -inf wherever its density
 * underflows, which shows a search no way. */
static expr_id unfolded_exponent(struct rewriter *r, expr_id id, unsigned depth)
{
    struct expr_node node = *node_of(r, id);
    if (!may_descend(r, id, depth++))
        return id;
    if (expr_calls(&node, "log"))
        return has_exponential_factor(r, node.a, depth) ? log_size(r, node.a, false, depth) : id;
    if (!expr_is_sum(&node) && node.op != EXPR_MULTIPLY && node.op != EXPR_NEGATE)
        return id;
    bool has_changed = false;
    for (int i = 0; i < 2 && node.operands[i] != EXPR_NONE; i++) {
        const expr_id unfolded = unfolded_exponent(r, node.operands[i], depth);
        if (unfolded == EXPR_NONE)
            return EXPR_NONE;
        has_changed |= unfolded != node.operands[i];
        node.operands[i] = unfolded;
    }
    return has_changed ? build_node(&r->builder, node) : id;
}

/* With `keeps_noise`, a factor that cancels to zero has the size of its rounding. */
static expr_id log_size(struct rewriter *r, expr_id id, bool keeps_noise, unsigned depth)
{
    struct expr_node node = *node_of(r, id);
    if (expr_calls(&node, "exp"))
        return unfolded_exponent(r, node.a, depth);
    bool may_hold_noise = keeps_noise && node.op == EXPR_MULTIPLY && varies(r, id);
    if (may_descend(r, id, depth++) || (may_hold_noise && has_room(r, depth))) {
        if (node.op == EXPR_MULTIPLY || node.op == EXPR_DIVIDE) {
            expr_id first = log_size(r, node.a, keeps_noise, depth);
            keeps_noise &= node.op == EXPR_MULTIPLY;
            return build_binary(&r->builder, node.op == EXPR_MULTIPLY ? EXPR_ADD : EXPR_SUBTRACT,
                                first, log_size(r, node.b, keeps_noise, depth));
        }
        if (node.op == EXPR_POWER || expr_calls(&node, "sqrt")) {
            expr_id power = node.op == EXPR_POWER ? node.b : build_real(&r->builder, 0.5);
            return build_binary(
                &r->builder, EXPR_MULTIPLY, power,
                log_size(r, node.a,
                         keeps_noise && expr_is_number_in(node_of(r, power), 0, INFINITY), depth));
        }
        if (node.op == EXPR_CALL && function_leaves_range(node.function))
            return build_formula(&r->builder, node.function->log_size, node.function->parameters,
                                 node.operands);
        if (keeps_size(&node))
            return log_size(r, node.a, keeps_noise, depth);
        expr_id step = log_of_step(r, &node);
        if (step != EXPR_NONE)
            return step;
    }
    if (keeps_noise && expr_is_sum(&node) && varies(r, node.a) && varies(r, node.b))
        return BUILD(&r->builder, "log(max(abs(a), 2^-53*abs(b)))", id, node.a);
    return build_call(&r->builder, "log", build_unary(&r->builder, EXPR_ABS, id));
}

/* Squared, so that a sum of several has no kinks for a search along the axes to stick in. */
static expr_id excess(struct rewriter *r, expr_id a, expr_id b)
{
    return BUILD(&r->builder, "max(a - b, 0)^2", a, b);
}

/* How far the node is from being non-zero, or from being zero. */
static expr_id shortfall(struct rewriter *r, expr_id id, bool wants_zero, unsigned depth)
{
    struct expr_node node = *node_of(r, id);
    if (!may_descend(r, id, depth++))
        return EXPR_NONE;
    if (node.op == EXPR_LESS || node.op == EXPR_LESS_EQUAL)
        return wants_zero ? excess(r, node.b, node.a) : excess(r, node.a, node.b);
    if (node.op == EXPR_MULTIPLY || node.op == EXPR_AND || node.op == EXPR_OR) {
        expr_id a = shortfall(r, node.a, wants_zero, depth);
        expr_id b = shortfall(r, node.b, wants_zero, depth);
        if (a == EXPR_NONE || b == EXPR_NONE)
            return a == EXPR_NONE ? b : a;
        bool needs_both = (node.op == EXPR_OR) == wants_zero;
        return needs_both ? build_binary(&r->builder, EXPR_ADD, a, b)
                          : build_binary(&r->builder, EXPR_MIN, a, b);
    }
    if (!wants_zero && (node.op == EXPR_MAX || node.op == EXPR_MIN) &&
        varies(r, node.a) != varies(r, node.b)) {
        bool wants_a_larger = varies(r, node.a) == (node.op == EXPR_MAX);
        return wants_a_larger ? excess(r, node.b, node.a) : excess(r, node.a, node.b);
    }
    if (node.op == EXPR_NOT)
        return shortfall(r, node.a, !wants_zero, depth);
    if (node.op == EXPR_DIVIDE || node.op == EXPR_POWER || expr_calls(&node, "sqrt") ||
        keeps_size(&node))
        return shortfall(r, node.a, wants_zero, depth);
    return EXPR_NONE;
}

static void add_term(struct rewriter *r, expr_id id, bool keeps_noise, struct terms *terms)
{
    r->visits = 0;
    struct term term = {.log_size = log_size(r, id, keeps_noise, 0), .value = id};
    term.shortfall = shortfall(r, id, false, 0);
    if (r->builder.status == GPUQ_OK)
        terms->items[terms->count++] = term;
}

gpuq_status terms_find(struct expr_graph *graph, expr_id root, struct terms *out, gpuq_error *err)
{
    struct rewriter r = {.builder.graph = graph, .known_nodes = (size_t)root + 1};
    r.is_gentle = calloc(r.known_nodes, sizeof *r.is_gentle);
    if (!r.is_gentle)
        return error_no_memory(err, "the integrand's terms");
    for (expr_id id = 0; id <= root; id++)
        r.is_gentle[id] = finds_gentle(&r, id);

    struct sum sum = split(&r, root, 0);
    *out = (struct terms){.items[0] = {root, EXPR_NONE, root}};
    add_term(&r, sum.count == 1 ? sum.terms[0] : root, false, out);
    for (unsigned i = 0; sum.count > 1 && i < sum.count; i++)
        add_term(&r, sum.terms[i], true, out);
    out->first_inner = out->count;
    for (unsigned i = 0; i < r.inner_count; i++)
        add_term(&r, r.inner[i], false, out);
    free(r.is_gentle);
    return r.builder.status == GPUQ_ERR_NOMEM ? error_no_memory(err, "the integrand's terms")
                                              : GPUQ_OK;
}

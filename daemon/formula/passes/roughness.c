#include "daemon/formula/passes/roughness.h"

#include "daemon/formula/lower/lower.h"

#include <stdlib.h>

/* The most that a denominator, or the distance from a singular place, grows across a tame box: as
 * across what analysis/gates.h calls a layer. */
#define TAME_RATIO 20.0
/* A polynomial of a higher degree may have a peak under an eighth as wide as the box. */
#define TAME_DEGREE 64.0
#define LOG_OF_RANGE 700.0

enum {
    MOST_OWN_FEATURES = 10
};

/* A bound of `terms` times exp(log), where `log` is EXPR_NONE for zero. */
struct rest {
    expr_id log;
    double terms;
};

#define NO_REST ((struct rest){EXPR_NONE, 0})

struct judged_node {
    bool is_known;
    struct rest rest;
    expr_id undefined; /* EXPR_NONE for SURELY_DEFINED */
    double degree;
};

struct judge {
    struct enclosure *enclosure;
    struct builder *builder;
    const struct roughness_terms *terms;
    struct judged_node *nodes; /* by node number */
    expr_id spread, log_poles;
    expr_id is_clear; /* a condition: the box is well away from every break that is cut */
};

static struct judged_node judge_node(struct judge *j, expr_id id);

/* ---- Rests ---- */

static expr_id larger_of(struct builder *b, expr_id x, expr_id y)
{
    return x == EXPR_NONE || x == y ? y : y == EXPR_NONE ? x : build_binary(b, EXPR_MAX, x, y);
}

static struct rest rest_sum(struct builder *b, struct rest x, struct rest y)
{
    return (struct rest){larger_of(b, x.log, y.log), x.terms + y.terms};
}

static struct rest rest_times(struct builder *b, struct rest x, expr_id log_factor)
{
    return (struct rest){build_log_of_product(b, x.log, log_factor), x.terms};
}

static expr_id rest_log(struct builder *b, struct rest x)
{
    return x.log == EXPR_NONE ? build_real(b, -INFINITY)
           : x.terms == 1     ? x.log
                              : build_binary(b, EXPR_ADD, x.log, build_real(b, log(x.terms)));
}

static expr_id log_width(struct judge *j, expr_id id)
{
    const struct bounds values = enclosure_of(j->enclosure, id);
    const expr_id most = enclosure_logs(j->enclosure, id).upper;
    return BUILD(j->builder, "where(abs(c) > d, c + log(2), log(b - a))", values.lower,
                 values.upper, most, build_real(j->builder, LOG_OF_RANGE));
}

/* ---- What the operands pass on ---- */

/* The operation's slope in one operand; EXPR_NONE if that is 1 at most. */
static expr_id slope_of(struct judge *j, expr_id id, const struct expr_node *node, int which)
{
    struct builder *b = j->builder;
    switch (node->op) {
    case EXPR_MULTIPLY:
        return node->operands[!which];
    case EXPR_DIVIDE:
        return build_binary(b, EXPR_DIVIDE, which ? id : build_real(b, 1), node->b);
    case EXPR_MODULO:
        return which ? BUILD(b, "abs(a/b) + 1", node->a, node->b) : EXPR_NONE;
    case EXPR_POWER:
        return BUILD(b, which ? "a^b*log(a)" : "b*abs(a)^(b - 1)", node->a, node->b);
    case EXPR_CALL:
        return build_formula(b, node->function->derivatives[which], node->function->parameters,
                             node->operands);
    default:
        return EXPR_NONE;
    }
}

static struct judged_node pass_on(struct judge *j, expr_id id, const struct expr_node *node)
{
    struct builder *b = j->builder;
    struct judged_node result = {true, NO_REST, EXPR_NONE, 0};
    for (int i = 0; i < MAX_ARITY && node->operands[i] != EXPR_NONE; i++) {
        struct judged_node operand = judge_node(j, node->operands[i]);
        const bool degrees_add = node->op == EXPR_MULTIPLY || node->op == EXPR_DIVIDE;
        result.degree =
            degrees_add ? result.degree + operand.degree : fmax(result.degree, operand.degree);
        result.undefined = larger_of(b, result.undefined, operand.undefined);
        if (operand.rest.log == EXPR_NONE || expr_is_comparison(node))
            continue;
        const expr_id slope = slope_of(j, id, node, i);
        if (slope != EXPR_NONE)
            operand.rest = rest_times(b, operand.rest, enclosure_logs(j->enclosure, slope).upper);
        result.rest = rest_sum(b, result.rest, operand.rest);
    }
    if (node->op == EXPR_POWER && expr_is_number_in(expr_node(b->graph, node->b), -16, 16))
        result.degree *= fabs(expr_node(b->graph, node->b)->number);
    return result;
}

static expr_id by_branch(struct judge *j, const struct expr_node *choice, expr_id then,
                         expr_id otherwise, expr_id either)
{
    const struct bounds truth = enclosure_truth(j->enclosure, choice->a);
    if (truth.lower != truth.upper && !choice->is_seamless)
        otherwise = build_where(j->builder, truth.upper, either, otherwise);
    return build_where(j->builder, truth.lower, then, otherwise);
}

/* A branch that is not taken anywhere in the box does not count. */
static struct judged_node pass_on_choice(struct judge *j, expr_id id, const struct expr_node *node)
{
    struct builder *b = j->builder;
    const struct judged_node then = judge_node(j, node->b), otherwise = judge_node(j, node->c);
    struct judged_node result = {true, rest_sum(b, then.rest, otherwise.rest), EXPR_NONE,
                                 fmax(then.degree, otherwise.degree)};
    const struct rest of_condition = node->is_seamless ? NO_REST : judge_node(j, node->a).rest;
    if (of_condition.log != EXPR_NONE)
        result.rest = rest_sum(b, result.rest, rest_times(b, of_condition, log_width(j, id)));
    if (result.rest.log != EXPR_NONE) {
        const expr_id own = rest_log(b, then.rest), other = rest_log(b, otherwise.rest);
        result.rest = (struct rest){by_branch(j, node, own, other, rest_log(b, result.rest)), 1};
    }
    if (then.undefined != EXPR_NONE || otherwise.undefined != EXPR_NONE) {
        const expr_id zero = build_real(b, SURELY_DEFINED);
        const expr_id own = then.undefined == EXPR_NONE ? zero : then.undefined;
        const expr_id other = otherwise.undefined == EXPR_NONE ? zero : otherwise.undefined;
        /* A condition that is cut leaves one branch to the box, and its nodes show which. */
        const expr_id condition = rest_log(b, of_condition);
        const expr_id either = BUILD(b, "where(c < 0, min(max(a, b), d), max(a, b))", own, other,
                                     condition, build_real(b, DEFINED_IF_NODES_ARE));
        result.undefined = by_branch(j, node, own, other, either);
    }
    return result;
}

static struct judged_node pass_on_sum(struct judge *j, const struct expr_node *loop)
{
    const expr_id outer_spread = j->spread, outer_poles = j->log_poles;
    j->spread = j->log_poles = build_real(j->builder, 0);
    struct judged_node term = judge_node(j, loop->a);
    j->spread = build_binary(j->builder, EXPR_ADD, outer_spread,
                             build_sum_over(j->builder, *loop, j->spread));
    j->log_poles = build_binary(j->builder, EXPR_ADD, outer_poles,
                                build_sum_over(j->builder, *loop, j->log_poles));
    term.rest.log = build_largest_over(j->builder, *loop, term.rest.log);
    term.rest.terms *= fmax(loop->number, 1);
    term.undefined = build_largest_over(j->builder, *loop, term.undefined);
    return term;
}

/* ---- An operation's own features ---- */

bool break_can_be_cut(const struct expr_graph *graph, expr_id operation,
                      const struct expr_feature *feature)
{
    const struct expr_node *node = expr_node(graph, operation);
    const bool is_root = node->op == EXPR_POWER
                             ? expr_is_number_in(expr_node(graph, node->b), DBL_MIN, INFINITY)
                             : node->op == EXPR_CALL && node->function->variation == VARIES_GENTLY;
    return feature->place == FEATURE_AT_ZERO && (feature->effect != FEATURE_SINGULAR || is_root);
}

static bool is_cut(const struct judge *j, expr_id id)
{
    graph_pace(j->builder->graph, j->terms->cut_count);
    for (size_t i = 0; i < j->terms->cut_count; i++)
        if (j->terms->cut[i] == id)
            return true;
    return false;
}

/* Far from zero, a function that nears its limits as slowly as atan does has no layer. */
static expr_id is_on_slow_flank(struct judge *j, const struct expr_node *call, struct bounds g)
{
    struct builder *b = j->builder;
    const struct function *function = call->function;
    const expr_id first =
        build_formula(b, function->derivatives[0], function->parameters, &g.lower);
    const expr_id last = build_formula(b, function->derivatives[0], function->parameters, &g.upper);
    const expr_id growth = BUILD(b, "max(a/b, b/a)", first, last);
    return BUILD(b, "a*b > 0 && c <= d", g.lower, g.upper, growth, build_real(b, TAME_RATIO));
}

static expr_id is_tame(struct judge *j, const struct expr_node *node,
                       const struct expr_feature *feature, struct bounds g)
{
    struct builder *b = j->builder;
    const expr_id ratio = build_real(b, TAME_RATIO);
    const bool is_singular = feature->effect == FEATURE_SINGULAR;
    if (feature->place == FEATURE_AT_ZERO && is_singular) {
        const struct bounds sizes = enclosure_sizes(j->enclosure, feature->g);
        return BUILD(b, "b <= c*a", sizes.lower, sizes.upper, ratio);
    }
    if (feature->place == FEATURE_AT_ZERO)
        return BUILD(
            b, feature->effect == FEATURE_KINK ? "a >= 0 || b <= 0" : "a > 0 || b < 0 || a == b",
            g.lower, g.upper);
    if (feature->place == FEATURE_AT_INTEGERS)
        return BUILD(b,
                     is_singular ? "b - a <= c*min(a - floor(a), floor(a) + 1 - b)"
                                 : "floor(a) == floor(b)",
                     g.lower, g.upper, ratio);
    const expr_id moves_little = BUILD(b, "b - a <= c", g.lower, g.upper, j->terms->span);
    if (feature->place == FEATURE_STEEP && node->op == EXPR_CALL && feature->g == node->a &&
        function_arity(node->function) == 1 && !function_leaves_range(node->function))
        return build_binary(b, EXPR_OR, moves_little, is_on_slow_flank(j, node, g));
    return moves_little;
}

/* A condition; or EXPR_NONE if the operation has no edge to its domain. */
static expr_id leaves_domain(struct judge *j, const struct expr_node *node)
{
    struct builder *b = j->builder;
    struct interval domain = INTERVAL_EVERYTHING;
    expr_id argument = node->a;
    if (node->op == EXPR_CALL) {
        domain = node->function->domain;
        argument = node->operands[function_arity(node->function) - 1];
    } else if (node->op == EXPR_POWER) {
        const struct expr_node *exponent = expr_node(b->graph, node->b);
        const bool is_whole =
            exponent->op == EXPR_NUMBER && exponent->number == floor(exponent->number);
        domain.lower = is_whole ? -INFINITY : 0;
    }
    if (!isfinite(domain.lower) && !isfinite(domain.upper))
        return EXPR_NONE;
    const struct bounds x = enclosure_of(j->enclosure, argument);
    const expr_id lowest = build_real(b, domain.lower);
    return BUILD(b, "!(a >= c && b <= d)", x.lower, x.upper, lowest, build_real(b, domain.upper));
}

/* Apart from the recursion, as a list of features is large. */
__attribute__((noinline)) static size_t list_features(struct judge *j, expr_id id,
                                                      struct expr_feature *out)
{
    struct expr_features found;
    expr_find_own_features(j->builder, id, &found);
    for (size_t i = 0; i < found.count && i < MOST_OWN_FEATURES; i++)
        out[i] = found.items[i];
    return j->builder->status == GPUQ_OK ? found.count : 0;
}

static void note_pole(struct judge *j, expr_id id, const struct expr_node *node)
{
    const expr_id log_size =
        node->op == EXPR_DIVIDE
            ? build_unary(j->builder, EXPR_NEGATE, enclosure_logs(j->enclosure, node->b).lower)
            : enclosure_logs(j->enclosure, id).upper;
    j->log_poles = BUILD(j->builder, "a + where(abs(b) < inf, b, 0.0)", j->log_poles, log_size);
}

static expr_id both(struct builder *b, expr_id x, expr_id y)
{
    return x == EXPR_NONE ? y : build_binary(b, EXPR_AND, x, y);
}

static void add_own(struct judge *j, expr_id id, const struct expr_node *node,
                    struct judged_node *result)
{
    struct builder *b = j->builder;
    struct expr_feature features[MOST_OWN_FEATURES];
    const size_t count = list_features(j, id, features);
    const bool has_cuts = is_cut(j, id);
    bool has_pole = false;
    expr_id tame = count > MOST_OWN_FEATURES ? build_real(b, 0) : EXPR_NONE;
    for (size_t i = 0; i < count && i < MOST_OWN_FEATURES; i++) {
        const struct bounds g = enclosure_of(j->enclosure, features[i].g);
        if (g.lower == g.upper)
            continue;
        expr_id own = is_tame(j, node, &features[i], g);
        const expr_id span = build_binary(b, EXPR_SUBTRACT, g.upper, g.lower);
        if (has_cuts && break_can_be_cut(b->graph, id, &features[i])) {
            j->is_clear = both(b, j->is_clear, own);
            own = BUILD(b, "a || b < inf", own, span); /* or it may change sign at a pole */
        }
        tame = both(b, tame, own);
        has_pole |=
            features[i].effect == FEATURE_SINGULAR && !break_can_be_cut(b->graph, id, &features[i]);
        j->spread =
            BUILD(b, "a + where(b || !(c > 0 && c < inf), 0.0, log(c))", j->spread, own, span);
    }
    if (has_pole)
        note_pole(j, id, node);
    if (result->degree > TAME_DEGREE) {
        const struct bounds logs = enclosure_logs(j->enclosure, id);
        tame = both(b, tame, BUILD(b, "b - a <= c", logs.lower, logs.upper, j->terms->span));
        result->degree = 1;
    }
    if (tame == EXPR_NONE)
        return;
    const expr_id width = log_width(j, id);
    result->rest = (struct rest){
        BUILD(b, "where(a && !(b >= c), b, c)", tame, rest_log(b, result->rest), width), 1};
    const expr_id leaves = leaves_domain(j, node);
    if (leaves != EXPR_NONE) {
        const expr_id doubt = build_real(b, has_cuts ? DEFINED_IF_NODES_ARE : MAYBE_UNDEFINED);
        result->undefined = larger_of(b, result->undefined,
                                      build_where(b, leaves, doubt, build_real(b, SURELY_DEFINED)));
    }
}

static struct judged_node judge_node(struct judge *j, expr_id id)
{
    const struct judged_node constant = {true, NO_REST, EXPR_NONE, 0};
    id = enclosure_resolve(j->enclosure, id);
    if (!expr_varies(j->builder->graph, id))
        return constant;
    if (j->nodes[id].is_known)
        return j->nodes[id];
    const struct expr_node node = *expr_node(j->builder->graph, id);
    struct judged_node result = constant;
    if (node.op == EXPR_VARIABLE) {
        result.degree = 1;
    } else if (node.op == EXPR_BINDER) {
        result = pass_on_sum(j, &node);
    } else {
        result = node.op == EXPR_WHERE ? pass_on_choice(j, id, &node) : pass_on(j, id, &node);
        add_own(j, id, &node, &result);
    }
    return j->nodes[id] = result;
}

struct rough_part expr_find_roughness(struct enclosure *enclosure,
                                      const struct roughness_terms *terms, expr_id root)
{
    struct builder *b = enclosure->builder;
    struct judge j = {enclosure,
                      b,
                      terms,
                      calloc(b->graph->size, sizeof *j.nodes),
                      build_real(b, 0),
                      build_real(b, 0),
                      EXPR_NONE};
    if (!j.nodes) {
        b->status = error_no_memory(b->err, "a formula's bounds");
        return (struct rough_part){EXPR_NONE, EXPR_NONE, EXPR_NONE, EXPR_NONE};
    }
    struct judged_node whole = judge_node(&j, root);
    free(j.nodes);
    if (j.is_clear != EXPR_NONE) {
        const expr_id most = enclosure_logs(enclosure, root).upper;
        const expr_id sliver = BUILD(b, "where(a, -inf, b + c)", j.is_clear, most, terms->log_blur);
        whole.rest = rest_sum(b, whole.rest, (struct rest){sliver, 1});
    }
    const expr_id log_rough = rest_log(b, whole.rest);
    return (struct rough_part){
        log_rough, whole.undefined == EXPR_NONE ? build_real(b, SURELY_DEFINED) : whole.undefined,
        j.spread, j.log_poles};
}

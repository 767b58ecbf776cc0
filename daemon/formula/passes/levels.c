#include "daemon/formula/passes/levels.h"

#include "daemon/formula/functions/functions.h"
#include "daemon/formula/lower/lower.h"

enum {
    MOST_VISITS = 32
};

struct level_finder {
    struct algebra *algebra;
    struct builder *builder;
    unsigned visits;
};

static struct levels find(struct level_finder *f, expr_id id);

expr_id level_choose(struct algebra *algebra, const struct level *level, expr_id near,
                     expr_id plain)
{
    expr_id is_near = BUILD(&algebra->builder, "abs(a) < abs(b)/2", level->rest, level->at);
    return algebra_choose(algebra, is_near, near, plain);
}

static void add(struct level_finder *f, struct levels *levels, struct level level)
{
    if (levels->count < MOST_LEVELS && algebra_classify(f->algebra, level.at) == FP_NORMAL)
        levels->items[levels->count++] = level;
}

/* A level of `id` that follows from one of an operand, by a formula that is good near that. */
static void add_near(struct level_finder *f, struct levels *levels, expr_id id,
                     const struct level *inner, expr_id at, expr_id near)
{
    for (struct level *old = levels->items; old < levels->items + levels->count; old++) {
        if (algebra_are_equal(f->algebra, old->at, at, 1)) {
            old->rest = level_choose(f->algebra, inner, near, old->rest);
            return;
        }
    }
    expr_id plain = build_binary(f->builder, EXPR_SUBTRACT, id, at);
    add(f, levels,
        (struct level){at, level_choose(f->algebra, inner, near, plain), inner->is_asymptote});
}

static struct levels of_call(struct level_finder *f, const struct expr_node *node)
{
    struct levels levels = {0};
    const struct function *function = node->function;
    for (size_t i = 0; i < COUNT_OF(function->levels); i++) {
        const struct function_level *its = &function->levels[i];
        if (!its->rest)
            continue;
        expr_id at = build_formula(f->builder, its->at, function->parameters, node->operands);
        expr_id rest = build_formula(f->builder, its->rest, function->parameters, node->operands);
        double value = algebra_value(f->algebra, at);
        bool is_end = value == function->range.lower || value == function->range.upper;
        add(f, &levels,
            (struct level){at, rest,
                           is_end && isfinite(function->range.upper) &&
                               function->variation == VARIES_NEAR_ZERO});
    }
    return levels;
}

/* The constant alone; and the constant with the first level of each summand, or the second. */
static struct levels of_sum(struct level_finder *f, const struct linear *sum)
{
    struct levels levels = {0}, inner[MOST_SUMMANDS];
    struct linear rest = *sum;
    rest.constant = build_real(f->builder, 0);
    struct expr_node first = algebra_node(f->algebra, sum->count ? sum->items[0].node : EXPR_NONE);
    add(f, &levels,
        (struct level){sum->constant, linear_build(f->algebra, &rest),
                       sum->count == 1 && expr_calls(&first, "exp")});
    for (unsigned i = 0; i < sum->count; i++)
        inner[i] = find(f, sum->items[i].node);
    for (unsigned choice = 0; choice < MOST_LEVELS; choice++) {
        struct level level = {sum->constant, EXPR_NONE, true};
        for (unsigned i = 0; i < sum->count; i++) {
            rest.items[i].node = sum->items[i].node;
            if (choice >= inner[i].count)
                continue;
            const struct level *its = &inner[i].items[choice];
            level.at = build_binary(f->builder, EXPR_ADD, level.at,
                                    algebra_times(f->algebra, sum->items[i].factor, its->at));
            level.rest = rest.items[i].node = its->rest;
            level.is_asymptote &= its->is_asymptote;
        }
        /* One that rounds to the constant could be taken for it once it has passed a function. */
        if (level.rest != EXPR_NONE && !algebra_round_alike(f->algebra, level.at, sum->constant))
            add(f, &levels,
                (struct level){level.at, linear_build(f->algebra, &rest), level.is_asymptote});
    }
    return levels;
}

static struct levels of_product(struct level_finder *f, expr_id id, expr_id left, expr_id right)
{
    struct levels levels = {0}, firsts = find(f, left);
    struct levels seconds = firsts.count > 0 ? find(f, right) : levels;
    for (const struct level *a = firsts.items; a < firsts.items + firsts.count; a++) {
        for (const struct level *b = seconds.items; b < seconds.items + seconds.count; b++)
            add_near(f, &levels, id, a, build_binary(f->builder, EXPR_MULTIPLY, a->at, b->at),
                     BUILD(f->builder, "a*b + c*d", left, b->rest, b->at, a->rest));
    }
    return levels;
}

/* (p + k y) / (q + m y) tends to k / m. */
static bool add_ratio_of_like_sums(struct level_finder *f, struct levels *levels,
                                   const struct expr_node *node)
{
    struct linear top, bottom;
    if (!linear_read(f->algebra, node->a, &top) || !linear_read(f->algebra, node->b, &bottom) ||
        top.count != 1 || bottom.count != 1 || top.items[0].node != bottom.items[0].node)
        return false;
    expr_id at = build_binary(f->builder, EXPR_DIVIDE, top.items[0].factor, bottom.items[0].factor);
    expr_id rest = BUILD(f->builder, "(a - b*c)/d", top.constant, at, bottom.constant, node->b);
    add(f, levels, (struct level){at, rest, true});
    return true;
}

/* y / sqrt(y^2 + z) tends to 1 and to -1. */
static void add_ratio_to_root(struct level_finder *f, struct levels *levels, expr_id id,
                              const struct expr_node *node)
{
    struct linear gap;
    if (!linear_read_gap_of_squares(f->algebra, node->b, node->a, &gap))
        return;
    expr_id distance =
        BUILD(f->builder, "a/(c*(c + abs(b)))", linear_build(f->algebra, &gap), node->a, node->b);
    for (int sign = 1; sign >= -1; sign -= 2) {
        expr_id at = build_real(f->builder, sign);
        expr_id rest = algebra_choose(f->algebra, BUILD(f->builder, "a*b > 0", at, node->a),
                                      BUILD(f->builder, "-a*b", at, distance),
                                      build_binary(f->builder, EXPR_SUBTRACT, id, at));
        add(f, levels, (struct level){at, rest, true});
    }
}

static struct levels of_quotient(struct level_finder *f, expr_id id, const struct expr_node *node)
{
    struct levels levels = {0};
    struct expr_node top = algebra_node(f->algebra, node->a);
    if (!expr_is_constant(&top)) {
        if (!add_ratio_of_like_sums(f, &levels, node))
            add_ratio_to_root(f, &levels, id, node);
        return levels;
    }
    struct levels inner = find(f, node->b);
    for (const struct level *b = inner.items; b < inner.items + inner.count; b++) {
        expr_id at = build_binary(f->builder, EXPR_DIVIDE, node->a, b->at);
        add_near(f, &levels, id, b, at, BUILD(f->builder, "-a*(b/c)", at, b->rest, node->b));
    }
    return levels;
}

/* An exponent that is no constant leaves only the level 1. */
static struct levels of_power(struct level_finder *f, expr_id id, expr_id base, expr_id exponent)
{
    struct levels levels = {0}, inner = find(f, base);
    struct expr_node power = algebra_node(f->algebra, exponent);
    bool is_square = expr_is_number_in(&power, 2, 2);
    if (is_square && inner.count == 2 &&
        algebra_are_equal(f->algebra, inner.items[0].at, inner.items[1].at, -1)) {
        const struct level *one = &inner.items[0], *other = &inner.items[1];
        add(f, &levels,
            (struct level){build_binary(f->builder, EXPR_MULTIPLY, one->at, one->at),
                           build_binary(f->builder, EXPR_MULTIPLY, one->rest, other->rest),
                           one->is_asymptote});
        return levels;
    }
    for (const struct level *a = inner.items; a < inner.items + inner.count; a++) {
        bool is_one = algebra_is(f->algebra, a->at, 1);
        if (!is_one && !expr_is_constant(&power))
            continue;
        expr_id at = is_one ? a->at : build_binary(f->builder, EXPR_POWER, a->at, exponent);
        const char *text = is_square ? "a*(a + 2*b)" : "d*expm1(c*log1p(a/b))";
        add_near(f, &levels, id, a, at, BUILD(f->builder, text, a->rest, a->at, exponent, at));
    }
    return levels;
}

static struct levels of_logarithm(struct level_finder *f, expr_id id, expr_id argument)
{
    struct levels levels = {0}, inner = find(f, argument);
    for (const struct level *a = inner.items; a < inner.items + inner.count; a++)
        add_near(f, &levels, id, a, build_call(f->builder, "log", a->at),
                 BUILD(f->builder, "log1p(a/b)", a->rest, a->at));
    return levels;
}

static struct levels find(struct level_finder *f, expr_id id)
{
    const struct levels none = {0};
    struct expr_node node = algebra_node(f->algebra, id);
    struct linear sum;
    if (f->visits++ >= MOST_VISITS || node.op <= EXPR_PARAMETER || expr_is_constant(&node))
        return none;
    if (node.is_seamless)
        return find(f, node.c);
    if (expr_calls(&node, "log"))
        return of_logarithm(f, id, node.a);
    if (node.op == EXPR_CALL && !expr_calls(&node, "sqrt"))
        return of_call(f, &node);
    if (node.op == EXPR_CALL || node.op == EXPR_POWER)
        return of_power(f, id, node.a, node.op == EXPR_CALL ? build_real(f->builder, 0.5) : node.b);
    if (!linear_read(f->algebra, id, &sum))
        return none;
    if (sum.count != 1 || sum.items[0].node != id)
        return of_sum(f, &sum);
    return node.op == EXPR_MULTIPLY ? of_product(f, id, node.a, node.b)
           : node.op == EXPR_DIVIDE ? of_quotient(f, id, &node)
                                    : none;
}

struct levels levels_find(struct algebra *algebra, expr_id root)
{
    return find(&(struct level_finder){algebra, &algebra->builder, 0}, root);
}

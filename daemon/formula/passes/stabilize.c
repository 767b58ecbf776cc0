#include "daemon/formula/passes/stabilize.h"

#include "daemon/formula/functions/functions.h"
#include "daemon/formula/lower/lower.h"
#include "daemon/formula/passes/inner_failures.h"
#include "daemon/formula/passes/levels.h"

#include <stdlib.h>

/* Tuned: a zero this near a limit makes the integral sensitive to a constant's last bits. */
#define BESIDE_LIMIT_SHARE 1e-3

/* Returns whether doubles get a constant wrong, and a better value can be had. */
static bool finds_better_value(struct evaluator *evaluator, expr_id id, struct compensated *best)
{
    double plain;
    if (expr_node(evaluator->graph, id)->op != EXPR_NUMBER &&
        evaluate_leaves_range(evaluator, id, NULL, &plain)) {
        struct wide_value wide = evaluate_wide(evaluator, id, NULL, 0, false);
        *best = (struct compensated){(double)wide.value, 0, (double)wide.noise};
        return isnormal(best->value) && isfinite(best->doubt);
    }
    struct compensated found = evaluate_compensated(evaluator, id);
    *best = compensated_settled(found);
    return fmax(fabs(found.residue), best->doubt) > ROUNDED_SHARE * fabs(best->value);
}

static int test_better_value(struct evaluator *evaluator, struct premise *p)
{
    return finds_better_value(evaluator, p->a, &(struct compensated){0});
}

/* The double that is nearest to a constant's true value. */
static expr_id corrected(struct stabilizer *s, expr_id id)
{
    struct builder *builder = &s->algebra.builder;
    struct expr_node node = algebra_node(&s->algebra, id);
    struct compensated best;
    if (id == EXPR_NONE || node.op == EXPR_PARAMETER || expr_is_integer(&node) ||
        !premise_ask(s->algebra.evaluator,
                     &(struct premise){test_better_value, id, .b = EXPR_NONE}) ||
        !finds_better_value(s->algebra.evaluator, id, &best))
        return id;
    bool is_doubtful = best.doubt > ROUNDED_SHARE * fabs(best.value);
    if (!(node.uses & EXPR_USES_PARAMETER))
        return build_compensated(builder, best);
    struct expr_node parameter = {.op = EXPR_PARAMETER};
    if (s->add_parameter(s->context, best.value, &parameter.slot, NULL) != GPUQ_OK)
        return id;
    expr_id value = build_node(builder, parameter);
    /* A parameter has no doubt of its own, so a zero carries it. */
    return !is_doubtful
               ? value
               : build_binary(builder, EXPR_ADD, value,
                              build_compensated(builder, (struct compensated){0, 0, best.doubt}));
}

static expr_id build_sum(struct stabilizer *s, struct linear sum)
{
    for (unsigned i = 0; i < sum.count; i++)
        sum.items[i].factor = corrected(s, sum.items[i].factor);
    if (sum.count == 0 || !algebra_is(&s->algebra, sum.constant, 0))
        sum.constant = corrected(s, sum.constant);
    return linear_build(&s->algebra, &sum);
}

/* One summand, as its level and the rest. */
static void take_level(struct algebra *algebra, struct linear *sum, unsigned which,
                       const struct level *level)
{
    struct summand *item = &sum->items[which];
    sum->constant =
        algebra_add(algebra, sum->constant, algebra_times(algebra, item->factor, level->at));
    item->node = level->rest;
}

struct rewritten {
    struct linear sum;
    double share; /* of the constant as written, that is left */
};

static void keep_better(struct algebra *algebra, struct linear sum, expr_id written,
                        bool is_asymptote, struct rewritten *best)
{
    if (!algebra_is_below(algebra, sum.constant, CANCELLED_SHARE, written))
        return;
    double share = fabs(algebra_value(algebra, sum.constant) / algebra_value(algebra, written));
    /* Nobody means a tail to level off at a rounding error, such as that of a rounded pi. */
    if (is_asymptote && share <= ROUNDED_SHARE)
        sum.constant = build_real(&algebra->builder, share = 0);
    if (share < best->share)
        *best = (struct rewritten){sum, share};
}

/* Looks for levels that cancel the constant: of one summand, or of all that have any. */
static bool cancel_levels(struct algebra *algebra, struct linear *sum)
{
    const expr_id written = sum->constant;
    struct levels levels[MOST_SUMMANDS];
    struct rewritten best = {.share = CANCELLED_SHARE};
    for (unsigned i = 0; i < sum->count; i++)
        levels[i] = levels_find(algebra, sum->items[i].node);
    for (unsigned choice = 0; choice < MOST_LEVELS; choice++) {
        struct linear all = *sum;
        bool are_asymptotes = true;
        unsigned taken = 0;
        for (unsigned i = 0; i < sum->count; i++) {
            if (choice >= levels[i].count)
                continue;
            const struct level *level = &levels[i].items[choice];
            struct linear one = *sum;
            take_level(algebra, &one, i, level);
            keep_better(algebra, one, written, level->is_asymptote, &best);
            take_level(algebra, &all, i, level);
            are_asymptotes &= level->is_asymptote;
            taken++;
        }
        if (taken > 1)
            keep_better(algebra, all, written, are_asymptotes, &best);
    }
    if (best.share < CANCELLED_SHARE)
        *sum = best.sum;
    return best.share < CANCELLED_SHARE;
}

static bool is_rounded(struct algebra *algebra, expr_id constant)
{
    return compensated_settled(evaluate_compensated(algebra->evaluator, constant)).residue != 0;
}

/* Whether b + c x has its zero just beside a. */
static int has_zero_beside(struct evaluator *evaluator, struct premise *p)
{
    struct algebra algebra = {.evaluator = evaluator};
    double share = fabs(1 + algebra_value(&algebra, p->c) * algebra_value(&algebra, p->a) /
                                algebra_value(&algebra, p->b));
    return share > 4 * ROUNDED_SHARE && share < BESIDE_LIMIT_SHARE;
}

/* c + k x, whose zero is just beside a limit of x, is measured from that limit. */
static bool cancel_limit(struct stabilizer *s, struct linear *sum)
{
    struct algebra *algebra = &s->algebra;
    struct expr_node node = algebra_node(algebra, sum->items[0].node);
    if (sum->count != 1 || node.op != EXPR_VARIABLE)
        return false;
    for (unsigned side = 0; side < 2; side++) {
        expr_id limit = s->limits[2 * node.slot + side];
        if (algebra_node(algebra, limit).op != EXPR_PARAMETER ||
            (algebra_node(algebra, limit).uses & EXPR_USES_SWEPT))
            continue;
        if (!premise_ask(algebra->evaluator,
                         &(struct premise){has_zero_beside, limit, sum->constant,
                                           .c = sum->items[0].factor}) ||
            is_rounded(algebra, limit) ||
            !(is_rounded(algebra, sum->constant) || is_rounded(algebra, sum->items[0].factor)))
            continue;
        expr_id rest = build_binary(&algebra->builder, EXPR_SUBTRACT, sum->items[0].node, limit);
        take_level(algebra, sum, 0, &(struct level){limit, rest, false});
        return true;
    }
    return false;
}

/* tanh(a) - tanh(b) cancels wherever both have levelled off. */
static expr_id cancel_asymptotes(struct stabilizer *s, const struct linear *sum, expr_id plain)
{
    struct algebra *algebra = &s->algebra;
    struct levels firsts = levels_find(algebra, sum->items[0].node);
    struct levels seconds = firsts.count > 0 ? levels_find(algebra, sum->items[1].node) : firsts;
    for (unsigned i = 0; i < firsts.count && i < seconds.count; i++) {
        const struct level *a = &firsts.items[i], *b = &seconds.items[i];
        if (!a->is_asymptote || !b->is_asymptote || !algebra_are_equal(algebra, a->at, b->at, 1))
            continue;
        struct linear rests = *sum;
        rests.items[0].node = a->rest;
        rests.items[1].node = b->rest;
        plain = level_choose(algebra, a, build_sum(s, rests), plain);
    }
    return plain;
}

/* sqrt(a) - b is (a - b^2) / (sqrt(a) + b), which is better if that difference simplifies. */
static expr_id cancel_root(struct stabilizer *s, const struct summand *root, expr_id other,
                           expr_id plain)
{
    struct algebra *algebra = &s->algebra;
    struct builder *builder = &algebra->builder;
    struct linear gap;
    if (!linear_read_gap_of_squares(algebra, root->node, other, &gap))
        return plain;
    expr_id quotient = BUILD(builder, "a/(b + c)", build_sum(s, gap), root->node, other);
    return algebra_choose(algebra, BUILD(builder, "a > 0", other),
                          algebra_times(algebra, corrected(s, root->factor), quotient), plain);
}

/* What a node is the logarithm of, or EXPR_NONE. */
static expr_id antilogarithm(struct algebra *algebra, expr_id id)
{
    const struct expr_node node = algebra_node(algebra, id);
    if (expr_calls(&node, "log1p"))
        return BUILD(&algebra->builder, "1 + a", node.a);
    return expr_calls(&node, "log") ? node.a : EXPR_NONE;
}

/* log(a) - log(b) is log1p((a - b) / b), which is better if that difference simplifies. */
static expr_id cancel_logarithms(struct stabilizer *s, const struct summand *items, expr_id plain)
{
    struct algebra *algebra = &s->algebra;
    struct builder *builder = &algebra->builder;
    expr_id a = antilogarithm(algebra, items[0].node), b = antilogarithm(algebra, items[1].node);
    struct linear gap;
    if (a == EXPR_NONE || b == EXPR_NONE ||
        !linear_read(algebra, build_binary(builder, EXPR_SUBTRACT, a, b), &gap) ||
        !gap.has_cancelled)
        return plain;
    expr_id difference = build_sum(s, gap);
    return algebra_choose(algebra, BUILD(builder, "abs(a) < b/2", difference, b),
                          algebra_times(algebra, corrected(s, items[0].factor),
                                        BUILD(builder, "log1p(a/b)", difference, b)),
                          plain);
}

/* cos(a) - cos(b) is 2 sin((b + a)/2) sin((b - a)/2). That is for the body of an inner integral,
 * whose variable comes as near as can be to a limit, and which no run in wide numbers backs up. */
static expr_id cancel_cosines(struct stabilizer *s, const struct summand *items, expr_id plain)
{
    struct algebra *algebra = &s->algebra;
    const struct expr_node a = algebra_node(algebra, items[0].node),
                           b = algebra_node(algebra, items[1].node);
    if (!expr_calls(&a, "cos") || !expr_calls(&b, "cos") ||
        !((a.uses | b.uses) & EXPR_USES_INTEGRAL))
        return plain;
    return algebra_times(algebra, corrected(s, items[0].factor),
                         BUILD(&algebra->builder, "2*sin((b + a)*0.5)*sin((b - a)*0.5)", a.a, b.a));
}

/* Of a sum with no constant. */
static expr_id stable_difference(struct stabilizer *s, const struct linear *sum, expr_id plain)
{
    const struct summand *items = sum->items;
    if (sum->count != 2 || !algebra_are_equal(&s->algebra, items[0].factor, items[1].factor, -1))
        return plain;
    expr_id better = cancel_root(s, &items[0], items[1].node, plain);
    better = better != plain ? better : cancel_root(s, &items[1], items[0].node, plain);
    better = better != plain ? better : cancel_logarithms(s, items, plain);
    better = better != plain ? better : cancel_cosines(s, items, plain);
    return better != plain ? better : cancel_asymptotes(s, sum, plain);
}

static expr_id stable_sum(struct stabilizer *s, expr_id id)
{
    struct linear sum;
    if (!linear_read(&s->algebra, id, &sum))
        return id;
    int written = algebra_classify(&s->algebra, sum.constant);
    if (written == FP_NAN || written == FP_INFINITE)
        return id;
    if (algebra_is(&s->algebra, sum.constant, 0) || sum.count == 0)
        return stable_difference(s, &sum, sum.has_cancelled ? build_sum(s, sum) : id);
    bool changes =
        written != FP_ZERO && (cancel_levels(&s->algebra, &sum) || cancel_limit(s, &sum));
    return changes || sum.has_cancelled ? build_sum(s, sum) : id;
}

static expr_id stable_logarithm(struct stabilizer *s, expr_id id, expr_id argument)
{
    struct algebra *algebra = &s->algebra;
    struct levels levels = levels_find(algebra, argument);
    struct linear sum;
    bool starts_at_one =
        linear_read(algebra, argument, &sum) && algebra_rounds_to(algebra, sum.constant, 1);
    for (const struct level *level = levels.items; level < levels.items + levels.count; level++) {
        if (!algebra_rounds_to(algebra, level->at, 1) || !(starts_at_one || level->is_asymptote))
            continue;
        struct linear excess = {algebra_add(algebra, level->at, build_real(&algebra->builder, -1)),
                                1, .items = {{build_real(&algebra->builder, 1), level->rest}}};
        expr_id near = build_call(&algebra->builder, "log1p", build_sum(s, excess));
        /* Where 1 + y is near zero, it was no better than y. */
        return starts_at_one ? near : level_choose(algebra, level, near, id);
    }
    return id;
}

static expr_id stable_node(struct stabilizer *s, expr_id id, const expr_id *images)
{
    struct expr_node node = algebra_node(&s->algebra, id);
    if (expr_is_constant(&node))
        return corrected(s, id);
    bool has_changed = false;
    for (int i = 0; i < MAX_OPERANDS && node.operands[i] != EXPR_NONE; i++) {
        has_changed |= images[node.operands[i]] != node.operands[i];
        node.operands[i] = images[node.operands[i]];
    }
    id = has_changed ? build_node(&s->algebra.builder, node) : id;
    node = algebra_node(&s->algebra, id);
    if (expr_is_sum(&node) && !expr_is_integer(&node) && !expr_is_constant(&node))
        return stable_sum(s, id);
    return expr_calls(&node, "log") ? stable_logarithm(s, id, node.a) : id;
}

expr_id expr_stabilize(struct stabilizer *stabilizer, expr_id root)
{
    struct builder *builder = &stabilizer->algebra.builder;
    if (builder->status != GPUQ_OK)
        return EXPR_NONE;
    expr_id *images = calloc((size_t)root + 1, sizeof *images); /* at first, whether it is needed */
    if (!images) {
        builder->status = error_no_memory(builder->err, "a formula");
        return EXPR_NONE;
    }
    images[root] = 1;
    for (expr_id id = root; id >= 0; id--) {
        const struct expr_node *node = expr_node(builder->graph, id);
        for (int i = 0; i < MAX_OPERANDS && node->operands[i] != EXPR_NONE; i++)
            images[node->operands[i]] |= images[id] && !expr_is_constant(node);
    }
    for (expr_id id = 0; id <= root && builder->status == GPUQ_OK; id++) {
        images[id] = images[id] ? stable_node(stabilizer, id, images) : EXPR_NONE;
        stabilizer->algebra.evaluator->work += 100;
        graph_pace(builder->graph, 2);
    }
    expr_id image = builder->status == GPUQ_OK ? images[root] : EXPR_NONE;
    free(images);
    return expr_expose_failures(builder, image);
}

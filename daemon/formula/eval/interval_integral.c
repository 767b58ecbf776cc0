/* An integral lies between its lower and upper Riemann sums. The range is cut into slices, and the
 * slice whose two terms differ most is halved, as often as the usual cost allows. */
#include "daemon/formula/eval/interval_integral.h"

#include "daemon/formula/eval/interval.h"

enum {
    MOST_SLICES = 40
};

#define RIEMANN_ROUNDING 1e-12 /* covers that of the sums, and the error of a kernel's value */

struct riemann_slice {
    double lower, upper;
    struct interval term;
};

static struct interval *value_at(const struct integral_walk *walk, expr_id step)
{
    return walk_value(walk->kind, walk->evaluator, step);
}

static struct interval body_over(const struct integral_walk *walk, struct interval t)
{
    const struct expr_node *steps = walk->program->steps;
    *value_at(walk, walk->opening) = t;
    return walk_integral_body(walk, walk->kind) ? *value_at(walk, steps[steps[walk->opening].d].b)
                                                : interval_of(NAN);
}

/* Over a part of `t` whose length is among `lengths`. A body that is NaN only at a point, as 0/0 or
 * by overflow, still has an integral. */
static struct interval term_over(const struct integral_walk *walk, struct interval t,
                                 struct interval lengths)
{
    struct interval body = body_over(walk, t);
    if (is_empty(body))
        return or_nan(INTERVAL_EVERYTHING, true);
    if (body.lower == 0 && body.upper == 0)
        return body;
    struct interval term = interval_multiply(body, lengths);
    term.may_be_nan = body.may_be_nan || is_unbounded(term);
    return term;
}

static struct riemann_slice slice_of(const struct integral_walk *walk, double lower, double upper)
{
    double length = upper - lower;
    return (struct riemann_slice){
        lower, upper,
        term_over(walk, between(lower, upper), between(fmin(length, DBL_MAX), length))};
}

/* Toward zero and infinity, by the exponent, so that a few cuts reach any scale. */
static double cut_of(double lower, double upper)
{
    if (lower < 0 && upper > 0)
        return 0;
    if (upper <= 0)
        return -cut_of(-upper, -lower);
    if (isinf(upper))
        return lower < 1 ? 1 : fmin(4 * lower * lower, DBL_MAX);
    if (lower == 0)
        return upper > 16 ? 1 : upper / 4;
    return panel_is_geometric(lower, upper) ? sqrt(lower) * sqrt(upper)
                                            : lower + (upper - lower) / 2;
}

static struct interval plus(struct interval a, struct interval b)
{
    double lower = a.lower + b.lower, upper = a.upper + b.upper;
    return (struct interval){
        isnan(lower) ? -INFINITY : lower - RIEMANN_ROUNDING * fmin(fabs(lower), DBL_MAX),
        isnan(upper) ? INFINITY : upper + RIEMANN_ROUNDING * fmin(fabs(upper), DBL_MAX),
        a.may_be_nan || b.may_be_nan};
}

static double gap_of(const struct riemann_slice *slice)
{
    double cut = cut_of(slice->lower, slice->upper), gap = slice->term.upper - slice->term.lower;
    return !(cut > slice->lower && cut < slice->upper) ? 0 : isnan(gap) ? INFINITY : gap;
}

static struct interval riemann_sums(const struct integral_walk *walk, double lower, double upper)
{
    const struct expr_node *steps = walk->program->steps;
    unsigned depth = steps[steps[walk->opening].d].nesting + walk->evaluator->open_integrals - 1;
    const size_t most = MOST_SLICES / (depth * depth);
    struct riemann_slice slices[MOST_SLICES] = {slice_of(walk, lower, upper)};
    size_t count = 1;
    for (; count < most; count++) {
        struct riemann_slice *worst = slices;
        for (struct riemann_slice *slice = slices + 1; slice < slices + count; slice++)
            worst = gap_of(slice) > gap_of(worst) ? slice : worst;
        if (gap_of(worst) == 0)
            break;
        double cut = cut_of(worst->lower, worst->upper);
        slices[count] = slice_of(walk, cut, worst->upper);
        *worst = slice_of(walk, worst->lower, cut);
    }
    struct interval sum = interval_of(0);
    for (size_t i = 0; i < count; i++)
        sum = plus(sum, slices[i].term);
    return sum;
}

/* What lies between a point of this limit and one of its ends. */
static struct interval fringe(const struct integral_walk *walk, struct interval limit)
{
    return limit.lower == limit.upper
               ? interval_of(0)
               : term_over(walk, limit, between(0, limit.upper - limit.lower));
}

static struct interval enclosure(const struct integral_walk *walk, struct interval from,
                                 struct interval to)
{
    if (is_empty(from) || is_empty(to))
        return interval_of(NAN);
    if (from.upper < to.lower)
        return plus(riemann_sums(walk, from.upper, to.lower),
                    plus(fringe(walk, from), fringe(walk, to)));
    if (to.upper < from.lower)
        return negated(enclosure(walk, to, from));
    struct interval t = hull(from, to);
    if (t.lower == t.upper)
        return interval_of(0);
    /* The limits may meet. Where the body keeps its sign, no part has more than the whole. */
    struct interval body = body_over(walk, t), whole = riemann_sums(walk, t.lower, t.upper);
    if (body.lower < 0 && body.upper > 0)
        return term_over(walk, t, between(to.lower - from.upper, to.upper - from.lower));
    whole = hull(whole, interval_of(0));
    return hull(to.upper > from.lower ? whole : interval_of(0),
                from.upper > to.lower ? negated(whole) : interval_of(0));
}

bool enclose_integral(const struct integral_walk *walk)
{
    const struct expr_node *opening = &walk->program->steps[walk->opening];
    struct interval from = *value_at(walk, opening->b), to = *value_at(walk, opening->c);
    walk->evaluator->open_integrals++;
    *value_at(walk, opening->d) =
        walk->program->steps[opening->d].gives_error
            ? between(0, INFINITY)
            : or_nan(enclosure(walk, from, to), from.may_be_nan || to.may_be_nan);
    walk->evaluator->open_integrals--;
    return !pacer_has_failed(&walk->evaluator->graph->pacer);
}

bool visit_integral(const struct integral_walk *walk)
{
    const struct expr_node *opening = &walk->program->steps[walk->opening];
    const struct interval from = *value_at(walk, opening->b), to = *value_at(walk, opening->c);
    const struct interval all = hull(from, to);
    const struct interval places[] = {from, to, interval_of(cut_of(all.lower, all.upper))};
    for (size_t i = 0; i < COUNT_OF(places) && !is_empty(all); i++)
        if (!is_empty(places[i]) && !is_unbounded(places[i]))
            body_over(walk, places[i]);
    return !pacer_has_failed(&walk->evaluator->graph->pacer);
}

/* The operators on intervals. */
#include "daemon/formula/eval/interval.h"

static bool is_point(struct interval a)
{
    return a.lower == a.upper && !a.may_be_nan;
}

static bool has_finite_value(struct interval a)
{
    return a.lower < INFINITY && a.upper > -INFINITY;
}

struct interval interval_corners(const struct expr_node *node, struct interval a, struct interval b)
{
    struct interval result =
        between(expr_apply(node, a.lower, b.lower, 0), expr_apply(node, a.upper, b.lower, 0));
    if (b.lower == b.upper)
        return result;
    return hull(result, between(expr_apply(node, a.lower, b.upper, 0),
                                expr_apply(node, a.upper, b.upper, 0)));
}

static struct interval multiply(const struct expr_node *node, struct interval a, struct interval b)
{
    if (node->a == node->b) {
        a = magnitudes(a);
        return between(a.lower * a.lower, a.upper * a.upper);
    }
    struct interval result = interval_corners(node, a, b);
    if ((contains(a, 0) && has_finite_value(b)) || (contains(b, 0) && has_finite_value(a)))
        result = hull(result, interval_of(0));
    return or_nan(result,
                  (contains(a, 0) && is_unbounded(b)) || (contains(b, 0) && is_unbounded(a)));
}

struct interval interval_divide(struct interval a, struct interval b)
{
    bool may_be_nan = contains(a, 0) && contains(b, 0);
    if ((b.lower < 0 && b.upper > 0) || (b.lower == 0 && b.upper == 0)) {
        if (a.lower == 0 && a.upper == 0)
            return or_nan(a, true);
        return or_nan(INTERVAL_EVERYTHING, may_be_nan || (is_unbounded(a) && is_unbounded(b)));
    }
    b.lower = b.lower == 0 ? 0.0 : b.lower;
    b.upper = b.upper == 0 ? -0.0 : b.upper;
    struct interval result = interval_corners(&(struct expr_node){.op = EXPR_DIVIDE}, a, b);
    if (has_finite_value(a) && is_unbounded(b))
        result = hull(result, interval_of(0));
    return or_nan(result, may_be_nan);
}

/* Between two jumps, a remainder is monotonic in both operands. */
static struct interval modulo(const struct expr_node *node, struct interval a, struct interval b)
{
    struct interval quotients = INTERVAL_NOTHING;
    for (int corner = 0; corner < 4; corner++) {
        double top = corner & 1 ? a.upper : a.lower, bottom = corner & 2 ? b.upper : b.lower;
        double quotient = rint((top - expr_apply(node, top, bottom, 0)) / bottom);
        quotients = hull(quotients, interval_of(quotient));
    }
    if (!contains(b, 0) && is_point(quotients) && fabs(quotients.lower) < 0x1p50)
        return interval_corners(node, a, b);
    return or_nan(hull(b, interval_of(0)), contains(b, 0) || is_unbounded(a));
}

static struct interval power_of_negatives(const struct expr_node *node, struct interval sizes,
                                          struct interval b)
{
    if (!has_whole_number(b)) { /* only -inf has such a power */
        struct interval infinity = interval_of(INFINITY);
        return or_nan(isinf(sizes.upper) ? interval_corners(node, infinity, b) : INTERVAL_NOTHING,
                      true);
    }
    struct interval result = interval_corners(node, sizes, b);
    if (b.lower < b.upper)
        return or_nan(hull(result, negated(result)), true);
    return fabs(fmod(b.lower, 2)) == 1 ? negated(result) : result;
}

static struct interval power(const struct expr_node *node, struct interval a, struct interval b)
{
    struct interval result = INTERVAL_NOTHING;
    bool zero_is_negative =
        a.upper == 0 && a.lower < 0 && b.lower == b.upper && has_whole_number(b);
    if (a.upper >= 0 && !zero_is_negative)
        result = interval_corners(node, magnitudes(clipped(a, 0, INFINITY)), b);
    if (a.lower < 0)
        result = hull(result, power_of_negatives(node, magnitudes(clipped(a, -INFINITY, 0)), b));
    return result;
}

static struct interval truth(bool may_be_false, bool may_be_true)
{
    return (struct interval){!may_be_false, may_be_true, false};
}

static bool may_be_true(struct interval a)
{
    return a.may_be_nan || (!is_empty(a) && (a.lower < 0 || a.upper > 0));
}

static struct interval decide(const struct expr_node *node, struct interval a, struct interval b)
{
    bool has_nan = a.may_be_nan || b.may_be_nan, has_numbers = !is_empty(a) && !is_empty(b);
    bool may_equal = has_numbers && a.lower <= b.upper && b.lower <= a.upper;
    bool must_equal = is_point(a) && is_point(b) && a.lower == b.lower;
    switch (node->op) {
    case EXPR_NOT:
        return truth(may_be_true(a), contains(a, 0));
    case EXPR_LESS:
        return truth(has_nan || a.upper >= b.lower, has_numbers && a.lower < b.upper);
    case EXPR_LESS_EQUAL:
        return truth(has_nan || a.upper > b.lower, has_numbers && a.lower <= b.upper);
    case EXPR_EQUAL:
        return truth(!must_equal, may_equal);
    case EXPR_NOT_EQUAL:
        return truth(may_equal, !must_equal);
    case EXPR_AND:
        return truth(contains(a, 0) || contains(b, 0), may_be_true(a) && may_be_true(b));
    case EXPR_OR:
        return truth(contains(a, 0) && contains(b, 0), may_be_true(a) || may_be_true(b));
    default: /* isnan */
        return truth(!is_empty(a), a.may_be_nan);
    }
}

static struct interval of_numbers(const struct expr_node *node, struct interval a,
                                  struct interval b)
{
    switch (node->op) {
    case EXPR_NEGATE:
        return negated(a);
    case EXPR_MULTIPLY:
        return multiply(node, a, b);
    case EXPR_DIVIDE:
        return interval_divide(a, b);
    case EXPR_MODULO:
        return modulo(node, a, b);
    case EXPR_POWER:
        return power(node, a, b);
    case EXPR_CALL:
        return interval_call(node, a, b);
    default:
        return interval_corners(node, a, b);
    }
}

/* NaN gives NaN, but that NaN^0 and 1^NaN are 1, and hypot(inf, NaN) is inf. */
static struct interval of_nans(const struct expr_node *node, struct interval a, struct interval b)
{
    struct interval result = interval_of(NAN);
    if (node->op == EXPR_POWER &&
        ((a.may_be_nan && contains(b, 0)) || (b.may_be_nan && contains(a, 1))))
        return hull(result, interval_of(1));
    bool has_infinity = (!is_empty(a) && is_unbounded(a)) || (!is_empty(b) && is_unbounded(b));
    return is_call(node, FUNCTION_HYPOT) && has_infinity ? hull(result, interval_of(INFINITY))
                                                         : result;
}

struct interval interval_apply(const struct expr_node *node, struct interval a, struct interval b,
                               struct interval c)
{
    if (node->op == EXPR_WHERE)
        return hull(may_be_true(a) ? b : INTERVAL_NOTHING, contains(a, 0) ? c : INTERVAL_NOTHING);
    if (is_point(a) && is_point(b))
        return interval_of(expr_apply(node, a.lower, b.lower, 0));
    if (is_truth(node))
        return decide(node, a, b);
    struct interval result = is_empty(a) || is_empty(b) ? INTERVAL_NOTHING : of_numbers(node, a, b);
    return a.may_be_nan || b.may_be_nan ? hull(result, of_nans(node, a, b)) : result;
}

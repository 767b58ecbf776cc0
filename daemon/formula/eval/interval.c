#include "daemon/formula/eval/interval.h"

#include "daemon/formula/eval/interval_integral.h"
#include "daemon/formula/eval/real.h"
#include "daemon/formula/functions/functions.h"
#include "daemon/formula/tables/blocks.h"

#include <stdlib.h>

#define POW_ULPS 18 /* at worst, for a power of 32 that a kernel takes by multiplying */

struct interval_point {
    const struct interval *x;
    struct evaluator *evaluator;
};

struct observed_point {
    struct interval_point point;
    interval_observer *observe;
    void *context;
    const bool *is_operand; /* or NULL, for all */
};

static bool is_point(struct interval a)
{
    return a.lower == a.upper && !a.may_be_nan;
}

static bool has_finite_value(struct interval a)
{
    return a.lower < INFINITY && a.upper > -INFINITY;
}

/* From a rounded value to the double on the side that `error` says the true one lies. */
static inline struct interval rounded(double value, double error)
{
    double step = fabs(value) * DBL_EPSILON;
    if (!isfinite(error + step))
        return interval_of(value);
    return (struct interval){error < 0 ? value - step : value, error > 0 ? value + step : value,
                             false};
}

/* Exact results stay exact, so that 1 - x^2 does not seem negative at x = 1. */
WALKER struct interval corner(enum expr_op op, double a, double b)
{
    if (op == EXPR_ADD) {
        double sum = a + b, b_taken = sum - a; /* Knuth's two-sum */
        return rounded(sum, (a - (sum - b_taken)) + (b - b_taken));
    }
    if (op == EXPR_MULTIPLY)
        return rounded(a * b, fma(a, b, -(a * b)));
    if (op == EXPR_DIVIDE)
        return rounded(a / b, fma(-(a / b), b, a) * copysign(1, b));
    double value = real_apply(&(struct expr_node){.op = op}, a, b, 0, NULL);
    return blurred(value, op == EXPR_POWER && a != 1 && b != 0 ? POW_ULPS : 0);
}

/* For an operation that is monotonic in each operand. */
WALKER struct interval corners(enum expr_op op, struct interval a, struct interval b)
{
    struct interval result = hull(corner(op, a.lower, b.lower), corner(op, a.upper, b.upper));
    bool rises_with_both = op == EXPR_ADD || (op == EXPR_MULTIPLY && a.lower >= 0 && b.lower >= 0);
    if (a.lower == a.upper || b.lower == b.upper ||
        (rises_with_both && !is_unbounded(a) && !is_unbounded(b)))
        return result;
    return hull(result, hull(corner(op, a.lower, b.upper), corner(op, a.upper, b.lower)));
}

static struct interval square(struct interval a)
{
    a = magnitudes(a);
    return hull(corner(EXPR_MULTIPLY, a.lower, a.lower), corner(EXPR_MULTIPLY, a.upper, a.upper));
}

struct interval interval_multiply(struct interval a, struct interval b)
{
    struct interval result = corners(EXPR_MULTIPLY, a, b);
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
    struct interval result = corners(EXPR_DIVIDE, a, b);
    if (has_finite_value(a) && is_unbounded(b))
        result = hull(result, interval_of(0));
    return or_nan(result, may_be_nan);
}

/* Between two jumps, a remainder is monotonic in both operands. */
static struct interval modulo(struct interval a, struct interval b)
{
    struct interval quotients = INTERVAL_NOTHING;
    for (int i = 0; i < 4; i++) {
        double top = i & 1 ? a.upper : a.lower, bottom = i & 2 ? b.upper : b.lower;
        double quotient = rint((top - scalar_modulo(top, bottom)) / bottom);
        quotients = hull(quotients, interval_of(quotient));
    }
    if (!contains(b, 0) && is_point(quotients) && fabs(quotients.lower) < 0x1p50)
        return corners(EXPR_MODULO, a, b);
    return or_nan(hull(b, interval_of(0)), contains(b, 0) || is_unbounded(a));
}

static struct interval power_of_negatives(struct interval sizes, struct interval b)
{
    if (!has_whole_number(b)) { /* only -inf has such a power */
        struct interval infinity = interval_of(INFINITY);
        return or_nan(isinf(sizes.upper) ? corners(EXPR_POWER, infinity, b) : INTERVAL_NOTHING,
                      true);
    }
    struct interval result = corners(EXPR_POWER, sizes, b);
    if (b.lower < b.upper)
        return or_nan(hull(result, negated(result)), true);
    return fabs(fmod(b.lower, 2)) == 1 ? negated(result) : result;
}

static struct interval power(struct interval a, struct interval b)
{
    struct interval result = INTERVAL_NOTHING;
    bool zero_is_negative =
        a.upper == 0 && a.lower < 0 && b.lower == b.upper && has_whole_number(b);
    if (a.upper >= 0 && !zero_is_negative)
        result = corners(EXPR_POWER, magnitudes(clipped(a, 0, INFINITY)), b);
    if (a.lower < 0)
        result = hull(result, power_of_negatives(magnitudes(clipped(a, -INFINITY, 0)), b));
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

static struct interval compare(enum expr_op op, struct interval a, struct interval b)
{
    bool has_nan = a.may_be_nan || b.may_be_nan, has_numbers = !is_empty(a) && !is_empty(b);
    bool may_equal = has_numbers && a.lower <= b.upper && b.lower <= a.upper;
    bool must_equal = is_point(a) && is_point(b) && a.lower == b.lower;
    if (op == EXPR_LESS)
        return truth(has_nan || a.upper >= b.lower, has_numbers && a.lower < b.upper);
    if (op == EXPR_LESS_EQUAL)
        return truth(has_nan || a.upper > b.lower, has_numbers && a.lower <= b.upper);
    return op == EXPR_EQUAL ? truth(!must_equal, may_equal) : truth(may_equal, !must_equal);
}

WALKER struct interval operate(const struct expr_node *step, struct interval a, struct interval b,
                               struct interval c, struct evaluator *evaluator)
{
    struct interval result = INTERVAL_NOTHING;
    bool has_numbers = !is_empty(a) && !is_empty(b);
    switch (step->op) {
    case EXPR_NEGATE:
        return negated(a);
    case EXPR_FLOAT:
        return a;
    case EXPR_NOT:
        return truth(may_be_true(a), contains(a, 0));
    case EXPR_IS_NAN:
        return truth(!is_empty(a), a.may_be_nan);
    case EXPR_LESS:
    case EXPR_LESS_EQUAL:
    case EXPR_EQUAL:
    case EXPR_NOT_EQUAL:
        return compare(step->op, a, b);
    case EXPR_AND:
        return truth(contains(a, 0) || contains(b, 0), may_be_true(a) && may_be_true(b));
    case EXPR_OR:
        return truth(contains(a, 0) && contains(b, 0), may_be_true(a) || may_be_true(b));
    case EXPR_WHERE:
        if (step->is_seamless)
            return contains(a, 0) ? c : b;
        return hull(may_be_true(a) ? b : INTERVAL_NOTHING, contains(a, 0) ? c : INTERVAL_NOTHING);
    case EXPR_CALL:
        return function_enclose(step->function, (struct interval[]){a, b, c});
    case EXPR_ABS:
        result = has_numbers ? magnitudes(a) : result;
        break;
    case EXPR_ADD:
    case EXPR_SUBTRACT:
        result = has_numbers ? corners(EXPR_ADD, a, step->op == EXPR_ADD ? b : negated(b)) : result;
        break;
    case EXPR_MULTIPLY:
        result = !has_numbers ? result : step->a == step->b ? square(a) : interval_multiply(a, b);
        break;
    case EXPR_DIVIDE:
        result = has_numbers ? interval_divide(a, b) : result;
        break;
    case EXPR_MODULO:
        result = has_numbers ? modulo(a, b) : result;
        break;
    case EXPR_POWER:
        result = !has_numbers ? result : is_point(b) && b.lower == 2 ? square(a) : power(a, b);
        if ((a.may_be_nan && contains(b, 0)) || (b.may_be_nan && contains(a, 1)))
            result = hull(result, interval_of(1)); /* NaN^0 and 1^NaN */
        break;
    case EXPR_MIN:
        result = has_numbers ? clipped(hull(a, b), -INFINITY, a.upper < b.upper ? a.upper : b.upper)
                             : result;
        break;
    case EXPR_MAX:
        result = has_numbers ? clipped(hull(a, b), a.lower > b.lower ? a.lower : b.lower, INFINITY)
                             : result;
        break;
    case EXPR_INTERP:
    case EXPR_ELEMENT:
        result = has_numbers ? table_enclose(evaluator, step, a, b) : result;
        break;
    case NOT_OPERATIONS:
        break;
    }
    return or_nan(result, a.may_be_nan || b.may_be_nan);
}

static void set_whole(void *out, double whole)
{
    *(struct interval *)out = interval_of(whole);
}

/* Indices and bounds depend on no variable, so they are points. */
static double get_whole(const void *number)
{
    return ((const struct interval *)number)->lower;
}

static void load(void *out, const struct expr_node *leaf, double value, void *point)
{
    const struct interval *x = ((const struct interval_point *)point)->x;
    *(struct interval *)out = leaf->op == EXPR_VARIABLE ? x[leaf->slot] : interval_of(value);
}

WALKER void apply(void *out, const struct expr_node *step, const void *first, const void *second,
                  const void *third, void *point)
{
    const struct interval *a = first, *b = second, *c = third;
    struct evaluator *evaluator = ((const struct interval_point *)point)->evaluator;
    bool is_constant = !step->variables && is_point(*a) && is_point(*b) && is_point(*c);
    struct interval result =
        is_constant ? interval_of(real_apply(step, a->lower, b->lower, c->lower, evaluator->tables))
                    : operate(step, *a, *b, *c, evaluator);
    /* By fields: a copy of the whole would wait on the stores of its parts. */
    struct interval *stored = out;
    stored->lower = result.lower;
    stored->upper = result.upper;
    stored->may_be_nan = result.may_be_nan;
}

static const struct number_kind intervals = {
    sizeof(struct interval), 4, set_whole, get_whole, load, apply, enclose_integral,
    blocks_fold_intervals};

struct interval evaluate_interval(struct evaluator *evaluator, expr_id root,
                                  const struct interval *x)
{
    const struct interval *range =
        walk_formula(&intervals, evaluator, root, &(struct interval_point){x, evaluator});
    return range ? *range : interval_of(NAN);
}

static bool is_observed(const struct expr_node *step)
{
    return !expr_is_sum(step) && step->op != EXPR_MULTIPLY;
}

static bool is_plain_wave(const struct expr_node *step)
{
    return step->op == EXPR_CALL && step->function->variation == VARIES_AS_WAVE &&
           !is_unbounded(step->function->range);
}

static void apply_observed(void *out, const struct expr_node *step, const void *first,
                           const void *second, const void *third, void *point)
{
    const struct interval *a = first, *b = second, *c = third;
    struct observed_point *observed = point;
    bool is_wanted = !observed->is_operand || observed->is_operand[step->origin];
    if (!is_observed(step)) {
        if (is_wanted)
            apply(out, step, a, b, c, &observed->point);
        return;
    }
    const struct interval operands[] = {*a, *b, *c};
    if (is_wanted || !is_plain_wave(step))
        apply(out, step, a, b, c, &observed->point);
    else
        *(struct interval *)out = step->function->range;
    observed->observe(observed->context, step, operands, *(struct interval *)out);
}

static bool integrate(const struct integral_walk *walk)
{
    struct integral_walk unobserved = *walk;
    unobserved.kind = &intervals;
    return visit_integral(walk) && enclose_integral(&unobserved);
}

static const struct interval *walk_observed(expr_id root, struct observed_point point)
{
    static const struct number_kind observed = {
        sizeof(struct interval), 6, set_whole, get_whole, load, apply_observed, integrate, NULL};
    return walk_formula(&observed, point.point.evaluator, root, &point);
}

struct interval evaluate_interval_observed(struct evaluator *evaluator, expr_id root,
                                           const struct interval *x, interval_observer *observe,
                                           void *context)
{
    const struct interval *range =
        walk_observed(root, (struct observed_point){{x, evaluator}, observe, context, NULL});
    return range ? *range : interval_of(NAN);
}

void evaluate_operands_observed(struct evaluator *evaluator, expr_id root, const struct interval *x,
                                const bool *is_operand, interval_observer *observe, void *context)
{
    (void)walk_observed(root,
                        (struct observed_point){{x, evaluator}, observe, context, is_operand});
}

bool *evaluator_mark_operands(struct evaluator *evaluator, expr_id root)
{
    bool *is_reached = NULL, *is_operand = calloc((size_t)root + 1, sizeof *is_operand);
    if (!is_operand ||
        graph_reach(evaluator->graph, &root, 1, REACH_ALL, &is_reached, NULL) != GPUQ_OK) {
        free(is_operand);
        return NULL;
    }
    for (expr_id id = root; id >= 0; id--) {
        const struct expr_node *node = expr_node(evaluator->graph, id);
        for (int i = 0; i < MAX_OPERANDS && node->operands[i] != EXPR_NONE; i++)
            is_operand[node->operands[i]] |=
                is_reached[id] && (is_operand[id] || is_observed(node));
    }
    free(is_reached);
    return is_operand;
}

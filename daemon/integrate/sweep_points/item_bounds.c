#include "daemon/integrate/sweep_points/item_bounds.h"

#include "daemon/formula/functions/functions.h"
#include "daemon/integrate/sweep_boxes/item_groups.h"
#include "daemon/integrate/sweep_points/item_points_args.cuh"

enum {
    MOST_TOGETHER = 64, /* items, beyond which their bounds would be loose */
    LEAST_TOGETHER = 4,
};

#define FARTHEST 1e30 /* stands for infinity, where few functions are defined */
/* From the root of that to it: a tail that falls as the power 1.2, as slow a one as points can sum.
 */
#define LEAST_FADING 1e-3

static double size_bound(struct interval range)
{
    return range.may_be_nan || is_empty(range) ? INFINITY : magnitudes(range).upper;
}

/* Other NaNs come from poles and overflows, which the witnesses show. */
static void note_domain(void *context, const struct expr_node *step,
                        const struct interval *operands, struct interval result)
{
    bool *leaves_domain = context;
    if (step->op == EXPR_CALL) {
        const struct interval x = operands[function_arity(step->function) - 1];
        *leaves_domain |= x.lower < step->function->domain.lower ||
                          x.upper > step->function->domain.upper ||
                          (result.may_be_nan && !x.may_be_nan && !is_unbounded(x));
    } else if (step->op == EXPR_POWER) {
        *leaves_domain |= operands[0].lower < 0 &&
                          (operands[1].lower < operands[1].upper || !has_whole_number(operands[1]));
    } else if (step->op == EXPR_WHERE || expr_reads_table(step)) {
        *leaves_domain |= expr_reads_table(step) ? result.may_be_nan
                                                 : is_empty(operands[1]) || is_empty(operands[2]);
    }
}

/* The mass in a unit of log distance, far out from the typical position: along one axis, or along
 * all for a `ray` beyond their number. */
static double mass_far_out(const struct bounded_items *items, unsigned ray, double distance,
                           struct interval *x)
{
    const struct box *box = items->box;
    double stretch = 1;
    for (unsigned k = 0; k < box->dims; k++) {
        const double end = distance < 0 ? box->sides[k].lower : box->sides[k].upper;
        const bool moves = isinf(end) && (k == ray || ray == box->dims);
        const double offset =
            distance * (1 + fabs(items->typical[k])) * (1 + generic_fraction(0, k));
        x[k] = interval_of(items->typical[k] + (moves ? offset : 0));
        stretch = moves ? fabs(distance) : stretch;
    }
    const struct interval f = evaluate_interval(box->integral->evaluator, items->root, x);
    return is_empty(f) || stretch == 1 ? 0 : magnitudes(f).upper * stretch;
}

/* Points would not reach a tail that levels off or rises again beyond them. */
static bool tails_fade(const struct bounded_items *items, struct interval *x)
{
    for (unsigned end = 0; end < 2 * (items->box->dims + 1); end++) {
        const double sign = end % 2 ? 1 : -1;
        const double far = mass_far_out(items, end / 2, sign * FARTHEST, x);
        if (far > 0 &&
            !(far < LEAST_FADING * mass_far_out(items, end / 2, sign * sqrt(FARTHEST), x)))
            return false;
    }
    return true;
}

static struct item_bound bound_together(const struct bounded_items *items)
{
    const struct box *box = items->box;
    struct evaluator *evaluator = box->integral->evaluator;
    struct interval x[MOST_ROW_REALS + MOST_SWEPT_VALUES], *ranges = x + box->dims;
    for (size_t slot = 0; slot < items->each; slot++) {
        ranges[slot] = INTERVAL_NOTHING;
        for (size_t i = 0; i < items->count; i++)
            ranges[slot] = hull(ranges[slot], interval_of(items->swept[i * items->each + slot]));
    }
    integral_pace(box->integral, 4 * items->each * items->count);
    struct item_bound bound = {!box->is_infinite || tails_fade(items, x), INFINITY, INFINITY};
    for (unsigned k = 0; k < box->dims; k++) {
        const struct interval side = clipped(box->sides[k], -FARTHEST, FARTHEST);
        const double gap = DBL_EPSILON * fmin(side_length(side), 1);
        x[k] = (struct interval){fmax(side.lower + gap, nextafter(side.lower, INFINITY)),
                                 fmin(side.upper - gap, nextafter(side.upper, -INFINITY)), false};
    }
    bool leaves_domain = false;
    const struct interval inside =
        evaluate_interval_observed(evaluator, items->root, x, note_domain, &leaves_domain);
    bound.is_sound &= !inside.may_be_nan || !leaves_domain;
    if (!bound.is_sound || box->is_infinite)
        return bound;
    for (unsigned k = 0; k < box->dims; k++)
        x[k] = box->sides[k];
    bound.most_inside = size_bound(inside);
    bound.most = size_bound(evaluate_interval(evaluator, items->root, x));
    return bound;
}

void item_bounds_find(struct bounded_items items, struct item_bound *out)
{
    if (items.count <= MOST_TOGETHER || items.box->is_infinite) {
        const struct item_bound bound = bound_together(&items);
        for (size_t i = 0; i < items.count; i++)
            out[i] = bound;
        if (bound.is_sound || items.count <= LEAST_TOGETHER)
            return;
    }
    struct bounded_items rest = items;
    items.count /= 2;
    rest.count -= items.count;
    rest.swept += items.count * items.each;
    item_bounds_find(items, out);
    item_bounds_find(rest, out + items.count);
}

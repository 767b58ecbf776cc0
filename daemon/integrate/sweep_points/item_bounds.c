#include "daemon/integrate/sweep_points/item_bounds.h"

#include "daemon/formula/functions/functions.h"
#include "daemon/integrate/sweep_boxes/item_groups.h"
#include "daemon/integrate/sweep_points/item_points_args.cuh"

enum {
    MOST_TOGETHER = 64, /* items, beyond which their bounds would be loose */
    LEAST_TOGETHER = 4,
};

#define FARTHEST 1e30 /* stands for infinity, where few functions are defined */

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

static struct item_bound bound_together(const struct box *box, expr_id root, const double *swept,
                                        size_t swept_count, size_t items)
{
    struct evaluator *evaluator = box->integral->evaluator;
    struct interval x[MOST_ROW_REALS + MOST_SWEPT_VALUES];
    for (size_t slot = 0; slot < swept_count; slot++) {
        x[box->dims + slot] = INTERVAL_NOTHING;
        for (size_t i = 0; i < items; i++)
            x[box->dims + slot] =
                hull(x[box->dims + slot], interval_of(swept[i * swept_count + slot]));
    }
    for (unsigned k = 0; k < box->dims; k++) {
        const struct interval side = clipped(box->sides[k], -FARTHEST, FARTHEST);
        const double gap = DBL_EPSILON * fmin(side_length(side), 1);
        x[k] = (struct interval){fmax(side.lower + gap, nextafter(side.lower, INFINITY)),
                                 fmin(side.upper - gap, nextafter(side.upper, -INFINITY)), false};
    }
    bool leaves_domain = false;
    const struct interval inside =
        evaluate_interval_observed(evaluator, root, x, note_domain, &leaves_domain);
    struct item_bound bound = {!inside.may_be_nan || !leaves_domain, INFINITY, INFINITY};
    if (!bound.is_defined || box->is_infinite)
        return bound;
    for (unsigned k = 0; k < box->dims; k++)
        x[k] = box->sides[k];
    bound.most_inside = size_bound(inside);
    bound.most = size_bound(evaluate_interval(evaluator, root, x));
    return bound;
}

void item_bounds_find(const struct box *box, expr_id root, const double *swept, size_t swept_count,
                      size_t items, struct item_bound *out)
{
    if (items <= MOST_TOGETHER) {
        const struct item_bound bound = bound_together(box, root, swept, swept_count, items);
        for (size_t i = 0; i < items; i++)
            out[i] = bound;
        if (bound.is_defined || items <= LEAST_TOGETHER)
            return;
    }
    const size_t half = items / 2;
    item_bounds_find(box, root, swept, swept_count, half, out);
    item_bounds_find(box, root, swept + half * swept_count, swept_count, items - half, out + half);
}

#include "daemon/integrate/problem/item_limits.h"

#include "daemon/formula/eval/compensated.h"
#include "daemon/formula/functions/functions.h"
#include "daemon/formula/passes/linear.h"

#include <float.h>

/* Of rtol; tuned: it leaves room for an integrand to cancel. */
#define SHARED_LENGTH_ERROR 0x1p-10

/* Of a few names and numbers, and so rounded by a few units in its own last place. */
static bool is_short_product(const struct expr_graph *graph, expr_id id, int depth)
{
    const struct expr_node *node = expr_node(graph, id);
    if (node->op == EXPR_NUMBER || node->op == EXPR_PARAMETER)
        return true;
    bool is_binary = node->op == EXPR_MULTIPLY || node->op == EXPR_DIVIDE;
    return depth > 0 && (is_binary || node->op == EXPR_NEGATE || expr_calls(node, "sqrt")) &&
           is_short_product(graph, node->a, depth - 1) &&
           (!is_binary || is_short_product(graph, node->b, depth - 1));
}

/* Whether one limit is worked out from swept values, in a way that may cost the length its digits.
 * Data and inner integrals would take too long for each item. */
static bool rounds_by_item(const struct integral *integral, const struct axis *axis)
{
    const expr_id limits[] = {axis->lower, axis->upper};
    const double values[] = {axis->lower_value, axis->upper_value};
    bool rounds = false;
    for (int side = 0; side < 2; side++) {
        const struct expr_node *own = expr_node(integral->graph, limits[side]);
        if (expr_varies(integral->graph, limits[side]) ||
            (own->uses & (EXPR_USES_INTEGRAL | EXPR_USES_BINDER)))
            return false;
        if (!(own->uses & EXPR_USES_SWEPT) || own->op == EXPR_PARAMETER)
            continue;
        bool is_other_fixed = expr_is_constant(expr_node(integral->graph, limits[!side]));
        rounds |= !is_other_fixed ||
                  (values[!side] == 0 ? !is_short_product(integral->graph, limits[side], 3)
                                      : isfinite(values[!side]));
    }
    return rounds;
}

static double length_error_of_item(const struct integral *integral, const struct axis *axis)
{
    struct compensated lower = evaluate_compensated(integral->evaluator, axis->lower);
    struct compensated upper = evaluate_compensated(integral->evaluator, axis->upper);
    double share = fabs((upper.residue - lower.residue) / (upper.value - lower.value));
    return isnan(share) ? 0 : share;
}

void item_limits_weigh(const struct integral *integral, struct axis *axis)
{
    if (rounds_by_item(integral, axis))
        axis->length_error = length_error_of_item(integral, axis);
}

bool item_limits_are_rounded(const struct integral *integral)
{
    bool rounds = false;
    for (unsigned k = 0; k < integral->dims && !rounds; k++)
        rounds = rounds_by_item(integral, &integral->axes[k]);
    return rounds;
}

static double shared_length_error(const struct integral *integral)
{
    return fmax(SHARED_LENGTH_ERROR * integral->rtol, 4 * DBL_EPSILON);
}

bool item_limits_suit_tiers(const struct integral *integral)
{
    double share = 0;
    for (const struct axis *axis = integral->axes; axis < integral->axes + integral->dims; axis++)
        share += rounds_by_item(integral, axis) ? length_error_of_item(integral, axis) : 0;
    return share <= shared_length_error(integral);
}

double tiers_relative_rounding(const struct integral *integral)
{
    double share = integral->rounding.relative;
    for (const struct axis *axis = integral->axes; axis < integral->axes + integral->dims; axis++)
        share += rounds_by_item(integral, axis) ? 0 : axis->length_error;
    return share + (item_limits_are_rounded(integral) ? shared_length_error(integral) : 0);
}

#include "daemon/integrate/analysis/box.h"

#include <stdlib.h>

static struct interval side_of(const struct axis *axis, double *sign)
{
    double lower = axis->lower_value, upper = axis->upper_value;
    if (axis->is_dependent) {
        if (!isinf(lower) && !isinf(upper))
            return (struct interval){.lower = 0, .upper = 1};
        lower = isinf(lower) ? lower : 0;
        upper = isinf(upper) ? upper : 0;
    }
    if (lower > upper)
        *sign = -*sign;
    return (struct interval){.lower = fmin(lower, upper), .upper = fmax(lower, upper)};
}

gpuq_status box_create(const struct integral *integral, struct box **out, gpuq_error *err)
{
    struct box *box = malloc(sizeof *box);
    if (!box)
        return error_no_memory(err, "the region");
    *box = (struct box){.integral = integral, .dims = integral->dims, .sign = 1};
    box->sides = calloc(2 * box->dims, sizeof *box->sides);
    box->x = calloc(box->dims, sizeof *box->x);
    if (!box->sides || !box->x) {
        box_destroy(box);
        return error_no_memory(err, "the region");
    }
    box->ranges = box->sides + box->dims;
    for (unsigned k = 0; k < box->dims; k++) {
        const struct axis *axis = &integral->axes[k];
        struct interval side = box->sides[k] = side_of(axis, &box->sign);
        box->is_empty |= side.lower == side.upper || axis->lower == axis->upper;
        box->is_infinite |= !side_is_finite(side);
    }
    *out = box;
    return GPUQ_OK;
}

void box_destroy(struct box *box)
{
    if (!box)
        return;
    free(box->sides);
    free(box->x);
    free(box);
}

/* The limit that a dependent axis of infinite length is measured from. */
static expr_id finite_limit(const struct axis *axis)
{
    return isinf(axis->lower_value) ? axis->upper : axis->lower;
}

double box_place(const struct box *box, const double *t, double *x)
{
    struct evaluator *evaluator = box->integral->evaluator;
    double log_jacobian = 0;
    for (unsigned k = 0; k < box->dims; k++) {
        const struct axis *axis = &box->integral->axes[k];
        if (!axis->is_dependent) {
            x[k] = t[k];
        } else if (!side_is_finite(box->sides[k])) {
            x[k] = evaluate_real(evaluator, finite_limit(axis), x) + t[k];
        } else {
            double lower = evaluate_real(evaluator, axis->lower, x);
            double length = evaluate_real(evaluator, axis->upper, x) - lower;
            x[k] = lower + t[k] * length;
            log_jacobian += log(fabs(length));
        }
    }
    return log_jacobian;
}

static double blend(double from, double to, double t)
{
    return t == 0 ? from : t == 1 ? to : (1 - t) * from + t * to;
}

double box_enclose(const struct box *box, const struct interval *t, struct interval *x)
{
    struct evaluator *evaluator = box->integral->evaluator;
    double log_jacobian = 0;
    for (unsigned k = 0; k < box->dims; k++) {
        double first = t[k].lower, last = t[k].upper;
        const struct axis *axis = &box->integral->axes[k];
        if (!axis->is_dependent) {
            x[k] = t[k];
        } else if (!side_is_finite(box->sides[k])) {
            struct interval a = evaluate_interval(evaluator, finite_limit(axis), x);
            x[k] = (struct interval){a.lower + first, a.upper + last, a.may_be_nan};
        } else {
            struct interval a = evaluate_interval(evaluator, axis->lower, x);
            struct interval b = evaluate_interval(evaluator, axis->upper, x);
            x[k].lower = fmin(blend(a.lower, b.lower, first), blend(a.lower, b.lower, last));
            x[k].upper = fmax(blend(a.upper, b.upper, first), blend(a.upper, b.upper, last));
            x[k].may_be_nan = a.may_be_nan || b.may_be_nan;
            log_jacobian += log(fmax(0, fmax(b.upper - a.lower, a.upper - b.lower)));
        }
        if (isnan(x[k].lower) || isnan(x[k].upper))
            x[k] = (struct interval){-INFINITY, INFINITY, true};
    }
    return log_jacobian;
}

double box_evaluate(const struct box *box, expr_id root, const double *t, double *log_jacobian)
{
    double own = box_place(box, t, box->x);
    if (log_jacobian)
        *log_jacobian += own;
    return evaluate_real(box->integral->evaluator, root, box->x);
}

struct interval box_range(const struct box *box, expr_id root, const struct interval *part,
                          double *log_jacobian)
{
    double own = box_enclose(box, part, box->ranges);
    if (log_jacobian)
        *log_jacobian += own;
    struct interval range = evaluate_interval(box->integral->evaluator, root, box->ranges);
    for (unsigned k = 0; k < box->dims; k++)
        range.may_be_nan |= box->ranges[k].may_be_nan;
    return range;
}

double box_log_size(const struct box *box, const double *t)
{
    double log_jacobian = 0, value = box_evaluate(box, box->integral->integrand, t, &log_jacobian);
    return log_jacobian + log(fabs(value));
}

double side_middle(struct interval side)
{
    if (isfinite(side.lower) && isfinite(side.upper))
        return side.lower / 2 + side.upper / 2;
    if (side.lower < 0 && side.upper > 0)
        return 0;
    double far = fmin(1 + 4 * fmin(fabs(side.lower), fabs(side.upper)), 1e308);
    return side_clamp(side, side.upper > 0 ? far : -far);
}

#include "daemon/integrate/analysis/box.h"

#include <stdlib.h>
#include <string.h>

enum {
    AXIS_WORK = 16, /* what searches do for each axis of a point, besides evaluating */
    COMPARISON_WORK = 16,
};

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

struct box box_of(const struct integral *integral, struct interval *sides)
{
    struct box box = {.integral = integral, .dims = integral->dims, .sides = sides, .sign = 1};
    for (unsigned k = 0; k < box.dims; k++) {
        const struct axis *axis = &integral->axes[k];
        sides[k] = side_of(axis, &box.sign);
        box.is_empty |= sides[k].lower == sides[k].upper || axis->lower == axis->upper;
        box.is_infinite |= !side_is_finite(sides[k]);
    }
    return box;
}

/* The limit that a dependent axis of infinite length is measured from. */
static expr_id finite_limit(const struct axis *axis)
{
    return isinf(axis->lower_value) ? axis->upper : axis->lower;
}

double box_place(const struct box *box, const double *t, double *x)
{
    integral_pace(box->integral, AXIS_WORK * box->dims);
    if (integral_is_abandoned(box->integral)) {
        memcpy(x, t, box->dims * sizeof *x);
        return NAN;
    }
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
    integral_pace(box->integral, AXIS_WORK * box->dims);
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
        if (!(x[k].lower < INFINITY && x[k].upper > -INFINITY))
            x[k] = (struct interval){-INFINITY, INFINITY, true};
    }
    return log_jacobian;
}

double box_evaluate(const struct box *box, expr_id root, const double *t, double *log_jacobian)
{
    double x[MAX_DIMS], own = box_place(box, t, x);
    if (log_jacobian)
        *log_jacobian += own;
    return evaluate_real(box->integral->evaluator, root, x);
}

struct interval box_range(const struct box *box, expr_id root, const struct interval *part,
                          double *log_jacobian)
{
    struct interval x[MAX_DIMS];
    double own = box_enclose(box, part, x);
    if (log_jacobian)
        *log_jacobian += own;
    struct interval range = evaluate_interval(box->integral->evaluator, root, x);
    for (unsigned k = 0; k < box->dims; k++)
        range.may_be_nan |= x[k].may_be_nan;
    return range;
}

double box_log_size(const struct box *box, const double *t)
{
    double log_jacobian = 0, value = box_evaluate(box, box->integral->integrand, t, &log_jacobian);
    return log_jacobian + log(fabs(value));
}

double box_log_volume(const struct box *box, const struct interval *part)
{
    double sum = 0;
    for (unsigned k = 0; k < box->dims; k++)
        sum += log(side_length(part[k]));
    return sum;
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

double side_at(struct interval side, double share)
{
    double offset = tan(M_PI * (share - 0.5));
    return side_is_finite(side)   ? side.lower + share * side_length(side)
           : isfinite(side.lower) ? side.lower + fabs(offset)
           : isfinite(side.upper) ? side.upper - fabs(offset)
                                  : offset;
}

double generic_fraction(unsigned point, unsigned axis)
{
    uint64_t bits = (((uint64_t)point << 32) + axis + 1) * UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 31) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 29) * UINT64_C(0x94d049bb133111eb);
    return ldexp((double)(bits >> 12) + 0.5, -52);
}

void box_generic_position(const struct box *box, unsigned number, double *t)
{
    for (unsigned k = 0; k < box->dims; k++)
        t[k] = side_at(box->sides[k], 0.1 + 0.8 * generic_fraction(number, k));
}

static int compare_doubles(const void *a, const void *b, void *pacer)
{
    pacer_count(pacer, COMPARISON_WORK);
    double left = *(const double *)a, right = *(const double *)b;
    return (left > right) - (left < right);
}

void sort_doubles(const struct integral *integral, double *values, size_t count)
{
    qsort_r(values, count, sizeof *values, compare_doubles, &integral->graph->pacer);
}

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

static gpuq_status add_axis(struct box *box, unsigned k, gpuq_error *err)
{
    const struct axis *axis = &box->integral->axes[k];
    struct interval side = box->sides[k] = side_of(axis, &box->sign);
    box->is_empty |= side.lower == side.upper || axis->lower == axis->upper;
    box->is_infinite |= !side_is_finite(side);
    if (!axis->is_dependent)
        return GPUQ_OK;
    TRY(expr_program_create(box->integral->graph, axis->lower, &box->limits[2 * k], err));
    return expr_program_create(box->integral->graph, axis->upper, &box->limits[2 * k + 1], err);
}

gpuq_status box_create(const struct integral *integral, struct box **out, gpuq_error *err)
{
    struct box *box = malloc(sizeof *box);
    if (!box)
        return error_no_memory(err, "the region");
    *box = (struct box){.integral = integral, .dims = integral->dims, .sign = 1};
    box->sides = calloc(box->dims, sizeof *box->sides);
    box->limits = calloc(box->dims, 2 * sizeof *box->limits);
    gpuq_status status = GPUQ_OK;
    if (!box->sides || !box->limits)
        status = error_no_memory(err, "the region");
    for (unsigned k = 0; k < box->dims && status == GPUQ_OK; k++)
        status = add_axis(box, k, err);
    if (status != GPUQ_OK) {
        box_destroy(box);
        return status;
    }
    *out = box;
    return GPUQ_OK;
}

void box_destroy(struct box *box)
{
    if (!box)
        return;
    for (unsigned i = 0; box->limits && i < 2 * box->dims; i++)
        expr_program_destroy(box->limits[i]);
    free(box->limits);
    free(box->sides);
    free(box);
}

/* The limit that a dependent axis of infinite length is measured from. */
static struct expr_program *finite_limit(const struct box *box, unsigned k)
{
    return box->limits[2 * k + (isinf(box->integral->axes[k].lower_value) ? 1 : 0)];
}

double box_place(const struct box *box, const double *t, double *x)
{
    const struct expr_env *env = &box->integral->env;
    double log_jacobian = 0;
    for (unsigned k = 0; k < box->dims; k++) {
        if (!box->limits[2 * k]) {
            x[k] = t[k];
        } else if (!side_is_finite(box->sides[k])) {
            x[k] = expr_evaluate(finite_limit(box, k), x, env) + t[k];
        } else {
            double lower = expr_evaluate(box->limits[2 * k], x, env);
            double length = expr_evaluate(box->limits[2 * k + 1], x, env) - lower;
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
    const struct expr_env *env = &box->integral->env;
    double log_jacobian = 0;
    for (unsigned k = 0; k < box->dims; k++) {
        double first = t[k].lower, last = t[k].upper;
        if (!box->limits[2 * k]) {
            x[k] = t[k];
        } else if (!side_is_finite(box->sides[k])) {
            struct interval a = expr_enclose(finite_limit(box, k), x, env);
            x[k] = (struct interval){a.lower + first, a.upper + last, a.may_be_nan};
        } else {
            struct interval a = expr_enclose(box->limits[2 * k], x, env);
            struct interval b = expr_enclose(box->limits[2 * k + 1], x, env);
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

double side_middle(struct interval side)
{
    if (isfinite(side.lower) && isfinite(side.upper))
        return side.lower / 2 + side.upper / 2;
    if (side.lower < 0 && side.upper > 0)
        return 0;
    double far = fmin(1 + 4 * fmin(fabs(side.lower), fabs(side.upper)), 1e308);
    return side_clamp(side, side.upper > 0 ? far : -far);
}

#include "daemon/integrate/analysis/nonfinite.h"

#include "daemon/integrate/analysis/bisect.h"

#include <float.h>
#include <string.h>

enum {
    NEIGHBOURS = 4,
    BORDER_BISECTIONS = 24,
    SEARCH_BOXES = 256,
    SEARCH_DEPTH = 40,
};

/* As a share of the clearance. Tuned: cancellation can spoil values within 1e-8 of a lone point. */
#define NEIGHBOUR_DISTANCE 1e-5

static bool is_finite_at(const struct box *box, const double *t)
{
    return box_log_size(box, t) < INFINITY;
}

static bool is_isolated(const struct box *box, const double *t, const double *clearance)
{
    for (unsigned i = 0; i < NEIGHBOURS; i++) {
        double near[MAX_DIMS];
        for (unsigned k = 0; k < box->dims; k++) {
            double step =
                NEIGHBOUR_DISTANCE * generic_fraction(i, k) * (i % 2 ? -1 : 1) * clearance[k];
            near[k] = contains(box->sides[k], t[k] + step) ? t[k] + step : t[k] - step;
        }
        if (!is_finite_at(box, near))
            return false;
    }
    return true;
}

/* The integrand's values within rounding of a position. They are empty inside a part where it or a
 * limit is undefined, however thin, and not at 0/0 or where rounding crosses a domain's edge. */
static struct interval values_near(const struct box *box, const double *t)
{
    const struct integral *integral = box->integral;
    struct interval near[MAX_DIMS];
    double x[MAX_DIMS];
    box_place(box, t, x);
    for (unsigned k = 0; k < box->dims; k++) {
        if (!isfinite(x[k]) && integral->axes[k].is_dependent) {
            struct interval lower =
                evaluate_interval(integral->evaluator, integral->axes[k].lower, near);
            struct interval upper =
                evaluate_interval(integral->evaluator, integral->axes[k].upper, near);
            bool has_limits = !is_empty(lower) && !is_empty(upper) &&
                              side_is_finite(hull(lower, upper)) == side_is_finite(box->sides[k]);
            return interval_of(has_limits ? 0 : NAN);
        }
        double blur = 8 * DBL_EPSILON * fabs(x[k]) + DBL_MIN;
        near[k] = between(x[k] - blur, x[k] + blur);
    }
    return evaluate_interval(integral->evaluator, integral->integrand, near);
}

/* Where the integrand should be finite. */
static double anchor_of(const struct analysis *analysis, unsigned k)
{
    const struct survey *survey = analysis->survey;
    return survey->peak_count > 0 ? survey->peaks[0].typical[k]
                                  : side_middle(analysis->box.sides[k]);
}

/* Along axis k, from beyond the heaviest peak to a position. */
static double span_to(const struct analysis *analysis, const double *t, unsigned k)
{
    const struct peak *peak = analysis->survey->peaks;
    double width = analysis->survey->peak_count > 0 ? peak->below[k] + peak->above[k] : 1;
    return fmin(width + fabs(t[k] - anchor_of(analysis, k)), side_length(analysis->box.sides[k]));
}

static void go_part_way(const struct analysis *analysis, const double *to, double share, double *t)
{
    for (unsigned k = 0; k < analysis->box.dims; k++) {
        double from = anchor_of(analysis, k);
        t[k] = share == 1 ? to[k] : from + share * (to[k] - from);
    }
}

/* The first point on the way from the anchor where the integrand is not finite. */
static void find_border(const struct analysis *analysis, const double *to, double *t)
{
    double log_good = -1000, log_bad = 0;
    for (unsigned i = 0; i < BORDER_BISECTIONS; i++) {
        double middle = (log_good + log_bad) / 2;
        go_part_way(analysis, to, exp2(middle), t);
        *(is_finite_at(&analysis->box, t) ? &log_good : &log_bad) = middle;
    }
    go_part_way(analysis, to, exp2(log_bad), t);
}

/* The log of the mass that a region would have if the integrand were everywhere as at t. One in a
 * tail is no longer than the way there. */
static double log_mass_at(const struct analysis *analysis, const double *t, const double *sizes)
{
    const struct box *box = &analysis->box;
    double x[MAX_DIMS], log_volume = box_place(box, t, x);
    for (unsigned k = 0; k < box->dims; k++)
        log_volume +=
            log(side_is_finite(box->sides[k]) ? sizes[k] : fmin(sizes[k], span_to(analysis, t, k)));
    struct wide_value at =
        evaluate_wide(box->integral->evaluator, box->integral->integrand, x, 0, false);
    if (isnan(at.value) && at.out_of_range)
        return INFINITY;
    return (double)logl(fabsl(at.value)) + log_volume;
}

enum nonfinite_kind nonfinite_classify(const struct analysis *analysis,
                                       const struct nonfinite_point *point)
{
    const struct box *box = &analysis->box;
    double at_point = log_mass_at(analysis, point->t, point->sizes), border[MAX_DIMS];
    if (at_point < point->log_negligible && is_finite_at(box, point->t))
        return NONFINITE_HARMLESS; /* it was the kernel's own factors that overflowed */
    struct interval near = values_near(box, point->t);
    if (isnan(at_point) && is_empty(near))
        return NONFINITE_UNDEFINED;
    if (is_isolated(box, point->t, point->clearance))
        return NONFINITE_ISOLATED;
    if (isnan(at_point) && side_is_finite(near))
        return NONFINITE_HARMLESS;
    find_border(analysis, point->t, border);
    double at_border = log_mass_at(analysis, border, point->sizes);
    if (isnan(at_point) || isnan(at_border))
        return NONFINITE_UNDEFINED;
    bool point_matters = isfinite(at_point) && at_point > point->log_negligible;
    return point_matters || at_border > point->log_negligible ? NONFINITE_OVERFLOW
                                                              : NONFINITE_HARMLESS;
}

enum nonfinite_kind nonfinite_classify_sample(const struct analysis *analysis, const double *t)
{
    const struct survey *survey = analysis->survey;
    double sizes[MAX_DIMS] = {0};
    for (unsigned k = 0; k < analysis->box.dims; k++) {
        if (!isfinite(t[k]))
            return NONFINITE_ISOLATED;
        sizes[k] = span_to(analysis, t, k);
    }
    double log_total = survey->peak_count > 0 ? survey->peaks[0].log_mass : -INFINITY;
    return nonfinite_classify(
        analysis, &(struct nonfinite_point){t, sizes, sizes, log_total - NEGLIGIBLE_LOG_MASS});
}

static double may_be_nan(struct bisection *search)
{
    const struct box *box = search->box;
    return box_range(box, box->integral->integrand, search->part, NULL).may_be_nan ? 0 : -INFINITY;
}

static bool has_no_values(struct bisection *search, double promise, unsigned depth)
{
    (void)promise, (void)depth;
    return !is_finite_at(search->box, search->middle) &&
           is_empty(values_near(search->box, search->middle));
}

bool nonfinite_find_undefined(const struct analysis *analysis, double *t)
{
    struct interval part[MAX_DIMS];
    memcpy(part, analysis->box.sides, analysis->box.dims * sizeof *part);
    struct bisection search = {&analysis->box,
                               part,
                               t,
                               may_be_nan,
                               has_no_values,
                               .max_depth = SEARCH_DEPTH,
                               .promises_left = SEARCH_BOXES};
    return bisect_find(&search, may_be_nan(&search)) &&
           nonfinite_classify_sample(analysis, t) == NONFINITE_UNDEFINED;
}

/* The host's half of watch.h: bisection down to neighbouring doubles. */
#include "daemon/integrate/adaptive/watch.h"

#include <math.h>

#include "daemon/formula/functions/scalar.cuh"
#include "daemon/integrate/adaptive/panel.cuh"

double watch_value(const struct analysis *analysis, const struct expr_feature *feature, double x)
{
    double g = evaluate_real(analysis->integral->evaluator, feature->g, &x);
    if (feature->place != FEATURE_AT_KNOTS)
        return g;
    const struct expr_table *table = &analysis->integral->evaluator->tables[feature->table];
    return scalar_knot_position(table->xs, table->count, g);
}

static double level_of(const struct expr_feature *feature, double g)
{
    if (feature->place == FEATURE_AT_ZERO)
        return (g > 0) - (g < 0);
    return isnan(g) ? 0.5 : floor(g);
}

static double distance_from_level(const struct expr_feature *feature, double g)
{
    return fabs(feature->place == FEATURE_AT_ZERO ? g : g - rint(g));
}

static const struct expr_feature *end_of_levels(const struct analysis *analysis)
{
    return analysis->features.items + analysis->features.break_count;
}

const struct expr_feature *watch_find_crossing(const struct analysis *analysis, double lower,
                                               double upper, double *point)
{
    for (const struct expr_feature *item = analysis->features.items; item < end_of_levels(analysis);
         item++) {
        double below = watch_value(analysis, item, lower),
               above = watch_value(analysis, item, upper);
        double level = level_of(item, below);
        if (level == level_of(item, above))
            continue;
        for (double middle; (middle = middle_double(lower, upper)) > lower && middle < upper;) {
            double g = watch_value(analysis, item, middle);
            if (level_of(item, g) == level)
                lower = middle, below = g;
            else
                upper = middle, above = g;
        }
        *point =
            distance_from_level(item, below) < distance_from_level(item, above) ? lower : upper;
        return item;
    }
    return NULL;
}

double watch_crossing_remainder(const struct analysis *analysis, const struct expr_feature *feature,
                                double point)
{
    long double g =
        evaluate_wide(analysis->integral->evaluator, feature->g, &point, 0, false).value;
    long double excess = feature->place == FEATURE_AT_ZERO ? g : g - rintl(g);
    if (excess == 0 || feature->place == FEATURE_AT_KNOTS)
        return 0;
    double step = fabs(point) * 0x1p-48;
    long double rise =
        evaluate_wide(analysis->integral->evaluator, feature->g, &point, step, false).value - g;
    double remainder = (double)(-excess / rise * step);
    return fabs(remainder) < fabs(point) * 0x1p-32 ? remainder : 0;
}

/* Values are too flat at a turn to place it, but the sign of the slope is sharp. */
static long double rise_at(const struct analysis *analysis, const struct expr_feature *feature,
                           double x)
{
    long double step = fabsl(x) * 0x1p-56L;
    return evaluate_wide(analysis->integral->evaluator, feature->g, &x, step, false).change -
           evaluate_wide(analysis->integral->evaluator, feature->g, &x, -step, false).change;
}

static bool dips_in_middle(const struct analysis *analysis, const struct expr_feature *feature,
                           const double x[3])
{
    double g[3];
    for (int i = 0; i < 3; i++)
        g[i] = watch_value(analysis, feature, x[i]);
    double level = feature->place == FEATURE_AT_ZERO ? 0 : rint(g[1]);
    double a = fabs(g[0] - level), b = fabs(g[1] - level), c = fabs(g[2] - level);
    return b <= a && b <= c && 1.5 * b < fmax(a, c);
}

bool watch_find_turn(const struct analysis *analysis, const double x[3], double *point)
{
    for (const struct expr_feature *item = analysis->features.items; item < end_of_levels(analysis);
         item++) {
        if (!dips_in_middle(analysis, item, x))
            continue;
        double lower = x[0], upper = x[2], middle;
        long double below = rise_at(analysis, item, lower), above = rise_at(analysis, item, upper);
        if (!(below * above < 0))
            continue;
        while ((middle = middle_double(lower, upper)) > lower && middle < upper) {
            long double rise = rise_at(analysis, item, middle);
            if (rise * below > 0)
                lower = middle, below = rise;
            else
                upper = middle, above = rise;
        }
        *point = fabsl(below) < fabsl(above) ? lower : upper;
        return true;
    }
    return false;
}

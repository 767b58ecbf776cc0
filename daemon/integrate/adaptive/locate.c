/* Brackets are narrowed down to neighbouring doubles. */
#include "daemon/integrate/adaptive/locate.h"

#include <math.h>

#include "daemon/formula/functions/scalar.cuh"

enum {
    SECANT_STEPS = 8
};

#define LARGEST_NOISE 1e-9 /* only spares wide numbers where a value is plainly none */

double watch_position(const struct integral *integral, const struct expr_feature *feature, double g)
{
    if (feature->place != FEATURE_AT_KNOTS)
        return g;
    const struct expr_table *table = &integral->evaluator->tables[feature->table];
    return scalar_knot_position(table->xs, table->count, g);
}

static double value_at(const struct integral *integral, const struct expr_feature *feature,
                       const double *at)
{
    return watch_position(integral, feature, evaluate_real(integral->evaluator, feature->g, at));
}

double watch_value(const struct analysis *analysis, const struct expr_feature *feature, double x)
{
    return value_at(analysis->integral, feature, &x);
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

static double value_along(const struct integral *integral, struct watched_crossing *crossing,
                          double x)
{
    crossing->at[TERM_X] = x;
    return value_at(integral, crossing->feature, crossing->at);
}

/* By false position, in the Illinois form: an end that stays twice counts for half. Once that has
 * had its few steps, every other one bisects. */
static void close_in(const struct integral *integral, double x[2], double g[2],
                     struct watched_crossing *crossing)
{
    const struct expr_feature *feature = crossing->feature;
    double level = level_of(feature, g[0]), weights[2] = {1, 1};
    double target = feature->place == FEATURE_AT_ZERO ? 0 : level + (g[1] > g[0]);
    for (int step = 0, last = -1;; step++) {
        double next = middle_double(x[0], x[1]);
        if (!(next > x[0] && next < x[1]))
            break;
        double near = weights[0] * (g[0] - target), far = weights[1] * (g[1] - target);
        double guess = x[0] + (x[1] - x[0]) * (near / (near - far));
        if ((step < SECANT_STEPS || step % 2) && isfinite(guess))
            next = fmin(fmax(guess, nextafter(x[0], x[1])), nextafter(x[1], x[0]));
        double value = value_along(integral, crossing, next);
        int side = level_of(feature, value) != level;
        x[side] = next, g[side] = value, weights[side] = 1;
        weights[!side] /= side == last ? 2 : 1;
        last = side;
    }
    crossing->at[TERM_X] =
        x[!(distance_from_level(feature, g[0]) < distance_from_level(feature, g[1]))];
}

bool locate_crossing(const struct integral *integral, const struct expr_feature *breaks,
                     size_t count, double lower, double upper, struct watched_crossing *out)
{
    for (out->feature = breaks; out->feature < breaks + count; out->feature++) {
        double x[] = {lower, upper};
        double g[] = {value_along(integral, out, lower), value_along(integral, out, upper)};
        if (level_of(out->feature, g[0]) != level_of(out->feature, g[1])) {
            close_in(integral, x, g, out);
            return true;
        }
    }
    return false;
}

double locate_remainder(const struct integral *integral, const struct watched_crossing *crossing)
{
    const struct expr_feature *feature = crossing->feature;
    long double g = evaluate_wide(integral->evaluator, feature->g, crossing->at, 0, false).value;
    long double excess = feature->place == FEATURE_AT_ZERO ? g : g - rintl(g);
    if (excess == 0 || feature->place == FEATURE_AT_KNOTS)
        return 0;
    double size = fabs(crossing->at[TERM_X]), step = size * 0x1p-48;
    long double rise =
        evaluate_wide(integral->evaluator, feature->g, crossing->at, step, false).value - g;
    double remainder = (double)(-excess / rise * step);
    return fabs(remainder) < size * 0x1p-32 ? remainder : 0;
}

/* Wide numbers show that doubles have not even its size right. */
static bool is_noise_at(const struct analysis *analysis, const struct expr_feature *feature,
                        double x)
{
    double rounded = watch_value(analysis, feature, x);
    if (!(fabs(rounded) < LARGEST_NOISE))
        return false;
    long double g = evaluate_wide(analysis->integral->evaluator, feature->g, &x, 0, false).value;
    return fabsl(g) <= fabsl(g - rounded);
}

static bool is_noisy_kink(const struct analysis *analysis, const struct expr_feature *feature,
                          const double *x, size_t count)
{
    if (feature->effect != FEATURE_KINK || feature->place != FEATURE_AT_ZERO)
        return false;
    for (size_t i = 0; i < count; i++)
        if (!is_noise_at(analysis, feature, x[i]))
            return false;
    return true;
}

/* It neither crosses its level nor dips toward it, with room to spare. */
static bool keeps_its_distance(const struct analysis *analysis, const struct expr_feature *feature,
                               const double *x, size_t count)
{
    const double first = watch_value(analysis, feature, x[0]);
    for (size_t i = 1; i < count; i++) {
        double g = watch_value(analysis, feature, x[i]);
        if (!(fabs(g - first) < distance_from_level(feature, first) / 8))
            return false;
    }
    return true;
}

bool locate_finds_only_noise(const struct analysis *analysis, const double *x, size_t count)
{
    const struct expr_feature *first = analysis->features.items, *end = end_of_levels(analysis),
                              *noisy = first;
    while (noisy < end && !is_noisy_kink(analysis, noisy, x, count))
        noisy++;
    if (noisy == end)
        return false;
    for (const struct expr_feature *item = first; item < end; item++)
        if (item != noisy && !keeps_its_distance(analysis, item, x, count) &&
            !is_noisy_kink(analysis, item, x, count))
            return false;
    return true;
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

bool locate_turn(const struct analysis *analysis, const double x[3], double *point)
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

/* On the host, the exact places that a kernel's watchers have bracketed. */
#ifndef GPUQ_INTEGRATE_ADAPTIVE_LOCATE_H
#define GPUQ_INTEGRATE_ADAPTIVE_LOCATE_H

#include "daemon/integrate/adaptive/loop_watch_args.cuh"
#include "daemon/integrate/analysis/analysis.h"

/* What the watchers see of a feature whose g has this value: that, or its position among a table's
 * knots. */
double watch_position(const struct integral *integral, const struct expr_feature *feature,
                      double g);

/* The same at x. */
double watch_value(const struct analysis *analysis, const struct expr_feature *feature, double x);

struct watched_crossing {
    const struct expr_feature *feature;
    double at[TERM_INPUTS + 1]; /* x; for a feature of a loop's term, then its turn and leader */
};

/* Finds a point in [lower, upper] at which one of these breaks crosses its level, to the last bit.
 * False if each is on one side at both ends. It reads any turn and leader from `out`. */
bool locate_crossing(const struct integral *integral, const struct expr_feature *breaks,
                     size_t count, double lower, double upper, struct watched_crossing *out);

/* How far beyond its point a crossing really lies, for the rounding in g and in the point. */
double locate_remainder(const struct integral *integral, const struct watched_crossing *crossing);

/* Finds where a break that is nearest its level at x[1] turns between x[0] and x[2]. */
bool locate_turn(const struct analysis *analysis, const double x[3], double *point);

/* Whether the only breaks that do anything at these points are kinks whose argument is nothing but
 * rounding, as in min(cos(x)^2 + sin(x)^2, 1). */
bool locate_finds_only_noise(const struct analysis *analysis, const double *x, size_t count);

#endif

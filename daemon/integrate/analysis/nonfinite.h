/* Why the integrand is not finite at a point, and whether that matters. */
#ifndef GPUQ_INTEGRATE_ANALYSIS_NONFINITE_H
#define GPUQ_INTEGRATE_ANALYSIS_NONFINITE_H

#include "daemon/integrate/analysis/analysis.h"

enum nonfinite_kind {
    NONFINITE_ISOLATED,  /* all round it the integrand is finite, as beside 0/0 on a diagonal */
    NONFINITE_HARMLESS,  /* overflow in a tail that has died away, or rounding at a domain's edge */
    NONFINITE_OVERFLOW,  /* it has a value there that matters, but doubles cannot reach it */
    NONFINITE_UNDEFINED, /* it has none */
};

/* Each array has an entry for each axis. */
struct nonfinite_point {
    const double *t;
    const double *sizes;     /* of the region that it stands for */
    const double *clearance; /* how far from it the integrand may be taken to change little */
    double log_negligible;   /* a mass that does not matter */
};

/* The analysis has its survey. */
enum nonfinite_kind nonfinite_classify(const struct analysis *analysis,
                                       const struct nonfinite_point *point);

/* The same for a point that stands for all between it and the heaviest peak. */
enum nonfinite_kind nonfinite_classify_sample(const struct analysis *analysis, const double *t);

/* END_NOT_YET for a kind that can be passed over. */
static inline enum ending nonfinite_ending(enum nonfinite_kind kind)
{
    return kind == NONFINITE_UNDEFINED  ? END_UNDEFINED
           : kind == NONFINITE_OVERFLOW ? END_BEYOND_DOUBLES
                                        : END_NOT_YET;
}

/* Looks briefly, by intervals, for an undefined part too small for a point to fall in. */
bool nonfinite_find_undefined(const struct analysis *analysis, double *t);

#endif

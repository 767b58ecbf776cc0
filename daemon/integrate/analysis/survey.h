/* Where an integrand's mass lies, found on the host from its formula before any kernel runs.
 *
 * Positions are in the coordinates of analysis/box.h, which are the variables themselves where the
 * limits are fixed. Heights include the Jacobian of dependent limits. */
#ifndef GPUQ_INTEGRATE_ANALYSIS_SURVEY_H
#define GPUQ_INTEGRATE_ANALYSIS_SURVEY_H

#include "daemon/integrate/analysis/log_integrand.h"

enum {
    SURVEY_MAX_PEAKS = 32,
    PEAK_MAX_TAIL_ORDER = 16,
    SURVEY_MAX_CRESTS = 64,
    CREST_MAX_DIMS = 8,
};

/* So far below the heaviest peak, in the log of a mass, nothing counts. Derived: e^-40 is below a
 * double's precision. */
#define NEGLIGIBLE_LOG_MASS 40.

/* A local maximum of the size of the integrand, or of one of the terms that it is the sum of. Each
 * array has an entry for each axis. */
struct peak {
    double *centre;
    double *typical; /* a point well within the peak, and off any edge or pole */
    /* The distances to where it has fallen to 0.6 of its height (a Gaussian's sigma), or to the
     * edge of its support or of the box. Finite; one of the two may be zero. */
    double *below, *above;
    double log_height;
    double log_mass; /* rough: from the height and the widths */
    /* A power of two, m: at z widths along an axis it is roughly (1 + z^2 / 2m)^-m of its height.
     */
    unsigned tail_order;
    /* A thousand even points could miss it. On an infinite range that holds for every peak. */
    bool is_narrow;
    /* It rises without bound. The widths and height are then those at which most mass lies. */
    bool is_singular;
    const struct term *lone_term; /* one that shows the pole, however faint it is; or NULL */
};

/* A stretch of a ridge that lies across the axes: a point on it, and how far it reaches. */
struct crest {
    double at[CREST_MAX_DIMS], below[CREST_MAX_DIMS], above[CREST_MAX_DIMS];
    double log_mass;
};

struct survey {
    struct peak peaks[SURVEY_MAX_PEAKS]; /* the heaviest first */
    unsigned peak_count;                 /* 0: no point was found where the integrand is not zero */
    bool is_zero;                        /* intervals show that it is zero everywhere */
    bool is_complete; /* they show that the peaks' slopes account for all the rest */
    bool is_crowded;  /* there seem to be more narrow peaks than are listed, or a thin ridge */
    unsigned crest_count;
    struct crest crests[SURVEY_MAX_CRESTS];
    bool has_endless_crest; /* whose mass does not die away, as far as doubles can follow it */
    struct crest endless_crest;
};

/* Bounded by counts of evaluations, so the result depends on the integral alone. Each gives one
 * block, to be freed. */
gpuq_status survey_create(const struct box *box, const struct terms *terms, struct survey **out,
                          gpuq_error *err);
gpuq_status survey_copy(const struct survey *survey, unsigned dims, struct survey **out,
                        gpuq_error *err);

/* For the same integrand times exp(log_factor). */
void survey_scale(struct survey *survey, double log_factor);

#endif

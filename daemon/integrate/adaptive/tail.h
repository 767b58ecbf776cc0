/* A tail is an end of the range that panels cannot reach: the integrand oscillates endlessly on the
 * way (oscillation.c), or the formula loses all its digits to cancellation (cancellation.c). It is
 * cut in geometrically spaced levels, and the sums up to each are extrapolated. */
#ifndef GPUQ_INTEGRATE_ADAPTIVE_TAIL_H
#define GPUQ_INTEGRATE_ADAPTIVE_TAIL_H

#include "daemon/integrate/adaptive/extrapolate.h"
#include "daemon/integrate/adaptive/mesh.h"

enum {
    TAIL_FIRST_LEVELS = 3,
    SCANNED_OCTAVES = 64,  /* for places where a phase stands still */
    TAIL_MAX_STEPS = 2200, /* of any walk along a tail: more than the octaves of doubles */
};

#define MEAN_PANEL_PHASE 9.0 /* derived: the null rules are then near 1e-11 of the wave */

/* How the mean of an oscillating tail changes its law further out. All zero if it does not. */
struct foresight {
    double onset;   /* the offset from which the law may fail */
    double visible; /* by here every change has shown in the sums, */
    double settled; /* and by here the mean is a power again, but for waves that a window removes */
    double kernel_phase, mean_phase;        /* over the octave there: the fastest, and the mean's */
    double mean_power;                      /* of the distance, with which the mean's phase grows */
    double power;                           /* in |offset|^power, the fast waves are steady, */
    double least_frequency, most_frequency; /* and have these */
};

/* A Gaussian in |offset|^power, and the step between its samples. */
struct mean_filter {
    double origin, power, width, step;
};

struct tail {
    double origin; /* the end itself, or 0 if that is infinite */
    double start;  /* the offset from there of the first level */
    double ratio;  /* from one level's offset to the next: below 1 toward a finite end */
    bool oscillates;
    bool is_endless[EXPR_MAX_FEATURES]; /* which of the watched are its phases */
    bool has_endless_mass;              /* the integral of |f| over it may diverge */
    double dead_from, dead_to; /* offsets between which an exponential has killed it; or 0 */
    int levels;
    double rest;       /* a bound on all that lies beyond the levels */
    double lost;       /* what cancellation may have cost the last level */
    bool is_exhausted; /* a further level would do no good */

    struct foresight ahead;
    double
        unforeseen; /* a bound on what extrapolation may miss, until the levels show the change */
    struct mean_filter filter;
    bool is_of_mean;      /* its integrand is the local mean of an earlier tail */
    bool has_no_mean;     /* that was tried, and could not be had */
    bool has_handed_over; /* to its mean: it then counts up to the window of `last_level` */
    int last_level;
    long double window_change; /* from that window to the one that suits the filter */

    /* Of the round in hand. */
    long double sums[EXTRAPOLATE_MAX_TERMS], faded[EXTRAPOLATE_MAX_TERMS], noise_squared;
    double magnitude;
    struct limit limit; /* of the whole tail */
    bool is_busy;       /* some of its panels are being split */
};

static inline bool tail_is_inward(const struct tail *tail)
{
    return tail->ratio < 1;
}

static inline double tail_end(const struct tail *tail)
{
    return tail_is_inward(tail) ? tail->origin : copysign(INFINITY, tail->start);
}

/* The last offset at which doubles still tell the way. */
static inline double tail_horizon(const struct tail *tail)
{
    return copysign(tail_is_inward(tail) ? panel_nudge(tail->origin, INFINITY) : 0x1p1000,
                    tail->start);
}

static inline bool tail_is_before(const struct tail *tail, double offset, double other)
{
    return tail_is_inward(tail) ? fabs(offset) > fabs(other) : fabs(offset) < fabs(other);
}

static inline bool tail_is_dead_at(const struct tail *tail, double offset)
{
    return tail->dead_from != 0 && !tail_is_before(tail, offset, tail->dead_from) &&
           tail_is_before(tail, offset, tail->dead_to);
}

static inline bool tail_has_inner_integrals(const struct mesh *mesh)
{
    const struct integral *integral = mesh->run->integral;
    return expr_node(integral->graph, integral->integrand)->uses & EXPR_USES_INTEGRAL;
}

static inline double tail_offset(const struct tail *tail, int level)
{
    return tail->start * pow(tail->ratio, level);
}

static inline double tail_octave(const struct tail *tail, double octaves)
{
    return tail->start * exp2(tail_is_inward(tail) ? -octaves : octaves);
}

/* ---- tail.c ---- */

/* A tail in octaves, from just past `from` to `end`, which may be infinite. */
struct tail tail_toward(double from, double end);

/* Moves the start to `offset`, unless it is past that already. */
void tail_delay(struct tail *tail, double offset);

/* Extrapolation is blind to what lies ahead, so this delays the start past every kink, pole and
 * peak that is not itself periodic. */
void tail_pass_landmarks(struct mesh *mesh, struct tail *tail);

/* Whether doubles can serve to look along it, and the formula is long enough to repay that. */
bool tail_spares_wide(const struct mesh *mesh, const struct tail *tail);

/* Sets dead_from and dead_to, if such a tail is dead at the end of SCANNED_OCTAVES. */
void tail_find_dead_stretch(const struct mesh *mesh, struct tail *tail);

/* Gives the mesh the tail, with no levels yet, and the point at which it starts. */
bool tail_add(struct mesh *mesh, const struct tail *tail, double *start);

/* Cuts the next level into panels. False if there is no room for it. */
bool tail_add_level(struct mesh *mesh, int number, double parts);

struct fade tail_fade(const struct mesh *mesh, const struct panel *panel);

/* Gives every tail its limit, from the panels as they are now. */
void tails_extrapolate(struct mesh *mesh);

/* ---- oscillation.c and cancellation.c ---- */

/* Each makes a tail of the last part of the way from `from` to `end`, if that is of its kind. */
bool oscillation_try(struct mesh *mesh, double from, double end, double *start);
bool cancellation_try(struct mesh *mesh, double from, double end, double *start);

/* Each adds levels, or finds that the tail diverges or is exhausted. False if it can do neither. */
bool oscillation_extend(struct mesh *mesh, int number);
bool cancellation_extend(struct mesh *mesh, int number);

long double oscillation_phase(const struct mesh *mesh, const struct tail *tail,
                              const struct expr_feature *item, long double offset);

/* Of the integral of |f| from `offset` on. */
double oscillation_bound_rest(struct mesh *mesh, const struct tail *tail, double offset);

/* Where one term cancels away on the way to an infinite `end`, its rounding would hide the tail of
 * the others. If it has died away by then, wide numbers leave it out from there on. If it has not,
 * this returns a bound on the tail that a cap would miss. */
double cancellation_drop_terms(struct mesh *mesh, double end);

/* ---- foresight.c and mean.c ---- */

struct foresight foresight_find(struct mesh *mesh, const struct tail *tail);

/* Covers the rest of a tail by panels of its local mean and a further tail, if that is of use. */
bool mean_take_over(struct mesh *mesh, int number);

struct wide_value mean_at(struct mesh *mesh, const struct mean_filter *filter, long double offset);

/* In evaluations of the integrand. */
int mean_cost(const struct mean_filter *filter);

#endif

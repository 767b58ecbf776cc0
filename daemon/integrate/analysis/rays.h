/* Rays into an integrand's poles and out along its tails. Along one in n variables, the mass for
 * each doubling of the distance r goes as r^n f. A ray may keep to a slice through a generic point,
 * which by Fubini's theorem is how a pole along a surface shows. */
#ifndef GPUQ_INTEGRATE_ANALYSIS_RAYS_H
#define GPUQ_INTEGRATE_ANALYSIS_RAYS_H

#include "daemon/integrate/analysis/survey.h"

/* From `origin`, by multiples of `units`, which are zero along the axes that it keeps to. */
struct ray {
    const struct log_integrand *log_f; /* of one term, if that stands for the pole */
    expr_id value;                     /* whose logarithm that is */
    const struct peak *peak;           /* that it starts from */
    bool is_tail;
    double origin[MAX_DIMS], units[MAX_DIMS];
    double point[MAX_DIMS]; /* the last that was weighed */
};

/* The n of r^n f. */
unsigned ray_free_axes(const struct ray *ray);

/* The log of r^n f, or minus infinity if that is not finite. */
double ray_log_mass(struct ray *ray, double distance);

/* At its point. Cancellation can leave a pole or a tail in doubles that the integrand does not
 * have. */
bool ray_is_rounding(const struct ray *ray);

/* That many doublings out along a tail, or halvings in to a pole. */
double ray_log_mass_after(struct ray *ray, int octaves);

/* Powers of the distance by which a ray's shells fade. Tuned: above the first, a method's own error
 * estimate covers what is left. The second bounds what is extrapolated. */
#define SLOW_FADING 0.2
#define SLOWEST_FADING 0.002

/* That power, if it is slow; else NaN. However faint such a pole or tail is where a method's points
 * are, it may hold much of the mass. */
double ray_slow_fading(struct ray *ray);

/* The log of the most mass that its pole or tail is taken to have in an orthant,
 * for each unit of r^n f and of the log of the distance. */
double ray_log_breadth(const struct ray *ray);

/* Into the survey's poles and then out from its heaviest peak, until `visit` gives true, as this
 * then does. */
bool rays_visit(const struct log_integrand *log_f, const struct survey *survey,
                bool (*visit)(struct ray *ray, void *context), void *context);

#endif

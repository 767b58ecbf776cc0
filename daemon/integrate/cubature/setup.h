/* All that cubature works out from the formula, on the host, before its first round. */
#ifndef GPUQ_INTEGRATE_CUBATURE_SETUP_H
#define GPUQ_INTEGRATE_CUBATURE_SETUP_H

#include "daemon/integrate/cubature/partition.h"
#include "daemon/integrate/cubature/straighten.h"
#include "daemon/integrate/method/method.h"

enum {
    MOST_SLOW_POLES = 8
};

/* At a point or along a line, and so not a face of any region. Within d units of it lies a mass of
 * exp(log_mass) d^fading, for each unit of volume along the axes whose units are zero. */
struct slow_pole {
    double at[CUBATURE_MAX_DIMS], units[CUBATURE_MAX_DIMS];
    double log_mass, fading;
};

struct setup {
    struct straightened *straightened; /* or NULL */
    struct analysis of_straightened;   /* with the original's peaks, moved */
    const struct analysis *analysis;   /* that one, or else the run's */

    struct cuts *cuts;
    struct partition first;
    struct rule_choice rules;
    struct cubature_rule_args rule;
    unsigned pole_count;
    struct slow_pole poles[MOST_SLOW_POLES];
};

/* Starts from zeros, for a run that has its survey and budget. Release it even if this fails. */
gpuq_status setup_prepare(const struct run *run, struct setup *setup, gpuq_error *err);
void setup_release(struct setup *setup);

/* From a position in the box of setup->analysis to the user's variables. */
void setup_place(const struct setup *setup, const double *t, double *x);

#endif

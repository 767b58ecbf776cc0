/* From the replicates' sums to a value and a 99% bound on its error. */
#ifndef GPUQ_INTEGRATE_SAMPLING_TALLY_H
#define GPUQ_INTEGRATE_SAMPLING_TALLY_H

#include "daemon/integrate/sampling/sampling_args.cuh"

#include <stdbool.h>

/* All zero before any point. */
#define MISSED_POINTS 4.6 /* derived: a set that should get this many is missed 1% of the time */

struct replicate_sums {
    u64 sums[SAMPLING_SUMS][EXACT_WORDS];
    double largest[SAMPLING_REPLICATES];
};

/* In the units of the sums. */
struct reading {
    double value;
    double size, square; /* the means of |f| and of f^2 */
    double scatter;      /* the bound from the replicates' disagreement */
    double unseen;       /* the bound on what they may all have missed */
    double rounding;
    double log_extreme; /* the mean log of the replicates' largest values */
    double tail_power;  /* p, if the largest of n values grows as n^p; from 1 on there is no mean */
};

void tally_add(struct replicate_sums *tally, const u64 *words, const u64 *maxima);

struct hazards {
    bool may_jump; /* a sliver of the region may be unlike all its surroundings */
    bool has_pole;
};

/* A replicate's estimate is its sum over 2^level. */
struct reading tally_read(const struct replicate_sums *tally, int level, struct hazards hazards);

/* The same but for `square`, from each replicate's estimate and largest size, and the mean size. */
struct reading tally_read_estimates(const double *estimates, const double *largest, double size,
                                    int level, struct hazards hazards);

#endif

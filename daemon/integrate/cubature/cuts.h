/* Where the formula says that the integrand is not smooth. Places that are parallel to an axis
 * become cuts, so that no region straddles them. */
#ifndef GPUQ_INTEGRATE_CUBATURE_CUTS_H
#define GPUQ_INTEGRATE_CUBATURE_CUTS_H

#include "daemon/integrate/cubature/cubature_layout.cuh"
#include "daemon/integrate/cubature/seams.h"

enum {
    AXIS_MAX_CUTS = 1024
};

struct cut {
    double at;
    bool is_singular, is_jump;
    unsigned char rule_below, rule_above; /* the rule_set of a side that starts from it */
};

/* In order. The first and the last are the side's ends. */
struct axis_cuts {
    size_t count;
    struct cut items[AXIS_MAX_CUTS];
};

struct cuts {
    bool has_curved_breaks; /* kinks or jumps that the cuts leave inside regions */
    bool has_singularities, has_jumps;
    struct axis_cuts axes[CUBATURE_MAX_DIMS];
};

bool cuts_have_jump_at(const struct axis_cuts *cuts, double at);

/* Takes in the user's breaks as well. `seams` has those of each axis that the box was straightened
 * along, or is NULL. */
void cuts_find(const struct analysis *analysis, const struct axis_seams *seams, struct cuts *cuts);

#endif

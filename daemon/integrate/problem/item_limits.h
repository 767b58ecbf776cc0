/* Limits that are rounded anew for each item of a sweep, as in x=a:a+0.1. */
#ifndef GPUQ_INTEGRATE_PROBLEM_ITEM_LIMITS_H
#define GPUQ_INTEGRATE_PROBLEM_ITEM_LIMITS_H

#include "daemon/integrate/problem/integral.h"

bool item_limits_are_rounded(const struct integral *integral);

/* Gives an axis that has such limits the length_error of the item in hand. */
void item_limits_weigh(const struct integral *integral, struct axis *axis);

/* For integral_relative_rounding, in a kernel that takes many items. It allows each a little for
 * such limits, and the second function says whether that does for the item in hand. */
double tiers_relative_rounding(const struct integral *integral);
bool item_limits_suit_tiers(const struct integral *integral);

#endif

/* The principal branch of Lambert's W. */
#include "daemon/formula/functions/functions.h"

#include "daemon/formula/functions/lambert.cuh"

/* A limit written as -1/e means the branch point itself. */
static struct wide lambertw_beside(const struct wide_call *site, struct wide x)
{
    if (!site->snaps || fabsl(x.base - LAMBERT_BRANCH) > WIDE_SNAP || x.change > 1e-9L)
        return wide_by_slope(site, x);
    long double p = sqrtl(2 * M_El * x.change); /* DLMF 4.13.6 */
    return wide_of(-1, p * (1 - p * (1.0L / 3 - p * (11.0L / 72 - p * 43 / 540))));
}

static const struct function functions[] = {
    {FROM_NUM(lambertw, of_one), .parameters = {"x"}, .cost = 250, .ulps = {5, 4},
     .levels = NO_LEVELS, .domain = {LAMBERT_BRANCH, INFINITY, false},
     .range = {-1, INFINITY, false}, .log_size = STAYS_IN_RANGE, .variation = VARIES_SLOWLY,
     .zeros = ZEROS_OF_ARGUMENTS, .breaks = NO_BREAKS, .derivatives = {"1/(x + exp(lambertw(x)))"},
     .enclose = enclose_monotonic, .beside = lambertw_beside},
};

const struct function_family lambert_family = {"daemon/formula/functions/lambert.cuh", functions,
                                               COUNT_OF(functions)};

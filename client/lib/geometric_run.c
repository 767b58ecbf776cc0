/* Values in a constant ratio. They are worked out in long double from the ends as decimals, with
 * whole powers of ten kept apart, so that a value which should be round comes out so. */
#include "client/lib/format_double.h"
#include "proto/common/error.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    /* The rest of a block are one product each: powl() takes longer than a GPU's integral. */
    BLOCK_VALUES = 256
};

struct geometric_run {
    struct decimal first, last;
    int64_t steps;
};

/* The power of ten at a step, less that of the first, as a quotient and a remainder. */
static lldiv_t decades_at(const struct geometric_run *run, int64_t step)
{
    return lldiv(step * (run->last.exponent - run->first.exponent), run->steps);
}

static long double ratio_at(const struct geometric_run *run, int64_t step)
{
    lldiv_t decades = decades_at(run, step);
    return powl((long double)run->last.digits / run->first.digits, (long double)step / run->steps) *
           powl(10, (long double)decades.rem / run->steps) * powl(10, decades.quot);
}

static void fill_by_ratios(const struct geometric_run *run, double sign, double *values)
{
    long double first = sign * (long double)run->first.digits * powl(10, run->first.exponent);
    long double ratios[BLOCK_VALUES], block = first;
    for (int64_t step = 0; step <= run->steps; step++) {
        if (step < BLOCK_VALUES)
            ratios[step] = ratio_at(run, step);
        else if (step % BLOCK_VALUES == 0)
            block = first * ratio_at(run, step);
        values[step] = (double)(block * ratios[step % BLOCK_VALUES]);
    }
}

/* Where the ends differ by a power of ten, some values have their digits. Rounding twice could miss
 * the nearest double, as that of 1e23. */
static void mend_whole_decades(const struct geometric_run *run, double sign, double *values)
{
    int64_t span = llabs(run->last.exponent - run->first.exponent);
    for (int64_t decade = 1; decade < span; decade++) {
        if (decade * run->steps % span)
            continue;
        int64_t step = decade * run->steps / span;
        char text[GPUQ_NUMBER_CHARS];
        (void)snprintf(text, sizeof text, "%" PRIu64 "e%lld", run->first.digits,
                       run->first.exponent + decades_at(run, step).quot);
        values[step] = sign * strtod(text, NULL);
    }
}

gpuq_status gpuq_geometric_run(double first, double last, size_t count, double *values,
                               gpuq_error *err)
{
    if (!isfinite(first) || !isfinite(last) || first == 0 || last == 0 || (first < 0) != (last < 0))
        return error_set(err, GPUQ_ERR_INVALID,
                         "the ends of a geometric run must be finite, not zero, and of one sign; "
                         "they are values, not exponents");
    if (count > 1) {
        struct geometric_run run = {decimal_of(fabs(first)), decimal_of(fabs(last)),
                                    (int64_t)count - 1};
        fill_by_ratios(&run, copysign(1, first), values);
        if (run.first.digits == run.last.digits)
            mend_whole_decades(&run, copysign(1, first), values);
        values[count - 1] = last;
    }
    if (count > 0)
        values[0] = first;
    return GPUQ_OK;
}

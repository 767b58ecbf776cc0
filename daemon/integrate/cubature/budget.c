#include "daemon/integrate/cubature/budget.h"

#include <float.h>
#include <math.h>

/* Far from the tolerance, a round leaves alone the regions that hold this share of the error. */
#define WAITING_SHARE (1.0 / 16)

/* The least error in a bin, zero aside. */
static double bin_floor(int bin)
{
    return bin == 0 ? DBL_TRUE_MIN : ldexp(1, bin - 1075);
}

static double bin_error(const u64 *bins, int bin)
{
    return bins[bin] && bin > 0 ? 1.5 * bin_floor(bin) * (double)bins[bin] : 0;
}

/* The first bin that does not fit, with those below it, in `error`; at most `top`. */
static int first_bin_beyond(const u64 *bins, int top, double error)
{
    int bin = 0;
    for (; bin < top && bin_error(bins, bin) <= error; bin++)
        error -= bin_error(bins, bin);
    return bin;
}

/* The level such that the errors, each cut down to it, add up to `error`. */
static double water_level(const u64 *bins, int top, double regions, double error)
{
    for (int bin = 0; bin < top; bin++) {
        if (bins[bin] && bin_error(bins, bin) / (double)bins[bin] * regions > error)
            break;
        error -= bin_error(bins, bin);
        regions -= (double)bins[bin];
    }
    return error / regions;
}

struct refinement budget_refinement(const u64 *bins, struct error_budget budget)
{
    int top = 0;
    double total = 0, regions = 0;
    for (int bin = 0; bin < ERROR_BINS; bin++) {
        top = bins[bin] ? bin : top;
        total += bin_error(bins, bin);
        regions += (double)bins[bin];
    }
    double waiting = fmax(budget.allowed / 2, WAITING_SHARE * total);
    int waits_below = first_bin_beyond(bins, top, waiting);
    int retires_below = first_bin_beyond(bins, waits_below, budget.retirable);
    return (struct refinement){
        .threshold = bin_floor(waits_below),
        .target = water_level(bins, top, regions, budget.allowed / 2),
        .retire_below = budget.retirable > 0 ? bin_floor(retires_below) : 0,
    };
}

double budget_most_error(const u64 *bins)
{
    double total = 0;
    for (int bin = 0; bin < ERROR_BINS; bin++)
        total += bin_error(bins, bin);
    return total / 0.75;
}

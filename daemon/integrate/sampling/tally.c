#include "daemon/integrate/sampling/tally.h"

#include "daemon/device/exact_sum.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum {
    R = SAMPLING_REPLICATES
};

/* Derived: Student's t for 15 degrees of freedom, two-sided, at 99.5%. Stopping at the first bound
 * that is small enough favours bounds that are small by chance, and uses up the other half per
 * cent. */
#define STUDENT_T 3.286
_Static_assert(R == 16, "STUDENT_T is for 16 replicates");

#define GUMBEL_DEVIATION                                                                           \
    1.2825 /* derived: pi/sqrt(6), of the log of a maximum for a tail of power 1 */
/* Tuned, for coverage of 99% on the families of tests/e2e/test_sampling_coverage.py. */
#define TAIL_MARGIN 1.7 /* as 16 maxima give that power only roughly */
#define POLE_TAIL_POWER 0.8
#define MOST_TAIL_POWER 0.9
#define ROUNDING (32 * DBL_EPSILON)

void tally_add(struct replicate_sums *tally, const u64 *words, const u64 *maxima)
{
    for (unsigned i = 0; i < SAMPLING_SUMS; i++)
        exact_sum_merge(tally->sums[i], words + i * EXACT_WORDS);
    for (unsigned r = 0; r < R; r++) {
        double largest = 0;
        memcpy(&largest, &maxima[r], sizeof largest);
        tally->largest[r] = fmax(tally->largest[r], largest);
    }
}

struct moments {
    double mean, deviation, skewness;
};

static struct moments moments_of(const double *values)
{
    double sum = 0, farthest = 0, squares = 0, cubes = 0;
    for (unsigned r = 0; r < R; r++)
        sum += values[r] - values[0];
    double mean = values[0] + sum / R;
    for (unsigned r = 0; r < R; r++)
        farthest = fmax(farthest, fabs(values[r] - mean));
    if (farthest == 0)
        return (struct moments){mean, 0, 0};
    for (unsigned r = 0; r < R; r++) {
        double z = (values[r] - mean) / farthest;
        squares += z * z;
        cubes += z * z * z;
    }
    double deviation = sqrt(squares / (R - 1));
    return (struct moments){mean, deviation * farthest, cubes / R / pow(deviation, 3)};
}

/* Replicates can agree and all be wrong, when each has missed the same small set. Beside a jump,
 * the integrand there may differ by its whole size. Otherwise it can only rise on past the largest
 * values seen, and the replicates' maxima show how steeply: they differ little if it is bounded. */
static void bound_unseen(const double *largest, int level, struct hazards hazards,
                         struct reading *out)
{
    double most = 0, least = INFINITY, logs[R];
    for (unsigned r = 0; r < R; r++) {
        most = fmax(most, largest[r]);
        least = fmin(least, largest[r]);
        logs[r] = log(fmax(largest[r], DBL_MIN));
    }
    struct moments extremes = moments_of(logs);
    out->log_extreme = extremes.mean;
    out->tail_power = extremes.deviation / GUMBEL_DEVIATION;
    double power = fmax(TAIL_MARGIN * out->tail_power, hazards.has_pole ? POLE_TAIL_POWER : 0);
    double height = (hazards.may_jump ? most : most - least) / (1 - fmin(power, MOST_TAIL_POWER));
    out->unseen = most > 0 ? ldexp(MISSED_POINTS * height / R, -level) : INFINITY;
}

struct reading tally_read_estimates(const double *estimates, const double *largest, double size,
                                    int level, struct hazards hazards)
{
    struct moments replicates = moments_of(estimates);

    /* The first Cornish-Fisher term of a t statistic. Half is used: of so few replicates, most of
     * the skewness is chance, which t already allows for. */
    double for_skew = fabs(replicates.skewness) * (2 * STUDENT_T * STUDENT_T + 1) / (6 * sqrt(R));
    struct reading reading = {
        .value = replicates.mean,
        .size = size,
        .scatter = (STUDENT_T + for_skew / 2) * replicates.deviation / sqrt(R),
    };
    reading.rounding = ROUNDING * reading.size;
    bound_unseen(largest, level, hazards, &reading);
    return reading;
}

struct reading tally_read(const struct replicate_sums *tally, int level, struct hazards hazards)
{
    double estimates[R];
    for (unsigned r = 0; r < R; r++)
        estimates[r] = exact_sum_round_scaled(tally->sums[r], -level);
    const double size = exact_sum_round_scaled(tally->sums[SUM_OF_SIZES], -level) / R;
    struct reading reading = tally_read_estimates(estimates, tally->largest, size, level, hazards);
    reading.square = exact_sum_round_scaled(tally->sums[SUM_OF_SQUARES], -level) / R;
    return reading;
}

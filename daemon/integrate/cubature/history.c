#include "daemon/integrate/cubature/history.h"

#include "daemon/integrate/analysis/divergence.h"

#include <float.h>
#include <math.h>

#define CAUTION_MARGIN 1.5 /* tuned */
#define MOST_CAUTION 100.0 /* tuned */

/* A rate is measured over at least this growth in evaluations. */
#define FORECAST_SPAN 16

void history_add(struct history *history, struct round round)
{
    history->rounds[history->count++ % HISTORY_ROUNDS] = round;
}

static const struct round *rounds_ago(const struct history *history, uint64_t ago)
{
    return &history->rounds[(history->count - 1 - ago) % HISTORY_ROUNDS];
}

static uint64_t oldest(const struct history *history)
{
    return (history->count < HISTORY_ROUNDS ? history->count : HISTORY_ROUNDS) - 1;
}

double history_caution(const struct history *history)
{
    if (history->count < 2)
        return 1;
    const struct round *now = rounds_ago(history, 0), *before = rounds_ago(history, 1);
    double move = fabs(now->value - before->value) - 16 * DBL_EPSILON * now->size;
    double fall = fabs(before->error - now->error);
    return fmin(MOST_CAUTION, fmax(1, CAUTION_MARGIN * move / fall));
}

bool history_diverges(const struct history *history, unsigned least_rounds)
{
    if (history->count <= least_rounds)
        return false;
    uint64_t half = oldest(history) / 2;
    const struct round *now = rounds_ago(history, 0), *middle = rounds_ago(history, half);
    const struct round *first = rounds_ago(history, 2 * half);
    double late_growth = now->size - middle->size; /* the least that counts is tuned */
    return now->error > (1 - DOUBT_OF_ROUNDS) * middle->error &&
           late_growth > fmin(0.1 * middle->error, 1e-3 * now->size) &&
           shell_keeps_mass(middle->size - first->size, late_growth, DOUBT_OF_ROUNDS);
}

double history_forecast(const struct history *history, double tolerance)
{
    for (uint64_t ago = 2; ago < history->count && ago <= oldest(history); ago++) {
        const struct round *now = rounds_ago(history, 0), *then = rounds_ago(history, ago);
        double growth = (double)now->evaluations / (double)then->evaluations;
        if (growth < FORECAST_SPAN)
            continue;
        double rate = log(then->error / now->error) / log(growth);
        return rate > 0 ? (double)now->evaluations * pow(now->error / tolerance, 1 / rate)
                        : INFINITY;
    }
    return 0;
}

/* What the run of rounds shows that no single round does. */
#ifndef GPUQ_INTEGRATE_CUBATURE_HISTORY_H
#define GPUQ_INTEGRATE_CUBATURE_HISTORY_H

#include <stdbool.h>
#include <stdint.h>

enum {
    HISTORY_ROUNDS = 101
};

struct round {
    double value, error, size;
    uint64_t evaluations; /* since the start */
};

/* Start from {0}. */
struct history {
    uint64_t count;
    struct round rounds[HISTORY_ROUNDS];
};

void history_add(struct history *history, struct round round);

/* What to multiply the regions' errors by, 1 or more. If the value moved by more than the error
 * fell, the errors were too small in that ratio, as they are beside a strong singularity. */
double history_caution(const struct history *history);

/* Whether, over at least so many rounds, the size has kept growing and the error has not fallen. */
bool history_diverges(const struct history *history, unsigned least_rounds);

/* The evaluations after which the error would be `tolerance`, at the rate of the recent rounds;
 * infinite if it is not falling, and zero if it is too early to say. */
double history_forecast(const struct history *history, double tolerance);

#endif

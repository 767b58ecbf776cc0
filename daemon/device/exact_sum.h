/* The host's side of exact sums. Each takes EXACT_WORDS words, laid out as frame.cuh says;
 * all zero is the sum of nothing. */
#ifndef GPUQ_DEVICE_EXACT_SUM_H
#define GPUQ_DEVICE_EXACT_SUM_H

#include "daemon/device/frame.cuh"

/* Both carry as they go, so there is no limit on the number of calls. */
void exact_sum_add(u64 *sum, double x);
void exact_sum_merge(u64 *sum, const u64 *other);

/* Leaves every digit but the last, which holds the sign, in [0, 2^32). */
void exact_sum_carry(u64 *sum);

/* The nearest double, ties to even; an infinity on overflow; NaN if a NaN, or infinities of both
 * signs, went in. */
double exact_sum_round(const u64 *sum);

/* The same for the sum times 2^power, which can bring back in range one that overflows. */
double exact_sum_round_scaled(const u64 *sum, int power);

#endif

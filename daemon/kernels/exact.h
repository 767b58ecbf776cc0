/* Exact sums of doubles.
 *
 * Each lane keeps its running sum as two doubles whose total is exact (Knuth's two-sum). What they
 * cannot hold is spilled, as 32-bit digits, into words that the team shares. In the end everything
 * goes to the digits, and those to the launch's words. Only integers are added across lanes, so the
 * order never matters. frame.h gives the layout.
 *
 *   TEAM_SHARED u64 digits[EXACT_WORDS];
 *   struct exact sum = exact_begin(digits);    the whole team
 *   exact_add(&sum, x);                        at most EXACT_MAX_STEP_VALUES a team in one step
 *   exact_end(&sum, frame->words);             the whole team */
#ifndef GPUQ_KERNELS_EXACT_H
#define GPUQ_KERNELS_EXACT_H

#include "kernel.h"

#include "exact_digits.h"

struct exact {
    real high, low;
    u64 *digits;
};

OUTLINED void exact_spill(u64 *digits, double x)
{
    struct exact_pieces pieces = exact_split(double_bits(x));
    UNROLL
    for (int i = 0; i < 3; i++)
        if (pieces.amounts[i])
            team_add(digits + pieces.first_word + i, (u64)pieces.amounts[i]);
}

DEVICE struct exact exact_begin(u64 *digits)
{
    team_sync();
    for (int i = team_rank(); i < EXACT_WORDS; i += TEAM)
        digits[i] = 0;
    team_sync();
    struct exact sum = {splat(0), splat(0), digits};
    return sum;
}

/* What rounding took from `sum`, which is a + b. Not finite if any of the three is not. */
DEVICE real rounding_error(real a, real b, real sum)
{
    real b_part = sum - a;
    return (a - (sum - b_part)) + (b - b_part);
}

DEVICE void exact_add(struct exact *sum, real x)
{
    x = unfused(x);
    real high = sum->high + x;
    real carried = rounding_error(sum->high, x, high);
    real low = sum->low + carried;
    real rest = rounding_error(sum->low, carried, low);
    if (any_lane(rest != 0)) {
        /* On an overflow, an infinity or a NaN, the pair stays as it was and x goes whole. */
        mask held = is_finite(rest);
        high = choose(held, high, sum->high);
        low = choose(held, low, sum->low);
        rest = choose(held, rest, x);
        FOR_LANES (lane)
            if (LANE(rest, lane) != 0)
                exact_spill(sum->digits, LANE(rest, lane));
    }
    sum->high = high;
    sum->low = low;
}

/* Gathers a warp's pairs in its first thread, which is far cheaper than spilling them all. */
DEVICE void exact_gather_warp(struct exact *sum)
{
#if WARP > 1
    NO_UNROLL
    for (int distance = WARP / 2; distance > 0; distance /= 2) {
        if (!__any_sync(~0U, (sum->high != 0 || sum->low != 0) && team_rank() % WARP != 0))
            return;
        double high = warp_exchange(sum->high, distance), low = warp_exchange(sum->low, distance);
        if (team_rank() & distance) {
            sum->high = sum->low = 0;
        } else {
            exact_add(sum, high);
            exact_add(sum, low);
        }
    }
#else
    (void)sum;
#endif
}

DEVICE void exact_end(struct exact *sum, u64 *words)
{
    exact_gather_warp(sum);
    FOR_LANES (lane) {
        if (LANE(sum->high, lane) != 0)
            exact_spill(sum->digits, LANE(sum->high, lane));
        if (LANE(sum->low, lane) != 0)
            exact_spill(sum->digits, LANE(sum->low, lane));
    }
    team_sync();
    for (int i = team_rank(); i < EXACT_WORDS; i += TEAM) {
        /* One round of carries leaves room to add those of 2^30 teams. */
        u64 amount = i < EXACT_DIGITS - 1 ? sum->digits[i] & 0xffffffffULL : sum->digits[i];
        if (i > 0 && i < EXACT_DIGITS)
            amount += (u64)((i64)sum->digits[i - 1] >> 32);
        if (amount)
            atomic_add(words + i, amount);
    }
}

#endif

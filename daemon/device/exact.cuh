/* Exact sums of doubles.
 *
 * Each lane keeps its running sum as two doubles whose total is exact (Knuth's two-sum). What they
 * cannot hold is spilled, as 32-bit digits, into words that the team shares. In the end everything
 * goes to the digits, and those to the launch's words. Only integers are added across lanes, so the
 * order never matters. frame.cuh gives the layout.
 *
 *   TEAM_SHARED u64 digits[EXACT_WORDS];
 *   struct exact sum = exact_begin(digits);    the whole team
 *   exact_add(&sum, x);                        at most EXACT_MAX_STEP_VALUES a team in one step
 *   exact_end(&sum, frame->words);             the whole team */
#ifndef GPUQ_DEVICE_EXACT_CUH
#define GPUQ_DEVICE_EXACT_CUH

#include "daemon/device/kernel.cuh"

#include "daemon/device/atomics.cuh"
#include "daemon/device/exact_digits.cuh"

/* A kernel that may spill often defines this first, as a power of two, and gives each sum that many
 * times EXACT_WORDS. With one copy for each thread of a warp, no two meet in a bank. */
#ifndef EXACT_COPIES
#define EXACT_COPIES 1
#endif
#define EXACT_TEAM_WORDS (EXACT_WORDS * EXACT_COPIES)

struct exact {
    real high, low;
    u64 *digits;
};

/* The team keeps all the lower halves of its words, and then all the upper ones. */
DEVICE half_word *lower_half(u64 *digits, int word, int copy)
{
    return (half_word *)digits + word * EXACT_COPIES + (copy & (EXACT_COPIES - 1));
}

OUTLINED void exact_spill(u64 *digits, double x)
{
    struct exact_pieces pieces = exact_split(double_bits(x));
    half_word *first = lower_half(digits, pieces.first_word, team_rank());
    i64 carry = team_add_low(first, pieces.amounts[0]);
    carry = team_add_low(first + EXACT_COPIES, pieces.amounts[1] + carry);
    half_word *third = first + 2 * EXACT_COPIES;
    team_add_halves(third, third + EXACT_TEAM_WORDS, pieces.amounts[2] + carry);
}

DEVICE void exact_spill_lanes(u64 *digits, real x)
{
    FOR_LANES (lane)
        if (LANE(x, lane) != 0)
            exact_spill(digits, LANE(x, lane));
}

DEVICE struct exact exact_begin(u64 *digits)
{
    team_sync();
    for (int i = team_rank(); i < EXACT_TEAM_WORDS; i += TEAM)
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

/* Adds to the pair. If that cannot hold it all, says so, and gives what is over in *spilled. */
DEVICE int exact_hold(struct exact *sum, real x, real *spilled)
{
    real high = sum->high + x;
    real carried = rounding_error(sum->high, x, high);
    real low = sum->low + carried;
    real rest = rounding_error(sum->low, carried, low);
    if (!any_lane(rest != 0)) {
        sum->high = high;
        sum->low = low;
        return 0;
    }
    /* On an overflow, an infinity or a NaN, the pair stays as it was and x goes whole. */
    mask held = is_finite(rest);
    *spilled = choose(held, rest, x);
    sum->high = choose(held, high, sum->high);
    sum->low = choose(held, low, sum->low);
    return 1;
}

DEVICE void exact_add(struct exact *sum, real x)
{
    real spilled;
    if (exact_hold(sum, x, &spilled))
        exact_spill_lanes(sum->digits, spilled);
}

/* The short way, without a branch: gives the lanes whose pair is now wrong. The caller keeps a copy
 * to go back to, and its kernel fuses no multiplications. */
DEVICE mask exact_try(struct exact *sum, real x)
{
    real high = sum->high + x;
    real carried = rounding_error(sum->high, x, high);
    real low = sum->low + carried;
    /* Taking away the larger term is exact, so one of these shows any rounding. */
    mask failed = (low - sum->low != carried) | (low - carried != sum->low);
    sum->high = high;
    sum->low = low;
    return failed;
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

/* Moves the pairs into the digits, which several sums may share. The whole team calls it. */
DEVICE void exact_empty(struct exact *sum)
{
    exact_gather_warp(sum);
    exact_spill_lanes(sum->digits, sum->high);
    exact_spill_lanes(sum->digits, sum->low);
}

/* Adds the digits to the launch's words. The whole team calls it. */
DEVICE void exact_publish(u64 *digits, u64 *words)
{
    team_sync();
    for (int i = team_rank(); i < EXACT_WORDS; i += TEAM) {
        /* An upper half goes to the next digit, which leaves room to add those of 2^25 teams.
         * Nothing reaches the upper halves of the last digit or of the counts. */
        u64 amount = 0;
        for (int copy = i; copy < i + EXACT_COPIES; copy++) {
            amount += *lower_half(digits, i, copy);
            if (i > 0)
                amount += (u64)(int)lower_half(digits, i - 1, copy)[EXACT_TEAM_WORDS];
        }
        if (amount)
            atomic_add(words + i, amount);
    }
}

DEVICE void exact_end(struct exact *sum, u64 *words)
{
    exact_empty(sum);
    exact_publish(sum->digits, words);
}

#endif

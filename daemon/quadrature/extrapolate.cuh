/* Wynn's epsilon algorithm (1956), in which each even column of the table removes one more
 * geometric sequence. It would as gladly remove a growing one, and so "sum" a divergent series or
 * step over a change that lies ahead. A column therefore counts only if it and all before it are
 * themselves settling. The allowances for noise are tuned.
 *
 * Whoever includes this defines the type `extrapolated`, and EXTRAPOLATE_MAX_TERMS. */
#ifndef GPUQ_QUADRATURE_EXTRAPOLATE_CUH
#define GPUQ_QUADRATURE_EXTRAPOLATE_CUH

#include "daemon/device/frame.cuh"

/* Tuned: the relative error at which a limit of equal steps in log x is believed. */
#define EQUAL_STEPS_ERROR 1e-9

#ifdef REAL_INFINITY
#define EXTRAPOLATE_NO_BOUND REAL_INFINITY
#else
#define EXTRAPOLATE_NO_BOUND __builtin_inf()
#endif

struct limit {
    extrapolated value;
    double error;    /* infinite if the sequence shows no sign of converging */
    int is_at_noise; /* more terms would not help */
};

/* Makes the next column from the two before it, in place of the older. */
SHARED_FUNCTION int advance_column(extrapolated *older, const extrapolated *newer, int count)
{
    for (int i = 0; i + 1 < count; i++)
        older[i] = older[i + 1] + 1 / (newer[i + 1] - newer[i]);
    return count > 1 && 0 * older[count - 2] == 0;
}

SHARED_FUNCTION double step_between(extrapolated one, extrapolated other)
{
    return (double)(one < other ? other - one : one - other);
}

/* `noise` is the rounding error of a member. */
SHARED_FUNCTION struct limit extrapolate_limit(const extrapolated *sequence, int count,
                                               double noise)
{
    struct limit best = {count > 0 ? sequence[count - 1] : 0, EXTRAPOLATE_NO_BOUND, 0};
    extrapolated even[EXTRAPOLATE_MAX_TERMS] = {0}, odd[EXTRAPOLATE_MAX_TERMS] = {0};
    for (int i = 0; i < count; i++)
        even[i] = sequence[i];
    double gain = 30; /* how far a column may have magnified the noise */
    for (; count >= 3; count -= 2) {
        const extrapolated *last = even + count - 1;
        double step = step_between(last[0], last[-1]), before = step_between(last[-1], last[-2]);
        int is_at_noise = step + before <= 8 * noise;
        int is_settling = step < before * (1 - 1e-9), may_be_noise = step <= gain * noise;
        if (!is_settling && !may_be_noise)
            break;
        double fall = 1 - step / before;
        double error = (step + before) / (may_be_noise ? 0.5 : fall);
        if (error < best.error)
            best.value = *last, best.error = error, best.is_at_noise = is_at_noise;
        if (is_at_noise || !is_settling || !advance_column(odd, even, count) ||
            !advance_column(even, odd, count - 1))
            break;
        gain = gain < 1e7 * fall * fall ? gain / (fall * fall) : 1e7;
    }
    return best;
}

#endif

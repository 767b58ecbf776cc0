/* Wynn's epsilon algorithm (1956), in which each even column of the table removes one more
 * geometric sequence. It would as gladly remove a growing one, and so "sum" a divergent series or
 * step over a change that lies ahead. A column therefore counts only if it and all before it are
 * themselves settling. The allowances for noise are tuned. */
#include "daemon/integrate/adaptive/extrapolate.h"

#include <math.h>
#include <string.h>

/* Makes the next column from the two before it, in place of the older. */
static bool advance(long double *older, const long double *newer, size_t count)
{
    for (size_t i = 0; i + 1 < count; i++)
        older[i] = older[i + 1] + 1 / (newer[i + 1] - newer[i]);
    return count > 1 && isfinite(older[count - 2]);
}

struct limit extrapolate_limit(const long double *sequence, size_t count, double noise)
{
    struct limit best = {count > 0 ? sequence[count - 1] : 0, INFINITY, false};
    long double even[EXTRAPOLATE_MAX_TERMS], odd[EXTRAPOLATE_MAX_TERMS] = {0};
    memcpy(even, sequence, count * sizeof *sequence);
    double gain = 30; /* how far a column may have magnified the noise */
    for (; count >= 3; count -= 2) {
        const long double *last = even + count - 1;
        double step = (double)fabsl(last[0] - last[-1]),
               before = (double)fabsl(last[-1] - last[-2]);
        bool is_at_noise = step + before <= 8 * noise;
        bool is_settling = step < before * (1 - 1e-9), may_be_noise = step <= gain * noise;
        if (!is_settling && !may_be_noise)
            break;
        double fall = 1 - step / before;
        double error = (step + before) / (may_be_noise ? 0.5 : fall);
        if (error < best.error)
            best = (struct limit){*last, error, is_at_noise};
        if (is_at_noise || !is_settling || !advance(odd, even, count) ||
            !advance(even, odd, count - 1))
            break;
        gain = fmin(gain / (fall * fall), 1e7);
    }
    return best;
}

/* What generated code needs for a loop over data: see loops.c. */
#ifndef GPUQ_FORMULA_EMIT_DATA_LOOP_CUH
#define GPUQ_FORMULA_EMIT_DATA_LOOP_CUH

#include "daemon/formula/tables/tables.cuh"

#ifdef __CUDACC__
#define UNROLL_CHEAP_TERMS _Pragma("unroll 8")
#else
#define UNROLL_CHEAP_TERMS _Pragma("GCC unroll 2")
#endif

/* Knuth's two-sum. What an overflow loses stays out, so that an infinite sum is no NaN. */
DEVICE void add_block(real *total, real *lost, real block)
{
    real sum = *total + block, taken = sum - *total;
    *lost += choose(is_finite(sum), (*total - (sum - taken)) + (block - taken), splat(0));
    *total = sum;
}

#define fold_add(a, b) ((a) + (b))
#define fold_multiply(a, b) ((a) * (b))
#define fold_min real_min
#define fold_max real_max

/* Of all the lanes of a team, all of which must call it, by halves. Each gets the same bits. */
#define DEFINE_TEAM_FOLD(name)                                                                     \
    DEVICE real team_fold_##name(real x)                                                           \
    {                                                                                              \
        TEAM_SHARED double parts[TEAM * LANES];                                                    \
        team_sync();                                                                               \
        FOR_LANES (lane)                                                                           \
            parts[team_rank() * LANES + lane] = LANE(x, lane);                                     \
        for (int count = TEAM * LANES; count > 1; count = (count + 1) / 2) {                       \
            team_sync();                                                                           \
            for (int i = team_rank(); i < count / 2; i += TEAM)                                    \
                parts[i] =                                                                         \
                    LANE(fold_##name(splat(parts[i]), splat(parts[i + (count + 1) / 2])), 0);      \
        }                                                                                          \
        team_sync();                                                                               \
        return splat(parts[0]);                                                                    \
    }

DEFINE_TEAM_FOLD(add)
DEFINE_TEAM_FOLD(multiply)
DEFINE_TEAM_FOLD(min)
DEFINE_TEAM_FOLD(max)

#endif

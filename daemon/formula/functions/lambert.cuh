/* The maths of lambert.c. */
#ifndef GPUQ_FORMULA_FUNCTIONS_LAMBERT_CUH
#define GPUQ_FORMULA_FUNCTIONS_LAMBERT_CUH

#include "daemon/formula/functions/maths_real.cuh"

#define LAMBERT_BRANCH                                                                             \
    (-0x1.78b56362cef38p-2) /* the double nearest -1/e, which is just below it                     \
                             */

/* (1 + W)/p for p = sqrt(2 (1 + e x)) up to 7/8: its Chebyshev series, from mpmath, cut at 1e-19
 * and rewritten in powers of p - 7/16. */
NUM_TABLE(LAMBERT_NEAR_BRANCH, 0.878041456893855786205L, -0.234086861094613407376L,
          0.0838373244687175871807L, -0.0338323532450838610643L, 0.0145723251150912016737L,
          -6.54058310932544335263e-3L, 3.02034362655671551087e-3L, -1.42411485877562510496e-3L,
          6.82262361461993784168e-4L, -3.3099370252227933291e-4L, 1.62222643078828850996e-4L,
          -8.01784822336645420772e-5L, 3.9906629205404298203e-5L, -1.99834141052573351359e-5L,
          1.0079524666669658997e-5L, -5.09902627991617433328e-6L, 2.49820679849008896494e-6L,
          -1.26697187980707969659e-6L, 8.69896677671517048089e-7L, -4.52213171909331376141e-7L);

/* Away from the branch point, from a guess that is good to 4%, by two steps of fourth order on
 * w + log(w) = log(x) (Fritsch, Shafer and Crowley 1973). */
REAL_OUTLINED real real_lambertw(real x)
{
    mask is_near_branch = x < -0.24, is_itself = (real_abs(x) < 0x1p-70) | (x == NUM_INFINITY);
    real y = choose(is_near_branch | is_itself, splat(1), x), guess = real_log1p(y);
    real w = guess * (1.0 - real_log1p(guess) / (2.0 + guess));
    for (int step = 0; step < 2; step++) {
        real miss = real_log(y / w) - w, slope = 1.0 + w;
        real bend = 2.0 * slope * (slope + miss * (2.0 / 3));
        w += w * (miss * (bend - miss) / (slope * (bend - 2.0 * miss)));
    }
    if (any_lane(is_near_branch)) {
        real rise = (x - LAMBERT_BRANCH) - NUM(1.242875367278836316772e-17);
        real p = real_sqrt(NUM(5.43656365691809047072057494) * choose(rise < 0.0, splat(0), rise));
        real near = p * REAL_POLYNOMIAL(LAMBERT_NEAR_BRANCH, p - 0.4375) - 1.0;
        w = choose(is_near_branch, choose(x < LAMBERT_BRANCH, splat(NUM_NAN), near), w);
    }
    return choose(is_itself, x, w);
}
REAL_UNARY(lambertw)

#endif

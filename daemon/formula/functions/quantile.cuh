/* The maths of quantile.c.
 *
 * erfinv(x)/x is a smooth function of w = -log(1 - x^2). The tables are its Chebyshev series, from
 * mpmath, cut at 3e-17 and rewritten in powers of the distance from the middle of their ranges. */
#ifndef GPUQ_FORMULA_FUNCTIONS_QUANTILE_CUH
#define GPUQ_FORMULA_FUNCTIONS_QUANTILE_CUH

#include "daemon/formula/functions/error.cuh"
#include "daemon/formula/functions/maths_real.cuh"

#ifndef LANES
#define real_normcdf scalar_normcdf
#endif

/* In w, from 0 to 6.25, which holds all but 1 in 1,000 of uniform samples. */
NUM_TABLE(ERFINV_CENTRE, 1.6536545626831027, 0.24015818242558834, -6.0336708714269073e-3,
          -7.4070253415465719e-4, 1.8673420802008553e-4, -1.3882523393920442e-5,
          -1.3654691764001386e-6, 4.2347881677716928e-7, -2.9070390761936884e-8,
          -4.1126604066482581e-9, 1.0512230784674892e-9, -5.4143045472080582e-11,
          -1.2978695334656445e-11, 2.6305301926231065e-12, -8.0745956887290432e-14,
          -4.0020617748552676e-14, 6.5256551414010766e-15, -3.9335086411995216e-17,
          -1.2261848463709764e-16, 1.5506009496679205e-17, 6.3884475001916101e-19,
          -3.4715307676023004e-19, 1.8771516780529922e-20, 3.1905586173417538e-21,
          -3.3850330157210104e-22);
/* Over sqrt(w), in log(w): from 1.75 to 3.25, and from there to 6.75. */
NUM_TABLE(ERFINV_TAIL, 0.95284556893198256, 0.027229686472309623, -3.8953789679733295e-3,
          -2.0725552608327329e-3, 2.1118595273899697e-3, -1.959801464811973e-3,
          1.6233051217502204e-3, -6.2427889311943349e-4, -4.3924692364027474e-4,
          6.8510486139972195e-4, -1.5600746519946316e-4, -2.9586457503350136e-4,
          2.0273663947464159e-4, 7.582488342769928e-5, -1.1530564011807376e-4,
          -7.2597063576920409e-6, 4.8682138744039908e-5, -3.187195890122054e-6,
          -1.7346068468935946e-5, 1.5922577949800168e-6, 5.4623776729050662e-6,
          -2.5224355715194161e-7, -1.4155767826682979e-6, -6.7240102931186556e-9,
          2.1725321458002411e-7);
NUM_TABLE(ERFINV_FAR_TAIL, 0.99196795310183646, 6.3562568309010267e-3, -2.3420721590375992e-3,
          5.0285655057993873e-4, -5.6605961428943316e-5, -2.3471314337775541e-6,
          2.6001901217793472e-6, -6.58712371155468e-7, 1.0833210905347035e-7,
          -1.2005290808165373e-8, 4.7834885636170309e-10, 1.6970181940748425e-10,
          -6.2240484181604304e-11, 1.4005636572199281e-11, 4.16148277683355e-12,
          -3.2362905487799627e-12, -4.1387231438759331e-12, 2.338288096196392e-12,
          2.1600100708398936e-12, -1.1610572712565173e-12, -7.61386764868062e-13,
          3.9451683466650509e-13, 1.744975948224115e-13, -8.7921702330538227e-14,
          -2.3496031480203277e-14, 1.1605135514105679e-14, 1.4146290793652243e-15,
          -6.8992481129157126e-16);

REAL_OUTLINED real erfinv_tail_ratio(real w)
{
    real log_w = real_log(w), ratio = REAL_POLYNOMIAL(ERFINV_TAIL, log_w - 2.5);
    if (any_lane(log_w > 3.25))
        ratio = choose(log_w > 3.25, REAL_POLYNOMIAL(ERFINV_FAR_TAIL, log_w - 5.0), ratio);
    return choose(is_finite(w), ratio * real_sqrt(w), w);
}

/* erfinv(x)/x, given 1 - x^2. */
REAL_INLINED real erfinv_ratio(real complement)
{
    real w = -real_log(complement), ratio = REAL_POLYNOMIAL(ERFINV_CENTRE, w - 3.125);
    mask is_tail = w > 6.25;
    return any_lane(is_tail)
               ? choose(is_tail, erfinv_tail_ratio(choose(is_tail, w, splat(7))), ratio)
               : ratio;
}

REAL_FUNCTION real real_erfinv(real x)
{
    return x * erfinv_ratio((1.0 - x) * (1.0 + x));
}
REAL_UNARY(erfinv)

REAL_FUNCTION real real_norminv(real p)
{
    return (p - 0.5) * 2.8284271247461900976 * erfinv_ratio(4.0 * p * (1.0 - p));
}
REAL_UNARY(norminv)

/* (-1)^k (2k - 1)!!, of DLMF 7.12.1. */
NUM_TABLE(NORMAL_TAIL, 1, -1, 3, -15, 105, -945, 10395, -135135);

/* The asymptotic series takes over before the distribution underflows. */
REAL_FUNCTION real real_log_ndtr(real x)
{
    mask is_far = x < -37.0;
    real tail = real_normcdf(-real_abs(x)), value = real_log1p(-tail);
    if (!any_lane(x < 0.0))
        return value;
    if (any_lane(is_far))
        tail =
            choose(is_far,
                   REAL_POLYNOMIAL(NORMAL_TAIL, 1.0 / (x * x)) * -0.39894228040143267794 / x, tail);
    real log_tail = real_log(tail) - choose(is_far, 0.5 * x * x, splat(0));
    return choose(x < 0.0, log_tail, value);
}
REAL_UNARY(log_ndtr)

#endif

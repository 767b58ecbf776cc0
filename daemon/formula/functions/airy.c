/* The Airy functions, and their slopes for derivatives. */
#include "daemon/formula/functions/bessel.h"

#include "daemon/formula/functions/airy.cuh"

static struct airy moduli(double x)
{
    struct airy ai = airy_of(twofold_of(x, 0), 0), bi = airy_of(twofold_of(x, 0), 1);
    return (struct airy){hypot(ai.value, bi.value), hypot(ai.slope, bi.slope)};
}

/* Right of zero all four are monotonic. Left of it the modulus of the values rises with x, and that
 * of the slopes has one minimum (DLMF 9.8.iii). */
static struct interval enclose_airy(const struct function *function, const struct interval *x)
{
    struct interval left = clipped(*x, -INFINITY, 0), right = clipped(*x, 0, INFINITY);
    struct interval result = x->upper >= 0 ? enclose_monotonic(function, &right) : INTERVAL_NOTHING;
    if (x->lower >= 0)
        return result;
    struct airy near = moduli(left.upper);
    double slope = isinf(left.lower) ? INFINITY : fmax(near.slope, moduli(left.lower).slope);
    if (function->is_internal)
        return or_nan(hull(result, enclose_wave(function, &left, slope, -left.lower * near.value)),
                      isinf(left.lower));
    return hull(result, enclose_wave(function, &left, near.value, slope));
}

/* A wave on the left, and an exponential on the right, whose first terms are in DLMF 9.7.5
 * to 9.7.8. */
#define AIRY(f, far_log)                                                                           \
    FROM_NUM(f, of_one),                                                                           \
        .parameters = {"x"}, .cost = 400, .ulps = {5, 6}, .levels = NO_LEVELS,                     \
        .domain = ALL_REALS, .variation = VARIES_AS_DAMPED_WAVE, .phase = "2/3*max(-x, 0)^1.5",    \
        .zeros = ZEROS_ELSEWHERE, .breaks = {{"x", FEATURE_STEEP, FEATURE_SMOOTH}},                \
        .log_size = "y = max(x, 100); z = 2/3*y^1.5;"                                              \
                    "where(x > 100, " far_log " - log(pi)/2, log(abs(" #f "(x))))",                \
        .enclose = enclose_airy, .beside = airy_beside, .beyond_range = airy_beyond_range

static const struct function functions[] = {
    {AIRY(airy_ai, "-z - 5/(72*z) - log(16*y)/4"), .range = {-0.42, 0.54, false},
     .derivatives = {"airy_ai_slope(x)"}},
    {AIRY(airy_bi, "z + 5/(72*z) - log(y)/4"), .range = {-0.46, INFINITY, false},
     .derivatives = {"airy_bi_slope(x)"}},
    {AIRY(airy_ai_slope, "-z + 7/(72*z) + log(y/16)/4"), .is_internal = true, .range = ALL_REALS,
     .derivatives = {"x*airy_ai(x)"}},
    {AIRY(airy_bi_slope, "z - 7/(72*z) + log(y)/4"), .is_internal = true, .range = ALL_REALS,
     .derivatives = {"x*airy_bi(x)"}},
};

const struct function_family airy_family = {"daemon/formula/functions/airy.cuh", functions,
                                            COUNT_OF(functions)};

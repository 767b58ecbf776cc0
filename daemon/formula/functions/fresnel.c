/* Fresnel's integrals, and their waves about 1/2. */
#include "daemon/formula/functions/functions.h"

#include "daemon/formula/functions/fresnel.cuh"

#define TURNS_BLUR_FROM                                                                            \
    1e5                  /* derived: further out, a double misses a turn by more than rounding     \
                          */
#define WAVE_HEIGHT 0.32 /* times 1/x, it is over the wave from x = 2 on: DLMF 7.12.2 */

/* From 0 up. It turns where x^2 is odd, or even for the sine, and each swing is less than the last.
 */
static struct interval enclose_swings(const struct function *function, struct interval x)
{
    double (*f)(double) = function->value.of_one, mean = function->has_mean ? 0.5 : 0;
    double height = fmin(0.5, WAVE_HEIGHT / x.lower),
           error = function_error_at(function, mean + height);
    if (x.lower > TURNS_BLUR_FROM)
        return between(mean - height - error, mean + height + error);
    double parity = f == num_fresnel_c || f == num_fresnel_c_wave;
    double first = 2 * ceil((x.lower * x.lower - parity) / 2) + parity;
    double turns[] = {sqrt(first), sqrt(first + 2), sqrt(first + 4)};
    struct interval result = enclose_with_turns(function, x, turns, COUNT_OF(turns));
    return function->has_mean ? result : between(result.lower - error, result.upper + error);
}

static struct interval enclose_fresnel(const struct function *function, const struct interval *x)
{
    struct interval result = INTERVAL_NOTHING;
    if (x->upper >= 0)
        result = enclose_swings(function, clipped(*x, 0, INFINITY));
    if (x->lower < 0)
        result = hull(result, negated(enclose_swings(function, clipped(negated(*x), 0, INFINITY))));
    return result;
}

static struct interval enclose_wave(const struct function *function, const struct interval *x)
{
    return enclose_swings(function, magnitudes(*x));
}

#define FRESNEL                                                                                    \
    .parameters = {"x"}, .cost = 200, .domain = ALL_REALS, .range = {-0.78, 0.78, false},          \
    .log_size = STAYS_IN_RANGE, .variation = VARIES_AS_DAMPED_WAVE, .phase = "pi/2*x*abs(x)",      \
    .beside = wide_by_slope

#define LEVELS_BY(wave)                                                                            \
    {                                                                                              \
        {"0.5", "where(x < 0, -1 - " wave ", " wave ")"},                                          \
        {                                                                                          \
            "-0.5", "where(x < 0, -" wave ", 1 + " wave ")"                                        \
        }                                                                                          \
    }

static const struct function functions[] = {
    {FROM_NUM(fresnel_c, of_one), FRESNEL, .ulps = {4, 4}, .has_mean = true,
     .levels = LEVELS_BY("fresnel_c_wave(x)"), .zeros = ZEROS_OF_ARGUMENTS, .breaks = NO_BREAKS,
     .derivatives = {"cos(pi/2*x*abs(x))"}, .enclose = enclose_fresnel},
    {FROM_NUM(fresnel_s, of_one), FRESNEL, .ulps = {4, 4}, .has_mean = true,
     .levels = LEVELS_BY("fresnel_s_wave(x)"), .zeros = ZEROS_OF_ARGUMENTS, .breaks = NO_BREAKS,
     .derivatives = {"sin(pi/2*x^2)"}, .enclose = enclose_fresnel},
    {FROM_NUM(fresnel_c_wave, of_one), FRESNEL, .is_internal = true, .ulps = {8, 8},
     .levels = NO_LEVELS, .zeros = ZEROS_ELSEWHERE,
     .breaks = {{"x", FEATURE_AT_ZERO, FEATURE_KINK}},
     .derivatives = {"where(x < 0, -1, 1)*cos(pi/2*x*abs(x))"}, .enclose = enclose_wave},
    {FROM_NUM(fresnel_s_wave, of_one), FRESNEL, .is_internal = true, .ulps = {8, 8},
     .levels = NO_LEVELS, .zeros = ZEROS_ELSEWHERE,
     .breaks = {{"x", FEATURE_AT_ZERO, FEATURE_KINK}}, .derivatives = {"sin(pi/2*x*abs(x))"},
     .enclose = enclose_wave},
};

const struct function_family fresnel_family = {"daemon/formula/functions/fresnel.cuh", functions,
                                               COUNT_OF(functions)};

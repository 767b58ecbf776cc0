/* The Bessel and Airy functions, the exponential and elliptic integrals and the polynomials, in
 * long doubles. */
#include "daemon/formula/functions/bessel.h"

#define NUM_IS_WIDE
#include "daemon/formula/functions/bessel_modified.cuh"
#include "daemon/formula/functions/bessel_spherical.cuh"
#include "daemon/formula/functions/elliptic.cuh"
#include "daemon/formula/functions/exponential_integral.cuh"
#include "daemon/formula/functions/polynomial.cuh"

WIDE_UNARY(airy_ai)
WIDE_UNARY(airy_bi)
WIDE_UNARY(airy_ai_slope)
WIDE_UNARY(airy_bi_slope)
WIDE_BINARY(jv)
WIDE_BINARY(yv)
WIDE_BINARY(spherical_jn)
WIDE_BINARY(spherical_yn)
WIDE_BINARY(iv)
WIDE_BINARY(ive)
WIDE_BINARY(kv)
WIDE_BINARY(kve)
WIDE_BINARY(kn)
WIDE_BINARY(elliptic_near_one)
WIDE_UNARY(ellipk)
WIDE_UNARY(ellipe)
WIDE_BINARY(ellipkinc)
WIDE_BINARY(ellipeinc)
WIDE_TERNARY(carlson_rd)
WIDE_BINARY(expn)
WIDE_UNARY(exp1)
WIDE_UNARY(expi)
WIDE_UNARY(si)
WIDE_UNARY(si_tail)
WIDE_UNARY(ci)
WIDE_BINARY(eval_legendre)
WIDE_BINARY(eval_hermite)
WIDE_TERNARY(eval_genlaguerre)
WIDE_UNARY(i0)
WIDE_UNARY(i1)
WIDE_UNARY(i0e)
WIDE_UNARY(i1e)
WIDE_UNARY(k0)
WIDE_UNARY(k1)
WIDE_UNARY(k0e)
WIDE_UNARY(k1e)

/* From this size on, the rounding of base + change would show in the phase. Tuned, as in wide.c. */
#define FAR_WAVE 1024

struct wide airy_beside(const struct wide_call *site, struct wide x)
{
    if (site->snaps || !(x.base < -FAR_WAVE))
        return wide_by_slope(site, x);
    num (*function)(num) = site->function->wide.of_one;
    struct airy y = airy_of(twofold_sum(x.base, x.change),
                            function == wide_airy_bi || function == wide_airy_bi_slope);
    return wide_plain(function == wide_airy_ai || function == wide_airy_bi ? y.value : y.slope);
}

struct wide sine_integral_beside(const struct wide_call *site, struct wide x)
{
    if (site->snaps || !(fabs(x.base) > FAR_WAVE) || !num_is_finite(x.base))
        return wide_by_slope(site, x);
    num (*function)(num) = site->function->wide.of_one, sign = copysign(1, x.base);
    struct twofold size = twofold_sum(sign * x.base, sign * x.change);
    struct phasor at = phasor_at_twofold(size);
    if (function == wide_ci)
        return wide_plain(sine_integral_wave(size.high, at.sine, -at.cosine));
    num tail = sine_integral_wave(size.high, at.cosine, at.sine);
    if (function == wide_si)
        return wide_of(sign * NUM_PI / 2, -sign * tail);
    return sign > 0 ? wide_plain(tail) : wide_of(NUM_PI, -tail);
}

int airy_beyond_range(const struct wide_call *site, struct wide x, struct wide *log)
{
    num (*function)(num) = site->function->wide.of_one, at = wide_value_of(x);
    if (!(at > AIRY_LAST_NODE))
        return 0;
    bool is_bi = function == wide_airy_bi || function == wide_airy_bi_slope;
    struct airy scaled = airy_far(twofold_of(at, 0), is_bi, 1);
    struct wide zeta = wide_plain((is_bi ? 2 : -2) * at * sqrt(at) / 3);
    zeta.noise += sqrt(at) * x.noise;
    return as_sign_and_log(site->function->is_internal ? scaled.slope : scaled.value, zeta, log);
}

int exponential_integral_beyond_range(const struct wide_call *site, struct wide x, struct wide *log)
{
    num at = wide_value_of(x);
    if (!(fabs(at) > EXPI_FAR))
        return 0;
    if (site->function->wide.of_one == wide_expi)
        return as_sign_and_log(expi_scaled(at), x, log);
    num n = function_arity(site->function) > 1 ? site->arguments[0] : 1;
    return as_sign_and_log(expn_by_fraction(n, at), wide_negate(x), log);
}

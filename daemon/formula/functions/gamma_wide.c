/* The long double forms of the gamma and error functions' kin: see maths_num.cuh. */
#include "daemon/formula/functions/functions.h"

#define NUM_IS_WIDE
#include "daemon/formula/functions/beta.cuh"
#include "daemon/formula/functions/beta_incomplete.cuh"
#include "daemon/formula/functions/dawson.cuh"
#include "daemon/formula/functions/digamma.cuh"
#include "daemon/formula/functions/faddeeva.cuh"
#include "daemon/formula/functions/fresnel.cuh"
#include "daemon/formula/functions/gamma_complex.cuh"
#include "daemon/formula/functions/lambert.cuh"
#include "daemon/formula/functions/logistic.cuh"
#include "daemon/formula/functions/zeta.cuh"

WIDE_UNARY(dawsn)
WIDE_UNARY(digamma)
WIDE_UNARY(erfi)
WIDE_UNARY(expit)
WIDE_UNARY(fresnel_c)
WIDE_UNARY(fresnel_c_wave)
WIDE_UNARY(fresnel_s)
WIDE_UNARY(fresnel_s_wave)
WIDE_UNARY(lambertw)
WIDE_UNARY(logit)
WIDE_UNARY(spence)
WIDE_UNARY(zeta)
WIDE_UNARY(zeta_less_one)
WIDE_BINARY(beta)
WIDE_BINARY(betaln)
WIDE_BINARY(erf_real)
WIDE_BINARY(gammainc)
WIDE_BINARY(gammaincc)
WIDE_BINARY(logaddexp)
WIDE_BINARY(loggamma_imag)
WIDE_BINARY(loggamma_real)
WIDE_BINARY(polygamma)
WIDE_BINARY(wofz_imag)
WIDE_BINARY(wofz_real)
WIDE_BINARY(wofz_slope_imag)
WIDE_BINARY(wofz_slope_real)
WIDE_BINARY(xlogy)
WIDE_TERNARY(betainc)
WIDE_TERNARY(betaincc)
WIDE_TERNARY(polygamma_imag)
WIDE_TERNARY(polygamma_real)

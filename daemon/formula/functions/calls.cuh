/* The functions that have a real_NAME of their own, by their number of arguments, for the
 * interpreter. every_family.cuh has their code. */
#ifndef GPUQ_FORMULA_FUNCTIONS_CALLS_CUH
#define GPUQ_FORMULA_FUNCTIONS_CALLS_CUH

// clang-format off
#define UNARY_CALLS(X)                                                                             \
    X(exp) X(log) X(sqrt) X(expm1) X(log1p) X(log2) X(log10) X(cbrt) X(sinh) X(cosh) X(tanh)       \
    X(asinh) X(acosh) X(atanh) X(sign) X(floor) X(ceil) X(round) X(sin) X(cos) X(tan) X(sinc)      \
    X(asin) X(acos) X(atan) X(erf) X(erfc) X(erfcx) X(normcdf) X(norminv) X(erfinv) X(log_ndtr)    \
    X(gamma) X(lgamma) X(dawsn) X(erfi) X(fresnel_c) X(fresnel_s) X(fresnel_c_wave)                \
    X(fresnel_s_wave) X(digamma) X(zeta) X(zeta_less_one) X(spence) X(lambertw) X(expit) X(logit)  \
    X(i0) X(i1) X(i0e) X(i1e) X(k0) X(k1) X(k0e) X(k1e) X(airy_ai) X(airy_bi) X(airy_ai_slope)     \
    X(airy_bi_slope) X(exp1) X(expi) X(si) X(si_tail) X(ci) X(ellipk) X(ellipe)

#define BINARY_CALLS(X)                                                                            \
    X(hypot) X(atan2) X(wofz_real) X(wofz_imag) X(wofz_slope_real) X(wofz_slope_imag) X(erf_real)  \
    X(loggamma_real) X(loggamma_imag) X(polygamma) X(gammainc) X(gammaincc) X(beta) X(betaln)      \
    X(logaddexp) X(xlogy) X(jn) X(yn) X(jv) X(yv) X(spherical_jn) X(spherical_yn) X(iv) X(ive)     \
    X(kv) X(kve) X(kn) X(expn) X(ellipkinc) X(ellipeinc) X(eval_legendre) X(eval_hermite)

#define TERNARY_CALLS(X)                                                                           \
    X(polygamma_real) X(polygamma_imag) X(betainc) X(betaincc) X(carlson_rd) X(eval_genlaguerre)
// clang-format on

#endif

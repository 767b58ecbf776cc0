/* The error function and the normal distribution. */
#include "daemon/formula/functions/functions.h"

#include "daemon/formula/functions/error.cuh"

/* As scalar_erfcx. */
long double wide_erfcx(long double x)
{
    long double square = x * x, series = 1;
    if (x < 50)
        return expl(square) * erfcl(x) * (1 + (x > -110 ? wide_product_excess(x, x, square) : 0));
    for (int k = 8; k > 0; k--)
        series = 1 - series * (k - 0.5L) / square;
    return series / sqrtl(M_PIl) / x;
}

static long double wide_normcdf(long double x)
{
    return erfcl(-x * M_SQRT1_2l) / 2;
}

/* erfc(z) is exp(-z^2) w(iz): DLMF 7.2.3. Left of the imaginary axis, `re` is short by 2. */
#define ERFC_PARTS                                                                                 \
    "a = real(x); b = imag(x); side = where(a < 0, -1, 1); h = exp((b - a)*(b + a));"              \
    "size = where(a < 0, -a, a);"                                                                  \
    "u = wofz_real(b, size); v = wofz_imag(b, size); c = cos(2*a*b); s = sin(2*a*b);"              \
    "re = h*(side*u*c - v*s); im = -h*(side*u*s + v*c);"

static const struct function functions[] = {
    {FROM_LIBM(erf), .of_complex = ERFC_PARTS "complex(erf_real(a, b), -im)", .cost = 50,
     .ulps = {4, 2}, .levels = {{"1", "-erfc(x)"}, {"-1", "erfc(-x)"}}, .domain = ALL_REALS,
     .range = {-1, 1, false}, .log_size = STAYS_IN_RANGE, .variation = VARIES_NEAR_ZERO,
     .zeros = ZEROS_OF_ARGUMENTS, .breaks = NO_BREAKS, .derivatives = {"2/sqrt(pi)*exp(-x^2)"},
     .enclose = enclose_monotonic, .beside = wide_by_slope},
    {FROM_LIBM(erfc), .of_complex = ERFC_PARTS "complex(where(a < 0, 2 + re, re), im)", .cost = 70,
     .ulps = {6, 5}, .levels = {{"2", "-erfc(-x)"}, {"1", "-erf(x)"}}, .domain = ALL_REALS,
     .range = {0, 2, false}, .log_size = "where(x > 25, -x*x - log(x*sqrt(pi)), log(erfc(x)))",
     .variation = VARIES_NEAR_ZERO, .zeros = ZEROS_NONE, .breaks = NO_BREAKS,
     .derivatives = {"-2/sqrt(pi)*exp(-x^2)"}, .enclose = enclose_monotonic,
     .beside = wide_by_slope},
    {.name = "erfcx",
     .parameters = {"x"},
     .cost = 150,
     .ulps = {6, 4},
     .levels = NO_LEVELS,
     .domain = ALL_REALS,
     .range = {0, INFINITY, false},
     .log_size = "where(x < -26, x*x + log(2), log(erfcx(x)))",
     .variation = VARIES_NEAR_ZERO,
     .zeros = ZEROS_NONE,
     .breaks = NO_BREAKS,
     .derivatives = {"2*x*erfcx(x) - 2/sqrt(pi)"},
     .value.of_one = scalar_erfcx,
     .wide.of_one = wide_erfcx,
     .enclose = enclose_monotonic,
     .beside = wide_by_slope},
    {.name = "normcdf",
     .parameters = {"x"},
     .cost = 100,
     .ulps = {6, 5},
     .levels = {{"1", "-normcdf(-x)"}, {"0.5", "erf(x/sqrt(2))/2"}},
     .domain = ALL_REALS,
     .range = {0, 1, false},
     .log_size = "where(x < -36, -x*x/2 - log(-x*sqrt(2*pi)), log(normcdf(x)))",
     .variation = VARIES_NEAR_ZERO,
     .zeros = ZEROS_NONE,
     .breaks = NO_BREAKS,
     .derivatives = {"exp(-x^2/2)/sqrt(2*pi)"},
     .value.of_one = scalar_normcdf,
     .wide.of_one = wide_normcdf,
     .enclose = enclose_monotonic,
     .beside = wide_by_slope},
    {.name = "ndtr", .parameters = {"x"}, .definition = "normcdf(x)"},
};

const struct function_family error_family = {"daemon/formula/functions/error.cuh", functions,
                                             COUNT_OF(functions)};

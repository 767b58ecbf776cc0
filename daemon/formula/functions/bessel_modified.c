/* The modified Bessel functions. Orders 0 and 1 are a family of their own, with a short kernel
 * file. */
#include "daemon/formula/functions/bessel.h"

#include "daemon/formula/functions/bessel_modified.cuh"

/* For v >= 0 and x >= 0, where I falls with the order and rises with x. Scaled, it has one peak in
 * x. By Amos's bounds on I(v + 1)/I(v) (Math. Comp. 28), that lies from v^2/2 + v to v^2 + v, and
 * there the function rises no faster than sqrt(x). */
static struct interval enclose_i_right(struct interval v, struct interval x, bool is_scaled)
{
    const struct function *function = function_named(is_scaled ? "ive" : "iv");
    struct interval result = enclose_monotonic(function, (struct interval[]){v, x});
    struct interval peak = clipped(x, v.lower * (v.lower / 2 + 1), v.lower * (v.lower + 1));
    if (!is_scaled || is_empty(peak) || v.lower == 0)
        return result;
    double top = num_ive(v.lower, peak.lower) * sqrt(peak.upper / peak.lower);
    return hull(result, blurred(fmin(top, 1), 2 * function_ulps(function, MATHS_OF_CUDA, 0)));
}

/* What a negative order adds to that: DLMF 10.27.2. */
static struct interval enclose_reflection(struct interval v, struct interval x, bool is_scaled)
{
    const struct function *kv = function_named("kv");
    struct interval k = enclose_even(kv, (struct interval[]){v, x});
    if (v.lower < v.upper)
        return between(-k.upper, k.upper);
    double weight = 2 / M_PI * phasor_at_half_turns(-v.lower).sine;
    double ulps = 2 * function_ulps(kv, MATHS_OF_CUDA, 0), most = weight * NUM_INFINITY;
    if (x.lower > 0)
        most = bessel_k(-v.lower, x.lower, weight, -is_scaled);
    double least = x.upper == 0     ? most
                   : isinf(x.upper) ? 0
                                    : bessel_k(-v.lower, x.upper, weight, -is_scaled);
    return hull(blurred(most, ulps), blurred(least, ulps));
}

static struct interval enclose_i(struct interval v, struct interval x, bool is_scaled)
{
    if (is_unbounded(v))
        return or_nan(INTERVAL_EVERYTHING, true);
    struct interval result = INTERVAL_NOTHING, right = clipped(x, 0, INFINITY);
    if (x.upper >= 0)
        result = enclose_i_right(magnitudes(v), right, is_scaled);
    if (x.upper >= 0 && v.lower < 0 && !is_one_whole_number(v)) {
        struct interval more = enclose_reflection(v, right, is_scaled);
        result = between(result.lower + more.lower, result.upper + more.upper);
        result = result.may_be_nan ? INTERVAL_EVERYTHING : result;
    }
    if (x.lower >= 0)
        return result;
    if (has_whole_number(v)) { /* for which alone it is real there */
        struct interval left =
            enclose_i_right(magnitudes(v), clipped(negated(x), 0, INFINITY), is_scaled);
        result = hull(result, v.lower < v.upper          ? hull(left, negated(left))
                              : parity_sign(v.lower) < 0 ? negated(left)
                                                         : left);
    }
    return or_nan(result, !is_one_whole_number(v));
}

static struct interval enclose_iv(const struct function *function, const struct interval *vx)
{
    return enclose_i(vx[0], vx[1], function->value.of_two == num_ive);
}

static struct interval enclose_i1e(const struct function *function, const struct interval *x)
{
    (void)function;
    return enclose_i(interval_of(1), *x, true);
}

static struct interval enclose_kn(const struct function *function, const struct interval *nx)
{
    struct interval n = whole_numbers_in(nx[0], -INFINITY);
    return or_nan(is_empty(n) ? INTERVAL_NOTHING
                              : enclose_even(function, (struct interval[]){n, nx[1]}),
                  n.may_be_nan);
}

static long double order_at(const struct wide_call *site)
{
    return function_arity(site->function) > 1 ? site->arguments[0] : site->function->name[1] - '0';
}

static int i_beyond_range(const struct wide_call *site, struct wide x, struct wide *log)
{
    long double at = wide_value_of(x);
    return as_sign_and_log(wide_ive(order_at(site), at), at < 0 ? wide_negate(x) : x, log);
}

static int k_beyond_range(const struct wide_call *site, struct wide x, struct wide *log)
{
    return as_sign_and_log(wide_kve(order_at(site), wide_value_of(x)), wide_negate(x), log);
}

#define LOG_I(scaling)                                                                             \
    BESSEL_LOGS("v", "hypot(v, x)")                                                                \
    "size = abs(ive(v, x)); share = sin(pi*(min(v, 0) - round(min(v, 0))));"                       \
    "where(x == 0 || size > 1e-300 && size < 1e300, log(size) + abs(x),"                           \
    "      where(share == 0, first, second + log(2/pi*abs(share))))" scaling

#define LOG_K(order, scaled, scaling)                                                              \
    BESSEL_LOGS(order, "hypot(a, x)")                                                              \
    "size = kve(a, x); where(size < 1e300 || x == 0, log(size)" scaled ", second" scaling ")"

// clang-format off
/* Without its exponential, a large order is tiny or huge until about x = v^2. */
#define ONSET {"abs(x)/(v^2 + 1) - 1", FEATURE_STEEP, FEATURE_SMOOTH}
// clang-format on

#define LIKE_I .levels = NO_LEVELS, .domain = ALL_REALS, .variation = VARIES_NEAR_ZERO
#define LIKE_K                                                                                     \
    .levels = NO_LEVELS, .domain = {0, INFINITY, false}, .range = {0, INFINITY, false},            \
    .zeros = ZEROS_NONE

static const struct function functions[] = {
    {FROM_NUM(iv, of_two), LIKE_I, .parameters = {"v", "x"}, .cost = 1200, .ulps = {8, 10},
     .range = ALL_REALS, .log_size = LOG_I(""), .zeros = ZEROS_ELSEWHERE,
     .breaks = {ONSET,
                STEEP_ORDER,
                {"where(v == round(v), 1, x)", FEATURE_AT_ZERO, FEATURE_SINGULAR}},
     .derivatives = {BESSEL_ORDER_SLOPE "*abs(iv(v, x)) + where(v < 0, 3*kv(v, abs(x)), 0)",
                     "(iv(v - 1, x) + iv(v + 1, x))/2"},
     .lacks_derivative = {true}, .beyond_range = i_beyond_range, .enclose = enclose_iv,
     .beside = wide_by_slope},
    {FROM_NUM(ive, of_two), LIKE_I, .parameters = {"v", "x"}, .cost = 1200, .ulps = {8, 10},
     .range = ALL_REALS, .log_size = LOG_I(" - abs(x)"), .zeros = ZEROS_ELSEWHERE,
     .breaks = {ONSET,
                STEEP_ORDER,
                {"where(v == round(v), 1, x)", FEATURE_AT_ZERO, FEATURE_SINGULAR},
                {"x", FEATURE_AT_ZERO, FEATURE_KINK}},
     .derivatives = {BESSEL_ORDER_SLOPE
                     "*abs(ive(v, x)) + where(v < 0, 3*kv(v, abs(x))*exp(-abs(x)), 0)",
                     "(ive(v - 1, x) + ive(v + 1, x))/2 - sign(x)*ive(v, x)"},
     .lacks_derivative = {true}, .enclose = enclose_iv, .beside = wide_by_slope},
    {FROM_NUM(kv, of_two), LIKE_K, .parameters = {"v", "x"}, .cost = 1500, .ulps = {12, 14},
     .log_size = LOG_K("v", " - x", ""), .variation = VARIES_NEAR_ZERO, .breaks = {STEEP_ORDER},
     .derivatives = {BESSEL_ORDER_SLOPE "*kv(v, x)", "-(kv(v - 1, x) + kv(v + 1, x))/2"},
     .lacks_derivative = {true}, .beyond_range = k_beyond_range, .enclose = enclose_even,
     .beside = wide_by_slope},
    {FROM_NUM(kve, of_two), LIKE_K, .parameters = {"v", "x"}, .cost = 1500, .ulps = {12, 14},
     .log_size = LOG_K("v", "", " + x"), .variation = VARIES_SLOWLY, .breaks = {ONSET, STEEP_ORDER},
     .derivatives = {BESSEL_ORDER_SLOPE "*kve(v, x)",
                     "kve(v, x) - (kve(v - 1, x) + kve(v + 1, x))/2"},
     .lacks_derivative = {true}, .enclose = enclose_even, .beside = wide_by_slope},
    {FROM_NUM(kn, of_two), LIKE_K, .parameters = {"n", "x"}, .max_order = ANY_ORDER,
     .costliest_order = DEBYE_REACH, .cost = 200, .ulps = {12, 14},
     .log_size = LOG_K("n", " - x", ""), .variation = VARIES_NEAR_ZERO, .breaks = NO_BREAKS,
     .derivatives = {"nan", "-(kn(n - 1, x) + kn(n + 1, x))/2"}, .beyond_range = k_beyond_range,
     .enclose = enclose_kn, .beside = wide_by_slope},
};

const struct function_family bessel_modified_family = {
    "daemon/formula/functions/bessel_modified.cuh", functions, COUNT_OF(functions)};

#define FIRST_ORDER(f)                                                                             \
    FROM_NUM(f, of_one), .parameters = {"x"}, .cost = 120, .ulps = {4, 5}, .beside = wide_by_slope

static const struct function first_orders[] = {
    {FIRST_ORDER(i0), LIKE_I, .range = {1, INFINITY, false}, .log_size = "log(i0e(x)) + abs(x)",
     .zeros = ZEROS_NONE, .breaks = NO_BREAKS, .derivatives = {"i1(x)"},
     .beyond_range = i_beyond_range, .enclose = enclose_even},
    {FIRST_ORDER(i1), LIKE_I, .range = ALL_REALS, .log_size = "log(abs(i1e(x))) + abs(x)",
     .zeros = ZEROS_OF_ARGUMENTS, .breaks = NO_BREAKS, .derivatives = {"(i0(x) + iv(2, x))/2"},
     .beyond_range = i_beyond_range, .enclose = enclose_monotonic},
    {FIRST_ORDER(i0e), LIKE_I, .range = {0, 1, false}, .log_size = STAYS_IN_RANGE,
     .zeros = ZEROS_NONE, .breaks = {{"x", FEATURE_AT_ZERO, FEATURE_KINK}},
     .derivatives = {"i1e(x) - sign(x)*i0e(x)"}, .enclose = enclose_even},
    {FIRST_ORDER(i1e), LIKE_I, .range = {-0.22, 0.22, false}, .log_size = STAYS_IN_RANGE,
     .zeros = ZEROS_OF_ARGUMENTS, .breaks = {{"x", FEATURE_AT_ZERO, FEATURE_KINK}},
     .derivatives = {"(i0e(x) + ive(2, x))/2 - sign(x)*i1e(x)"}, .enclose = enclose_i1e},
    {FIRST_ORDER(k0), LIKE_K, .log_size = "log(k0e(x)) - x", .variation = VARIES_NEAR_ZERO,
     .breaks = NO_BREAKS, .derivatives = {"-k1(x)"}, .beyond_range = k_beyond_range,
     .enclose = enclose_monotonic},
    {FIRST_ORDER(k1), LIKE_K, .log_size = "log(k1e(x)) - x", .variation = VARIES_NEAR_ZERO,
     .breaks = NO_BREAKS, .derivatives = {"-k0(x) - k1(x)/x"}, .beyond_range = k_beyond_range,
     .enclose = enclose_monotonic},
    {FIRST_ORDER(k0e), LIKE_K, .log_size = STAYS_IN_RANGE, .variation = VARIES_SLOWLY,
     .breaks = NO_BREAKS, .derivatives = {"k0e(x) - k1e(x)"}, .enclose = enclose_monotonic},
    {FIRST_ORDER(k1e), LIKE_K, .log_size = STAYS_IN_RANGE, .variation = VARIES_SLOWLY,
     .breaks = NO_BREAKS, .derivatives = {"k1e(x) - k0e(x) - k1e(x)/x"},
     .enclose = enclose_monotonic},
};

const struct function_family bessel_first_orders_family = {
    "daemon/formula/functions/bessel_first_orders.cuh", first_orders, COUNT_OF(first_orders)};

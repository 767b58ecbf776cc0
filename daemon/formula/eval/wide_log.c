/* Wide numbers beyond the range of long doubles, such as cosh(x) in cosh(0.999*x)/cosh(x). A value
 * that leaves the range goes on as its sign and logarithm, until a later step brings it back. */
#include "daemon/formula/eval/integral.h"
#include "daemon/formula/eval/wide_step.h"
#include "daemon/formula/functions/functions.h"

#define LOG_RANGE 11000 /* derived: exp of it is a normal long double */
#define PROBE_OCTAVES 4000

struct signed_log {
    struct wide wide; /* the logarithm of the size, or without a sign, the value itself */
    int sign;
};

static struct signed_log in_range(struct wide value)
{
    return (struct signed_log){value, 0};
}

static int sign_of(struct signed_log a)
{
    long double value = wide_value_of(a.wide);
    return a.sign ? a.sign : (value > 0) - (value < 0);
}

static struct wide log_of(struct signed_log a)
{
    if (a.sign)
        return a.wide;
    long double size = fabsl(wide_value_of(a.wide));
    struct wide log = wide_plain(logl(size));
    log.noise = isnormal(size) ? log.noise + a.wide.noise / size : 0;
    return log;
}

/* Zero or infinite, if it is out of range. */
static struct wide value_of(struct signed_log a)
{
    if (!a.sign)
        return a.wide;
    long double log = wide_value_of(a.wide), doubt = a.wide.noise + WIDE_EPSILON * fabsl(log);
    if (fabsl(log) - doubt > 2 * LOG_RANGE)
        return wide_exact(log > 0 ? a.sign * HUGE_VALL : 0);
    struct wide value = wide_plain(a.sign * expl(log));
    value.noise += doubt < 1 ? 2 * doubt * fabsl(value.change) : HUGE_VALL;
    return value;
}

static struct signed_log from_log(int sign, struct wide log)
{
    struct signed_log a = {log, sign};
    long double size = fabsl(wide_value_of(log));
    return size > LOG_RANGE && isfinite(size) ? a : in_range(value_of(a));
}

/* A base keeps its digits in a sum with a far larger number. */
static struct wide as_base(struct wide a)
{
    return a.base != 0 ? a : (struct wide){a.change, 0, a.noise};
}

static struct wide log_sum(struct wide a, struct wide b)
{
    return wide_add(as_base(a), as_base(b), false);
}

static long double log_ratio(struct signed_log a, struct signed_log b)
{
    return wide_value_of(log_sum(log_of(a), wide_negate(log_of(b))));
}

static struct signed_log negated_log(struct signed_log a)
{
    return a.sign ? (struct signed_log){a.wide, -a.sign} : in_range(wide_negate(a.wide));
}

static struct signed_log add(struct signed_log a, struct signed_log b)
{
    struct signed_log outside = a.sign ? a : b, inside = a.sign ? b : a;
    if (outside.sign && !inside.sign && isnormal(wide_value_of(inside.wide)) &&
        fabsl(wide_value_of(outside.wide)) > 2 * LOG_RANGE)
        return wide_value_of(outside.wide) > 0 ? outside : inside;
    bool is_a_larger = log_ratio(a, b) >= 0;
    struct signed_log large = is_a_larger ? a : b, small = is_a_larger ? b : a;
    if (sign_of(small) == 0 && !isnan(wide_value_of(small.wide)))
        return large;
    struct wide share = value_of((struct signed_log){
        log_sum(log_of(small), wide_negate(log_of(large))), sign_of(a) == sign_of(b) ? 1 : -1});
    long double rest = 1 + wide_value_of(share);
    if (rest == 0) /* nothing is known of it but a bound */
        return in_range((struct wide){0, 0, fabsl(wide_value_of(value_of(large))) + LDBL_MIN});
    struct wide growth = wide_plain(log1pl(wide_value_of(share)));
    /* Without cancellation, a sum's logarithm is no less sure than the worse of its terms'. */
    growth.noise += rest < 1
                        ? share.noise / rest
                        : fminl(share.noise, fmaxl(0, log_of(small).noise - log_of(large).noise));
    return from_log(sign_of(large), log_sum(log_of(large), growth));
}

static struct signed_log power(struct signed_log a, struct wide exponent)
{
    long double sign = sign_of(a) < 0 ? powl(-1, wide_value_of(exponent)) : 1;
    if (isnan(sign) || wide_value_of(exponent) == 0)
        return in_range(wide_exact(sign));
    return from_log((int)sign, wide_multiply(exponent, log_of(a), false));
}

/* The functions that leave the range from inside it, by their leading terms. No sign if it is not
 * one of them. */
static struct signed_log leave_range(const struct expr_node *step, struct wide x)
{
    long double at = wide_value_of(x);
    struct wide size = at < 0 ? wide_negate(x) : x, square = wide_multiply(x, x, false);
    if (expr_calls(step, "exp") || (expr_calls(step, "expm1") && at > 1))
        return from_log(1, x);
    if (expr_calls(step, "cosh") || (expr_calls(step, "sinh") && fabsl(at) > 1))
        return from_log(at < 0 && expr_calls(step, "sinh") ? -1 : 1,
                        log_sum(size, wide_exact(-M_LN2l)));
    if (expr_calls(step, "gamma") && fabsl(at) > 1) {
        struct wide log = wide_plain(lgammal_r(at, &(int){0}));
        log.noise += x.noise * logl(fabsl(at));
        return from_log(at < 0 && fmodl(floorl(at), 2) != 0 ? -1 : 1, log);
    }
    if (expr_calls(step, "erfcx") && at < 0)
        return from_log(1, log_sum(square, wide_exact(M_LN2l)));
    bool is_normal = expr_calls(step, "normcdf");
    if (!is_normal && !expr_calls(step, "erfc"))
        return in_range(wide_plain(NAN));
    long double share = is_normal ? 0.5L : 1;
    struct wide rest = wide_call_named("erfcx", wide_plain(fabsl(at) * sqrtl(share)));
    return from_log(1, log_sum(wide_multiply(square, wide_exact(-share), false),
                               wide_plain(logl(share * wide_value_of(rest)))));
}

/* So far out, a function that has a value at all is level, a logarithm or a power. */
static struct signed_log call_far_out(const struct wide_call *site, struct signed_log x)
{
    int octaves = wide_value_of(x.wide) > 0 ? PROBE_OCTAVES : -PROBE_OCTAVES;
    long double f[3], stride = octaves * M_LN2l;
    for (int i = 0; i < 3; i++)
        f[i] = wide_call_at(site, ldexpl(x.sign, (i + 1) * octaves));
    if (f[0] == f[1] && f[1] == f[2])
        return in_range(wide_plain(f[0]));
    struct wide further = log_sum(x.wide, wide_plain(-stride));
    long double rise = f[1] - f[0], growth = log2l(f[1] / f[0]);
    if (fabsl(f[2] - f[1] - rise) < 1e-12L * fabsl(rise))
        return in_range(wide_add(wide_plain(f[0]),
                                 wide_multiply(further, wide_plain(rise / stride), false), false));
    if (!(fabsl(log2l(f[2] / f[1]) - growth) < 1e-12L * fabsl(growth)))
        return in_range(wide_plain(NAN));
    return from_log(f[0] > 0 ? 1 : -1,
                    log_sum(wide_plain(logl(fabsl(f[0]))),
                            wide_multiply(further, wide_exact(growth / octaves), false)));
}

/* atan2, which depends only on the ratio. */
static struct signed_log angle(struct signed_log y, struct signed_log x)
{
    long double ratio = expl(fminl(log_ratio(y, x), LOG_RANGE));
    struct wide value = wide_plain(atan2l(sign_of(y) * ratio, sign_of(x)));
    value.noise += (log_of(y).noise + log_of(x).noise) * fminl(ratio, 1 / ratio);
    return in_range(value);
}

static struct signed_log call(const struct expr_node *step, const struct signed_log *arguments)
{
    if (expr_calls(step, "atan2"))
        return angle(arguments[0], arguments[1]);
    struct wide_call site = {step->function, .snaps = false};
    unsigned last = function_arity(step->function) - 1;
    for (unsigned i = 0; i < last; i++) {
        if (arguments[i].sign)
            return in_range(wide_plain(NAN));
        site.arguments[i] = wide_value_of(arguments[i].wide);
    }
    if (!arguments[last].sign && step->function->beyond_range) {
        struct wide log;
        int sign = step->function->beyond_range(&site, arguments[last].wide, &log);
        return sign ? from_log(sign, log) : in_range(wide_plain(NAN));
    }
    return arguments[last].sign ? call_far_out(&site, arguments[last])
                                : leave_range(step, arguments[last].wide);
}

/* Without a rule for the step, it gives NaN. */
static struct signed_log operate_on_logs(const struct expr_node *step, struct signed_log a,
                                         struct signed_log b, struct signed_log c,
                                         struct wide_point *point)
{
    if (step->op == EXPR_CALL)
        return call(step, (const struct signed_log[]){a, b, c});
    if (step->op == EXPR_NEGATE || step->op == EXPR_ABS || step->op == EXPR_FLOAT)
        return step->op == EXPR_NEGATE || (step->op == EXPR_ABS && sign_of(a) < 0) ? negated_log(a)
                                                                                   : a;
    if (step->op == EXPR_ADD || step->op == EXPR_SUBTRACT)
        return add(a, step->op == EXPR_ADD ? b : negated_log(b));
    if (step->op == EXPR_MULTIPLY || step->op == EXPR_DIVIDE)
        return from_log(
            (sign_of(a) < 0) == (sign_of(b) < 0) ? 1 : -1,
            log_sum(log_of(a), step->op == EXPR_MULTIPLY ? log_of(b) : wide_negate(log_of(b))));
    if (step->op == EXPR_POWER)
        return power(a, value_of(b));
    if (step->op != EXPR_MIN && step->op != EXPR_MAX && !expr_is_comparison(step))
        return in_range(wide_plain(NAN));
    struct signed_log lead = add(a, negated_log(b));
    struct wide order = lead.sign ? wide_exact(lead.sign) : lead.wide, zero = wide_exact(0);
    if (expr_is_comparison(step) || isnan(wide_value_of(order)))
        return in_range(wide_operate(step, &order, &zero, &zero, point));
    return (sign_of(lead) > 0) == (step->op == EXPR_MAX) ? a : b;
}

static struct wide operate_on_values(const struct expr_node *step, struct signed_log a,
                                     struct signed_log b, struct signed_log c,
                                     struct wide_point *point)
{
    const struct wide values[] = {value_of(a), value_of(b), value_of(c)};
    return wide_operate(step, &values[0], &values[1], &values[2], point);
}

static void apply(void *out, const struct expr_node *step, const void *first, const void *second,
                  const void *third, void *point)
{
    const struct signed_log *a = first, *b = second, *c = third;
    if (step->op == EXPR_WHERE) {
        *(struct signed_log *)out = wide_value_of(a->wide) != 0 ? *b : *c;
        return;
    }
    bool has_logs = a->sign || b->sign || c->sign;
    struct signed_log result = in_range(wide_plain(NAN));
    if (!has_logs)
        result.wide = wide_operate(step, &a->wide, &b->wide, &c->wide, point);
    long double value = wide_value_of(result.wide);
    bool is_sum = step->op == EXPR_ADD || step->op == EXPR_SUBTRACT;
    if (has_logs || isinf(value) || (fabsl(value) < LDBL_MIN && !is_sum)) {
        struct signed_log further = operate_on_logs(step, *a, *b, *c, point);
        if (!isnan(wide_value_of(further.wide)) && (has_logs || further.sign))
            result = further;
        else if (has_logs)
            result.wide = operate_on_values(step, *a, *b, *c, point);
        /* A base that has rounded to 1 says nothing under an exponent so large. */
        if (step->op == EXPR_POWER && isinf(wide_value_of(value_of(*b))) && b->sign &&
            wide_value_of(result.wide) == 1)
            result.wide.noise = HUGE_VALL;
    }
    *(struct signed_log *)out = result;
}

static void set_whole(void *out, double whole)
{
    *(struct signed_log *)out = in_range(wide_exact(whole));
}

static double get_whole(const void *number)
{
    return (double)rintl(wide_value_of(((const struct signed_log *)number)->wide));
}

/* The variable is exact, so that x - x in a logarithm is zero however large x is. */
static void load(void *out, const struct expr_node *leaf, double value, void *point)
{
    struct wide loaded = wide_load(leaf, value, point);
    if (leaf->op == EXPR_VARIABLE)
        loaded.noise = 0;
    *(struct signed_log *)out = in_range(loaded);
}

static double to_double(const void *number)
{
    return (double)wide_value_of(value_of(*(const struct signed_log *)number));
}

static void from_result(void *out, struct inner_result result, void *point)
{
    *(struct signed_log *)out = in_range(wide_of_integral(result, point));
}

static bool integrate(const struct integral_walk *walk)
{
    static const struct number_bridge bridge = {to_double, from_result, true};
    return walk_quadrature(walk, &bridge);
}

struct wide wide_through_logarithms(struct evaluator *evaluator, expr_id root,
                                    struct wide_point *point)
{
    static const struct number_kind logarithms = {
        sizeof(struct signed_log), 60, set_whole, get_whole, load, apply, integrate, NULL};
    const struct signed_log *found = walk_formula(&logarithms, evaluator, root, point);
    return found ? value_of(*found) : wide_plain(NAN);
}

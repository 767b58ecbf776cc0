#include "daemon/formula/eval/pair.h"

#include <float.h>
#include <math.h>

/* A base this small beside what it was computed from is a rounded zero. */
#define SNAP (8 * (long double)DBL_EPSILON)

/* Below this share of its base, a change goes through a function by its slope. */
#define SMALL_CHANGE 0x1p-22L

static struct pair plain(long double value)
{
    return (struct pair){0, value, LDBL_EPSILON * fabsl(value)};
}

static bool can_pair(long double base, long double change)
{
    return isfinite(base) && fabsl(change) <= fabsl(base) / 2;
}

struct pair pair_of(long double base, long double change)
{
    if (!can_pair(base, change))
        return plain(base + change);
    return (struct pair){base, change, LDBL_EPSILON * fabsl(change)};
}

static struct pair with_noise(struct pair a, long double noise)
{
    a.noise += noise;
    return a;
}

struct pair pair_add(struct pair a, struct pair b, bool snaps)
{
    long double base = a.base + b.base, change = a.change + b.change;
    if (snaps && fabsl(base) < SNAP * fabsl(a.base)) {
        base = 0;
    } else if (!snaps && isfinite(base)) {
        long double b_taken = base - a.base; /* Knuth's two-sum */
        change += (a.base - (base - b_taken)) + (b.base - b_taken);
    }
    return with_noise(pair_of(base, change), a.noise + b.noise);
}

long double pair_compare(struct pair a, struct pair b, bool snaps)
{
    if (isinf(pair_value(a)) && pair_value(a) == pair_value(b))
        return 0;
    return pair_value(pair_add(a, pair_negate(b), snaps));
}

struct pair pair_multiply(struct pair a, struct pair b)
{
    long double x = pair_value(a), y = pair_value(b);
    long double noise = a.noise * (fabsl(y) + b.noise) + b.noise * fabsl(x);
    long double base = a.base * b.base, change = a.base * b.change + a.change * y;
    return with_noise(base != 0 && can_pair(base, change) ? pair_of(base, change) : plain(x * y),
                      noise);
}

struct pair pair_divide(struct pair a, struct pair b)
{
    long double y = pair_value(b), quotient = pair_value(a) / y;
    long double noise = (a.noise + fabsl(quotient) * b.noise) / fabsl(y);
    if (a.base == 0 || b.base == 0)
        return with_noise(plain(quotient), noise);
    long double base = a.base / b.base, change = (a.change - base * b.change) / y;
    return with_noise(can_pair(base, change) ? pair_of(base, change) : plain(quotient), noise);
}

static struct pair whole_power(struct pair a, unsigned exponent)
{
    struct pair power = pair_exact(1);
    for (; exponent > 0; exponent /= 2) {
        if (exponent % 2)
            power = pair_multiply(power, a);
        if (exponent > 1)
            a = pair_multiply(a, a);
    }
    return power;
}

struct pair pair_power(struct pair a, struct pair b)
{
    long double x = pair_value(a), y = pair_value(b);
    if (b.change == 0 && fabsl(y) <= 16 && y == (int)y) {
        struct pair power = whole_power(a, (unsigned)fabsl(y));
        return y < 0 ? pair_divide(pair_exact(1), power) : power;
    }
    if (a.base != 0 && b.change != 0 && x > 0) {
        struct pair logarithm = pair_call(FUNCTION_LOG, a, a, false);
        return pair_call(FUNCTION_EXP, pair_multiply(b, logarithm), a, false);
    }
    struct pair power;
    long double growth = a.base != 0 ? y * log1pl(a.change / a.base) : 0;
    if (a.base != 0) {
        long double base = powl(a.base, y);
        power = fabsl(growth) < 0.25L ? pair_of(base, base * expm1l(growth)) : plain(powl(x, y));
    } else {
        power = plain(powl(x, y));
    }
    if (a.noise > fabsl(x) / 2)
        power.noise += powl(a.noise, y) + fabsl(pair_value(power));
    else if (a.noise > 0)
        power.noise += fabsl(pair_value(power) * y * (a.noise / x));
    return power;
}

static struct pair snap_to_whole(struct pair a, bool snaps)
{
    long double nearest = rintl(a.base);
    if (snaps && fabsl(a.base - nearest) <= SNAP * fabsl(a.base))
        a.base = nearest;
    return a;
}

static struct pair pair_floor(struct pair a, bool snaps)
{
    a = snap_to_whole(a, snaps);
    long double below = floorl(a.base);
    return pair_exact(below + floorl((a.base - below) + a.change));
}

struct pair pair_modulo(struct pair a, struct pair b, bool snaps)
{
    if (isinf(pair_value(b)))
        return (pair_value(a) < 0) == (pair_value(b) < 0) ? a : b;
    struct pair times = pair_floor(pair_divide(a, b), snaps);
    return pair_add(a, pair_negate(pair_multiply(times, b)), snaps);
}

static long double function_value(enum expr_function function, long double x, long double y)
{
    switch (function) {
#define SAME_AS(ID, libm_function)                                                                 \
    case FUNCTION_##ID:                                                                            \
        return libm_function(x);
        SAME_AS(SIN, sinl)
        SAME_AS(COS, cosl)
        SAME_AS(TAN, tanl)
        SAME_AS(ASIN, asinl)
        SAME_AS(ACOS, acosl)
        SAME_AS(ATAN, atanl)
        SAME_AS(SINH, sinhl)
        SAME_AS(COSH, coshl)
        SAME_AS(TANH, tanhl)
        SAME_AS(ASINH, asinhl)
        SAME_AS(ACOSH, acoshl)
        SAME_AS(ATANH, atanhl)
        SAME_AS(EXP, expl)
        SAME_AS(EXPM1, expm1l)
        SAME_AS(LOG, logl)
        SAME_AS(LOG1P, log1pl)
        SAME_AS(LOG2, log2l)
        SAME_AS(LOG10, log10l)
        SAME_AS(SQRT, sqrtl)
        SAME_AS(CBRT, cbrtl)
        SAME_AS(ERF, erfl)
        SAME_AS(ERFC, erfcl)
        SAME_AS(GAMMA, tgammal)
        SAME_AS(J0, j0l)
        SAME_AS(J1, j1l)
        SAME_AS(Y0, y0l)
        SAME_AS(Y1, y1l)
#undef SAME_AS
    case FUNCTION_LGAMMA:
        return lgammal_r(x, &(int){0});
    case FUNCTION_ATAN2:
        return atan2l(x, y);
    case FUNCTION_HYPOT:
        return hypotl(x, y);
    case FUNCTION_SINC:
        return x == 0 ? 1 : sinl(x) / x;
    case FUNCTION_NORMCDF:
        return erfcl(-x / sqrtl(2)) / 2;
    case FUNCTION_ERFCX:
        if (x > 1e100L)
            return 1 / (x * sqrtl(M_PIl));
        break;
    case FUNCTION_NORMINV:
        if (x > 0 && x < DBL_MIN) /* only the order of magnitude counts this far out */
            return -sqrtl(-2 * logl(x));
        break;
    default:
        break;
    }
    return expr_function_value(function, (double)x, (double)y);
}

/* f(a), given f at its base and the change that follows. */
static struct pair changed(enum expr_function function, struct pair a, long double base,
                           long double change)
{
    if (isfinite(change) && (base == 0 || can_pair(base, change)))
        return pair_of(base, change);
    return plain(function_value(function, pair_value(a), 0));
}

/* The angle's sine, or with `cosine` its cosine, by the addition formulas. */
static struct pair circular(struct pair angle, bool cosine, bool snaps)
{
    long double here = cosine ? cosl(angle.base) : sinl(angle.base);
    long double slope = cosine ? -sinl(angle.base) : cosl(angle.base);
    long double rounded_zero = snaps ? fminl(SNAP * fabsl(angle.base), 1e-6L) : 0;
    if (fabsl(here) <= rounded_zero)
        here = 0;
    if (fabsl(slope) <= rounded_zero)
        slope = 0;
    long double half = sinl(angle.change / 2);
    return pair_of(here, slope * sinl(angle.change) - 2 * here * half * half);
}

static struct pair by_slope(enum expr_function function, struct pair a, bool snaps)
{
    long double step = SMALL_CHANGE * (a.base == 0 ? 1 : fabsl(a.base));
    if (fabsl(a.change) > step)
        return plain(function_value(function, pair_value(a), 0));
    long double base = function_value(function, a.base, 0);
    if (a.base == 0 && (base == 0 || !isfinite(base)))
        return plain(function_value(function, a.change, 0));
    long double above = function_value(function, a.base + step, 0) - base;
    long double below = base - function_value(function, a.base - step, 0);
    long double along = a.change / step;
    if (!(fabsl(above - below) <= 1e-4L * (fabsl(above) + fabsl(base) * SMALL_CHANGE)))
        return plain(function_value(function, pair_value(a), 0));
    if (snaps && fabsl(base) * SMALL_CHANGE <= SNAP * fabsl(above) && a.base != 0)
        base = 0;
    return changed(function, a, base, along * (above + below + along * (above - below)) / 2);
}

/* Beside the whole numbers where these functions have poles or branch points. */
static bool near_branch(enum expr_function function, struct pair a, struct pair *out)
{
    long double b = a.base, d = a.change;
    if (function == FUNCTION_ASIN && fabsl(b) == 1)
        *out = pair_of(b * M_PI_2l, -2 * b * asinl(sqrtl(-b * d / 2)));
    else if (function == FUNCTION_ACOS && fabsl(b) == 1)
        *out = pair_of(b < 0 ? M_PIl : 0, 2 * b * asinl(sqrtl(-b * d / 2)));
    else if (function == FUNCTION_ACOSH && b == 1)
        *out = plain(2 * asinhl(sqrtl(d / 2)));
    else if (function == FUNCTION_ATANH && fabsl(b) == 1)
        *out = plain(b * logl((2 + b * d) / (-b * d)) / 2);
    else if (function == FUNCTION_NORMINV && b == 1)
        *out = plain(-function_value(function, -d, 0));
    else if (function == FUNCTION_GAMMA && b < 0 && b == rintl(b))
        *out = plain(M_PIl / (cosl(M_PIl * b) * sinl(M_PIl * d) * tgammal(1 - b - d)));
    else if (function == FUNCTION_LGAMMA && b < 0 && b == rintl(b))
        *out = plain(logl(M_PIl / fabsl(sinl(M_PIl * d))) - function_value(function, 1 - b - d, 0));
    else
        return false;
    return true;
}

static struct pair smooth_call(enum expr_function function, struct pair a, bool snaps)
{
    long double b = a.base, d = a.change;
    struct pair out;
    if (near_branch(function, a, &out))
        return out;
    switch (function) {
    case FUNCTION_SIN:
    case FUNCTION_COS:
        return circular(a, function == FUNCTION_COS, snaps);
    case FUNCTION_TAN:
        return pair_divide(circular(a, false, snaps), circular(a, true, snaps));
    case FUNCTION_EXP:
        return fabsl(d) > 0.25L ? plain(expl(b + d))
                                : changed(function, a, expl(b), expl(b) * expm1l(d));
    case FUNCTION_LOG:
    case FUNCTION_LOG2:
    case FUNCTION_LOG10:
        if (b <= 0)
            break;
        return changed(function, a, function_value(function, b, 0),
                       log1pl(d / b) * function_value(function, M_El, 0));
    case FUNCTION_SQRT:
        if (b <= 0)
            break;
        return changed(function, a, sqrtl(b), d / (sqrtl(b + d) + sqrtl(b)));
    case FUNCTION_COSH:
        if (b == 0)
            return changed(function, a, 1, 2 * sinhl(d / 2) * sinhl(d / 2));
        return by_slope(function, a, snaps);
    default:
        return by_slope(function, a, snaps);
    }
    return plain(function_value(function, b + d, 0));
}

static struct pair extreme(struct pair a, struct pair b, bool wants_larger, bool snaps)
{
    long double lead = pair_compare(a, b, snaps);
    if (isnan(lead))
        return plain(NAN);
    return (lead > 0) == wants_larger ? a : b;
}

struct pair pair_call(enum expr_function function, struct pair a, struct pair b, bool snaps)
{
    long double x = pair_value(a);
    struct pair out;
    switch (function) {
    case FUNCTION_FLOAT:
        return a;
    case FUNCTION_ABS:
        return x < 0 ? pair_negate(a) : a;
    case FUNCTION_SIGN:
        return pair_exact(x > 0 ? 1 : x < 0 ? -1 : x);
    case FUNCTION_ISNAN:
        return pair_exact(isnan(x) ? 1 : 0);
    case FUNCTION_FLOOR:
        return pair_floor(a, snaps);
    case FUNCTION_CEIL:
        return pair_negate(pair_floor(pair_negate(a), snaps));
    case FUNCTION_ROUND:
        return pair_floor(pair_add(a, pair_exact(0.5L), snaps), snaps);
    case FUNCTION_MIN:
    case FUNCTION_MAX:
        return extreme(a, b, function == FUNCTION_MAX, snaps);
    case FUNCTION_ATAN2:
    case FUNCTION_HYPOT:
    case FUNCTION_JN:
    case FUNCTION_YN:
        return plain(function_value(function, x, pair_value(b)));
    case FUNCTION_LOG1P:
        if (a.base != 0)
            return pair_call(FUNCTION_LOG, pair_add(a, pair_exact(1), snaps), b, snaps);
        break;
    default:
        break;
    }
    out = smooth_call(function, snap_to_whole(a, snaps), snaps);
    if (a.noise > 1e-9L * fabsl(x))
        out.noise += fabsl(function_value(function, x + a.noise, 0) - pair_value(out));
    return out;
}

#include "daemon/formula/eval/wide.h"

#include "daemon/formula/eval/integral.h"
#include "daemon/formula/eval/wide_step.h"
#include "daemon/formula/functions/functions.h"

#include <fenv.h>

/* Below this share of its base, a change goes through a function by its slope. */
#define SMALL_CHANGE 0x1p-22L
/* The rounding of a base this large would show in a wave that has it for its phase. Tuned. */
#define LARGE_BASE 0x1p10L
/* Derived: in a sum this small beside its parts, their rounding is above a double's. */
#define CANCELLED_BASE 0x1p-11L
/* However badly a base is conditioned, no more than this share of it is rounding. Tuned. */
#define MOST_SNAP 1e-6L

static bool can_split(long double base, long double change)
{
    return isfinite(base) && fabsl(change) <= fabsl(base) / 2;
}

struct wide wide_of(long double base, long double change)
{
    if (!can_split(base, change))
        return wide_plain(base + change);
    return (struct wide){base, change, WIDE_EPSILON * fabsl(change)};
}

static struct wide with_noise(struct wide a, long double noise)
{
    a.noise += noise;
    return a;
}

struct wide wide_add(struct wide a, struct wide b, bool snaps)
{
    long double base = a.base + b.base, change = a.change + b.change;
    if (snaps && fabsl(base) < WIDE_SNAP * fabsl(a.base)) {
        base = 0;
    } else if (snaps && fabsl(base) < CANCELLED_BASE * fabsl(a.base)) {
        a.noise += WIDE_EPSILON * fabsl(a.base);
    } else if (!snaps && isfinite(base)) {
        long double b_taken = base - a.base; /* Knuth's two-sum */
        change += (a.base - (base - b_taken)) + (b.base - b_taken);
    }
    return with_noise(wide_of(base, change), a.noise + b.noise);
}

/* The value of a - b. */
long double wide_compare(struct wide a, struct wide b, bool snaps)
{
    if (isinf(wide_value_of(a)) && wide_value_of(a) == wide_value_of(b))
        return 0;
    return wide_value_of(wide_add(a, wide_negate(b), snaps));
}

static long double upper_half(long double a)
{
    long double spread = a * (ldexpl(1, (LDBL_MANT_DIG + 1) / 2) + 1);
    return spread - (spread - a);
}

/* Dekker's product: fmal is done in software, and is far slower. */
long double wide_product_excess(long double a, long double b, long double near)
{
    long double a_high = upper_half(a), a_low = a - a_high;
    long double b_high = upper_half(b), b_low = b - b_high, product = a * b;
    long double excess = (a_high * b_high - product + a_high * b_low + a_low * b_high) +
                         a_low * b_low + (product - near);
    return isfinite(excess) ? excess : 0;
}

struct wide wide_multiply(struct wide a, struct wide b, bool snaps)
{
    long double x = wide_value_of(a), y = wide_value_of(b);
    long double noise = a.noise * (fabsl(y) + b.noise) + b.noise * fabsl(x);
    long double base = a.base * b.base, change = a.base * b.change + a.change * y;
    if (fabsl(base) > LARGE_BASE && !snaps)
        change += wide_product_excess(a.base, b.base, base);
    return with_noise(
        base != 0 && can_split(base, change) ? wide_of(base, change) : wide_plain(x * y), noise);
}

struct wide wide_divide(struct wide a, struct wide b, bool snaps)
{
    long double y = wide_value_of(b), quotient = wide_value_of(a) / y;
    long double noise = (a.noise + fabsl(quotient) * b.noise) / fabsl(y);
    if (a.base == 0 || b.base == 0)
        return with_noise(wide_plain(quotient), noise);
    long double base = a.base / b.base, change = (a.change - base * b.change) / y;
    if (fabsl(base) > LARGE_BASE && !snaps)
        change -= wide_product_excess(base, b.base, a.base) / y;
    return with_noise(can_split(base, change) ? wide_of(base, change) : wide_plain(quotient),
                      noise);
}

static struct wide snap_to_whole(struct wide a, bool snaps)
{
    long double nearest = rintl(a.base);
    if (snaps && fabsl(a.base - nearest) <= WIDE_SNAP * fabsl(a.base))
        a.base = nearest;
    return a;
}

static struct wide call(const struct function *function, const struct wide *arguments, bool snaps)
{
    struct wide_call site = {function, .snaps = snaps};
    unsigned last = function_arity(function) - 1;
    bool others_are_plain = true;
    for (unsigned i = 0; i < last; i++) {
        site.arguments[i] = wide_value_of(arguments[i]);
        others_are_plain &= arguments[i].change == 0;
    }
    struct wide x = arguments[last];
    long double at = wide_value_of(x);
    struct wide out = others_are_plain ? function->beside(&site, snap_to_whole(x, snaps))
                                       : wide_at_value(&site, x);
    if (x.noise > 1e-9L * fabsl(at))
        out.noise += fabsl(wide_call_at(&site, at + x.noise) - wide_value_of(out));
    return out;
}

struct wide wide_call_named(const char *name, struct wide x)
{
    return call(function_named(name), &x, false);
}

static struct wide whole_power(struct wide a, unsigned exponent, bool snaps)
{
    struct wide power = wide_exact(1);
    for (; exponent > 0; exponent /= 2) {
        if (exponent % 2)
            power = wide_multiply(power, a, snaps);
        if (exponent > 1)
            a = wide_multiply(a, a, snaps);
    }
    return power;
}

static struct wide raise_to(struct wide a, struct wide b, bool snaps)
{
    long double x = wide_value_of(a), y = wide_value_of(b);
    if (b.change == 0 && fabsl(y) <= 16 && y == (int)y) {
        struct wide power = whole_power(a, (unsigned)fabsl(y), snaps);
        return y < 0 ? wide_divide(wide_exact(1), power, snaps) : power;
    }
    if (a.base != 0 && b.change != 0 && x > 0) {
        return wide_call_named("exp", wide_multiply(b, wide_call_named("log", a), snaps));
    }
    struct wide power;
    long double growth = a.base != 0 ? y * log1pl(a.change / a.base) : 0;
    if (a.base != 0) {
        long double base = powl(a.base, y);
        power = fabsl(growth) < 0.25L && isfinite(base) ? wide_of(base, base * expm1l(growth))
                                                        : wide_plain(powl(x, y));
    } else {
        power = wide_plain(powl(x, y));
    }
    if (a.noise > fabsl(x) / 2)
        power.noise += powl(a.noise, y) + fabsl(wide_value_of(power));
    else if (a.noise > 0)
        power.noise += fabsl(wide_value_of(power) * y * (a.noise / x));
    return power;
}

struct wide wide_floor(struct wide a, bool snaps)
{
    a = snap_to_whole(a, snaps);
    long double nearest = rintl(a.base);
    return wide_exact(nearest + floorl((a.base - nearest) + a.change));
}

static struct wide modulo(struct wide a, struct wide b, bool snaps)
{
    if (isinf(wide_value_of(b)))
        return (wide_value_of(a) < 0) == (wide_value_of(b) < 0) ? a : b;
    struct wide rest = wide_of(fmodl(a.base, b.base), a.change);
    if (b.change == 0 && !snaps)
        a = with_noise(rest, a.noise); /* fmodl is exact, however large the quotient */
    struct wide times = wide_floor(wide_divide(a, b, snaps), snaps);
    return wide_add(a, wide_negate(wide_multiply(times, b, snaps)), snaps);
}

struct wide wide_at_value(const struct wide_call *site, struct wide x)
{
    return wide_plain(wide_call_at(site, wide_value_of(x)));
}

struct wide wide_changed(const struct wide_call *site, struct wide x, long double base,
                         long double change)
{
    if (isfinite(change) && (base == 0 || can_split(base, change)))
        return wide_of(base, change);
    return wide_at_value(site, x);
}

struct wide wide_by_slope(const struct wide_call *site, struct wide x)
{
    long double step = SMALL_CHANGE * (x.base == 0 ? 1 : fabsl(x.base));
    long double base = fabsl(x.change) <= step ? wide_call_at(site, x.base) : NAN;
    if (!isfinite(base) || (x.base == 0 && base == 0))
        return wide_at_value(site, x);
    long double above = wide_call_at(site, x.base + step) - base;
    long double below = base - wide_call_at(site, x.base - step);
    long double along = x.change / step;
    if (!(fabsl(above - below) <= 1e-4L * (fabsl(above) + fabsl(base) * SMALL_CHANGE)))
        return wide_at_value(site, x);
    if (site->snaps && fabsl(base) * SMALL_CHANGE <= WIDE_SNAP * fabsl(above) && x.base != 0)
        base = 0;
    return wide_changed(site, x, base, along * (above + below + along * (above - below)) / 2);
}

static struct wide extreme(struct wide a, struct wide b, bool wants_larger, bool snaps)
{
    long double lead = wide_compare(a, b, snaps);
    if (isnan(lead))
        return wide_plain(NAN);
    return (lead > 0) == wants_larger ? a : b;
}

WALKER struct wide operate(const struct expr_node *step, struct wide a, struct wide b,
                           struct wide c, const struct wide_point *point)
{
    bool snaps = point->snaps;
    switch (step->op) {
    case EXPR_NEGATE:
        return wide_negate(a);
    case EXPR_ABS:
        return wide_value_of(a) < 0 ? wide_negate(a) : a;
    case EXPR_FLOAT:
        return a;
    case EXPR_NOT:
        return wide_exact(wide_value_of(a) == 0);
    case EXPR_IS_NAN:
        return wide_exact(isnan(wide_value_of(a)) != 0);
    case EXPR_LESS:
        return wide_exact(wide_compare(a, b, snaps) < 0);
    case EXPR_LESS_EQUAL:
        return wide_exact(wide_compare(a, b, snaps) <= 0);
    case EXPR_EQUAL:
    case EXPR_NOT_EQUAL:
        return wide_exact((wide_compare(a, b, snaps) == 0) == (step->op == EXPR_EQUAL));
    case EXPR_AND:
        return wide_exact(wide_value_of(a) != 0 && wide_value_of(b) != 0);
    case EXPR_OR:
        return wide_exact(wide_value_of(a) != 0 || wide_value_of(b) != 0);
    case EXPR_ADD:
    case EXPR_SUBTRACT:
        return wide_add(a, step->op == EXPR_ADD ? b : wide_negate(b), snaps);
    case EXPR_MULTIPLY:
        return wide_multiply(a, b, snaps);
    case EXPR_DIVIDE:
        return wide_divide(a, b, snaps);
    case EXPR_MODULO:
        return modulo(a, b, snaps);
    case EXPR_POWER:
        return raise_to(a, b, snaps);
    case EXPR_MIN:
    case EXPR_MAX:
        return extreme(a, b, step->op == EXPR_MAX, snaps);
    case EXPR_WHERE:
        return wide_value_of(a) != 0 ? b : c;
    case EXPR_CALL:
        return call(step->function, (const struct wide[]){a, b, c}, snaps);
    case EXPR_INTERP:
    case EXPR_ELEMENT:
        return table_wide(point->tables, step, a, b, snaps);
    case NOT_OPERATIONS:
        break;
    }
    return wide_plain(NAN);
}

static bool is_lost(struct wide a)
{
    long double size = fabsl(wide_value_of(a));
    return a.noise > 1e-3L * size ||
           (isnan(a.noise) && isnormal(size)); /* infinite noise times 0 */
}

/* A constant with all its digits is itself rounded. Near a singular point, snapping sees to that.
 * Far out, it leaves nothing of a difference such as pi/2 - atan(x). */
WALKER struct wide load_leaf(const struct expr_node *leaf, double value,
                             const struct wide_point *point)
{
    if (leaf->op == EXPR_VARIABLE)
        return wide_of(point->x[leaf->slot], leaf->slot == 0 ? point->offset : 0);
    bool is_rounded =
        fabsl(point->offset) > 1e3 * fmax(fabs(value), 1) && (double)(float)value != value;
    long double residue = point->snaps ? 0 : leaf->residue;
    return (struct wide){value + residue, 0, is_rounded ? DBL_EPSILON * fabs(value) : 0};
}

WALKER struct wide take_step(const struct expr_node *step, struct wide a, struct wide b,
                             struct wide c, struct wide_point *point)
{
    struct wide result = operate(step, a, b, c, point);
    point->fails_on_lost_digits |= !isfinite(wide_value_of(result)) && (is_lost(a) || is_lost(b));
    bool is_sum = step->op == EXPR_ADD || step->op == EXPR_SUBTRACT;
    if (!point->drops_lost_terms || !(is_sum || step->op == EXPR_CALL) ||
        !(fabsl(wide_value_of(result)) < result.noise) || is_lost(a) || is_lost(b))
        return result;
    point->has_dropped = true;
    return wide_exact(0);
}

struct wide wide_load(const struct expr_node *leaf, double value, const struct wide_point *point)
{
    return load_leaf(leaf, value, point);
}

struct wide wide_operate(const struct expr_node *step, const struct wide *a, const struct wide *b,
                         const struct wide *c, struct wide_point *point)
{
    return take_step(step, *a, *b, *c, point);
}

/* For snapping: in doubles, the base would be rounded like a number of the size of `span`. That is
 * far more than itself in sin(3.14), and a constant that was worked out in doubles is off by that.
 */
struct spanned {
    struct wide wide;
    long double span;
};

static long double larger(long double a, long double b)
{
    return a > b ? a : b; /* fmaxl is a call */
}

WALKER long double span_of(const struct expr_node *step, const struct spanned *a,
                           const struct spanned *b, struct wide result)
{
    long double span = 0;
    if (step->op == EXPR_ADD || step->op == EXPR_SUBTRACT || step->op == EXPR_NEGATE ||
        step->op == EXPR_ABS) {
        span = larger(a->span, b->span);
    } else if (step->op == EXPR_MULTIPLY || step->op == EXPR_DIVIDE) {
        span = fabsl(result.base) *
               larger(a->span / fabsl(a->wide.base), b->span / fabsl(b->wide.base));
    } else if ((a->wide.change == 0) != (b->wide.change == 0) && step->op != EXPR_WHERE) {
        const struct spanned *moving = a->wide.change != 0 ? a : b;
        span = moving->span * fabsl(result.change / moving->wide.change);
    }
    return larger(span, fabsl(result.base));
}

static bool is_rounded_zero(const struct expr_node *step, const struct spanned *a,
                            const struct spanned *b)
{
    if ((step->op != EXPR_ADD && step->op != EXPR_SUBTRACT) || a->span == 0 || b->span == 0)
        return false;
    long double base = a->wide.base + (step->op == EXPR_ADD ? b->wide.base : -b->wide.base);
    return fabsl(base) < WIDE_SNAP * larger(a->span, b->span) &&
           fabsl(base) < MOST_SNAP * fabsl(a->wide.base);
}

/* By fields: a copy of the whole would wait on the stores of its parts. */
WALKER void store(struct wide *out, struct wide a)
{
    out->base = a.base;
    out->change = a.change;
    out->noise = a.noise;
}

static void set_whole(void *out, double whole)
{
    *(struct spanned *)out = (struct spanned){wide_exact(whole), fabs(whole)};
}

static double get_whole(const void *number)
{
    return (double)rintl(wide_value_of(((const struct spanned *)number)->wide));
}

static void load(void *out, const struct expr_node *leaf, double value, void *point)
{
    struct wide loaded = load_leaf(leaf, value, point);
    struct spanned *stored = out;
    stored->span = fabsl(loaded.base);
    store(&stored->wide, loaded);
}

/* As in the side of a `where` that is not taken. On Intel's processors, each operation on a NaN in
 * long doubles takes hundreds of cycles. */
WALKER bool passes_nan_on(const struct expr_node *step, const struct spanned *a,
                          const struct spanned *b)
{
    return (step->op == EXPR_ADD || step->op == EXPR_SUBTRACT || step->op == EXPR_MULTIPLY ||
            step->op == EXPR_DIVIDE) &&
           isunordered(a->wide.change, b->wide.change);
}

static void apply(void *out, const struct expr_node *step, const void *first, const void *second,
                  const void *third, void *context)
{
    const struct spanned *a = first, *b = second, *c = third;
    struct wide_point *point = context;
    if (passes_nan_on(step, a, b)) {
        point->fails_on_lost_digits |= (!isnan(a->wide.change) && is_lost(a->wide)) ||
                                       (!isnan(b->wide.change) && is_lost(b->wide));
        *(struct spanned *)out = (struct spanned){{0, NAN, NAN}, 0};
        return;
    }
    struct wide result = take_step(step, a->wide, b->wide, c->wide, point);
    if (point->snaps && is_rounded_zero(step, a, b))
        result = with_noise(
            wide_plain(a->wide.change + (step->op == EXPR_ADD ? b->wide.change : -b->wide.change)),
            a->wide.noise + b->wide.noise);
    if (!isnormal(wide_value_of(result)) && expr_may_leave_range(step))
        point->has_left_range |= isnormal(wide_value_of(a->wide)) &&
                                 (step->b == EXPR_NONE || isnormal(wide_value_of(b->wide)));
    struct spanned *stored = out;
    stored->span = point->snaps && result.base != 0 ? span_of(step, a, b, result) : 0;
    store(&stored->wide, result);
}

struct wide wide_of_integral(struct inner_result result, struct wide_point *point)
{
    point->fails_on_lost_digits |= result.verdict == INNER_OUT_OF_REACH && isnan(result.value);
    if (result.error == 0) /* such as a node of the rule */
        return wide_exact(result.value);
    return (struct wide){0, result.value, isfinite(result.value) ? result.error : 0};
}

static double to_double(const void *number)
{
    return (double)wide_value_of(((const struct spanned *)number)->wide);
}

static void from_result(void *out, struct inner_result result, void *point)
{
    *(struct spanned *)out = (struct spanned){wide_of_integral(result, point), 0};
}

static bool integrate(const struct integral_walk *walk)
{
    static const struct number_bridge bridge = {to_double, from_result, true};
    return walk_quadrature(walk, &bridge);
}

static struct wide_value describe(struct wide a, const struct wide_point *point)
{
    long double value = wide_value_of(a);
    return (struct wide_value){value, a.change, a.noise,
                               .is_lost =
                                   is_lost(a) || (!isfinite(value) && point->fails_on_lost_digits),
                               .has_dropped = point->has_dropped};
}

static struct wide_value evaluate_at(struct evaluator *evaluator, expr_id root,
                                     struct wide_point point)
{
    static const struct number_kind wide = {
        sizeof(struct spanned), 30, set_whole, get_whole, load, apply, integrate, NULL};
    const struct spanned *found = walk_formula(&wide, evaluator, root, &point);
    struct wide_value out = describe(found ? found->wide : wide_plain(NAN), &point);
    bool seems_sound = isnormal(out.value) && isfinite(out.noise);
    if (seems_sound && !point.has_left_range)
        return out;
    /* Clearing the flags costs more than most formulas, so it waits until they are wanted. */
    feclearexcept(FE_OVERFLOW | FE_UNDERFLOW);
    point.fails_on_lost_digits = false;
    struct wide further = wide_through_logarithms(evaluator, root, &point);
    long double doubt = out.noise + further.noise + DBL_EPSILON * fabsl(out.value);
    if (!fetestexcept(FE_OVERFLOW | FE_UNDERFLOW) ||
        (seems_sound && !isinf(doubt) && !(fabsl(wide_value_of(further) - out.value) > doubt)))
        return out;
    if (!isnan(wide_value_of(further)))
        out = describe(further, &point);
    out.out_of_range = out.value == 0 || !isfinite(out.value);
    return out;
}

struct wide_value evaluate_wide(struct evaluator *evaluator, expr_id root, const double *x,
                                long double offset, bool snaps)
{
    return evaluate_at(evaluator, root,
                       (struct wide_point){x, offset, snaps, .tables = evaluator->tables});
}

struct wide_value evaluate_wide_without_lost_terms(struct evaluator *evaluator, expr_id root,
                                                   const double *x, long double offset)
{
    return evaluate_at(
        evaluator, root,
        (struct wide_point){x, offset, .tables = evaluator->tables, .drops_lost_terms = true});
}

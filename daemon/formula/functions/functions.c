#include "daemon/formula/functions/functions.h"

#include "daemon/formula/functions/bessel.h"

#include <assert.h>
#include <pthread.h>
#include <string.h>

enum {
    MAX_FUNCTIONS = 256,
    NAME_SLOTS = 4 * MAX_FUNCTIONS, /* so that most names are found at the first probe */
};

static const struct function_family *const families[] = {
    &exponential_family,
    &arithmetic_family,
    &trigonometric_family,
    &error_family,
    &quantile_family,
    &gamma_family,
    &dawson_family,
    &faddeeva_family,
    &fresnel_family,
    &digamma_family,
    &gamma_complex_family,
    &gamma_incomplete_family,
    &beta_family,
    &beta_incomplete_family,
    &zeta_family,
    &lambert_family,
    &logistic_family,
    &bessel_family,
    &bessel_real_family,
    &bessel_modified_family,
    &bessel_first_orders_family,
    &airy_family,
    &exponential_integral_family,
    &elliptic_family,
    &polynomial_family,
};

static struct {
    pthread_once_t once;
    size_t count;
    const struct function *in_order[MAX_FUNCTIONS];
    struct named_function {
        const struct function *function;
        const struct function_family *family;
    } by_name[NAME_SLOTS];
} catalogue = {.once = PTHREAD_ONCE_INIT};

/* The one that holds the name, or the empty one in which it belongs. */
static struct named_function *slot_of(const char *name)
{
    size_t at = 0;
    for (const char *c = name; *c; c++)
        at = at * 31 + (unsigned char)*c;
    for (;; at++) {
        struct named_function *slot = &catalogue.by_name[at % NAME_SLOTS];
        if (!slot->function || strcmp(slot->function->name, name) == 0)
            return slot;
    }
}

static void fill_catalogue(void)
{
    for (const struct function_family *const *family = families;
         family < families + COUNT_OF(families); family++) {
        assert(catalogue.count + (*family)->count <= MAX_FUNCTIONS);
        for (size_t i = 0; i < (*family)->count; i++) {
            const struct function *function = &(*family)->functions[i];
            catalogue.in_order[catalogue.count++] = function;
            *slot_of(function->name) = (struct named_function){function, *family};
        }
    }
}

const struct function *function_at(size_t number)
{
    (void)pthread_once(&catalogue.once, fill_catalogue);
    return number < catalogue.count ? catalogue.in_order[number] : NULL;
}

const struct function *function_named(const char *name)
{
    (void)pthread_once(&catalogue.once, fill_catalogue);
    return slot_of(name)->function;
}

const struct function_family *function_family_of(const struct function *function)
{
    (void)pthread_once(&catalogue.once, fill_catalogue);
    return slot_of(function->name)->family;
}

bool function_hides_variation(const struct function *function)
{
    bool hides = function->phase != NULL;
    for (size_t i = 0; i < COUNT_OF(function->breaks); i++)
        hides |= function->breaks[i].place >= FEATURE_STEEP;
    return hides;
}

bool expr_calls(const struct expr_node *node, const char *name)
{
    return node->op == EXPR_CALL && strcmp(node->function->name, name) == 0;
}

long double wide_call_at(const struct wide_call *site, long double x)
{
    const struct function *function = site->function;
    unsigned arity = function_arity(function);
    return arity == 1   ? function->wide.of_one(x)
           : arity == 2 ? function->wide.of_two(site->arguments[0], x)
                        : function->wide.of_three(site->arguments[0], site->arguments[1], x);
}

double function_recall(const struct function *function, double x)
{
    enum {
        SLOT_BITS = 10
    };
    static _Thread_local struct kept {
        const struct function *function;
        uint64_t argument;
        double value;
    } slots[1 << SLOT_BITS];
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    struct kept *slot =
        &slots[(bits ^ bits >> 32 ^ (uintptr_t)function) * 0x9E3779B97F4A7C15U >> (64 - SLOT_BITS)];
    /* An overflow or underflow is computed anew, for the flag that it raises. */
    if (slot->function != function || slot->argument != bits || !isnormal(slot->value))
        *slot = (struct kept){function, bits, function->value.of_one(x)};
    return slot->value;
}

struct interval enclose_monotonic(const struct function *function, const struct interval *arguments)
{
    unsigned arity = function_arity(function);
    struct interval result = INTERVAL_NOTHING;
    unsigned points = 0; /* the arguments that have one end */
    for (unsigned i = 0; i < arity; i++)
        points |= (unsigned)(arguments[i].lower == arguments[i].upper && arguments[i].lower != 0)
                  << i;
    for (unsigned corner = 0; corner < 1U << arity; corner++) {
        if (corner & points)
            continue;
        double x[MAX_ARITY] = {0};
        for (unsigned i = 0; i < arity; i++)
            x[i] = corner >> i & 1 ? arguments[i].upper : arguments[i].lower;
        double value = function_value(function, x);
        bool is_exact = x[0] == 0 && value == 1; /* or 1 - exp(-x) would seem negative at 0 */
        double ulps = fmax(function_ulps(function, MATHS_OF_CPU, x[0]),
                           function_ulps(function, MATHS_OF_CUDA, x[0]));
        result = hull(result, blurred(value, is_exact ? 0 : ulps));
    }
    return result;
}

struct interval enclose_even(const struct function *function, const struct interval *arguments)
{
    struct interval sizes[MAX_ARITY] = {0};
    for (unsigned i = 0; i < function_arity(function); i++)
        sizes[i] = magnitudes(arguments[i]);
    return enclose_monotonic(function, sizes);
}

struct interval enclose_with_turns(const struct function *function, struct interval x,
                                   const double *turns, size_t count)
{
    struct interval result = enclose_monotonic(function, &x);
    for (size_t i = 0; i < count; i++) {
        struct interval turn = interval_of(turns[i]);
        if (contains(x, turns[i]))
            result = hull(result, enclose_monotonic(function, &turn));
    }
    return result;
}

struct interval enclose_by_slope(const struct function *function, const struct interval *arguments,
                                 double slope, double height)
{
    double middle[MAX_ARITY] = {0}, radius = 0;
    for (unsigned i = 0; i < function_arity(function); i++) {
        struct interval x = arguments[i];
        middle[i] = x.lower + (x.upper - x.lower) / 2;
        radius = hypot(radius, fmax(x.upper - middle[i], middle[i] - x.lower));
    }
    double value = function_value(function, middle);
    double reach = radius == 0 ? 0 : (slope + DBL_TRUE_MIN) * radius; /* it may have underflowed */
    reach += 2 * function_error_at(function, fmax(height, fabs(value) + reach));
    return isfinite(value + reach) ? between(value - reach, value + reach) : INTERVAL_EVERYTHING;
}

struct interval function_enclose(const struct function *function, struct interval *arguments)
{
    unsigned arity = function_arity(function);
    struct interval *last = &arguments[arity - 1], domain = function->domain;
    bool leaves_domain = last->lower < domain.lower || last->upper > domain.upper;
    *last = or_nan(clipped(*last, domain.lower, domain.upper), leaves_domain);

    struct interval result = INTERVAL_NOTHING;
    bool has_numbers = true;
    for (unsigned i = 0; i < arity; i++) {
        struct interval own = arguments[i];
        has_numbers &= !is_empty(own);
        arguments[i] = (struct interval){NAN, NAN, true};
        if (own.may_be_nan) /* which need not give NaN alone: hypot(NaN, inf) is inf */
            result = or_nan(hull(result, enclose_monotonic(function, arguments)), true);
        arguments[i] = own;
    }
    if (has_numbers)
        result = hull(result, function->enclose(function, arguments));
    return clipped(result, function->range.lower, function->range.upper);
}

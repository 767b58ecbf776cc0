#include "daemon/formula/functions/functions.h"

#include <string.h>

static const struct function_family *const families[] = {
    &exponential_family, &arithmetic_family, &trigonometric_family,
    &error_family,       &gamma_family,      &bessel_family,
};

const struct function *function_at(size_t number)
{
    for (size_t i = 0; i < COUNT_OF(families); number -= families[i++]->count)
        if (number < families[i]->count)
            return &families[i]->functions[number];
    return NULL;
}

const struct function *function_named(const char *name)
{
    const struct function *function = function_at(0);
    for (size_t i = 1; function && strcmp(function->name, name) != 0; i++)
        function = function_at(i);
    return function;
}

const struct function_family *function_family_of(const struct function *function)
{
    const struct function_family *const *family = families;
    while ((uintptr_t)function - (uintptr_t)(*family)->functions >=
           (*family)->count * sizeof *function)
        family++;
    return *family;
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

struct interval enclose_monotonic(const struct function *function, const struct interval *arguments)
{
    unsigned arity = function_arity(function);
    struct interval result = INTERVAL_NOTHING;
    for (unsigned corner = 0; corner < 1U << arity; corner++) {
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

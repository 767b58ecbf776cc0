/* The language's functions. All that gpuq knows about one is in its descriptor.
 *
 * A family is NAME.c, with the descriptors, and NAME.cuh, with real_FUNCTION for kernels. No
 * property has a default: tests/e2e/test_functions.py refuses a descriptor that lacks one, and
 * checks each against mpmath. */
#ifndef GPUQ_FORMULA_FUNCTIONS_FUNCTIONS_H
#define GPUQ_FORMULA_FUNCTIONS_FUNCTIONS_H

#include "daemon/formula/eval/interval.h"
#include "daemon/formula/eval/wide.h"

enum {
    MAX_ARITY = 3
};

/* Over what zone of its last argument, or of its `phase`, a function does its varying. */
enum variation {
    VARIES_GENTLY = 1,     /* all over, as a low power, so it makes no narrow peak */
    VARIES_SLOWLY,         /* all over, or towards the ends of its domain, as a logarithm does */
    VARIES_NEAR_ZERO,      /* and is level or exponential beyond: a steep argument hides a peak */
    VARIES_AS_WAVE,        /* with a period of 2 pi, and one height */
    VARIES_AS_DAMPED_WAVE, /* with about that period, and most near zero */
    VARIES_IN_STEPS,       /* alike between any two of its breaks */
};

/* A denominator's zeros are easiest to find as those of its factors, which change sign. */
enum zeros {
    ZEROS_NONE = 1,
    ZEROS_OF_ARGUMENTS, /* only where they are zero */
    ZEROS_ELSEWHERE,
};

/* In the order in which kernels watch them. */
enum feature_place {
    FEATURE_AT_ZERO,     /* where g is 0, whether it changes sign there or not */
    FEATURE_AT_INTEGERS, /* where g is a whole number */
    FEATURE_AT_KNOTS,    /* where g is one of the xs of a table */
    FEATURE_STEEP,       /* where g passes near 0, which is a narrow place if g moves fast */
    FEATURE_PHASE,       /* no place: the formula oscillates, with period 2 pi in g */
};

/* From mild to severe. */
enum feature_effect {
    FEATURE_SMOOTH, /* goes with FEATURE_STEEP and FEATURE_PHASE */
    FEATURE_KINK,   /* continuous, with a bounded slope on each side */
    FEATURE_JUMP,
    FEATURE_SINGULAR, /* a pole, an unbounded derivative, or the edge of a domain */
};

struct function_break {
    const char *g; /* a formula of the parameters */
    enum feature_place place;
    enum feature_effect effect;
};

/* A value that the function comes very close to, and a formula for the function less that value
 * which loses no digits there. */
struct function_level {
    const char *at, *rest;
};

enum maths_library {
    MATHS_OF_CPU,
    MATHS_OF_CUDA,
};

struct function {
    const char *name;
    const char *parameters[MAX_ARITY + 1];
    bool takes_more;    /* f(a, b, c) is f(f(a, b), c) */
    unsigned max_order; /* if not 0, the first argument is a whole number up to this in size */
    unsigned costliest_order; /* if not 0, the time stops growing with the order here */
    bool is_internal; /* for the daemon's own formulas alone, such as the real part of another */

    /* Its value for complex arguments, as a formula of the parameters; NULL if it takes none. */
    const char *of_complex;

    /* A function that has one of these two needs nothing else. */
    enum expr_op op;
    const char *definition; /* in the formula language */

    double cost; /* in additions */
    /* By maths_library: the most units in the last place by which it misses the nearest double. Of
     * a damped wave, they are units of its height there. */
    double ulps[2];
    double ulps_per_order;  /* besides */
    struct interval domain; /* of the last argument; the ends count as singular */
    struct interval range;
    /* A formula for log |f| that holds where f itself overflows or underflows, if it does that
     * faster than a power. */
    const char *log_size;
    enum variation variation;
    const char *phase; /* of a wave whose phase is not its last argument: a formula */
    bool has_mean;     /* of a wave that swings about something other than 0 */
    enum zeros zeros;
    /* Inside the domain, and the edges of the other arguments' domains. A FEATURE_STEEP or a
     * FEATURE_PHASE here is a zone or a wave that `variation` does not tell of. */
    struct function_break breaks[4];
    struct function_level levels[2];
    const char *derivatives[MAX_ARITY]; /* formulas, one for each parameter */
    /* Where there is no closed form. That entry of `derivatives` is then a rough bound on the
     * size, which serves to carry rounding errors, and for nothing else. */
    bool lacks_derivative[MAX_ARITY];

    union {
        double (*of_one)(double);
        double (*of_two)(double, double);
        double (*of_three)(double, double, double);
    } value;
    union {
        long double (*of_one)(long double);
        long double (*of_two)(long double, long double);
        long double (*of_three)(long double, long double, long double);
    } wide;
    /* Its shape, as its values over arguments that are in the domain and not empty. */
    struct interval (*enclose)(const struct function *function, const struct interval *arguments);
    /* Its value at a base and a small change to it. */
    struct wide (*beside)(const struct wide_call *site, struct wide x);
    /* Where a long double cannot hold it: its sign, with the logarithm of its size in *log, or 0 if
     * that is not known. May be NULL. */
    int (*beyond_range)(const struct wide_call *site, struct wide x, struct wide *log);
};

// clang-format off
#define ALL_REALS {-INFINITY, INFINITY, false}
#define NO_BREAKS {{.g = ""}}
#define NO_LEVELS {{.at = ""}}
#define NO_ROUNDING {-1, -1}
#define POLES_OF_GAMMA(x) {"min(" x ", 0.5)", FEATURE_AT_INTEGERS, FEATURE_SINGULAR}
#define STAYS_IN_RANGE ""
// clang-format on

/* The name, parameter and implementations of a function of one argument that C has too. */
#define FROM_LIBM(f) .name = #f, .parameters = {"x"}, .value.of_one = (f), .wide.of_one = f##l

/* The name and implementations of one that is written on `num`: see maths_num.cuh. */
#define FROM_NUM(f, of_arity) .name = #f, .value.of_arity = num_##f, .wide.of_arity = wide_##f

struct function_family {
    const char *kernel_file;
    const struct function *functions;
    size_t count;
};

extern const struct function_family arithmetic_family, exponential_family, trigonometric_family,
    error_family, quantile_family, gamma_family, dawson_family, faddeeva_family, fresnel_family,
    digamma_family, gamma_complex_family, gamma_incomplete_family, beta_family,
    beta_incomplete_family, zeta_family, lambert_family, logistic_family, bessel_family;

/* Each gives NULL if there is none. */
const struct function *function_named(const char *name);
const struct function *function_at(size_t number);

const struct function_family *function_family_of(const struct function *function);

static inline unsigned function_arity(const struct function *function)
{
    return !function->parameters[1] ? 1 : !function->parameters[2] ? 2 : 3;
}

static inline bool function_repeats(const struct function *function)
{
    return function->variation >= VARIES_AS_WAVE;
}

/* Of a function that repeats as a wave: a formula of its parameters. */
static inline const char *function_phase(const struct function *function)
{
    return function->phase ? function->phase : function->parameters[function_arity(function) - 1];
}

/* Whether a zone or a wave of it lies where its last argument does not show. */
bool function_hides_variation(const struct function *function);

/* Whether derivatives[which] is the true one. An order has none. */
static inline bool function_has_derivative(const struct function *function, unsigned which)
{
    return !function->lacks_derivative[which] && (which > 0 || function->max_order == 0);
}

static inline bool function_leaves_range(const struct function *function)
{
    return function->log_size[0] != '\0';
}

/* Whether the step may overflow or underflow with operands that are far from that. */
static inline bool expr_may_leave_range(const struct expr_node *node)
{
    return node->op == EXPR_MULTIPLY || node->op == EXPR_DIVIDE || node->op == EXPR_POWER ||
           (node->op == EXPR_CALL && function_leaves_range(node->function));
}

static inline bool function_is_exact(const struct function *function)
{
    return function->ulps[MATHS_OF_CPU] < 0;
}

/* Its largest error in units of DBL_EPSILON. An order that is not known is NaN. */
static inline double function_ulps(const struct function *function, enum maths_library library,
                                   double order)
{
    return function_is_exact(function)
               ? 0
               : function->ulps[library] + 0.5 +
                     function->ulps_per_order * fmin(fabs(order), function->max_order);
}

/* The same on either back end and at any order, in absolute terms where it is of this size. */
static inline double function_error_at(const struct function *function, double size)
{
    return DBL_EPSILON * size *
           fmax(function_ulps(function, MATHS_OF_CPU, NAN),
                function_ulps(function, MATHS_OF_CUDA, NAN));
}

/* Searches move along one axis at a time, so a costly function's recent values are kept. */
#define COST_WORTH_KEEPING 60
double function_recall(const struct function *function, double x);

static inline double function_value(const struct function *function, const double *x)
{
    unsigned arity = function_arity(function);
    if (arity == 1 && function->cost >= COST_WORTH_KEEPING)
        return function_recall(function, x[0]);
    return arity == 1   ? function->value.of_one(x[0])
           : arity == 2 ? function->value.of_two(x[0], x[1])
                        : function->value.of_three(x[0], x[1], x[2]);
}

bool expr_calls(const struct expr_node *node, const char *name);

/* Over any arguments, which it may change. */
struct interval function_enclose(const struct function *function, struct interval *arguments);

long double wide_erfcx(long double x);
bool wide_is_beside_pole_of_gamma(struct wide x);

/* The common shapes: monotonic in each argument, and in the size of each. */
struct interval enclose_monotonic(const struct function *function,
                                  const struct interval *arguments);
struct interval enclose_even(const struct function *function, const struct interval *arguments);

/* Of one argument, and monotonic but for these turns, or others that reach less far. */
struct interval enclose_with_turns(const struct function *function, struct interval x,
                                   const double *turns, size_t count);

/* From its value in the middle and a bound on the length of its gradient. Its error is in units of
 * `height` where that is more than the value. */
struct interval enclose_by_slope(const struct function *function, const struct interval *arguments,
                                 double slope, double height);

#endif

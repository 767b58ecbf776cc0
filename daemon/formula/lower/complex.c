/* Complex arithmetic, expanded into real steps. The functions have theirs in their descriptors.
 *
 * Where a plain formula would overflow or cancel, a better one is chosen seamlessly, so that the
 * analysis reads the plain one: a pole is where x^2 + y^2 comes near zero. */
#include "daemon/formula/functions/functions.h"
#include "daemon/formula/lower/lowering.h"

#include <string.h>

enum {
    MOST_MULTIPLIED = 1024,
    /* A higher power of what varies is taken of its modulus, where the analysis sees the peak. */
    MOST_MULTIPLIED_VARYING = 16,
};

enum {
    COMPLEX,
    REAL,
    IMAG,
    IS_NEGATIVE,
    VANISHES,
    MAY_VANISH,
    KEEP_RANGE,
    SIGNED_AS,
    SEAMLESS,
};

/* Within these, no square overflows, and none that matters underflows. */
#define IS_EXTREME(n) "(" n " > 1e290 || " n " < 1e-290)"
/* Between those it is 1. If the branch that is not taken underflowed, the host would weigh a loss
 * of range at every point. */
#define SET_SCALE "s = where(n > 1e290, 0.5^600, where(n < 1e-290, 2.0^600, 1.0));"

static const struct function functions[] = {
    [COMPLEX] = {.name = "complex", .parameters = {"re", "im"}},
    [REAL] = {.name = "real", .parameters = {"z"}},
    [IMAG] = {.name = "imag", .parameters = {"z"}},
    /* See complex_parts.h. */
    [IS_NEGATIVE] = {.name = "is_negative", .parameters = {"x"}, .is_internal = true},
    [VANISHES] = {.name = "vanishes", .parameters = {"x"}, .is_internal = true},
    [MAY_VANISH] = {.name = "may_vanish", .parameters = {"x"}, .is_internal = true},
    [KEEP_RANGE] = {.name = "keep_range", .parameters = {"x", "y"}, .is_internal = true},
    [SIGNED_AS] = {.name = "signed_as",
                   .parameters = {"condition", "model", "x"},
                   .is_internal = true},
    /* See is_seamless in graph.h. */
    [SEAMLESS] = {.name = "seamless",
                  .parameters = {"condition", "better", "plain"},
                  .is_internal = true},
    {.name = "conj",
     .parameters = {"z"},
     .definition = "z",
     .of_complex = "complex(real(z), -imag(z))"},
    /* NaN where both parts are at or near overflow, and so tell no angle. */
    {.name = "arg",
     .parameters = {"z"},
     .definition = "arg(complex(z, 0))",
     .of_complex = "x = real(z); y = imag(z);"
                   "where(vanishes(y), where(is_negative(x), where(is_negative(y), -pi, pi), y),"
                   "on_cut = may_vanish(y) && y == 0 && x < 0; t = atan2(y, where(on_cut, -x, x));"
                   "t = seamless(min(abs(x), abs(y)) > 1e290 && abs(x) + abs(y) == inf, nan, t);"
                   "where(on_cut, where(is_negative(y), -pi, pi) - t, t))"},
    /* Unlike hypot, it claims no kink where only one of the two is zero. */
    {.name = "modulus",
     .parameters = {"x", "y"},
     .is_internal = true,
     .definition = "where(vanishes(y), abs(x), where(vanishes(x), abs(y),"
                   "n = x*x + y*y;" SET_SCALE
                   "seamless(" IS_EXTREME("n") ", sqrt((x*s)*(x*s) + (y*s)*(y*s))/s, sqrt(n))))"},
    /* That of an infinity is 0. As 1/size, in parts that do not cancel, it shows
     * passes/range_loss.c about how much an overflow has lost. */
    {.name = "reciprocal",
     .parameters = {"z"},
     .is_internal = true,
     .of_complex =
         "x = real(z); y = imag(z);"
         "n = x*x + y*y; q = 1/n; plain = complex(x*q, -(y*q));"
         "where(keep_range(x, y), plain," SET_SCALE "u = x*s; v = y*s; size = abs(x) + abs(y);"
         "r = 1/where(size == inf, size, u*u + v*v);"
         "scaled = where(size == inf, complex(r, 0.7*r), complex(u*r*s, -(v*r*s)));"
         "seamless(" IS_EXTREME("n") ", scaled, plain))"},
    /* i z and -i z, with no zero added to either part. */
    {.name = "times_i",
     .parameters = {"z"},
     .is_internal = true,
     .definition = "complex(-imag(z), real(z))"},
    {.name = "over_i",
     .parameters = {"z"},
     .is_internal = true,
     .definition = "complex(imag(z), -real(z))"},
};

const struct function *lower_complex_function_at(size_t number)
{
    return number < COUNT_OF(functions) ? &functions[number] : NULL;
}

struct pair {
    expr_id re, im;
};

static expr_id step(struct lowering *lowering, enum expr_op op, expr_id a, expr_id b)
{
    return part_build(lowering->parts,
                      (struct expr_node){.op = op, .operands = {a, b, EXPR_NONE, EXPR_NONE}});
}

static expr_id as_double(struct lowering *lowering, expr_id id)
{
    bool is_integer = !has_failed(lowering) && expr_is_integer(node_at(lowering, id));
    return is_integer ? step(lowering, EXPR_FLOAT, id, EXPR_NONE) : id;
}

static struct pair split(struct lowering *lowering, expr_id value)
{
    if (is_complex(lowering, value))
        return (struct pair){node_at(lowering, value)->a, node_at(lowering, value)->b};
    expr_id re = as_double(lowering, value);
    return (struct pair){re, build_real(lowering->builder, 0)};
}

static expr_id join(struct lowering *lowering, expr_id re, expr_id im)
{
    re = as_double(lowering, re);
    return build_binary(lowering->builder, EXPR_COMPLEX, re, as_double(lowering, im));
}

static expr_id as_complex(struct lowering *lowering, expr_id value)
{
    struct pair parts = split(lowering, value);
    return join(lowering, parts.re, parts.im);
}

static expr_id expand(struct lowering *lowering, const char *text, expr_id z, expr_id w)
{
    return lower_own_formula(lowering, text, (const char *const[]){"z", "w", NULL},
                             (const expr_id[]){z, w}, true);
}

static expr_id by_parts(struct lowering *lowering, enum expr_op op, expr_id z, expr_id w)
{
    struct pair a = split(lowering, z), b = split(lowering, w);
    expr_id re = step(lowering, op, a.re, b.re);
    return join(lowering, re, step(lowering, op, a.im, b.im));
}

static bool is_negation_of(const struct lowering *lowering, expr_id id, expr_id other)
{
    return node_at(lowering, id)->op == EXPR_NEGATE && node_at(lowering, id)->a == other;
}

static expr_id multiply(struct lowering *lowering, expr_id z, expr_id w)
{
    struct pair a = split(lowering, z), b = split(lowering, w);
    if (has_failed(lowering))
        return EXPR_NONE;
    if (z == w)
        return expand(lowering, "x = real(z); y = imag(z); complex((x - y)*(x + y), 2*(x*y))", z,
                      w);
    /* Fused steps would leave a rounding error for the imaginary part. */
    if (a.re == b.re &&
        (is_negation_of(lowering, a.im, b.im) || is_negation_of(lowering, b.im, a.im)))
        return expand(lowering, "complex(real(z)*real(z) + imag(z)*imag(z), 0)", z, w);
    expr_id both_real = step(lowering, EXPR_MULTIPLY, a.re, b.re);
    expr_id re =
        step(lowering, EXPR_SUBTRACT, both_real, step(lowering, EXPR_MULTIPLY, a.im, b.im));
    expr_id mixed = step(lowering, EXPR_MULTIPLY, a.re, b.im);
    return join(lowering, re,
                step(lowering, EXPR_ADD, mixed, step(lowering, EXPR_MULTIPLY, a.im, b.re)));
}

/* By a number on an axis, zeros get the signs that Smith's division gives them. */
static const char quotient[] =
    "a = real(z); b = imag(z); c = real(w); d = imag(w);"
    "where(vanishes(d), complex((a + b*(d*c))/c, (b - a*(d*c))/c),"
    "where(vanishes(c), complex((a*(c*d) + b)/d, (b*(c*d) - a)/d),"
    "q = z*reciprocal(w); y = imag(q);"
    "complex(real(q), where(may_vanish(y), signed_as(d == 0, (b - a*(d*c))*c, y), y))))";

static expr_id whole_power(struct lowering *lowering, expr_id z, unsigned exponent)
{
    if (exponent <= 1)
        return exponent ? z : as_complex(lowering, build_real(lowering->builder, 1));
    expr_id half = whole_power(lowering, z, exponent / 2);
    expr_id square = multiply(lowering, half, half);
    return exponent % 2 ? multiply(lowering, square, z) : square;
}

/* For a whole or half exponent. */
static expr_id multiplied_power(struct lowering *lowering, expr_id z, double exponent)
{
    double size = fabs(exponent);
    if (size == floor(size))
        return whole_power(lowering, exponent < 0 ? expand(lowering, "1/z", z, z) : z,
                           (unsigned)size);
    expr_id root = expand(lowering, exponent < 0 ? "1/sqrt(z)" : "sqrt(z)", z, z);
    return size < 1 ? root
                    : multiply(lowering, multiplied_power(lowering, z, trunc(exponent)), root);
}

static const char polar_power[] =
    "a = real(w); b = imag(w); r = abs(z); t = arg(z);"
    "where(vanishes(b), m = r^a; complex(m*cos(a*t), m*sin(a*t)),"
    "l = real(log(z)); p = a*t + b*l;"
    "m = where(vanishes(imag(z)), r^a*exp(-(b*t)), exp(a*l - b*t));"
    "seamless(r == 0 && (a > 0 || a == 0 && b == 0), a == 0, complex(m*cos(p), m*sin(p))))";

static expr_id power(struct lowering *lowering, expr_id z, expr_id w)
{
    if (expr_is_number_in(node_at(lowering, z), M_E, M_E))
        return expand(lowering, "exp(w)", z, w);
    z = as_complex(lowering, z);
    struct pair exponent = split(lowering, w);
    if (has_failed(lowering))
        return EXPR_NONE;
    const struct expr_node *real = node_at(lowering, part_lean(lowering->parts, exponent.re));
    const struct expr_node *base = node_at(lowering, z);
    bool varies = (base->variables || base->free_indices) && !lowering->parts->variables_are_data;
    double most = varies ? MOST_MULTIPLIED_VARYING : MOST_MULTIPLIED;
    if (part_vanishes(lowering->parts, exponent.im) && expr_is_number_in(real, -most, most) &&
        2 * real->number == floor(2 * real->number))
        return multiplied_power(lowering, z, real->number);
    return expand(lowering, polar_power, z, w);
}

static expr_id choose(struct lowering *lowering, struct expr_node choice)
{
    if (!is_complex(lowering, choice.b) && !is_complex(lowering, choice.c))
        return part_build(lowering->parts, choice);
    struct pair then = split(lowering, choice.b), otherwise = split(lowering, choice.c);
    choice.b = then.re;
    choice.c = otherwise.re;
    expr_id re = part_build(lowering->parts, choice);
    choice.b = then.im;
    choice.c = otherwise.im;
    return join(lowering, re, part_build(lowering->parts, choice));
}

static expr_id refuse_complex(struct lowering *lowering, const struct token *token)
{
    return refuse(lowering, token,
                  "'%s' needs a real number, and this one is complex; take real(...), imag(...) or "
                  "abs(...)",
                  shown(token).text);
}

static expr_id refuse_order(struct lowering *lowering, const struct token *token)
{
    return refuse(lowering, token,
                  "'%s' cannot compare complex numbers, which have no order; compare real(...), "
                  "imag(...) or abs(...)",
                  shown(token).text);
}

static expr_id apply_primitive(struct lowering *lowering, const struct token *token,
                               const struct expr_node *call)
{
    struct complex_parts *parts = lowering->parts;
    switch (call->function - functions) {
    case COMPLEX:
        return is_complex(lowering, call->a) || is_complex(lowering, call->b)
                   ? refuse_complex(lowering, token)
                   : join(lowering, call->a, call->b);
    case REAL:
        return is_complex(lowering, call->a) ? split(lowering, call->a).re : call->a;
    case IMAG:
        return split(lowering, call->a).im;
    case IS_NEGATIVE:
        return part_is_negative(parts, call->a);
    case VANISHES:
        return build_real(lowering->builder, part_vanishes(parts, call->a));
    case MAY_VANISH:
        return build_real(lowering->builder, part_may_vanish(parts, call->a));
    case KEEP_RANGE:
        return build_real(lowering->builder, parts_keep_range(parts, call->a, call->b));
    case SIGNED_AS:
        return part_signed_as(parts, call->a, call->b, call->c);
    default:
        return choose(lowering,
                      (struct expr_node){.op = EXPR_WHERE,
                                         .operands = {call->a, call->b, call->c, EXPR_NONE},
                                         .is_seamless = true});
    }
}

static bool is_primitive(const struct function *function)
{
    return (uintptr_t)function - (uintptr_t)functions <= SEAMLESS * sizeof *function;
}

static expr_id apply_function(struct lowering *lowering, const struct token *token,
                              struct expr_node call, bool has_complex)
{
    const struct function *function = call.function;
    if (is_primitive(function))
        return apply_primitive(lowering, token, &call);
    if (has_complex && function->of_complex) {
        for (unsigned i = 0; i < function_arity(function); i++)
            call.operands[i] = as_complex(lowering, call.operands[i]);
        return lower_own_formula(lowering, function->of_complex, function->parameters,
                                 call.operands, true);
    }
    if (has_complex && !(function->is_internal && function->definition))
        return refuse_complex(lowering, token);
    return function->definition ? lower_own_formula(lowering, function->definition,
                                                    function->parameters, call.operands, true)
                                : part_build(lowering->parts, call);
}

static expr_id apply_operation(struct lowering *lowering, const struct token *token,
                               struct expr_node node)
{
    switch (node.op) {
    case EXPR_NEGATE:
        return expand(lowering, "complex(-real(z), -imag(z))", node.a, node.a);
    case EXPR_ABS:
        return expand(lowering, "modulus(real(z), imag(z))", node.a, node.a);
    case EXPR_FLOAT:
        return node.a;
    case EXPR_IS_NAN:
        return expand(lowering, "isnan(real(z)) || isnan(imag(z))", node.a, node.a);
    case EXPR_EQUAL:
        return expand(lowering, "real(z) == real(w) && imag(z) == imag(w)", node.a, node.b);
    case EXPR_NOT_EQUAL:
        return expand(lowering, "real(z) != real(w) || imag(z) != imag(w)", node.a, node.b);
    case EXPR_ADD:
    case EXPR_SUBTRACT:
        return by_parts(lowering, node.op, node.a, node.b);
    case EXPR_MULTIPLY:
        return multiply(lowering, node.a, node.b);
    case EXPR_DIVIDE:
        return expand(lowering, quotient, node.a, node.b);
    case EXPR_POWER:
        return power(lowering, node.a, node.b);
    case EXPR_WHERE:
        if (is_complex(lowering, node.a))
            return refuse(lowering, token, "a condition cannot be complex; write z != 0");
        return choose(lowering, node);
    case EXPR_LESS:
    case EXPR_LESS_EQUAL:
    case EXPR_MIN:
    case EXPR_MAX:
        return refuse_order(lowering, token);
    default:
        return refuse_complex(lowering, token);
    }
}

/* x^2 + y^2, if the node is the square of abs(z); or else EXPR_NONE. It needs no root, and has a
 * derivative where z is 0. */
static expr_id squared_modulus(const struct lowering *lowering, const struct expr_node *node)
{
    bool is_square = node->op == EXPR_POWER ? expr_is_number_in(node_at(lowering, node->b), 2, 2)
                                            : node->op == EXPR_MULTIPLY && node->a == node->b;
    if (!is_square || !node_at(lowering, node->a)->is_seamless || !lowering->parts->facts)
        return EXPR_NONE;
    const struct expr_node *plain = node_at(lowering, node_at(lowering, node->a)->c);
    return expr_calls(plain, "sqrt") ? plain->a : EXPR_NONE;
}

expr_id lower_scalar(struct lowering *lowering, const struct token *token, struct expr_node node)
{
    bool has_complex = false;
    for (int i = 0; i < MAX_OPERANDS; i++)
        has_complex |= is_complex(lowering, node.operands[i]);
    bool is_call = node.op == EXPR_CALL;
    if (is_call && !lower_check_order(lowering, token, &node))
        return EXPR_NONE;
    if (!has_complex && !lowering->is_expanding && !(is_call && is_primitive(node.function))) {
        if (is_call && node.function->definition)
            return lower_own_formula(lowering, node.function->definition, node.function->parameters,
                                     node.operands, false);
        expr_id square = squared_modulus(lowering, &node);
        return square != EXPR_NONE ? square : build_node(lowering->builder, node);
    }
    expr_id value = is_call       ? apply_function(lowering, token, node, has_complex)
                    : has_complex ? apply_operation(lowering, token, node)
                                  : part_build(lowering->parts, node);
    return lowering->is_expanding ? value : part_lean(lowering->parts, value);
}

/* A product is that of the moduli, turned by the sum of the angles. The moduli take the signs of
 * the real parts, so that the angles are small, and those of real factors 0. */
static expr_id fold_product(struct lowering *lowering, expr_id term, fold_fn *fold, void *context)
{
    expr_id polar = expand(lowering,
                           "s = where(real(z) < 0, -1.0, 1.0); x = s*real(z); y = s*imag(z);"
                           "complex(s*abs(z), where(vanishes(y), 0, atan2(y, abs(x))))",
                           term, term);
    struct pair parts = split(lowering, polar);
    if (has_failed(lowering))
        return EXPR_NONE;
    expr_id size = fold(context, EXPR_MULTIPLY, part_lean(lowering->parts, parts.re));
    expr_id angle = fold(context, EXPR_ADD, part_lean(lowering->parts, parts.im));
    return expand(lowering, "complex(z*cos(w), z*sin(w))", size, angle);
}

expr_id lower_fold_complex(struct lowering *lowering, const struct token *token,
                           enum expr_op combine, expr_id term, fold_fn *fold, void *context)
{
    if (combine == EXPR_MULTIPLY)
        return fold_product(lowering, term, fold, context);
    if (combine != EXPR_ADD)
        return refuse_order(lowering, token);
    struct pair parts = split(lowering, term);
    expr_id re = fold(context, combine, part_lean(lowering->parts, parts.re));
    return join(
        lowering, re,
        has_failed(lowering) ? re : fold(context, combine, part_lean(lowering->parts, parts.im)));
}

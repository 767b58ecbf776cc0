/* The value and the cost of one operation on the host. */
#include "daemon/formula/graph/graph.h"

#include <math.h>

#include "daemon/formula/functions/special.cuh"

const struct expr_function_info expr_functions[] = {
#define X(id, name, arity, cost) {#name, arity, cost},
    EXPR_FUNCTIONS(X)
#undef X
};

const unsigned expr_function_count = COUNT_OF(expr_functions);

static double (*const unary_functions[COUNT_OF(expr_functions)])(double) = {
    [FUNCTION_SIN] = sin,
    [FUNCTION_COS] = cos,
    [FUNCTION_TAN] = tan,
    [FUNCTION_ASIN] = asin,
    [FUNCTION_ACOS] = acos,
    [FUNCTION_ATAN] = atan,
    [FUNCTION_SINH] = sinh,
    [FUNCTION_COSH] = cosh,
    [FUNCTION_TANH] = tanh,
    [FUNCTION_ASINH] = asinh,
    [FUNCTION_ACOSH] = acosh,
    [FUNCTION_ATANH] = atanh,
    [FUNCTION_EXP] = exp,
    [FUNCTION_EXPM1] = expm1,
    [FUNCTION_LOG] = log,
    [FUNCTION_LOG1P] = log1p,
    [FUNCTION_LOG2] = log2,
    [FUNCTION_LOG10] = log10,
    [FUNCTION_SQRT] = sqrt,
    [FUNCTION_CBRT] = cbrt,
    [FUNCTION_ABS] = fabs,
    [FUNCTION_FLOOR] = floor,
    [FUNCTION_CEIL] = ceil,
    [FUNCTION_ROUND] = rint,
    [FUNCTION_ERF] = erf,
    [FUNCTION_ERFC] = erfc,
    [FUNCTION_ERFCX] = special_erfcx,
    [FUNCTION_GAMMA] = tgamma,
    [FUNCTION_LGAMMA] = special_lgamma,
    [FUNCTION_J0] = j0,
    [FUNCTION_J1] = j1,
    [FUNCTION_Y0] = y0,
    [FUNCTION_Y1] = y1,
    [FUNCTION_NORMCDF] = special_normcdf,
    [FUNCTION_NORMINV] = special_norminv,
};

double expr_function_value(enum expr_function function, double a, double b)
{
    switch (function) {
    case FUNCTION_ATAN2:
        return atan2(a, b);
    case FUNCTION_SIGN:
        return isnan(a) ? a : (a > 0) - (a < 0);
    case FUNCTION_MIN:
        return a < b || isnan(a) ? a : b;
    case FUNCTION_MAX:
        return a > b || isnan(a) ? a : b;
    case FUNCTION_HYPOT:
        return hypot(a, b);
    case FUNCTION_JN:
        return special_jn(a, b);
    case FUNCTION_YN:
        return special_yn(a, b);
    case FUNCTION_SINC:
        return a == 0 ? 1 : isinf(a) ? 0 : sin(a) / a;
    case FUNCTION_ISNAN:
        return isnan(a) != 0;
    case FUNCTION_FLOAT:
        return a;
    default:
        return unary_functions[function](a);
    }
}

double expr_apply(const struct expr_node *node, double a, double b, double c)
{
    switch (node->op) {
    case EXPR_NEGATE:
        return -a;
    case EXPR_NOT:
        return a == 0;
    case EXPR_ADD:
        return a + b;
    case EXPR_SUBTRACT:
        return a - b;
    case EXPR_MULTIPLY:
        return a * b;
    case EXPR_DIVIDE:
        return a / b;
    case EXPR_MODULO:
        return special_modulo(a, b);
    case EXPR_POWER:
        return b == 2 ? a * a : pow(a, b);
    case EXPR_LESS:
        return a < b;
    case EXPR_LESS_EQUAL:
        return a <= b;
    case EXPR_EQUAL:
        return a == b;
    case EXPR_NOT_EQUAL:
        return a != b;
    case EXPR_AND:
        return a != 0 && b != 0;
    case EXPR_OR:
        return a != 0 || b != 0;
    case EXPR_WHERE:
        return a != 0 ? b : c;
    case EXPR_CALL:
        return expr_function_value(node->function, a, b);
    default:
        return NAN;
    }
}

bool is_multiplied_power(double exponent)
{
    return fabs(exponent) <= MAX_MULTIPLIED_POWER && 2 * exponent == floor(2 * exponent);
}

enum {
    DIVISION_COST = 10,
    MODULO_COST = 20,
    INTERP_COST = 100,
    POW_COST = 100,
    BESSEL_COST_PER_ORDER = 20,
};

static double power_cost(const struct expr_node *exponent)
{
    double power = exponent->number;
    if (exponent->op != EXPR_NUMBER || !is_multiplied_power(power))
        return POW_COST;
    double multiplications = fabs(power) <= 2 ? 1 : 2 * ilogb(power);
    return multiplications + DIVISION_COST * ((power < 0) + (power != floor(power)));
}

static double call_cost(const struct expr_node *call, const struct expr_node *first)
{
    double cost = expr_functions[call->function].cost;
    if (call->function != FUNCTION_JN && call->function != FUNCTION_YN)
        return cost;
    double order = first->op == EXPR_NUMBER ? fabs(first->number) : SPECIAL_MAX_ORDER;
    return cost + BESSEL_COST_PER_ORDER * fmin(order, SPECIAL_MAX_ORDER);
}

double operation_cost(const struct expr_graph *graph, const struct expr_node *node)
{
    switch (node->op) {
    case EXPR_NUMBER:
    case EXPR_VARIABLE:
    case EXPR_PARAMETER:
        return 0;
    case EXPR_DIVIDE:
        return DIVISION_COST;
    case EXPR_MODULO:
        return MODULO_COST;
    case EXPR_POWER:
        return power_cost(expr_node(graph, node->b));
    case EXPR_CALL:
        return call_cost(node, expr_node(graph, node->a));
    case EXPR_INTERP:
        return INTERP_COST;
    default:
        return 1;
    }
}

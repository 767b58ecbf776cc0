#include "daemon/formula/eval/real.h"

#include "daemon/formula/eval/integral.h"
#include "daemon/formula/functions/functions.h"
#include "daemon/formula/tables/blocks.h"

#include <fenv.h>

struct real_point {
    const double *x;
    const struct expr_table *tables;
};

inline __attribute__((always_inline)) double real_apply(const struct expr_node *node, double a,
                                                        double b, double c,
                                                        const struct expr_table *tables)
{
    switch (node->op) {
    case EXPR_NEGATE:
        return -a;
    case EXPR_ABS:
        return fabs(a);
    case EXPR_FLOAT:
        return a;
    case EXPR_NOT:
        return a == 0;
    case EXPR_IS_NAN:
        return isnan(a) != 0;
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
    case EXPR_ADD:
        return a + b;
    case EXPR_SUBTRACT:
        return a - b;
    case EXPR_MULTIPLY:
        return a * b;
    case EXPR_DIVIDE:
        return a / b;
    case EXPR_MODULO:
        return scalar_modulo(a, b);
    case EXPR_POWER:
        return b == 2 ? a * a : pow(a, b);
    case EXPR_MIN:
        return a < b || isnan(a) ? a : b;
    case EXPR_MAX:
        return a > b || isnan(a) ? a : b;
    case EXPR_WHERE:
        return a != 0 ? b : c;
    case EXPR_CALL:
        return function_value(node->function, (const double[]){a, b, c});
    case EXPR_INTERP:
        return table_value(tables, node, a, b);
    case EXPR_ELEMENT:
        return table_element(&tables[node->slot], a);
    case NOT_OPERATIONS:
        break;
    }
    return NAN;
}

static void set_whole(void *out, double whole)
{
    *(double *)out = whole;
}

static double get_whole(const void *number)
{
    return *(const double *)number;
}

static void load(void *out, const struct expr_node *leaf, double value, void *point)
{
    const double *x = ((const struct real_point *)point)->x;
    *(double *)out = leaf->op == EXPR_VARIABLE ? x[leaf->slot] : value;
}

WALKER void apply(void *out, const struct expr_node *step, const void *a, const void *b,
                  const void *c, void *point)
{
    *(double *)out = real_apply(step, *(const double *)a, *(const double *)b, *(const double *)c,
                                ((const struct real_point *)point)->tables);
}

static void from_result(void *out, struct inner_result result, void *point)
{
    (void)point;
    *(double *)out = result.value;
}

static bool integrate(const struct integral_walk *walk)
{
    static const struct number_bridge bridge = {get_whole, from_result, false};
    return walk_quadrature(walk, &bridge);
}

double evaluate_real(struct evaluator *evaluator, expr_id root, const double *x)
{
    static const struct number_kind doubles = {sizeof(double), 1,     set_whole, get_whole,
                                               load,           apply, integrate, blocks_fold_reals};
    const struct expr_node *node = expr_node(evaluator->graph, root);
    if (node->op == EXPR_NUMBER || node->op == EXPR_PARAMETER) /* as most limits are */
        return node->op == EXPR_NUMBER ? node->number : premises_read(evaluator, node->slot);
    const double *value =
        walk_formula(&doubles, evaluator, root, &(struct real_point){x, evaluator->tables});
    return value ? *value : NAN;
}

bool evaluate_leaves_range(struct evaluator *evaluator, expr_id root, const double *x,
                           double *value)
{
    /* Clearing the flags, which cannot fail, costs more than most formulas. */
    if (fetestexcept(FE_OVERFLOW | FE_UNDERFLOW))
        (void)feclearexcept(FE_OVERFLOW | FE_UNDERFLOW);
    *value = evaluate_real(evaluator, root, x);
    return fetestexcept(FE_OVERFLOW | FE_UNDERFLOW) != 0;
}

#include "daemon/formula/eval/exact.h"

#include "daemon/device/number.h"
#include "daemon/formula/eval/integral.h"
#include "daemon/formula/eval/real.h"

enum {
    MAX_INTEGER_BITS = 4096
};

struct exact_point {
    const struct number *const *reduced;
    const struct expr_table *tables;
    bool has_overflowed;
};

static void set_whole(void *out, double whole)
{
    number_set_double(out, whole);
    ((struct number *)out)->is_integer = true;
}

static double get_whole(const void *number)
{
    return number_to_double(number);
}

static void load_number(struct number *out, const struct expr_node *leaf, double value)
{
    const u64 digits[] = {(u32)leaf->exact.low, leaf->exact.low >> 32, (u64)leaf->exact.high};
    if (expr_is_integer(leaf)) {
        number_set_integer(out, 0);
        dyadic_set_digits(&out->exact, digits, COUNT_OF(digits), 32, 0);
    } else {
        number_set_double(out, value);
    }
}

static void load(void *out, const struct expr_node *leaf, double value, void *point)
{
    if (leaf->op == EXPR_REDUCE)
        number_copy(out, ((const struct exact_point *)point)->reduced[leaf->slot]);
    else
        load_number(out, leaf, value);
}

/* Says whether the operation is one that is done exactly. An integer modulo 0 is not finite. */
static bool apply_to_integers(const struct expr_node *node, const struct dyadic *a,
                              const struct dyadic *b, struct number *out)
{
    number_set_integer(out, 0);
    if (node->op == EXPR_DIVIDE && dyadic_sign(b) && dyadic_length(b) <= 64) {
        dyadic_copy(&out->exact, a);
        dyadic_divide(&out->exact, dyadic_bits(b, 0));
        out->exact.negative = (dyadic_sign(a) < 0) != b->negative;
        out->is_integer = false;
    } else if (node->op == EXPR_ADD) {
        dyadic_add(&out->exact, a, b);
    } else if (node->op == EXPR_SUBTRACT) {
        dyadic_subtract(&out->exact, a, b);
    } else if (node->op == EXPR_MULTIPLY) {
        dyadic_multiply(&out->exact, a, b);
    } else if (node->op == EXPR_MODULO && dyadic_sign(b)) {
        dyadic_modulo(&out->exact, a, b);
    } else if (node->op == EXPR_MODULO) {
        out->not_finite = NAN;
    } else if (node->op == EXPR_NEGATE || node->op == EXPR_ABS) {
        dyadic_copy(&out->exact, a);
        out->exact.negative = node->op == EXPR_NEGATE && !a->negative;
    } else if (node->op == EXPR_MIN || node->op == EXPR_MAX) {
        dyadic_copy(&out->exact, (dyadic_compare(a, b) < 0) == (node->op == EXPR_MIN) ? a : b);
    } else if (expr_is_comparison(node)) {
        number_set_integer(out, real_apply(node, dyadic_compare(a, b), 0, 0, NULL) != 0);
    } else {
        return false;
    }
    return true;
}

static void apply(void *out, const struct expr_node *step, const void *first, const void *second,
                  const void *third, void *context)
{
    const struct number *a = first, *b = second, *c = third;
    struct exact_point *point = context;
    struct number result;
    /* A series' terms and a long product are no data to keep exact. */
    bool is_in_loop = step->free_indices || step_closes_binder(step);
    bool is_exact = a->is_integer && b->is_integer &&
                    (!is_in_loop || (expr_is_integer(step) && step->bits <= MAX_SAFE_INTEGER_BITS));
    if (is_exact && step->op == EXPR_MULTIPLY &&
        dyadic_length(&a->exact) + dyadic_length(&b->exact) > MAX_INTEGER_BITS) {
        point->has_overflowed = true;
        is_exact = false;
    }
    if (step->op == EXPR_WHERE) {
        number_copy(&result, number_to_double(a) != 0 ? b : c);
        result.is_integer = b->is_integer && c->is_integer;
    } else if (is_exact && apply_to_integers(step, &a->exact, &b->exact, &result)) {
        result.not_finite += a->not_finite + b->not_finite;
    } else {
        number_set_double(&result, real_apply(step, number_to_double(a), number_to_double(b),
                                              number_to_double(c), point->tables));
        result.is_integer = step->type == TYPE_BOOL;
    }
    number_copy(out, &result);
}

static void from_result(void *out, struct inner_result result, void *point)
{
    (void)point;
    number_set_double(out, result.value);
}

static bool integrate(const struct integral_walk *walk)
{
    static const struct number_bridge bridge = {get_whole, from_result, false};
    return walk_quadrature(walk, &bridge);
}

bool exact_fold(const struct expr_node *node, const struct expr_node *a, const struct expr_node *b,
                struct int128 *out)
{
    struct number first, second, result;
    struct exact_point point = {0};
    const struct expr_node product = {.op = EXPR_MULTIPLY, .d = EXPR_NONE};
    load_number(&first, a, a->number);
    load_number(&second, b, b->number);
    if (node->op != EXPR_POWER)
        apply(&result, node, &first, &second, &second, &point);
    else
        number_set_integer(&result, 1);
    for (int i = 0; node->op == EXPR_POWER && i < b->number && result.is_integer; i++)
        apply(&result, &product, &result, &first, &first, &point);
    const struct dyadic *exact = &result.exact;
    *out = int128_negate_if(exact->negative,
                            int128_make((i64)dyadic_bits(exact, 64), dyadic_bits(exact, 0)));
    bool is_least = exact->negative && out->high == INT64_MIN && out->low == 0;
    if (result.is_integer && number_is_finite(&result) && dyadic_length(exact) < 128 + is_least)
        return true;
    *out = int128_from_i64(0);
    return false;
}

gpuq_status evaluate_exact(struct evaluator *evaluator, expr_id root,
                           const struct number *const *reduced, const struct number **out,
                           gpuq_error *err)
{
    static const struct number_kind exact = {
        sizeof(struct number), 30, set_whole, get_whole, load, apply, integrate, NULL};
    struct exact_point point = {reduced, evaluator->tables, false};
    *out = reduced[root] ? reduced[root] : walk_formula(&exact, evaluator, root, &point);
    if (!*out)
        return evaluator_check(evaluator, err);
    if (point.has_overflowed)
        return error_set(err, GPUQ_ERR_LIMIT,
                         "an integer result overflows %d bits; float(x) rounds it instead",
                         MAX_INTEGER_BITS);
    if ((*out)->is_integer && !number_is_finite(*out))
        return error_set(err, GPUQ_ERR_INVALID, "an integer result is taken modulo 0");
    return GPUQ_OK;
}

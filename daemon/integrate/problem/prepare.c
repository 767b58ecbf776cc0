#include "daemon/integrate/problem/prepare.h"

#include "daemon/formula/lower/lower.h"
#include "daemon/integrate/problem/shift.h"
#include "daemon/request/names.h"

#include <string.h>

/* Further limits are compiled in, which leaves the formula slots of its own. */
#define MOST_LIMIT_SLOTS (FRAME_MAX_PARAMETERS / 2)

static gpuq_status add_argument(void *context, double value, uint32_t *slot, gpuq_error *err)
{
    const struct integral *integral = context;
    struct shared_constants *shared = integral->constants;
    if (shared) /* which of them are equal decides the slots */
        premises_pin_all(integral->evaluator);
    for (unsigned i = 0; shared && i < shared->of_other_parts; i++) {
        double known = integral->parameters[ *slot = shared->slots[i]];
        if (known == value && !signbit(known) == !signbit(value))
            return GPUQ_OK;
    }
    TRY(names_add_argument(integral->names, value, slot, err));
    if (shared)
        shared->slots[shared->count++] = (uint16_t)*slot;
    return GPUQ_OK;
}

static struct stabilizer stabilizer_of(struct integral *integral, gpuq_error *err)
{
    return (struct stabilizer){{{.graph = integral->graph, .err = err}, integral->evaluator},
                               add_argument,
                               integral,
                               integral->roots + 1};
}

static gpuq_status refuse_undefined_limit(const struct integral *integral, gpuq_error *err)
{
    struct text gaps = {0};
    names_describe_nans(integral->names, &gaps);
    int length = gaps.data ? (int)strcspn(gaps.data, "\n") : 0;
    gpuq_status status = error_set(err, GPUQ_ERR_INVALID, "it is not a number%s%.*s",
                                   length ? "; " : "", length, length ? gaps.data : "");
    text_free(&gaps);
    return status;
}

static int classify_limit(struct evaluator *evaluator, struct premise *limit)
{
    limit->value = evaluate_real(evaluator, limit->a, NULL);
    return isfinite(limit->value) ? FP_NORMAL : fpclassify(limit->value);
}

gpuq_status integral_settle_limit(struct integral *integral, expr_id *root, double *value,
                                  gpuq_error *err)
{
    *value = NAN;
    if (!expr_is_constant(expr_node(integral->graph, *root)))
        return GPUQ_OK;
    struct premise limit = {classify_limit, *root, .b = EXPR_NONE};
    (void)premise_ask(integral->evaluator, &limit);
    *value = limit.value;
    TRY(evaluator_check(integral->evaluator, err));
    if (isnan(*value)) /* an inner integral's failure is an ending, and no mistake */
        return evaluate_inner_failure(integral->evaluator, *root, NULL)
                   ? GPUQ_OK
                   : refuse_undefined_limit(integral, err);
    struct expr_node argument = {.op = EXPR_PARAMETER};
    if (names_bindings(integral->names).parameter_count >= MOST_LIMIT_SLOTS) {
        argument = (struct expr_node){.op = EXPR_NUMBER, .number = *value};
        premises_pin_all(integral->evaluator);
    } else {
        TRY(names_add_argument(integral->names, *value, &argument.slot, err));
        premise_bind(integral->evaluator, &limit, argument.slot);
    }
    struct builder builder = {.graph = integral->graph, .err = err};
    *root = build_node(&builder, argument);
    return builder.status;
}

static int has_lost_digits(struct evaluator *evaluator, struct premise *limit)
{
    limit->value = evaluate_compensated(evaluator, limit->a).residue;
    return fabs(limit->value) > ROUNDED_SHARE * fabs(evaluate_real(evaluator, limit->b, NULL));
}

/* The true limit less the double that stands for it, which is corrected if it has lost digits. */
static double correct_limit(struct integral *integral, expr_id written, expr_id root, double *value)
{
    const struct expr_node *node = expr_node(integral->graph, root);
    if (!isfinite(*value) || !expr_is_constant(expr_node(integral->graph, written)))
        return 0;
    struct premise limit = {has_lost_digits, written, .b = root};
    if (!premise_ask(integral->evaluator, &limit) || node->op != EXPR_PARAMETER)
        return limit.value;
    /* Questions that were asked of the parameter before would have other answers now. */
    premises_void(integral->evaluator);
    struct compensated found =
        compensated_settled(evaluate_compensated(integral->evaluator, written));
    *value = integral->parameters[node->slot] = found.value;
    return found.residue;
}

/* What an inner integral leaves open of a constant limit. */
static double doubt_of_limit(const struct integral *integral, expr_id written)
{
    const struct expr_node *node = expr_node(integral->graph, written);
    return (node->uses & EXPR_USES_INTEGRAL) && expr_is_constant(node)
               ? evaluate_compensated(integral->evaluator, written).doubt
               : 0;
}

static void correct_limits(struct integral *integral, struct axis *axis)
{
    double lower = correct_limit(integral, axis->as_written[0], axis->lower, &axis->lower_value);
    double upper = correct_limit(integral, axis->as_written[1], axis->upper, &axis->upper_value);
    double doubt = doubt_of_limit(integral, axis->as_written[0]) +
                   doubt_of_limit(integral, axis->as_written[1]);
    double share = (fabs(upper - lower) + doubt) / fabs(axis->upper_value - axis->lower_value);
    axis->length_error = isnan(share) ? 0 : share;
}

static double value_if_constant(const struct integral *integral, expr_id limit)
{
    return expr_is_constant(expr_node(integral->graph, limit))
               ? evaluate_real(integral->evaluator, limit, NULL)
               : NAN;
}

void integral_take_request(struct integral *integral, const struct integrate_request *request,
                           bool is_literal, bool is_stabilized)
{
    integral_set_tolerance(integral, request, is_literal);
    integral->bindings = names_bindings(integral->names);
    for (struct axis *axis = integral->axes; axis < integral->axes + integral->dims; axis++) {
        axis->lower_value = value_if_constant(integral, axis->lower);
        axis->upper_value = value_if_constant(integral, axis->upper);
        if (is_stabilized)
            correct_limits(integral, axis);
    }
}

static gpuq_status settle_shifted(struct integral *integral, struct axis *axis, gpuq_error *err)
{
    axis->as_written[0] = axis->lower;
    axis->as_written[1] = axis->upper;
    TRY(integral_settle_limit(integral, &axis->lower, &axis->lower_value, err));
    TRY(integral_settle_limit(integral, &axis->upper, &axis->upper_value, err));
    axis->is_dependent =
        expr_varies(integral->graph, axis->lower) || expr_varies(integral->graph, axis->upper);
    correct_limits(integral, axis);
    return GPUQ_OK;
}

static gpuq_status rewrite(struct integral *integral, gpuq_error *err)
{
    struct stabilizer stabilizer = stabilizer_of(integral, err);
    for (unsigned k = 0; k < integral->dims; k++) {
        struct axis *axis = &integral->axes[k];
        correct_limits(integral, axis);
        if (isnan(axis->lower_value))
            axis->lower = expr_stabilize(&stabilizer, axis->lower);
        if (isnan(axis->upper_value))
            axis->upper = expr_stabilize(&stabilizer, axis->upper);
        integral->roots[1 + 2 * k] = axis->lower;
        integral->roots[2 + 2 * k] = axis->upper;
    }
    integral->integrand = expr_stabilize(&stabilizer, integral->integrand);
    integral_shift_axes(integral, &stabilizer);
    TRY(stabilizer.algebra.builder.status);
    for (unsigned k = 0; k < integral->dims; k++) {
        struct axis *axis = &integral->axes[k];
        if (axis->lower != integral->roots[1 + 2 * k] || axis->upper != integral->roots[2 + 2 * k])
            TRY(settle_shifted(integral, axis, err));
    }
    return evaluator_check(integral->evaluator, err);
}

size_t graph_lift_limit(struct expr_graph *graph)
{
    size_t room = graph->limits.max_nodes - graph->size;
    graph->limits.max_nodes = SIZE_MAX;
    return room;
}

gpuq_status graph_restore_limit(struct expr_graph *graph, size_t room, gpuq_status status)
{
    graph->limits.max_nodes = graph->size + room;
    return status;
}

gpuq_status integral_stabilize(struct integral *integral, gpuq_error *err)
{
    size_t room = graph_lift_limit(integral->graph);
    TRY(graph_restore_limit(integral->graph, room, rewrite(integral, err)));
    return integral_bound_rounding(integral, err);
}

/* An error in the length between dependent limits is one in the integrand. */
static void bound_length(struct integral *integral, struct builder *builder,
                         const struct axis *axis)
{
    struct rounding_bound *whole = &integral->rounding, own;
    expr_id length = build_binary(builder, EXPR_SUBTRACT, axis->upper, axis->lower);
    expr_bound_rounding(builder, length, integral->library, &own);
    whole->relative += own.relative;
    if (own.absolute == EXPR_NONE)
        return;
    expr_id error = BUILD(builder, "abs(a/b)*c", integral->integrand, length, own.absolute);
    whole->absolute = whole->absolute == EXPR_NONE
                          ? error
                          : build_binary(builder, EXPR_ADD, whole->absolute, error);
}

static gpuq_status bound_rounding(struct integral *integral, gpuq_error *err)
{
    struct builder builder = {.graph = integral->graph, .err = err};
    expr_bound_rounding(&builder, integral->integrand, integral->library, &integral->rounding);
    for (const struct axis *axis = integral->axes; axis < integral->axes + integral->dims; axis++)
        if (axis->is_dependent && !isinf(axis->lower_value) && !isinf(axis->upper_value))
            bound_length(integral, &builder, axis);
    return builder.status;
}

gpuq_status integral_bound_rounding(struct integral *integral, gpuq_error *err)
{
    size_t room = graph_lift_limit(integral->graph);
    TRY(graph_restore_limit(integral->graph, room, bound_rounding(integral, err)));
    return integral_finish(integral, err);
}

gpuq_status integral_sum_jointly(struct integral *integral, const expr_id *summands, unsigned count,
                                 gpuq_error *err)
{
    size_t room = graph_lift_limit(integral->graph);
    TRY(graph_restore_limit(integral->graph, room, bound_rounding(integral, err)));
    integral->formula = integral->integrand;
    integral->summands = summands;
    integral->summand_count = count;
    integral->bindings = names_bindings(integral->names);
    integral_list_roots(integral);
    return GPUQ_OK;
}

gpuq_status integral_find_range_loss(const struct integral *integral, struct range_loss *out,
                                     gpuq_error *err)
{
    struct builder builder = {.graph = integral->graph, .err = err};
    size_t room = graph_lift_limit(integral->graph);
    *out = expr_find_range_loss(&builder, integral->integrand);
    return graph_restore_limit(integral->graph, room, builder.status);
}

gpuq_status integral_finish(struct integral *integral, gpuq_error *err)
{
    expr_id roots[] = {integral->formula = integral->integrand, integral->rounding.absolute};
    TRY(expr_precompute(integral->evaluator, roots, 1 + (roots[1] != EXPR_NONE), add_argument,
                        integral, err));
    TRY(names_precompute_columns(integral->names, roots, 1 + (roots[1] != EXPR_NONE), err));
    integral->integrand = roots[0];
    integral->rounding.absolute = roots[1];
    integral->bindings = names_bindings(integral->names);
    integral_list_roots(integral);
    return GPUQ_OK;
}

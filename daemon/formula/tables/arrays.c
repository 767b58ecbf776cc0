#include "daemon/formula/tables/arrays.h"

#include <fenv.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

struct shape_words array_shape_words(const struct expr_array *array)
{
    struct shape_words out = {"("};
    size_t used = 1;
    for (unsigned i = 0; i < array->dims && used + 24 < sizeof out.text; i++)
        used += (size_t)snprintf(out.text + used, sizeof out.text - used, "%s%" PRIu64,
                                 i ? ", " : "", array->shape[i]);
    out.text[used] = ')';
    return out;
}

bool expr_is_whole_array(const struct expr_graph *graph, expr_id id)
{
    const struct expr_node *node = expr_node(graph, id);
    return node->op == EXPR_ELEMENT && expr_node(graph, node->a)->op == EXPR_INDEX &&
           expr_node(graph, node->a)->slot == PLACEHOLDER_SLOT;
}

gpuq_status subscript_check_run(struct evaluator *evaluator, const struct subscript_check *check,
                                gpuq_error *err)
{
    double value = evaluate_real(evaluator, check->offender, NULL);
    TRY(evaluator_check(evaluator, err));
    if (value == -INFINITY)
        return GPUQ_OK;
    if (value != floor(value))
        return error_set(err, GPUQ_ERR_FORMULA,
                         "a subscript of '%s' must be a whole number, not %.17g", check->name,
                         value);
    char axis[32] = "";
    if (check->dims > 1)
        (void)snprintf(axis, sizeof axis, " along axis %u", check->axis);
    return error_set(err, GPUQ_ERR_FORMULA,
                     "the subscript %.17g is out of range: '%s' has %" PRIu64
                     " element%s%s, counted from 0%s",
                     value, check->name, check->size, check->size == 1 ? "" : "s", axis,
                     value < 0 ? "; count from the end with len(...)-1" : "");
}

gpuq_status array_evaluate(const struct evaluator *evaluator, expr_id formula, size_t count,
                           double *out, bool *leaves_range, gpuq_error *err)
{
    /* Results depend on an evaluator's work, and must not on whether a copy was at hand. */
    struct evaluator own = {evaluator->graph, evaluator->parameters, .tables = evaluator->tables};
    double indices[PLACEHOLDER_SLOT + 1] = {0};
    double *index = &indices[__builtin_ctz(expr_node(own.graph, formula)->free_indices)];
    (void)feclearexcept(FE_OVERFLOW | FE_UNDERFLOW);
    for (size_t i = 0; i < count && evaluator_may_work(&own, INFINITY); i++) {
        *index = (double)i;
        out[i] = evaluate_real(&own, formula, indices);
    }
    *leaves_range |= fetestexcept(FE_OVERFLOW | FE_UNDERFLOW) != 0;
    evaluator_release(&own);
    return evaluator_check(evaluator, err);
}

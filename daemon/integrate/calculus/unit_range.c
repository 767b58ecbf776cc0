#include "daemon/integrate/calculus/unit_range.h"

#include "daemon/formula/lower/lower.h"
#include "daemon/formula/passes/solve.h"

#include <stdio.h>
#include <string.h>

static void set_limits(struct axis *axis, struct builder *builder, double lower, double upper)
{
    axis->lower = axis->as_written[0] = build_real(builder, axis->lower_value = lower);
    axis->upper = axis->as_written[1] = build_real(builder, axis->upper_value = upper);
    axis->is_dependent = false;
    axis->break_count = 0;
    char name[AXIS_NAME_BYTES];
    memcpy(name, axis->name, sizeof name);
    (void)snprintf(axis->name, sizeof axis->name, "(%.32s along its range)", name);
}

static void substitute(struct integral *integral, struct builder *builder, unsigned k,
                       expr_id value)
{
    expr_id values[MAX_DIMS];
    for (unsigned j = 0; j <= k; j++)
        values[j] = j == k ? value : EXPR_NONE;
    integral->integrand = expr_substitute(builder, integral->integrand, values, k + 1);
    for (struct axis *later = integral->axes + k + 1; later < integral->axes + integral->dims;
         later++) {
        expr_id *const limits[] = {&later->lower, &later->upper, &later->as_written[0],
                                   &later->as_written[1]};
        for (size_t i = 0; i < COUNT_OF(limits) && later->is_dependent; i++)
            *limits[i] = expr_substitute(builder, *limits[i], values, k + 1);
        for (size_t i = 0; i < later->pole_count; i++)
            later->poles[i] = expr_substitute(builder, later->poles[i], values, k + 1);
    }
}

void integral_fix_limits(struct integral *integral, struct builder *builder, unsigned k)
{
    struct axis *axis = &integral->axes[k];
    const expr_id u = expr_variable(builder, k), lower = axis->as_written[0],
                  upper = axis->as_written[1];
    if (isinf(axis->lower_value) || isinf(axis->upper_value)) {
        bool is_from_lower = isinf(axis->upper_value);
        substitute(integral, builder, k, BUILD(builder, "a + b", is_from_lower ? lower : upper, u));
        set_limits(axis, builder, is_from_lower ? 0 : axis->lower_value,
                   is_from_lower ? axis->upper_value : 0);
        return;
    }
    bool starts_at_zero = expr_is_number_in(expr_node(integral->graph, lower), 0, 0);
    expr_id length = starts_at_zero ? upper : BUILD(builder, "a - b", upper, lower);
    substitute(integral, builder, k,
               BUILD(builder, starts_at_zero ? "b*c" : "a + b*c", lower, length, u));
    integral->integrand = BUILD(builder, "a*b", integral->integrand, length);
    set_limits(axis, builder, 0, 1);
}

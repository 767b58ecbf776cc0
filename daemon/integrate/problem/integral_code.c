#include "daemon/integrate/problem/integral_code.h"

#include <stdlib.h>

static void add_integrand(const struct integral *integral, struct kernel_code *code)
{
    expr_id outputs[1 + MOST_SUMMED] = {integral->integrand};
    for (unsigned i = 0; i < integral->summand_count; i++)
        outputs[1 + i] = integral->summands[i];
    code_set(code, "DIMS", (int)integral->dims);
    code_set(code, "SUMMANDS", (int)integral->summand_count);
    code_function(code, "evaluate_integrand",
                  &(struct code_roots){outputs, .count = 1 + integral->summand_count});
}

static struct code_roots limits_of(const struct integral *integral, size_t axis)
{
    return (struct code_roots){integral->roots + 1 + 2 * axis, .count = 2};
}

void integral_add_axes(const struct integral *integral, struct kernel_code *code)
{
    add_integrand(integral, code);
    struct code_roots *limits = malloc(integral->dims * sizeof *limits);
    code->has_failed |= !limits;
    for (unsigned k = 0; limits && k < integral->dims; k++)
        limits[k] = limits_of(integral, k);
    code_cases(code, "axis_limits", limits, limits ? integral->dims : 0);
    free(limits);
}

static enum axis_placing placing_of(const struct axis *axis)
{
    return isinf(axis->lower_value)   ? AXIS_FROM_UPPER
           : isinf(axis->upper_value) ? AXIS_FROM_LOWER
                                      : AXIS_BETWEEN;
}

void integral_add_box(const struct integral *integral, struct kernel_code *code)
{
    add_integrand(integral, code);
    struct code_roots *limits = malloc(integral->dims * sizeof *limits);
    int axes[MAX_DIMS];
    size_t count = 0;
    bool has_jacobian = false;
    code->has_failed |= !limits;
    for (unsigned k = 0; limits && k < integral->dims; k++) {
        if (!integral->axes[k].is_dependent)
            continue;
        const enum axis_placing placing = placing_of(&integral->axes[k]);
        has_jacobian |= placing == AXIS_BETWEEN;
        axes[count] = (int)(k * AXIS_PLACINGS + placing);
        limits[count++] = limits_of(integral, k);
    }
    code_set(code, "HAS_JACOBIAN", has_jacobian);
    code_set(code, "DEPENDENT_AXES", (int)count);
    code_list(code, "dependent_axis", axes, count);
    code_cases(code, "dependent_limits", limits, count);
    free(limits);
}

/* From a checked integral to the code that its kernels include. */
#include "daemon/formula/emit/emit.h"
#include "daemon/integrate/problem/integral.h"

#include <stdio.h>

static bool limits_are_arguments(const struct integral *integral, const struct axis *axis)
{
    return expr_node(integral->graph, axis->lower)->op == EXPR_PARAMETER &&
           expr_node(integral->graph, axis->upper)->op == EXPR_PARAMETER;
}

static void emit_formulas(const struct integral *integral, struct text *out)
{
    const expr_id *roots = integral->roots;
    expr_emit_prologue(integral->graph, roots, integral_root_count(integral),
                       integral->bindings.parameter_count, out);
    text_printf(out, "#define DIMS %u\n", integral->dims);
    expr_id outputs[1 + MOST_SUMMED] = {integral->integrand};
    for (unsigned i = 0; i < integral->summand_count; i++)
        outputs[1 + i] = integral->summands[i];
    text_printf(out, "#define SUMMANDS %u\n", integral->summand_count);
    expr_emit_function(integral->graph, "evaluate_integrand", outputs, 1 + integral->summand_count,
                       out);
    text_add(out, "DEVICE real integrand(const real *x, struct env env)\n"
                  "{\n"
                  "    real values[1 + SUMMANDS];\n"
                  "    evaluate_integrand(x, env, values);\n"
                  "    return values[0];\n"
                  "}\n");
    for (unsigned k = 0; k < integral->dims; k++) {
        if (limits_are_arguments(integral, &integral->axes[k]))
            continue;
        char name[32];
        (void)snprintf(name, sizeof name, "limits_%u", k);
        expr_emit_function(integral->graph, name, roots + 1 + 2 * k, 2, out);
    }
}

void integral_emit_axis_limits(const struct integral *integral, struct text *out)
{
    emit_formulas(integral, out);
    text_add(out, "DEVICE void axis_limits(int axis, const real *x, struct env env, real *lower,\n"
                  "                        real *upper)\n"
                  "{\n"
                  "    real both[2] = {splat(0), splat(0)};\n"
                  "    int lower_slot, upper_slot;\n"
                  "    switch (axis) {\n");
    for (unsigned k = 0; k < integral->dims; k++) {
        const struct axis *axis = &integral->axes[k];
        if (k + 1 < integral->dims)
            text_printf(out, "    case %u:\n", k);
        else
            text_add(out, "    default:\n");
        if (k + 1 < integral->dims && axis->lower == axis[1].lower &&
            axis->upper == axis[1].upper && limits_are_arguments(integral, axis))
            continue;
        if (limits_are_arguments(integral, axis))
            text_printf(out, "        lower_slot = %u, upper_slot = %u;\n        break;\n",
                        expr_node(integral->graph, axis->lower)->slot,
                        expr_node(integral->graph, axis->upper)->slot);
        else
            text_printf(out,
                        "        limits_%u(x, env, both);\n"
                        "        *lower = both[0], *upper = both[1];\n"
                        "        return;\n",
                        k);
    }
    text_add(out, "    }\n"
                  "    *lower = splat(env.parameters[lower_slot]);\n"
                  "    *upper = splat(env.parameters[upper_slot]);\n"
                  "}\n");
}

void integral_emit_box_place(const struct integral *integral, struct text *out)
{
    emit_formulas(integral, out);
    bool has_jacobian = false;
    text_add(out, "DEVICE real box_place(real *x, struct env env)\n"
                  "{\n"
                  "    real jacobian = splat(1), both[2];\n");
    for (unsigned k = 0; k < integral->dims; k++) {
        const struct axis *axis = &integral->axes[k];
        if (!axis->is_dependent)
            continue;
        text_printf(out, "    limits_%u(x, env, both);\n", k);
        if (isinf(axis->lower_value) || isinf(axis->upper_value)) {
            text_printf(out, "    x[%u] += both[%d];\n", k, isinf(axis->lower_value) != 0);
            continue;
        }
        text_printf(out,
                    "    x[%u] = both[0] + x[%u] * (both[1] - both[0]);\n"
                    "    jacobian *= both[1] - both[0];\n",
                    k, k);
        has_jacobian = true;
    }
    text_printf(out, "    return jacobian;\n}\n#define HAS_JACOBIAN %d\n", has_jacobian);
}

gpuq_status integral_compile_as(struct job *job, struct kernel_recipe recipe, struct text *code,
                                struct kernel **out, gpuq_error *err)
{
    recipe.generated = code->data;
    gpuq_status status = text_check(code, "a kernel's source", err);
    if (status == GPUQ_OK)
        status = pool_kernel(job, &recipe, out, err);
    text_free(code);
    return status;
}

gpuq_status integral_compile(struct job *job, const char *file, unsigned team, struct text *code,
                             struct kernel **out, gpuq_error *err)
{
    const struct kernel_recipe recipe = {file, .fuse_multiply_add = true, .team = team};
    return integral_compile_as(job, recipe, code, out, err);
}

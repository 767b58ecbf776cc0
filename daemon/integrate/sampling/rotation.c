/* Even points for an expectation over normal variables, written with norminv on the unit cube.
 *
 * A rotation of those variables keeps their distribution, and so the integral. Turning the first
 * Sobol coordinate, which is the most even, along the integrand's mean gradient leaves little for
 * the others to resolve. It is a Householder reflection, which takes time in proportion to the
 * variables. */
#include "daemon/formula/functions/functions.h"
#include "daemon/formula/graph/build.h"
#include "daemon/integrate/sampling/sampling.h"

#include <stdlib.h>

/* Tuned. */
enum {
    LEAST_ROTATED_DIMS = 4,
    GRADIENT_POINTS = 12,
};

#define GRADIENT_STEP 0.5    /* in deviations: wide enough to feel a jump; tuned */
#define GRADIENT_WORK 2e8    /* in additions */
#define MOST_FIRST_SHARE 0.9 /* of the gradient along one axis, from which nothing is gained */

static double normal_quantile(double p)
{
    return function_named("norminv")->value.of_one(p);
}

static double normal_probability(double z)
{
    return function_named("normcdf")->value.of_one(z);
}

static gpuq_status takes_normal_quantiles(const struct box *box, bool *out, gpuq_error *err)
{
    const struct integral *integral = box->integral;
    *out = false;
    for (unsigned k = 0; k < box->dims; k++)
        if (integral->axes[k].is_dependent || box->sides[k].lower != 0 || box->sides[k].upper != 1)
            return GPUQ_OK;
    bool *reached;
    TRY(graph_reach(integral->graph, &integral->integrand, 1, REACH_ALL, &reached, err));
    for (expr_id id = 0; id <= integral->integrand; id++) {
        const struct expr_node *node = expr_node(integral->graph, id);
        *out |= reached[id] && node->variables &&
                (expr_calls(node, "norminv") || expr_calls(node, "erfinv"));
    }
    free(reached);
    return GPUQ_OK;
}

static void add_gradient_at(const struct box *box, unsigned point, double *gradient)
{
    double t[MAX_DIMS];
    for (unsigned k = 0; k < box->dims; k++)
        t[k] = generic_fraction(point, k);
    double value = box_evaluate(box, box->integral->integrand, t, NULL);
    for (unsigned k = 0; k < box->dims; k++) {
        double from = t[k];
        t[k] = normal_probability(normal_quantile(from) + GRADIENT_STEP);
        double rise = box_evaluate(box, box->integral->integrand, t, NULL) - value;
        gradient[k] += isfinite(rise) ? rise : 0;
        t[k] = from;
    }
}

static double length_of(const double *vector, unsigned dims)
{
    double length = 0;
    for (unsigned k = 0; k < dims; k++)
        length = hypot(length, vector[k]);
    return length;
}

gpuq_status rotation_find(const struct box *box, double **out, gpuq_error *err)
{
    bool is_normal = false;
    if (box->dims >= LEAST_ROTATED_DIMS &&
        GRADIENT_POINTS * box->dims * box->integral->cost < GRADIENT_WORK)
        TRY(takes_normal_quantiles(box, &is_normal, err));
    if (!is_normal)
        return GPUQ_OK;
    double normal[MAX_DIMS] = {0}, largest = 0;
    for (unsigned point = 0; point < GRADIENT_POINTS; point++)
        add_gradient_at(box, point, normal);
    double length = length_of(normal, box->dims);
    for (unsigned k = 0; k < box->dims; k++)
        largest = fmax(largest, fabs(normal[k]));
    if (!isnormal(length) || largest > MOST_FIRST_SHARE * length)
        return GPUQ_OK;
    normal[0] += copysign(length, normal[0]);
    length = length_of(normal, box->dims);
    if (!(*out = malloc(box->dims * sizeof **out)))
        return error_no_memory(err, "sampling");
    for (unsigned k = 0; k < box->dims; k++)
        (*out)[k] = normal[k] / length;
    return GPUQ_OK;
}

void rotation_apply(const double *normal, unsigned dims, double *fractions)
{
    double along = 0;
    for (unsigned k = 0; k < dims; k++) {
        fractions[k] = normal_quantile(fractions[k]);
        along += normal[k] * fractions[k];
    }
    for (unsigned k = 0; k < dims; k++)
        fractions[k] = normal_probability(fractions[k] - 2 * along * normal[k]);
}

gpuq_status rotation_formulas(const struct integral *integral, expr_id *quantile,
                              expr_id *probability, gpuq_error *err)
{
    struct builder builder = {.graph = integral->graph, .err = err};
    expr_id x = build_node(&builder, (struct expr_node){.op = EXPR_VARIABLE});
    *quantile = build_call(&builder, "norminv", x);
    *probability = build_call(&builder, "normcdf", x);
    return builder.status;
}

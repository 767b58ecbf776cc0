#include "daemon/integrate/methods.h"

#include <limits.h>
#include <stdio.h>

static const struct method {
    const char *name;
    method_fn *integrate;
    unsigned max_dims; /* a method may have a limit of its own besides */
    bool takes_points;
} methods[] = {
    [GPUQ_METHOD_AUTO] = {"auto", auto_integrate, UINT_MAX, false},
    [GPUQ_METHOD_MIDPOINT] = {"midpoint", fixed_rule_integrate, UINT_MAX, true},
    [GPUQ_METHOD_TRAPEZOID] = {"trapezoid", fixed_rule_integrate, UINT_MAX, true},
    [GPUQ_METHOD_SIMPSON] = {"simpson", fixed_rule_integrate, UINT_MAX, true},
    [GPUQ_METHOD_GAUSS] = {"gauss", fixed_rule_integrate, UINT_MAX, true},
    [GPUQ_METHOD_ADAPTIVE] = {"adaptive", adaptive_integrate, 1, false},
    [GPUQ_METHOD_CUBATURE] = {"cubature", cubature_integrate, UINT_MAX, false},
    [GPUQ_METHOD_QMC] = {"qmc", qmc_integrate, UINT_MAX, true},
    [GPUQ_METHOD_VEGAS] = {"vegas", vegas_integrate, UINT_MAX, true},
};

void estimate_mark_timed_out(struct estimate *estimate)
{
    estimate->outcome = GPUQ_TIMED_OUT;
    (void)snprintf(estimate->note, sizeof estimate->note, "out of time");
}

bool method_is_fixed(gpuq_method method)
{
    return method < COUNT_OF(methods) && methods[method].integrate == fixed_rule_integrate;
}

gpuq_status method_check(const struct integral *integral, const struct goal *goal, gpuq_error *err)
{
    if (goal->method >= COUNT_OF(methods))
        return error_set(err, GPUQ_ERR_UNSUPPORTED, "this daemon has no method number %u",
                         goal->method);
    const struct method *method = &methods[goal->method];
    if (integral->dims > method->max_dims)
        return error_set(err, GPUQ_ERR_INVALID,
                         "the method %s is for one variable, and this integral has %u",
                         method->name, integral->dims);
    if (goal->points && !method->takes_points)
        return error_set(err, GPUQ_ERR_INVALID,
                         "the method %s chooses its own points: bound them with max-evals, or "
                         "choose a fixed rule such as midpoint",
                         method->name);
    return GPUQ_OK;
}

gpuq_status method_integrate(struct job *job, struct integral *integral, const struct goal *goal,
                             struct estimate *estimate, gpuq_error *err)
{
    TRY(method_check(integral, goal, err));
    *estimate = (struct estimate){.method = goal->method};
    return methods[goal->method].integrate(job, integral, goal, estimate, err);
}

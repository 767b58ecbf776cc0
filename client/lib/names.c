#include "proto/common/error.h"
#include "proto/common/status_name.h"

#define NAME_IN(names, number) ((size_t)(number) < COUNT_OF(names) ? (names)[number] : "unknown")

const char *gpuq_version(void)
{
    return GPUQ_VERSION_STRING;
}

const char *gpuq_status_name(gpuq_status status)
{
    return status_name(status);
}

const char *gpuq_method_name(gpuq_method method)
{
    static const char *const names[] = {
        [GPUQ_METHOD_AUTO] = "auto",           [GPUQ_METHOD_MIDPOINT] = "midpoint",
        [GPUQ_METHOD_TRAPEZOID] = "trapezoid", [GPUQ_METHOD_SIMPSON] = "simpson",
        [GPUQ_METHOD_GAUSS] = "gauss",         [GPUQ_METHOD_ADAPTIVE] = "adaptive",
        [GPUQ_METHOD_CUBATURE] = "cubature",   [GPUQ_METHOD_QMC] = "qmc",
        [GPUQ_METHOD_VEGAS] = "vegas",
    };
    return NAME_IN(names, method);
}

const char *gpuq_outcome_name(gpuq_outcome outcome)
{
    static const char *const names[] = {
        [0] = "unknown",
        [GPUQ_CONVERGED] = "converged",
        [GPUQ_FIXED] = "fixed",
        [GPUQ_MAX_EVALS] = "max_evals",
        [GPUQ_TIMED_OUT] = "timeout",
        [GPUQ_ROUNDOFF] = "roundoff",
        [GPUQ_DIVERGENT] = "divergent",
        [GPUQ_NON_FINITE] = "non_finite",
        [GPUQ_OUT_OF_MEMORY] = "memory",
    };
    return NAME_IN(names, outcome);
}

/* What the host and box_code.cuh share. */
#ifndef GPUQ_INTEGRATE_PROBLEM_BOX_ARGS_CUH
#define GPUQ_INTEGRATE_PROBLEM_BOX_ARGS_CUH

enum {
    MOST_SUMMED = 16
};

/* How a variable with dependent limits follows from its position. */
enum axis_placing {
    AXIS_FROM_LOWER, /* the other limit is infinite */
    AXIS_FROM_UPPER,
    AXIS_BETWEEN,
    AXIS_PLACINGS,
};

#define BOX_CODE(X)                                                                                \
    X(SETTING, DIMS)                                                                               \
    X(SETTING, SUMMANDS)                                                                           \
    X(FUNCTION, evaluate_integrand)                                                                \
    X(SETTING, HAS_JACOBIAN)                                                                       \
    X(SETTING, DEPENDENT_AXES)                                                                     \
    X(LIST, dependent_axis) /* its number times AXIS_PLACINGS, plus its placing */                 \
    X(CASES, dependent_limits)

#endif

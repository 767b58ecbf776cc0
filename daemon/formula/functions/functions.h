/* The language's functions: what the parser, the evaluators and the emitter know of each. */
#ifndef GPUQ_FORMULA_FUNCTIONS_FUNCTIONS_H
#define GPUQ_FORMULA_FUNCTIONS_FUNCTIONS_H

/* X(ID, name, arity, cost in additions). Kernels call real_NAME (maths.cuh).
 * pow, mod, where and interp are operations of their own, and ln is log. */
#define EXPR_FUNCTIONS(X)                                                                          \
    X(SIN, sin, 1, 30)                                                                             \
    X(COS, cos, 1, 30)                                                                             \
    X(TAN, tan, 1, 50)                                                                             \
    X(ASIN, asin, 1, 40)                                                                           \
    X(ACOS, acos, 1, 40)                                                                           \
    X(ATAN, atan, 1, 40)                                                                           \
    X(ATAN2, atan2, 2, 60)                                                                         \
    X(SINH, sinh, 1, 45)                                                                           \
    X(COSH, cosh, 1, 35)                                                                           \
    X(TANH, tanh, 1, 40)                                                                           \
    X(ASINH, asinh, 1, 70)                                                                         \
    X(ACOSH, acosh, 1, 70)                                                                         \
    X(ATANH, atanh, 1, 60)                                                                         \
    X(EXP, exp, 1, 20)                                                                             \
    X(EXPM1, expm1, 1, 25)                                                                         \
    X(LOG, log, 1, 35)                                                                             \
    X(LOG1P, log1p, 1, 40)                                                                         \
    X(LOG2, log2, 1, 40)                                                                           \
    X(LOG10, log10, 1, 40)                                                                         \
    X(SQRT, sqrt, 1, 10)                                                                           \
    X(CBRT, cbrt, 1, 30)                                                                           \
    X(ABS, abs, 1, 1)                                                                              \
    X(FLOOR, floor, 1, 2)                                                                          \
    X(CEIL, ceil, 1, 2)                                                                            \
    X(ROUND, round, 1, 4)                                                                          \
    X(SIGN, sign, 1, 3)                                                                            \
    X(MIN, min, 2, 2)                                                                              \
    X(MAX, max, 2, 2)                                                                              \
    X(HYPOT, hypot, 2, 25)                                                                         \
    X(ERF, erf, 1, 50)                                                                             \
    X(ERFC, erfc, 1, 70)                                                                           \
    X(ERFCX, erfcx, 1, 150)                                                                        \
    X(GAMMA, gamma, 1, 300)                                                                        \
    X(LGAMMA, lgamma, 1, 200)                                                                      \
    X(J0, j0, 1, 200)                                                                              \
    X(J1, j1, 1, 200)                                                                              \
    X(JN, jn, 2, 1000)                                                                             \
    X(Y0, y0, 1, 250)                                                                              \
    X(Y1, y1, 1, 250)                                                                              \
    X(YN, yn, 2, 1000)                                                                             \
    X(SINC, sinc, 1, 40)                                                                           \
    X(NORMCDF, normcdf, 1, 100)                                                                    \
    X(NORMINV, norminv, 1, 300)                                                                    \
    X(ISNAN, isnan, 1, 1)                                                                          \
    X(FLOAT, float, 1, 1)

enum expr_function {
#define X(id, name, arity, cost) FUNCTION_##id,
    EXPR_FUNCTIONS(X)
#undef X
};

extern const unsigned expr_function_count;

struct expr_function_info {
    const char *name;
    unsigned arity; /* of a node: min, max and hypot of more arguments are nested */
    double cost;
};

/* By enum expr_function. */
extern const struct expr_function_info expr_functions[];

/* The function's value on the host. `b` is ignored where the arity is 1. */
double expr_function_value(enum expr_function function, double a, double b);

#endif

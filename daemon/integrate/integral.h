/* A checked integral, as every method receives it. */
#ifndef GPUQ_INTEGRATE_INTEGRAL_H
#define GPUQ_INTEGRATE_INTEGRAL_H

#include "daemon/engine/pool.h"
#include "daemon/formula/eval/evaluate.h"
#include "daemon/formula/passes/features.h"
#include "daemon/integrate/integrate.h"
#include "proto/common/text.h"

enum {
    AXIS_NAME_BYTES = 64
};

/* Variable number k of the graph. Limits may be reversed, equal or infinite. */
struct axis {
    char name[AXIS_NAME_BYTES];
    /* A limit that depends on no variable and no swept parameter is a parameter of its own, so
     * that changing it compiles nothing. */
    expr_id lower, upper;
    bool is_dependent; /* a limit depends on earlier variables */
    /* The limits under the current parameters; NaN for one that depends on variables. */
    double lower_value, upper_value;
    expr_id *breaks; /* the user's, which depend on parameters alone */
    size_t break_count;
};

struct integral {
    struct expr_graph *graph;
    expr_id integrand;
    unsigned dims;
    struct axis *axes;
    double cost; /* expr_cost of the integrand and limits */

    /* The swept parameters come first, in the request's order. */
    double *parameters;
    unsigned swept_count;
    struct bindings bindings;    /* for launches */
    struct evaluator *evaluator; /* for the host */

    struct formula_names *names;
};

gpuq_status integral_create(struct job *job, const struct integrate_request *request,
                            struct integral **out, gpuq_error *err);
void integral_destroy(struct integral *integral);

/* Sets the swept parameters, and the axes' values with them. Fails if a limit is then NaN. */
gpuq_status integral_select_item(struct integral *integral, const double *swept, gpuq_error *err);

/* The integrand, then each axis's lower and upper limit. The caller frees *out. */
gpuq_status integral_roots(const struct integral *integral, expr_id **out, size_t *count,
                           gpuq_error *err);

/* Of the integrand and the limits together. Adds nodes to the graph. */
gpuq_status integral_find_features(const struct integral *integral, struct expr_features *out,
                                   gpuq_error *err);

/* Appends what a kernel needs from "generated.h":
 *     #define DIMS
 *     DEVICE real integrand(const real *x, struct env env)
 *     DEVICE void axis_limits(int axis, const real *x, struct env env, real *lower, real *upper)
 * axis_limits reads x[0] to x[axis - 1], and is meant for a loop that is unrolled. */
void integral_emit(const struct integral *integral, struct text *out);

/* pool_kernel for `file`, with `definitions` (or NULL) and then integral_emit as generated code. */
gpuq_status integral_kernel(struct job *job, const struct integral *integral, const char *file,
                            const char *definitions, struct kernel **out, gpuq_error *err);

/* Writes "x = 0.5, y = 2" for a note, cut short if need be. */
void integral_describe_point(const struct integral *integral, const double *x, char *out,
                             size_t size);

#endif

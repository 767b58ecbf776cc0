/* A checked integral, as every method receives it. */
#ifndef GPUQ_INTEGRATE_PROBLEM_INTEGRAL_H
#define GPUQ_INTEGRATE_PROBLEM_INTEGRAL_H

#include "daemon/engine/pool.h"
#include "daemon/formula/eval/evaluate.h"
#include "daemon/integrate/problem/request.h"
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
    expr_id *roots; /* the integrand, then each axis's lower and upper limit */
    double cost;    /* expr_cost of the integrand and limits */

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

/* After a change to the swept parameters. Returns whether all the limits are numbers. */
bool integral_update_limits(struct integral *integral);

/* Sets the roots and the cost from the integrand and the axes. */
void integral_list_roots(struct integral *integral);

static inline size_t integral_root_count(const struct integral *integral)
{
    return 1 + 2 * (size_t)integral->dims;
}

/* Each appends, for a kernel's "generated.h", DIMS, integrand(x, env), and one of these.
 *
 * axis_limits(axis, x, env, &lower, &upper) reads x[0] to x[axis - 1], in a loop that is unrolled.
 * box_place(x, env) turns a position of analysis/box.h into the variables, and returns the
 * Jacobian, which is 1 unless HAS_JACOBIAN. */
void integral_emit_axis_limits(const struct integral *integral, struct text *out);
void integral_emit_box_place(const struct integral *integral, struct text *out);

/* pool_kernel with `code` for "generated.h", which it frees. */
gpuq_status integral_compile(struct job *job, const char *file, unsigned team, struct text *code,
                             struct kernel **out, gpuq_error *err);

#endif

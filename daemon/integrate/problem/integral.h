/* A checked integral, as every method receives it. */
#ifndef GPUQ_INTEGRATE_PROBLEM_INTEGRAL_H
#define GPUQ_INTEGRATE_PROBLEM_INTEGRAL_H

#include "daemon/engine/pool.h"
#include "daemon/formula/passes/rounding.h"
#include "daemon/integrate/problem/box_args.cuh"
#include "daemon/integrate/problem/request.h"
#include "proto/common/text.h"

enum {
    AXIS_NAME_BYTES = 64,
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
    expr_id as_written[2]; /* the same limits, before constants became parameters */
    double length_error;   /* the share of its length that rounding those to doubles has cost */
    expr_id *breaks;       /* the user's, which depend on parameters alone */
    size_t break_count;
    expr_id *poles; /* of a principal value; they may depend on earlier variables too */
    size_t pole_count;
};

struct shared_constants {
    unsigned count, of_other_parts;
    uint16_t slots[FRAME_MAX_PARAMETERS];
};

struct integral {
    struct expr_graph *graph;
    expr_id integrand;
    expr_id formula; /* the same, before costly constants became parameters */
    /* The integrand's terms, if each is to be integrated too: see method/summands.h. */
    const expr_id *summands;
    unsigned summand_count;
    enum maths_library library;
    struct rounding_bound rounding; /* of the integrand; all zero for a fixed rule */
    bool is_partial;                /* its value is only a step to the one that was asked for */
    bool has_poles;
    double *ended_at; /* where an ending puts the variables that it names; or NULL */
    unsigned dims;
    struct axis *axes;
    expr_id *roots; /* the integrand, then each axis's lower and upper limit */
    double rtol;    /* the request's, with the default filled in */
    double cost;    /* expr_cost of the integrand and limits */

    /* The swept parameters come first, in the request's order. */
    double *parameters;
    unsigned swept_count;
    struct bindings bindings;    /* for launches */
    struct evaluator *evaluator; /* for the host */

    struct formula_names *names;
    /* The parameters that hold constants which other parts of the request have worked out; or NULL.
     * Taking the same for the same value keeps their common subexpressions common. */
    struct shared_constants *constants;
};

/* Is shown a request's names before any formula is read. */
struct names_hook {
    void (*call)(void *context, struct formula_names *names);
    void *context;
};

/* As it was written, but that its constant limits are settled. Its integrand may be complex or a
 * list, so no method can take it: see prepare.h. `is_literal` is for a rule that promises no
 * accuracy. */
gpuq_status integral_read(struct job *job, const struct integrate_request *request, bool is_literal,
                          const struct names_hook *hook, struct integral **out, gpuq_error *err);
void integral_destroy(struct integral *integral);

/* One with another integrand, and with axes, breaks and poles of its own, on the same graph. Free
 * it before the original, and even on a failure. */
gpuq_status integral_copy(const struct integral *original, expr_id integrand, struct integral **out,
                          gpuq_error *err);
void integral_free_copy(struct integral *copy);

/* After a change to the swept parameters. Returns whether all the limits are numbers. */
bool integral_update_limits(struct integral *integral);

/* Sets the roots and the cost from the integrand and the axes. */
void integral_list_roots(struct integral *integral);

/* The part of the error that is a fixed share of the integral of the integrand's size. */
double integral_relative_rounding(const struct integral *integral);

/* The rest of the integrand's rounding, at these variables. */
double integral_cancellation_at(const struct integral *integral, const double *x);

/* A condition that fails only where the integrand is truly zero, or EXPR_NONE if the graph has no
 * room for its nodes. */
gpuq_status integral_may_be_nonzero(const struct integral *integral, expr_id *out, gpuq_error *err);

/* Appends a node of its graph, in the user's names and about so many bytes. */
void integral_describe(const struct integral *integral, expr_id id, size_t most_bytes,
                       struct text *out);

/* Appends a sentence on an inner integral that fails at x, in the integrand or a limit, and returns
 * that failure; or NULL. Without x, it looks at the limits that have no variables. */
const struct inner_failure *integral_blame_inner(const struct integral *integral, const double *x,
                                                 const char *place, struct text *out);

/* For host work that neither reads the graph nor evaluates, in additions: see pacer.h. */
static inline void integral_pace(const struct integral *integral, size_t work)
{
    graph_pace(integral->graph, work);
}

/* Whether the job must end, so that nothing which the host works out from now on will be used. */
static inline bool integral_is_abandoned(const struct integral *integral)
{
    return pacer_has_failed(&integral->graph->pacer);
}

static inline size_t integral_root_count(const struct integral *integral)
{
    return 1 + 2 * (size_t)integral->dims;
}

#endif

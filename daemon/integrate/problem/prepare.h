/* From an integral as it was written to the one that methods are given. */
#ifndef GPUQ_INTEGRATE_PROBLEM_PREPARE_H
#define GPUQ_INTEGRATE_PROBLEM_PREPARE_H

#include "daemon/formula/passes/range_loss.h"
#include "daemon/integrate/problem/integral.h"

/* Whether a limit is a plain number that goes straight into a parameter, and so has no part in the
 * key of a kept request. Gives its value. */
bool integral_limit_is_argument(const struct integrate_request *request, const char *limit,
                                double *value);

/* For a kept request: sets those parameters. */
void integral_set_limit_arguments(struct integral *whole, const struct integrate_request *request);

void integral_set_tolerance(struct integral *integral, const struct integrate_request *request,
                            bool is_literal);

/* Once the parameters are a request's: sets the tolerance, the limits' values and the bindings. */
void integral_take_request(struct integral *integral, const struct integrate_request *request,
                           bool is_literal, bool is_stabilized);

/* The limit on a graph's size is for what the client wrote. The first returns the room that it
 * left, and the second gives that back and returns `status`. */
size_t graph_lift_limit(struct expr_graph *graph);
gpuq_status graph_restore_limit(struct expr_graph *graph, size_t room, gpuq_status status);

/* Gives a limit that is a constant its value and a parameter's slot, and any other NaN. */
gpuq_status integral_settle_limit(struct integral *integral, expr_id *root, double *value,
                                  gpuq_error *err);

/* Rewrites the integrand and the limits in forms that keep more digits, and then does the next. */
gpuq_status integral_stabilize(struct integral *integral, gpuq_error *err);

/* Bounds the integrand's rounding, and then does the next. */
gpuq_status integral_bound_rounding(struct integral *integral, gpuq_error *err);

/* See passes/range_loss.h. Few integrals need it, so it is left to those who do. */
gpuq_status integral_find_range_loss(const struct integral *integral, struct range_loss *out,
                                     gpuq_error *err);

/* Works out what is the same at every point, and sets the bindings, the roots and the cost. */
gpuq_status integral_finish(struct integral *integral, gpuq_error *err);

/* For an integrand that is the sum of others, which are stable and must outlive it. */
gpuq_status integral_sum_jointly(struct integral *integral, const expr_id *summands, unsigned count,
                                 gpuq_error *err);

#endif

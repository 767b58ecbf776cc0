/* The nodes that some roots need, in an order to compute them in. The order depends on the
 * formulas' structure alone, not on how the graph is numbered. Private to this folder.
 *
 * A step is a copy of its node in which operands are step numbers. A loop opens with its EXPR_INDEX
 * step and closes with its own; both have the bounds in b and c, and each has the other in d.
 * Whatever does not depend on a loop's index comes before the loop. */
#ifndef GPUQ_FORMULA_GRAPH_SCHEDULE_H
#define GPUQ_FORMULA_GRAPH_SCHEDULE_H

#include "daemon/formula/graph/graph.h"

struct schedule {
    struct expr_node *steps; /* a reducer is a leaf here, with its node's number in `slot` */
    expr_id count;
    expr_id *step_of; /* by node number; good for the roots */
    double cost;
};

/* False if memory ran out. Release the schedule in either case. */
bool schedule_make(struct schedule *schedule, const struct expr_graph *graph, const expr_id *roots,
                   size_t count);
void schedule_release(struct schedule *schedule);

#endif

/* Long ordinary loops as loops over data, whose turns a team can share out. */
#ifndef GPUQ_INTEGRATE_ADAPTIVE_SPREAD_H
#define GPUQ_INTEGRATE_ADAPTIVE_SPREAD_H

#include "daemon/formula/graph/graph.h"

/* Rewrites the roots, for a kernel with one lane. A sum is then added in another order, which
 * rounds no worse. A root stays as it is if a running sum would be lost, or room is short. */
void spread_long_loops(struct expr_graph *graph, expr_id *roots, size_t count);

#endif

/* An integrand taken apart into terms that can be searched one by one. A narrow peak is easily
 * lost beside a wide one, but not in a term of its own. */
#ifndef GPUQ_INTEGRATE_ANALYSIS_TERMS_H
#define GPUQ_INTEGRATE_ANALYSIS_TERMS_H

#include "daemon/formula/graph/graph.h"

enum {
    MAX_TERMS = 32,
    MAX_INNER_TERMS = 8,
};

struct term {
    /* log |term|, rewritten so that it still has a slope where the term underflows. */
    expr_id log_size;
    /* Where conditions make the term zero, how far they are from being met; or EXPR_NONE. */
    expr_id shortfall;
    expr_id value; /* the term itself, but for its sign */
};

struct terms {
    /* The whole integrand; its terms, if it has several; and then terms that stand inside
     * a function or a denominator, whose sizes say nothing of the integrand's. */
    struct term items[1 + MAX_TERMS + MAX_INNER_TERMS];
    unsigned first_inner, count;
};

/* Adds nodes to the graph. A graph that has no room for them gives no terms, and
 * items[0] is then the integrand itself, which a climb can still follow. */
gpuq_status terms_find(struct expr_graph *graph, expr_id root, struct terms *out, gpuq_error *err);

#endif

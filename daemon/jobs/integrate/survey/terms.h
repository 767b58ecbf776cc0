/* An integrand taken apart into terms that can be searched one by one. A narrow peak is easily
 * lost beside a wide one, but not in a term of its own. */
#ifndef GPUQ_JOBS_INTEGRATE_SURVEY_TERMS_H
#define GPUQ_JOBS_INTEGRATE_SURVEY_TERMS_H

#include "daemon/expr/expr.h"

enum {
    MAX_TERMS = 32
};

struct term {
    /* log |term|, rewritten so that it still has a slope where the term underflows. */
    expr_id log_size;
    /* Where conditions make the term zero, how far they are from being met; or EXPR_NONE. */
    expr_id shortfall;
};

struct terms {
    struct term items[MAX_TERMS + 1]; /* the first is the whole integrand */
    unsigned count;
};

/* Adds nodes to the graph. A graph that has no room for them gives no terms. */
gpuq_status terms_find(struct expr_graph *graph, expr_id root, struct terms *out, gpuq_error *err);

#endif

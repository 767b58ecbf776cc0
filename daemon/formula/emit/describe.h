/* From a graph back to the language, for messages. */
#ifndef GPUQ_FORMULA_EMIT_DESCRIBE_H
#define GPUQ_FORMULA_EMIT_DESCRIBE_H

#include "daemon/formula/graph/graph.h"
#include "proto/common/text.h"

struct inner_failure;

struct leaf_names {
    /* Of a variable or a parameter; NULL if it has none. */
    const char *(*name_of)(const void *context, const struct expr_node *leaf);
    const void *context;
    const double *parameters;
};

/* Appends the node, with "..." for as many of its deepest parts as keep it to about `most_bytes`.
 * Constants appear folded, and definitions substituted. */
void expr_describe(const struct expr_graph *graph, expr_id root, const struct leaf_names *names,
                   size_t most_bytes, struct text *out);

/* Appends a sentence on an inner integral's failure. `place` is such as " at x = 1", or "". */
void expr_describe_failure(const struct expr_graph *graph, const struct inner_failure *failure,
                           const struct leaf_names *names, const char *place, struct text *out);

#endif

/* Where a formula may fail to be smooth or tame, read off its graph. Each feature is a
 * subexpression g and the values of g at which something happens; finding the points that give them
 * is the caller's work. The list errs towards too much: a denominator is listed even if it is never
 * zero. */
#ifndef GPUQ_FORMULA_PASSES_FEATURES_H
#define GPUQ_FORMULA_PASSES_FEATURES_H

#include "daemon/formula/functions/functions.h"
#include "daemon/formula/graph/build.h"

/* A g that has several effects at one place is listed once, with the most severe. */
struct expr_feature {
    expr_id g; /* depends on a variable; in `items`, on no loop's index */
    enum feature_place place;
    enum feature_effect effect;
    uint32_t table; /* for FEATURE_AT_KNOTS */
    expr_id source; /* g, or the high power that it is the logarithm of */
};

enum {
    EXPR_MAX_FEATURES = 256,
    EXPR_MAX_LOOP_FEATURES = 16,
};

struct expr_features {
    size_t count, break_count;                    /* kinks, jumps and singular places come first */
    struct expr_feature items[EXPR_MAX_FEATURES]; /* by place, and then inner ones first */
    /* Some are not listed, as they are in a kept loop, or there was no room for them. */
    bool misses_breaks, misses_steep_arguments, misses_phases;
    bool is_full; /* some of them for want of room */
    /* Some of those: the poles and steep arguments that move with the index of an outermost loop.
     */
    size_t loop_count;
    struct expr_feature in_loops[EXPR_MAX_LOOP_FEATURES];
};

/* Adds to the graph such nodes as a - b for a < b. The zeros of a product, power, quotient or abs
 * are listed as those of its factors. For those of an inner integral, see inner_features.h. */
gpuq_status expr_find_features(struct expr_graph *graph, const expr_id *roots, size_t count,
                               struct expr_features *out, gpuq_error *err);

/* Those that one operation adds to its operands', in no order, and with no zero factored. */
void expr_find_own_features(struct builder *builder, expr_id id, struct expr_features *out);

/* Sets `watched` and `is_unwatched`, from the features of the body that move with the index. */
void expr_watch_integral(struct builder *builder, struct expr_node *integral);

#endif

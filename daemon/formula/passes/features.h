/* Where a formula may fail to be smooth, read off its graph. Each feature is a subexpression g and
 * the values of g at which something happens; finding the points that give them is the caller's
 * work. The list errs towards too much: a denominator is listed even if it is never zero. */
#ifndef GPUQ_FORMULA_PASSES_FEATURES_H
#define GPUQ_FORMULA_PASSES_FEATURES_H

#include "daemon/formula/graph/expr.h"

enum feature_place {
    FEATURE_AT_ZERO,     /* where g is 0, whether it changes sign there or not */
    FEATURE_AT_INTEGERS, /* where g is a whole number */
    FEATURE_AT_KNOTS,    /* where g is one of the xs of env.tables[table] */
    FEATURE_PHASE,       /* no place: the formula oscillates, with period 2 pi in g */
};

/* From mild to severe. A g that has several at one place is listed once, with the last. */
enum feature_effect {
    FEATURE_OSCILLATION, /* goes with FEATURE_PHASE */
    FEATURE_KINK,        /* continuous, with a bounded slope on each side */
    FEATURE_JUMP,
    FEATURE_SINGULAR, /* a pole, an unbounded derivative, or the edge of a domain */
};

struct expr_feature {
    expr_id g; /* depends on a variable, and on no loop's index */
    enum feature_place place;
    enum feature_effect effect;
    uint32_t table;
};

enum {
    EXPR_MAX_FEATURES = 256
};

struct expr_features {
    size_t count;
    struct expr_feature items[EXPR_MAX_FEATURES]; /* inner subexpressions first */
    bool is_cut_short;           /* there are more, or the graph had no room for their g */
    bool has_hidden_breaks;      /* a kept loop has kinks, jumps or singularities, not listed */
    bool has_hidden_oscillation; /* the same for phases */
};

/* Adds to the graph such nodes as a - b for a < b. The zeros of a product, power, quotient or
 * abs are listed as those of its factors. */
gpuq_status expr_find_features(struct expr_graph *graph, expr_id root, struct expr_features *out,
                               gpuq_error *err);

#endif

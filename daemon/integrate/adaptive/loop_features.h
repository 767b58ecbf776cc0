/* The features of a long loop's terms, as formulas in the variables of loop_watch_args.cuh.
 *
 * The first two inputs of a least or greatest are its leader, which is the turn that gives its
 * value, and that value. Its first feature is then a term's margin from it. */
#ifndef GPUQ_INTEGRATE_ADAPTIVE_LOOP_FEATURES_H
#define GPUQ_INTEGRATE_ADAPTIVE_LOOP_FEATURES_H

#include "daemon/formula/graph/build.h"
#include "daemon/formula/passes/features.h"
#include "daemon/integrate/adaptive/loop_watch_args.cuh"

enum {
    MOST_TERM_FEATURES = 64,
};

struct term_features {
    expr_id first_turn, last_turn;
    bool has_leader;
    size_t input_count, constant_count, count;
    expr_id inputs[MOST_TERM_INPUTS];       /* formulas in x */
    expr_id constants[MOST_TERM_CONSTANTS]; /* formulas in the turn, which follow as variables */
    struct expr_feature items[MOST_TERM_FEATURES];    /* breaks and steep arguments, by place */
    struct expr_feature for_host[MOST_TERM_FEATURES]; /* in x, the turn and the leader alone */
    double cost;                                      /* of all the items, once */
};

/* Of a loop that lies in no other. Says whether they are all that it has, and affordable. A failure
 * is left in the builder. */
bool term_features_find(struct builder *builder, expr_id loop, struct term_features *out);

bool term_features_are_equal(const struct term_features *a, const struct term_features *b);

#endif

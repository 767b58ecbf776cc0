/* The values that a node may come very close to, each with a formula for the difference that loses
 * no digits there: exp(x) has the level 1, and the rest expm1(x). */
#ifndef GPUQ_FORMULA_PASSES_LEVELS_H
#define GPUQ_FORMULA_PASSES_LEVELS_H

#include "daemon/formula/passes/linear.h"

enum {
    MOST_LEVELS = 4
};

/* Everywhere the node is at + rest, and the rest is no less accurate than the node less `at`. */
struct level {
    expr_id at, rest;
    bool is_asymptote; /* the node stays that close for good, as tanh does */
};

struct levels {
    unsigned count;
    struct level items[MOST_LEVELS];
};

struct levels levels_find(struct algebra *algebra, expr_id root);

/* `near` while a level's rest is small beside it, and else `plain`, which has the same value. */
expr_id level_choose(struct algebra *algebra, const struct level *level, expr_id near,
                     expr_id plain);

#endif

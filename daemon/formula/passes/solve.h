/* Algebra on a graph that has no kept loops: replacing variables, and solving for one. */
#ifndef GPUQ_FORMULA_PASSES_SOLVE_H
#define GPUQ_FORMULA_PASSES_SOLVE_H

#include "daemon/formula/graph/build.h"

enum {
    EXPR_MAX_ROOTS = 8
};

/* `root` with variable k replaced by values[k], for each k below `count` that is not EXPR_NONE. */
expr_id expr_substitute(struct builder *builder, expr_id root, const expr_id *values,
                        unsigned count);

struct expr_roots {
    unsigned count;
    expr_id items[EXPR_MAX_ROOTS];
    /* What is under their square roots. Where one is negative, zero is taken in its place. */
    unsigned radicand_count;
    expr_id radicands[EXPR_MAX_ROOTS];
    bool may_be_infinite; /* or NaN, although the other variables are finite */
};

/* Finds formulas in the other variables, among which is every value of this one that makes g zero.
 * It undoes sums, products, powers, exp, log, abs, min, max and hypot, and solves quadratics. False
 * if that is not enough. */
bool expr_solve(struct builder *builder, expr_id g, unsigned variable, struct expr_roots *roots);

#endif

/* Algebra on a graph: replacing variables, and solving for one. */
#ifndef GPUQ_FORMULA_PASSES_SOLVE_H
#define GPUQ_FORMULA_PASSES_SOLVE_H

#include "daemon/formula/graph/build.h"

enum {
    EXPR_MAX_ROOTS = 8
};

expr_id expr_variable(struct builder *builder, unsigned slot);

/* Whether a node may depend on a variable, or on the index of a binder around it. */
bool expr_involves(const struct expr_graph *graph, expr_id id, expr_id leaf);

/* The condition under which an EXPR_PICK gives that leaf; EXPR_NONE if it never does. */
expr_id expr_picks(struct builder *builder, const struct expr_node *pick, expr_id leaf);

/* `root` with variable k replaced by values[k], for each k below `count` that is not EXPR_NONE. */
expr_id expr_substitute(struct builder *builder, expr_id root, const expr_id *values,
                        unsigned count);

/* g as terms[0] + terms[1] x + terms[2] x^2 in that variable, where EXPR_NONE is zero. False if it
 * is no such polynomial. */
bool expr_expand_quadratic(struct builder *builder, expr_id g, unsigned variable, expr_id terms[3]);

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

/* The same for g = level, and for a variable or an index. */
bool expr_solve_for(struct builder *builder, expr_id g, expr_id level, expr_id leaf,
                    struct expr_roots *roots);

#endif

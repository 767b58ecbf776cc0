/* The *fronts* of a formula: where it jumps, is singular or has a kink. The derivative of an
 * integral has a term for each that moves with the parameter. Unlike the features that methods
 * watch (features.h), none is ever left out, be it in a loop or free of the variables. */
#ifndef GPUQ_FORMULA_PASSES_DERIVATIVE_FRONTS_H
#define GPUQ_FORMULA_PASSES_DERIVATIVE_FRONTS_H

#include "daemon/formula/functions/functions.h"
#include "daemon/formula/graph/build.h"
#include "daemon/formula/tables/tables.h"

enum front_effect {
    /* Also a pole that may end as one, as in atan(1/x) and x/abs(x). */
    FRONT_JUMPS = 1,
    /* If it moves and nothing follows it, the derivative is right or has no integral. */
    FRONT_IS_SINGULAR = 2,
    FRONT_DIVIDES = 4, /* g is a factor of a denominator */
    FRONT_KINKS = 8,
    FRONT_IS_EDGE = 16, /* of a domain, as under a root, where a square makes a kink */
    FRONT_IS_RIM = 32,  /* where another is parallel to an axis, as a circle is at its widest */
};

enum {
    NO_LOOP = -1
};

struct front {
    expr_id g;
    enum feature_place place;
    unsigned effects;
    uint32_t table;     /* for FEATURE_AT_KNOTS */
    expr_id clear_side; /* the front is not there where this is positive; or EXPR_NONE */
    expr_id source;     /* the call that has a pole there; or EXPR_NONE */
    int loop;           /* the innermost that it lies in, if g uses the index of any */
};

static inline struct front front_of(expr_id g, enum feature_place place, unsigned effects)
{
    return (struct front){g, place, effects, 0, EXPR_NONE, EXPR_NONE, NO_LOOP};
}

struct front_loop {
    expr_id binder;
    int outer;
};

struct fronts {
    struct front *items;
    size_t count, room;
    struct front_loop *loops;
    size_t loop_count;
    bool tests_for_nan;
};

/* What moves with the variable of an inner integral is smoothed by it, and only its walls
 * (derivative_walls.h) are listed. A failure is left in the builder. Release the list in either
 * case. */
void fronts_find(struct builder *builder, const struct expr_table *tables, expr_id root,
                 struct fronts *out);
void fronts_release(struct fronts *fronts);

void fronts_append(struct builder *builder, struct fronts *fronts, struct front front);

/* Adds the zeros of g, in no loop. */
void fronts_add(struct builder *builder, struct fronts *fronts, expr_id g, unsigned effects);

static inline bool front_breaks(const struct front *front)
{
    return front->effects & (FRONT_JUMPS | FRONT_IS_SINGULAR | FRONT_IS_RIM);
}

#endif

/* The real steps of complex arithmetic.
 *
 * NumPy takes a real x for x + 0j, and the signs of the zeros that follow from that decide the side
 * of a branch cut. But terms such as 0*x cost time, are NaN where x overflows, and hide a formula's
 * structure from the analysis. So a *part* keeps them only while it may be zero, and has a *lean*
 * form without them, which is all that anything computes. Its sign is a condition of its own. */
#ifndef GPUQ_FORMULA_LOWER_COMPLEX_PARTS_H
#define GPUQ_FORMULA_LOWER_COMPLEX_PARTS_H

#include "daemon/formula/graph/build.h"

struct part_facts;

/* Set the first group, and leave the rest zero. Any real node is a part, and its own lean form. */
struct complex_parts {
    struct builder *builder;
    const struct evaluator *evaluator; /* NULL if no parameter's value is known */
    bool variables_are_data;           /* which may be zero, and -0, in earnest */

    struct part_facts *facts; /* by node number */
    size_t capacity;
};

void parts_release(struct complex_parts *parts);

/* As build_node, for an operation or a call on parts. */
expr_id part_build(struct complex_parts *parts, struct expr_node node);

expr_id part_lean(const struct complex_parts *parts, expr_id part);

/* Whether it is zero everywhere; and whether it may be, other than at lone points. */
bool part_vanishes(const struct complex_parts *parts, expr_id part);
bool part_may_vanish(struct complex_parts *parts, expr_id part);

/* Whether x^2 + y^2 needs no guard, as it stays in range while an integral's variables are below
 * 1e100. That is so for x - c + 0.01j. Beyond, the integrators weigh what an overflow loses. */
bool parts_keep_range(const struct complex_parts *parts, expr_id x, expr_id y);

/* A condition that holds where it is below zero, or is -0. */
expr_id part_is_negative(struct complex_parts *parts, expr_id part);

/* The same part, which may be zero. Where the condition holds, it has the sign of `model`. */
expr_id part_signed_as(struct complex_parts *parts, expr_id condition, expr_id model, expr_id part);

#endif

/* Interval arithmetic as formulas, so that a kernel can bound a formula over boxes of its own.
 *
 * Unlike those of eval/interval.h, the ends are not rounded outward, and a function whose shape is
 * not one of the common ones is bounded by its range. An end that is NaN says nothing. */
#ifndef GPUQ_FORMULA_PASSES_ENCLOSURE_H
#define GPUQ_FORMULA_PASSES_ENCLOSURE_H

#include "daemon/formula/graph/build.h"

/* Both are one node if the value is the same all over the box. */
struct bounds {
    expr_id lower, upper;
};

#define NO_BOUNDS ((struct bounds){EXPR_NONE, EXPR_NONE})

/* A node is bounded as if it were another, of the same value. */
struct stand_in {
    expr_id node, formula;
};

/* Set the first group, and leave the rest zero. A failure is left in the builder. */
struct enclosure {
    struct builder *builder;
    const struct bounds *variables; /* of each that has no stand-in */
    const struct stand_in *stand_ins;
    size_t stand_in_count;

    struct enclosed_node *nodes; /* by node number */
    size_t room;
};

void enclosure_release(struct enclosure *enclosure);

/* Whether it has a rule for each operation on the variables, and there are so many at most. */
gpuq_status enclosure_takes(const struct expr_graph *graph, const expr_id *roots, size_t count,
                            size_t most_operations, bool *out, gpuq_error *err);

/* Its stand-in, or else itself. */
expr_id enclosure_resolve(const struct enclosure *enclosure, expr_id id);

/* Of the node's values. An argument is first clipped to its function's domain. */
struct bounds enclosure_of(struct enclosure *enclosure, expr_id id);

/* Of their sizes. */
struct bounds enclosure_sizes(struct enclosure *enclosure, expr_id id);

/* Of the logarithms of their sizes, which hold beyond the range of doubles too. */
struct bounds enclosure_logs(struct enclosure *enclosure, expr_id id);

/* As a condition: 1 and 1 where it surely holds, and 0 and 0 where it surely does not. */
struct bounds enclosure_truth(struct enclosure *enclosure, expr_id id);

/* The logarithm of a product, from those of its factors. One that is zero decides. */
expr_id build_log_of_product(struct builder *builder, expr_id log_a, expr_id log_b);

/* As build_sum_over, but that it takes EXPR_NONE and then gives that. */
expr_id build_largest_over(struct builder *builder, struct expr_node loop, expr_id body);

#endif

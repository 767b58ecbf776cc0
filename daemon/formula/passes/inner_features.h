/* The features that an inner integral has, as a function of what lies outside it.
 *
 * A kink, pole or peak of the body that merely moves along the range is integrated away. It shows
 * where it passes a limit, meets another, or is born: so at the *critical places* of the index,
 * which are the limits, and where a break, or something squared in a feature, is zero. */
#ifndef GPUQ_FORMULA_PASSES_INNER_FEATURES_H
#define GPUQ_FORMULA_PASSES_INNER_FEATURES_H

#include "daemon/formula/passes/features.h"

/* Calls `add` with each of the body's features as it is at each critical place. A g of EXPR_NONE
 * stands for one that there was no room for. */
void integral_pass_on_features(struct builder *builder, const struct expr_node *integral,
                               const struct expr_features *of_body,
                               void (*add)(void *context, struct expr_feature feature),
                               void *context);

/* Whether g is a *damper*: a polynomial in the index, whose exp is a factor of the whole body. */
bool integral_is_damped_by(const struct expr_graph *graph, const struct expr_node *integral,
                           expr_id g);

#endif

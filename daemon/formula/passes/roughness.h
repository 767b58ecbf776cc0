/* How much of a formula a rule's nodes could miss in a box, as formulas of the box.
 *
 * An operation is *tame* in a box if the bounds on its features show that it has no kink, jump or
 * pole there, and makes nothing narrow. One that is not tame counts as a constant and a *rough*
 * rest, as large as its bounds are wide. The operations that use it carry that on, by the bounds on
 * their slopes. So the formula is a tame one and a rest of known size. */
#ifndef GPUQ_FORMULA_PASSES_ROUGHNESS_H
#define GPUQ_FORMULA_PASSES_ROUGHNESS_H

#include "daemon/formula/passes/enclosure.h"
#include "daemon/formula/passes/features.h"

struct roughness_terms {
    expr_id span; /* how far a phase, or the argument of exp and its kin, may move in a tame box */
    /* The operations whose breaks lie on the faces of every box, and the log of the share of a box
     * that rounding may put on the wrong side of a face. */
    const expr_id *cut;
    size_t cut_count;
    expr_id log_blur;
};

/* The values of rough_part.undefined. */
enum {
    SURELY_DEFINED,
    DEFINED_IF_NODES_ARE, /* the edge of a domain is a face, and the box may lie beyond it */
    MAYBE_UNDEFINED,
};

struct rough_part {
    expr_id log_rough; /* of a bound on the rest; NaN says nothing */
    expr_id undefined;
    /* Changes with the sides along which the features that are not tame move. */
    expr_id spread;
    /* The log of the product of all its poles' sizes. Towards a face that grows as fast as any of
     * them, however faint. */
    expr_id log_poles;
};

/* Whether a break does no harm on a face, as a pole would. */
bool break_can_be_cut(const struct expr_graph *graph, expr_id operation,
                      const struct expr_feature *feature);

/* A failure is left in the enclosure's builder. */
struct rough_part expr_find_roughness(struct enclosure *enclosure,
                                      const struct roughness_terms *terms, expr_id root);

#endif

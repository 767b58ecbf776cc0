/* Why the integrand is not finite at a node, and whether that matters. */
#ifndef GPUQ_INTEGRATE_CUBATURE_NONFINITE_H
#define GPUQ_INTEGRATE_CUBATURE_NONFINITE_H

#include "daemon/integrate/analysis/box.h"
#include "daemon/integrate/cubature/cubature_layout.cuh"

enum nonfinite_kind {
    NONFINITE_ISOLATED,  /* all round it the integrand is finite, as beside 0/0 on a diagonal */
    NONFINITE_HARMLESS,  /* overflow in a tail that has died away, or rounding at a domain's edge */
    NONFINITE_OVERFLOW,  /* it has a value there that matters, but doubles cannot reach it */
    NONFINITE_UNDEFINED, /* it has none */
};

struct nonfinite {
    enum nonfinite_kind kind;
    double x[CUBATURE_MAX_DIMS]; /* the variables at the node */
};

struct nonfinite_setting {
    const struct box *box;
    double anchor[CUBATURE_MAX_DIMS]; /* a position where the integrand should be finite */
    double negligible;                /* a mass that does not matter */
};

/* The sides of the node's region are marked with it. */
gpuq_status nonfinite_examine(const struct nonfinite_setting *setting, const struct side *sides,
                              struct nonfinite *nonfinite, gpuq_error *err);

/* Looks briefly, by intervals, for an undefined part too small for a node to fall in. The kind is
 * NONFINITE_UNDEFINED if it finds one. */
gpuq_status nonfinite_search(const struct nonfinite_setting *setting, struct nonfinite *nonfinite,
                             gpuq_error *err);

#endif

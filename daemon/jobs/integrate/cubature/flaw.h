/* Why the integrand is not finite at a node, and whether that matters. */
#ifndef GPUQ_JOBS_INTEGRATE_CUBATURE_FLAW_H
#define GPUQ_JOBS_INTEGRATE_CUBATURE_FLAW_H

#include "daemon/jobs/integrate/survey/box.h"
#include "daemon/kernels/cubature_layout.h"

enum flaw_kind {
    FLAW_ISOLATED,  /* all round it the integrand is finite, as beside 0/0 on a diagonal */
    FLAW_HARMLESS,  /* overflow in a tail that has died away, or rounding at a domain's edge */
    FLAW_OVERFLOW,  /* it has a value there that matters, but doubles cannot reach it */
    FLAW_UNDEFINED, /* it has none */
};

struct flaw {
    enum flaw_kind kind;
    double x[CUBATURE_MAX_DIMS]; /* the variables at the node */
};

struct flaw_setting {
    const struct box *box;
    double anchor[CUBATURE_MAX_DIMS]; /* a position where the integrand should be finite */
    double negligible;                /* a mass that does not matter */
};

/* The sides of the node's region are marked with it. */
gpuq_status flaw_examine(const struct flaw_setting *setting, const struct side *sides,
                         struct flaw *flaw, gpuq_error *err);

/* Looks briefly, by intervals, for an undefined part too small for a node to fall in. The kind is
 * FLAW_UNDEFINED if it finds one. */
gpuq_status flaw_search(const struct flaw_setting *setting, struct flaw *flaw, gpuq_error *err);

#endif

/* Why the integrand is not finite at a node, and whether that matters. */
#ifndef GPUQ_JOBS_INTEGRATE_CUBATURE_FLAW_H
#define GPUQ_JOBS_INTEGRATE_CUBATURE_FLAW_H

#include "daemon/jobs/integrate/survey/box.h"
#include "daemon/kernels/cubature_layout.h"

enum flaw_kind {
    FLAW_ISOLATED,  /* all round it the integrand is finite, as beside 0/0 on a diagonal */
    FLAW_HARMLESS,  /* a step overflows where the integrand has already died away */
    FLAW_OVERFLOW,  /* it has a value there that matters, but doubles cannot reach it */
    FLAW_UNDEFINED, /* it has none */
};

struct flaw {
    enum flaw_kind kind;
    double x[CUBATURE_MAX_DIMS]; /* the variables at the node */
};

/* `region` is marked with the node. `anchor` is a position where the integrand should be finite,
 * and a mass under `negligible` does not matter. */
gpuq_status flaw_examine(const struct box *box, const struct any_region *region,
                         const double *anchor, double negligible, struct flaw *flaw,
                         gpuq_error *err);

#endif

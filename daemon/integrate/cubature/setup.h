/* All that cubature works out from the formula, on the host, before its first round. */
#ifndef GPUQ_INTEGRATE_CUBATURE_SETUP_H
#define GPUQ_INTEGRATE_CUBATURE_SETUP_H

#include "daemon/integrate/cubature/nonfinite.h"
#include "daemon/integrate/cubature/partition.h"
#include "daemon/integrate/cubature/straighten.h"
#include "daemon/integrate/methods.h"

struct setup {
    struct straightened *straightened; /* or NULL */
    struct box *box;                   /* of the straightened integral, if there is one */
    struct survey *survey;             /* with its peaks in that box */

    /* If the integrand is found to be undefined somewhere, or the survey to be zero everywhere,
     * the rest is left empty. */
    struct nonfinite nonfinite;

    struct partition first;
    struct rule_choice rules;
    struct cubature_rule_args rule;
};

/* Call setup_release even if it fails. goal->max_evaluations must be set. */
gpuq_status setup_prepare(struct integral *integral, const struct goal *goal, struct setup *setup,
                          gpuq_error *err);
void setup_release(struct setup *setup);

struct nonfinite_setting setup_nonfinite_setting(const struct setup *setup, double negligible);

/* From the variables of setup->box to the user's, in place. */
void setup_restore(const struct setup *setup, double *x);

#endif

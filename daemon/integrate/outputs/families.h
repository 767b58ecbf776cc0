/* The components of a long vector, gathered into families that differ in their numbers alone. A
 * family has one formula, in which those are parameters, and so needs one kernel and not hundreds.
 */
#ifndef GPUQ_INTEGRATE_OUTPUTS_FAMILIES_H
#define GPUQ_INTEGRATE_OUTPUTS_FAMILIES_H

#include "daemon/integrate/problem/integral.h"

/* Its members are integrated `width` at a time, each in a lane with parameters of its own. */
struct family {
    size_t member_count, width;
    uint32_t *members; /* their numbers among the components */
    expr_id *formulas; /* of each lane; real or complex */
    size_t column_count;
    double *numbers;     /* by column, and then by member */
    uint32_t first_slot; /* of the parameters: by lane, and then by column */
};

struct families {
    size_t count;
    struct family *of; /* those that have no like form one, with a lane for each and no columns */
};

/* Release them even on a failure. */
gpuq_status families_find(const struct integral *whole, const expr_id *components, size_t count,
                          struct families *out, gpuq_error *err);
void families_release(struct families *families);

/* Gives the lanes to the members from `first` on. Spare lanes repeat the last. */
void family_load(const struct family *family, size_t first, double *parameters);

#endif

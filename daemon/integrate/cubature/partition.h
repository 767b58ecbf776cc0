/* The regions that cubature starts from: the box, divided at the cuts and round the peaks. */
#ifndef GPUQ_INTEGRATE_CUBATURE_PARTITION_H
#define GPUQ_INTEGRATE_CUBATURE_PARTITION_H

#include "daemon/integrate/cubature/cuts.h"
#include "daemon/integrate/cubature/regions.h"

struct partition {
    struct region_list list; /* the caller frees list.data */
    uint64_t evaluations;    /* that its first round takes */
    bool is_coarsened;       /* cuts or peaks were left out, to keep to the budget */
};

enum {
    REGION_WORK = 64 /* of a look at a cell or a region, in additions */
};

/* Every pass of the host over a list goes through here, and so lets other jobs run. */
static inline struct region *box_region_at(const struct box *box, struct region_list list, size_t i)
{
    integral_pace(box->integral, REGION_WORK);
    return REGION_AT(list.data, REGION_BYTES(box->dims, list.summands), i);
}

gpuq_status partition_create(const struct box *box, const struct cuts *cuts,
                             const struct survey *survey, double rtol, uint64_t max_evaluations,
                             struct partition *partition, gpuq_error *err);

#endif

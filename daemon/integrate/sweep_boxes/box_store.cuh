/* The generated code of boxes.cu, and where a team keeps its boxes.
 *
 * box_layout gives each axis's limits and CUTS cuts, of which some may be NaN. The other functions
 * take the variables of cells.h: box_integrand gives the integrand times the Jacobian; box_doubts,
 * the absolute part of its rounding and whether it may lose range; and box_range_loss, by how much.
 * box_bounds takes the lower ends of a box where the integral's own variables were, and the upper
 * for the positions. */
#ifndef GPUQ_INTEGRATE_SWEEP_BOXES_BOX_STORE_CUH
#define GPUQ_INTEGRATE_SWEEP_BOXES_BOX_STORE_CUH

#include "daemon/device/doubles.cuh"
#include "daemon/integrate/sweep_boxes/boxes_args.cuh"

// clang-format off
#define GENERATED(X)                                                                               \
    X(SETTING, DIMS) X(SETTING, CUTS) X(SETTING, SWEPT) X(SETTING, HAS_DOUBTS)                     \
    X(FUNCTION, box_layout) X(FUNCTION, box_integrand) X(FUNCTION, box_doubts)                     \
    X(FUNCTION, box_range_loss) X(FUNCTION, box_bounds)
// clang-format on
#include "generated.h"

#include "daemon/formula/functions/exponential.cuh"

#if INTERPRETED
#define FOR_AXES(k)                                                                                \
    NO_UNROLL                                                                                      \
    for (int k = 0; k < DIMS; k++)
#else
#define FOR_AXES(k)                                                                                \
    UNROLL                                                                                         \
    for (int k = 0; k < DIMS; k++)
#endif

#define ROOM_FOR_AXES ROOM(DIMS, BOX_MOST_DIMS)
#define ROOM_FOR_VARIABLES ROOM(3 * DIMS + BOUNDS_ARGUMENTS, 3 * BOX_MOST_DIMS + BOUNDS_ARGUMENTS)

#define BOX_EPSILON 0x1p-52
#define BOX_TINY 0x1p-1022

DEVICE struct live_box *box_in(struct box_team *team, u32 slot)
{
    return (struct live_box *)((char *)(team + 1) + slot * live_box_bytes(DIMS));
}

DEVICE double *lowers_of(struct live_box *box)
{
    return (double *)(box + 1);
}

DEVICE double *uppers_of(struct live_box *box)
{
    return lowers_of(box) + DIMS;
}

/* The lower limit, the upper, and the cuts. */
DEVICE double *layout_of(struct box_team *team, int axis)
{
    return (double *)box_in(team, BOX_MOST_LIVE) + axis * (2 + CUTS);
}

/* The boxes that the last round made. */
DEVICE u32 fresh_slot(const struct box_team *team, u32 number)
{
    return team->slots[team->live - team->fresh + number];
}

#endif

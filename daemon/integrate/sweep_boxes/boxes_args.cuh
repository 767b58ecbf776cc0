/* What the host and boxes.cu share. */
#ifndef GPUQ_INTEGRATE_SWEEP_BOXES_BOXES_ARGS_CUH
#define GPUQ_INTEGRATE_SWEEP_BOXES_BOXES_ARGS_CUH

#include "daemon/device/frame.cuh"

enum {
    BOX_TEAM = 32, /* on CUDA */
    BOX_MOST_DIMS = 8,
    BOX_MOST_CUTS = 12, /* on an axis */
    BOX_MOST_NODES = 16,
    BOX_MOST_LIVE = 192,
    BOX_MOST_SPLITS = 16, /* in a round */
    BOX_TRIALS_AT_ONCE = 64,
};

/* frame->input: a Gauss rule on [0, 1]. Times its weight, each null value is a node's part in the
 * coefficient of one of the two highest orthonormal polynomials. */
struct box_node {
    double place, weight, nulls[2];
};

struct box_args {
    u32 nodes, lines; /* along a side; and of those along the last axis, in a box */
    u32 node_divider; /* 2^32 / nodes, rounded up */
    u32 most_rules;   /* for a tile */
    double rounding_share;
    double rule_work, trial_work, most_work; /* in additions */
};

/* A tile's input, which the item's swept values follow. The part is what is left of the whole box
 * by `depth` splits, across the axes in turn, of which the bits of `path` pick the sides. */
struct box_order {
    double rtol, atol;
    u32 depth, path;
};

enum box_ending {
    BOX_NOT_REACHED,
    BOX_FINISHED, /* which need not be within the tolerance, if the estimate has fallen */
    BOX_OUT_OF_WORK,
    BOX_HOPELESS,
};

/* A tile's output. Out of work, the sums are over what has been sampled. */
struct box_report {
    double value, size, error;
    double rounding; /* beside the error */
    u32 ending, rules;
};

/* What the generated function box_bounds takes after three values for each axis, and gives. */
enum {
    BOUNDS_SPAN,
    BOUNDS_LOG_BLUR,
    BOUNDS_ARGUMENTS,
};

enum {
    BOUND_LOG_MOST,
    BOUND_LOG_ROUGH,
    BOUND_UNDEFINED,
    BOUND_SPREAD,
    BOUND_LOG_POLES,
    BOUND_RESULTS,
};

/* The bounds on a box are tried as it is; moved in from its faces in three ways; and then for both
 * its halves across each axis. */
enum {
    TRIAL_AS_IT_IS,
    TRIAL_OFF_FACES,    /* but for those at zero */
    TRIAL_OFF_ALL,      /* those too */
    TRIAL_WELL_OFF_ALL, /* further, where doubles are coarse */
    TRIAL_HALVES,
};

struct box_trial {
    double log_most, log_rough; /* of masses */
    double log_poles, spread, undefined;
};

/* Its sides follow it: the lower ends, and then the upper. */
struct live_box {
    double value, size, error, rounding;
    double urgency; /* its error, but for what is only there to make the bound sure */
    double cut;     /* where to split it */
    float power;    /* of the pole at a face that is not at zero */
    short axis;     /* across which; -1 if it cannot be */
    short wants_rule;
};

struct box_sums {
    double value, size, error, rounding;
};

/* A team's scratch. The boxes, the axes' limits and cuts, and the swept values follow it. */
struct box_team {
    struct box_sums retired;
    double work, negligible;
    u32 live, fresh, retired_count, rules, ending;
    /* The live boxes, the newest last, and then the free ones. */
    unsigned char slots[BOX_MOST_LIVE], moved[BOX_MOST_LIVE];
    unsigned char sampled[2 * BOX_MOST_SPLITS];
    struct box_trial trials[BOX_TRIALS_AT_ONCE];
};

SHARED_FUNCTION u32 live_box_bytes(u32 dims)
{
    return (u32)(sizeof(struct live_box) + 2 * dims * sizeof(double));
}

SHARED_FUNCTION u32 box_team_bytes(u32 dims, u32 cuts, u32 swept)
{
    return (u32)(sizeof(struct box_team) + BOX_MOST_LIVE * live_box_bytes(dims) +
                 (dims * (2 + cuts) + swept) * sizeof(double));
}

#endif

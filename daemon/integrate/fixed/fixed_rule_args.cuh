/* What fixed_rule.cu and its host side share. */
#ifndef GPUQ_INTEGRATE_FIXED_FIXED_RULE_ARGS_CUH
#define GPUQ_INTEGRATE_FIXED_FIXED_RULE_ARGS_CUH

#include "daemon/device/frame.cuh"

#define RULE_MIDPOINT 1
#define RULE_TRAPEZOID 2
#define RULE_SIMPSON 3
#define RULE_GAUSS 4

enum {
    FIXED_RULE_MAX_RUN = 128,
    /* Terms are scaled down by this power of two, so that a run's sum cannot overflow. */
    FIXED_RULE_HEADROOM_BITS = 8,
};

/* frame->words: the exact sum, then the complement of the first point of the first run whose sum is
 * not finite. */
enum {
    FIXED_RULE_FIRST_BAD_RUN = EXACT_WORDS,
    FIXED_RULE_WORDS
};

struct gauss_node {
    double place, weight; /* within a panel of width 1 */
};

/* Whole numbers below 2^52 are kept as doubles, which every lane can work with. */
struct fixed_rule_args {
    u64 points;       /* over all axes */
    u64 first_probed; /* with PROBE, the point of tile 0 */
    int run;          /* the points that a lane adds in order */
    double nodes;     /* on one axis */
    double intervals; /* on one axis; Gauss's panels */

    double simpson_end; /* the 3/8 rule covers what follows this node */

    /* frame->input is the rule of panel_nodes nodes, then that of one more. */
    double panel_nodes;
    double long_panels; /* the first panels have the extra node */
};

#endif

/* What loop_watch.cu takes and gives. */
#ifndef GPUQ_INTEGRATE_ADAPTIVE_LOOP_WATCH_ARGS_CUH
#define GPUQ_INTEGRATE_ADAPTIVE_LOOP_WATCH_ARGS_CUH

#include "daemon/quadrature/panel.cuh"

/* The variables of a term's features. */
enum {
    TERM_X,
    TERM_TURN,
    TERM_INPUTS, /* and on: see loop_features.h */
};

enum {
    MOST_TERM_INPUTS = 32,
    MOST_TERM_CONSTANTS = 16,
};

/* A tile's input. A row of RULE_SLOTS values follows for x, and then one for each input. */
struct turns_order {
    double lower, upper;
    double first_turn, turns;
};

struct turns_report {
    u32 dips, steeps;
    u32 crossing_turns;
    /* For each gap, one more than the last of the tile's turns that crosses there; or 0. */
    u32 witnesses[RULE_SAMPLES];
};

#endif

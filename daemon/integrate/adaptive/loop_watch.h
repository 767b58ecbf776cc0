/* Watching the terms of loops that are too long to unroll, by the kernel loop_watch.cu. */
#ifndef GPUQ_INTEGRATE_ADAPTIVE_LOOP_WATCH_H
#define GPUQ_INTEGRATE_ADAPTIVE_LOOP_WATCH_H

#include "daemon/integrate/adaptive/memo.h"
#include "daemon/integrate/adaptive/mesh.h"
#include "daemon/integrate/adaptive/points.h"

enum {
    MOST_LOOP_WATCHES = 8 /* each is a kernel to compile */
};

/* Those of one integrand. */
struct watched_loops {
    bool suffice; /* with them, every kink, pole and peak would show; if not, there are none */
    size_t count;
    struct loop_watch *of[MOST_LOOP_WATCHES];
};

/* Those of all the parts. Loops with the same turns and features have one watch. */
struct loop_watches {
    size_t count;
    struct loop_watch *of[MOST_LOOP_WATCHES];
    struct memo sightings;
};

gpuq_status loop_watches_add(struct loop_watches *watches, const struct analysis *analysis,
                             struct watched_loops *out, gpuq_error *err);
void loop_watches_release(struct loop_watches *watches);

/* Adds to the events of the fresh plain panels. */
gpuq_status loops_watch_fresh(struct mesh *mesh, const struct watched_loops *loops,
                              gpuq_error *err);

/* Finds where some turn's break crosses its level between that sample and the one before. */
bool loops_find_crossing(const struct mesh *mesh, const struct watched_loops *loops,
                         const struct panel *panel, int sample, struct watched_crossing *out);

#endif

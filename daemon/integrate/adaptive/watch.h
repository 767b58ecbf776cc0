/* The subexpressions that kernels watch as they sample (see panel_watch.cuh): choosing them,
 * generating their code, and on the host, finding the exact places that a kernel has bracketed. */
#ifndef GPUQ_INTEGRATE_ADAPTIVE_WATCH_H
#define GPUQ_INTEGRATE_ADAPTIVE_WATCH_H

#include "daemon/formula/eval/precise.h"
#include "daemon/integrate/integral.h"

enum {
    MAX_WATCHED = 256
};

/* In the order of the kernel's runs. */
enum watch_kind {
    WATCH_ZERO,
    WATCH_STAIR,
    WATCH_GATE,
    WATCH_WAVE,
    WATCH_KINDS
};

struct watched {
    expr_id g;
    enum watch_kind kind;
    bool may_jump;  /* the integrand may, where g crosses its level */
    bool has_table; /* the stairs are the knots of env.tables[table] */
    uint32_t table;
    bool is_steady; /* nothing periodic goes into g */
    struct expr_program *program;
    struct precise *precise;
};

struct watch {
    const struct integral *integral;
    struct watched *items; /* by kind, and within a kind inner subexpressions first */
    size_t count;
    size_t counts[WATCH_KINDS];
    bool misses_features; /* the formula has kinks, poles or peaks that are not watched */
    bool misses_waves;
};

/* Adds nodes to the graph. Call watch_free even if it fails. */
gpuq_status watch_create(struct integral *integral, struct watch *watch, gpuq_error *err);
void watch_free(struct watch *watch);

/* Appends all that panel_watch.cuh needs from "generated.h", and for WATCHED_LEVELS zeros and
 * stairs alone, watched_levels(x, env, out). */
void watch_emit(const struct watch *watch, struct text *out);

double watch_value(const struct watch *watch, const struct watched *watched, double x);

/* Finds a point in [lower, upper] at which a zero or stair crosses its level, to the last bit.
 * Returns it, or NULL if each is on one side at both ends. */
const struct watched *watch_find_crossing(const struct watch *watch, double lower, double upper,
                                          double *point);

/* How far beyond `point` the crossing really lies, for the rounding in g and in the point. */
double watch_crossing_remainder(const struct watch *watch, const struct watched *watched,
                                double point);

/* Finds where a zero or stair that is nearest its level at x[1] turns between x[0] and x[2]. */
bool watch_find_turn(const struct watch *watch, const double x[3], double *point);

#endif

/* A panel: one stretch of one variable under one Gauss-Kronrod rule. This is what host code and
 * kernels share of it: where its samples lie, what they show, and how far that can be trusted.
 * Its factors of safety are tuned; the rest of its constants follow from doubles or the rule. */
#ifndef GPUQ_QUADRATURE_PANEL_CUH
#define GPUQ_QUADRATURE_PANEL_CUH

#include "daemon/device/doubles.cuh"
#include "daemon/quadrature/panel_rule.cuh"
#include "daemon/quadrature/rounding.cuh"

#define PANEL_EPSILON 0x1p-52
#define PANEL_NEAREST 0x1p-1000 /* to zero, where an end at zero is sampled */
#define PANEL_END_GAP 0.0022    /* the share of a panel between an end and the nearest node */
/* Derived. In log x, for what may follow a cut-off: enough for a tail that falls as x^-1.001. */
#define PANEL_UNSEEN_SPAN 1e4
/* The same where it cancels to zero short of PANEL_FAR, and so has been falling fast. Tuned. */
#define PANEL_CANCELLED_SPAN 4.0
#define PANEL_FAR 1e6 /* from here on, a zero in a tail may come from underflow; tuned */

/* A window that falls smoothly from 1 at `from` to 0 at `to`. There is none if they are equal. */
struct fade {
    double from, to;
};

/* No panel has zero inside it. An empty one pads a tile. */
struct panel_order {
    double lower, upper;
    struct fade fade;
};

/* Where each run of watched values begins, after the zeros: see panel_watch.cuh. */
struct watch_layout {
    int first_stair, first_gate, first_wave, count;
};

/* Signs that something lies between the samples. Bit i of each stands for sample i. */
struct panel_events {
    u32 crossings;  /* a kink, jump or singularity lies between it and the one before */
    u32 dips;       /* one could lie beside it, or a near miss of one */
    u32 steeps;     /* the argument of exp or its kin moves too fast there to show a peak */
    u32 waves;      /* a phase does the same */
    u32 non_finite; /* the integrand was not finite, and counted as zero */
    u32 undefined;  /* and no overflow explains that */
    u32 cancelled;  /* it was zero from there outward, and no overflow or watcher explains that */
};

/* All in the units of the integral. */
struct panel_report {
    double value;
    double faded;     /* the same under the order's window */
    double magnitude; /* the integral of the absolute value */
    double residual;  /* the size of the two null rules */
    double variation; /* the sum of the steps from node to node */
    double rounding;  /* the most residual that rounding could cause */
    double cliff;     /* what may be lost where the limits of doubles cut the integrand off */
    double slack;     /* how far an end may differ from its edge for being sampled inside */
    double edge[2];   /* the lower and upper end as the nodes predict them */
    double end[2];    /* and as sampled; NaN if the sample means nothing */
    struct panel_events events;
};

enum {
    PANEL_ENDS = 1 | 1 << RULE_LAST,
    PANEL_NODES = (1 << RULE_LAST) - 2,
};

/* The samples of such a panel are spread evenly in log |x|, which makes powers of x smooth. */
SHARED_FUNCTION int panel_is_geometric(double lower, double upper)
{
    return (lower > 0 && upper > 4 * lower) || (upper < 0 && lower < 4 * upper);
}

/* Too narrow for distinct nodes. */
SHARED_FUNCTION int panel_is_tiny(double lower, double upper)
{
    return upper - lower <= 0x1p-44 * double_abs(lower) || upper - lower < 0x1p-1040;
}

/* An end is sampled this far inside, which puts it on the panel's own side of a jump. */
SHARED_FUNCTION double panel_nudge(double end, double width)
{
    double nudge = (end != 0 ? double_abs(end) : width) * 0x1p-47;
    if (end == 0 && nudge > PANEL_NEAREST)
        nudge = PANEL_NEAREST;
    return nudge < width * 0x1p-10 ? nudge : width * 0x1p-10;
}

#define LEVEL_PHASE 150.0 /* over a window; derived: that leaves exp(-(150/24)^2) = 1e-17 */

/* At a frequency w this leaves exp(-(w (to - from) / 24)^2) of an oscillation. */
SHARED_FUNCTION double fade_weight(struct fade fade, double x)
{
    double along = 12 * ((x - fade.from) / (fade.to - fade.from)) - 6;
#ifdef __CUDACC__
    return erfc(along) / 2;
#else
    return __builtin_erfc(along) / 2;
#endif
}

/* `blur` is the rounding of the samples' places and `nudge` the larger of the ends' nudges, both as
 * shares of the panel. */
SHARED_FUNCTION void panel_set_margins(struct panel_report *report, double blur, double nudge)
{
    report->rounding = 8 * PANEL_EPSILON * report->magnitude + blur * report->variation;
    report->slack = 16 * nudge * report->variation;
}

SHARED_FUNCTION int panel_knows_end(const struct panel_report *report, int side)
{
    return report->end[side] == report->end[side];
}

SHARED_FUNCTION double panel_mismatch(const struct panel_report *report, int side)
{
    double mismatch = double_abs(report->end[side] - report->edge[side]) - report->slack;
    return mismatch > 0 ? mismatch : 0;
}

/* The fault lies at this end, rather than all along the panel. */
SHARED_FUNCTION int panel_end_is_rough(const struct panel_report *report, int side)
{
    return panel_mismatch(report, side) > 20 * (report->residual + report->rounding) ||
           (report->events.dips >> (side * RULE_LAST) & 1);
}

SHARED_FUNCTION int panel_end_is_unbounded(const struct panel_report *report, int side)
{
    return double_abs(report->end[side]) > 1e3 * double_abs(report->edge[side]);
}

/* Samples alone cannot bound the error of such a panel. */
SHARED_FUNCTION int panel_may_hide(const struct panel_report *report)
{
    return (report->events.crossings | report->events.dips | report->events.steeps) != 0;
}

/* The null rules measure the error of the Gauss rule, and none of the Kronrod rule's lead over it
 * is counted on. Until they have fallen well below the integrand's own steps, they can be low. */
SHARED_FUNCTION double panel_error(const struct panel_report *report)
{
    double error = report->residual;
    if (error > 1e-6 * report->variation && error > report->rounding)
        error *= panel_knows_end(report, 0) && panel_knows_end(report, 1) ? 4 : 32;
    if (report->events.waves && error < report->variation)
        error = report->variation;
    double ends = panel_mismatch(report, 0) + panel_mismatch(report, 1);
    return error + PANEL_END_GAP * ends + report->cliff;
}

/* The scatter that rounding gives a panel's value, to be added in quadrature. The null rules
 * measure it where it is all their residual, but are too few to be believed when they are low. */
SHARED_FUNCTION double panel_noise(const struct panel_report *report, double error, int is_noisy)
{
    return is_noisy && error > report->rounding / 8 ? error : report->rounding / 8;
}

#endif

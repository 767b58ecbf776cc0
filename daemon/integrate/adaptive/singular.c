/* Singular points and infinite ends. Both are powers of a distance, or nearly, and so are smooth in
 * its logarithm. Panels follow that as far as doubles reach. What is left then, the cap, is mostly
 * nothing; where it is not, as for x^-0.99 or 1 / (x log^2 x), it is extrapolated. */
#include "daemon/integrate/adaptive/tail.h"
#include "daemon/integrate/analysis/divergence.h"

#include <float.h>

enum {
    PROBE_OCTAVES = 64,
    CAP_LEVELS = 12,
    MAX_RUNGS = 32,
};

/* Tuned: the relative errors at which equal steps suffice, and at which growing ones are believed.
 */
#define EQUAL_STEPS_ERROR 1e-9
#define GROWING_STEPS_ERROR 1e-6
#define LOG_REACH 11000.0L /* about as far as long doubles go */
#define FAST_DECAY 0.08    /* derived: at this rate in log x, 1000 octaves leave under 1e-24 */

/* A cap keeps its start in `lower`, and in `upper` the way it runs in log x: 1 or -1. */
static long double cap_offset(const struct panel *cap, long double depth)
{
    return cap->lower * expl(cap->upper * depth);
}

/* The integrand times the distance, which is the mass of one unit of log x; 0 if it is not known.
 */
static long double cap_density(struct mesh *mesh, const struct panel *cap, long double depth)
{
    long double offset = cap_offset(cap, depth);
    struct wide_value f = mesh_evaluate(mesh, cap->origin, offset, cap->upper < 0);
    return isfinite(f.value) && !f.is_lost ? f.value * fabsl(offset) : 0;
}

static long double decay_rate(struct mesh *mesh, const struct panel *cap, long double density)
{
    long double depth = PROBE_OCTAVES * M_LN2l;
    return fminl(logl(fabsl(density / cap_density(mesh, cap, depth))) / depth, 10);
}

static void cap_settle(const struct mesh *mesh, struct panel *cap, long double value, double error)
{
    cap->report.value = (double)value;
    cap->report.magnitude = fabs(cap->report.value);
    if (cap->tail != NO_TAIL)
        cap->report.faded = cap->report.value * fade_weight(tail_fade(mesh, cap), cap->origin);
    cap->error = error;
}

struct series {
    struct limit limit;
    bool fails_to_fall;
};

/* Sums the levels between `depths`, and extrapolates. */
static struct series sum_levels(struct mesh *mesh, const struct panel *cap,
                                const long double *depths, int levels)
{
    long double sums[CAP_LEVELS + 1] = {0};
    double magnitude = 0, residual = 0, last = 0, before = 0;
    for (int level = 0; level < levels; level++) {
        long double a = cap_offset(cap, depths[level]), b = cap_offset(cap, depths[level + 1]);
        const struct stretch stretch = {.origin = cap->origin,
                                        .lower = fminl(a, b),
                                        .upper = fmaxl(a, b),
                                        .snaps = cap->upper < 0};
        struct panel_report report = {0};
        mesh_sample_wide(mesh, &stretch, &report);
        sums[level + 1] = sums[level] + report.value;
        magnitude += report.magnitude;
        residual += report.residual;
        before = last;
        last = report.magnitude;
    }
    struct series series = {
        extrapolate_limit(sums, (size_t)levels + 1, 4 * DBL_EPSILON * magnitude),
        !isfinite(magnitude) || shell_keeps_mass(before, last, DOUBT_OF_QUADRATURE)};
    series.limit.error += residual;
    return series;
}

/* Equal steps in log x turn powers, with or without logarithms, into geometric series. Steps that
 * grow do the same for powers of log x. */
void cap_refine(struct mesh *mesh, struct panel *cap)
{
    long double start = fabsl(logl(fabsl(cap->lower))), reach = LOG_REACH - start;
    long double rate = decay_rate(mesh, cap, cap_density(mesh, cap, 0));
    if (rate * reach > 6 * CAP_LEVELS)
        reach = 6 * CAP_LEVELS / rate;
    while (reach > 8 && cap_density(mesh, cap, reach) == 0)
        reach /= 2;
    long double equal[CAP_LEVELS + 1], growing[CAP_LEVELS + 1];
    for (int level = 0; level <= CAP_LEVELS; level++) {
        long double along = (long double)level / CAP_LEVELS;
        equal[level] = reach * along;
        growing[level] = start * (powl(1 + reach / start, along) - 1);
    }
    cap->state = PANEL_STUCK;
    struct limit limit = sum_levels(mesh, cap, equal, CAP_LEVELS).limit;
    if (!(limit.error < EQUAL_STEPS_ERROR * fabsl(limit.value))) {
        struct series other = sum_levels(mesh, cap, growing, CAP_LEVELS);
        if (other.fails_to_fall)
            mesh_end(mesh, END_DIVERGES, panel_place(cap));
        if (other.limit.error < GROWING_STEPS_ERROR * fabsl(other.limit.value))
            limit = other.limit;
        else
            limit.error += (double)fabsl(limit.value - other.limit.value);
    }
    cap_settle(mesh, cap, limit.value, limit.error);
}

void cap_add(struct mesh *mesh, const struct panel *like, double origin, double offset,
             bool is_inward)
{
    struct panel *cap = mesh_add(mesh, like, offset, is_inward ? -1 : 1);
    if (!cap)
        return;
    cap->kind = PANEL_CAP;
    cap->origin = origin;
    cap->state = PANEL_NOISY;
    long double density = cap_density(mesh, cap, 0);
    if (density == 0)
        return;
    long double rate = decay_rate(mesh, cap, density);
    if (rate >= FAST_DECAY) {
        cap->state = PANEL_OPEN;
        cap_settle(mesh, cap, density / rate, (double)(fabsl(density) / FAST_DECAY));
    } else {
        cap_refine(mesh, cap);
    }
}

bool singular_end_cover(struct mesh *mesh, const struct panel *panel, int side)
{
    struct panel like = *panel;
    like.kind = PANEL_BESIDE;
    like.origin = side ? panel->upper : panel->lower;
    double far = side ? panel->lower : panel->upper;
    bool is_shared = panel_end_is_rough(&panel->report, !side) || panel->cancels_at[!side];
    double from = is_shared ? like.origin + (far - like.origin) / 2 : far;
    double rungs[MAX_RUNGS] = {from - like.origin};
    if (!mesh_affords(mesh, MAX_RUNGS))
        return false;

    /* Panels are needed down to the first rung from which on there is no mass to speak of. */
    int count = 1, needed = 0;
    long double most = 0;
    for (; count < MAX_RUNGS && fabs(rungs[count - 1]) > PANEL_NEAREST; count++) {
        double next = ldexp(rungs[count - 1], count < 8 ? -(1 << count) : -128);
        rungs[count] = copysign(fmax(fabs(next), PANEL_NEAREST), rungs[0]);
        struct wide_value f = mesh_evaluate(mesh, like.origin, rungs[count], true);
        if (f.is_lost)
            return false;
        long double density = isfinite(f.value) ? fabsl(f.value * rungs[count]) : 0;
        most = fmaxl(most, density);
        if (density > 0x1p-64L * most || count == 1 || isnan(f.value))
            needed = count;
    }
    needed += needed < count - 1;
    if (is_shared)
        mesh_add(mesh, panel, fmin(from, far), fmax(from, far));
    for (int i = 0; i < needed; i++)
        mesh_add(mesh, &like, fmin(rungs[i], rungs[i + 1]), fmax(rungs[i], rungs[i + 1]));
    cap_add(mesh, &like, like.origin, rungs[needed], true);
    return true;
}

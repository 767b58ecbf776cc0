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

#define GROWING_STEPS_ERROR 1e-6 /* tuned: as EQUAL_STEPS_ERROR, for steps that grow */
#define SHORT_REACH 0.01   /* of the origin; derived: beyond it the shift is ordinary rounding */
#define MOST_SHIFT 0x1p-32 /* likewise; more than snapping can do */
#define PLAIN_NEAREST 0x1p-480        /* derived: its square is still a normal double */
#define SHIFT_NOISE (8 * DBL_EPSILON) /* of a value; tuned */
#define LOG_REACH 11000.0L            /* about as far as long doubles go */
#define FAST_DECAY 0.08 /* derived: at this rate in log x, 1000 octaves leave under 1e-24 */
#define LEAST_RATE                                                                                 \
    (16 * DBL_EPSILON) /* derived: less may be the rounding of exponents that add to -1 */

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
    if (mesh_shuns_wide(mesh) && cap->origin == 0 && isnormal((double)offset)) {
        const struct integral *integral = mesh->run->integral;
        double plain =
            evaluate_real(integral->evaluator, integral->integrand, &(double){(double)offset});
        mesh->evaluations++;
        if (isnormal(plain))
            return plain * fabsl(offset);
    }
    struct wide_value f = mesh_evaluate(mesh, cap->origin, offset, cap->upper < 0);
    /* With no bound on its noise, a value at the start is neither to be used nor passed over. */
    if (depth == 0 && isnan(f.noise) && isnormal(f.value))
        mesh->unseen += (double)fminl(LOG_REACH * fabsl(f.value * offset), DBL_MAX);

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
    bool cancels; /* the last level has both signs, so its mass does not show that it diverges */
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
    struct series series = {extrapolate_limit(sums, levels + 1, 4 * DBL_EPSILON * magnitude),
                            !isfinite(magnitude) ||
                                shell_keeps_mass(before, last, DOUBT_OF_QUADRATURE),
                            fabsl(sums[levels] - sums[levels - 1]) < 0.99 * last};
    series.limit.error += residual;
    return series;
}

/* A density of exp(scale) t^power exp(-rate t), where t = |log x|. */
struct law {
    long double scale, power, rate;
};

/* Through three points, of which each is `ratio` times as far in t as the one before. */
static struct law fit_law(const long double *logs, long double t, long double ratio)
{
    long double rate = (2 * logs[1] - logs[0] - logs[2]) / (t * (ratio - 1) * (ratio - 1));
    long double power = (logs[1] - logs[0] + rate * t * (ratio - 1)) / logl(ratio);
    return (struct law){logs[0] + rate * t - power * logl(t), power, rate};
}

/* From t on: the gamma function less its lower part, by DLMF 8.7.1. NaN where that would cancel. */
static long double law_mass(struct law law, long double t)
{
    long double order = law.power + 1, z = law.rate * t, lower = 0;
    if (!(order > 0.1L && z < 1))
        return NAN;
    long double term = powl(z, order) * expl(-z) / order;
    for (int n = 1; term > WIDE_EPSILON * lower; n++) {
        lower += term;
        term *= z / (order + n);
    }
    return expl(law.scale - order * logl(law.rate)) * (tgammal(order) - lower);
}

/* The density of x^-0.99999 log(x) still grows where long doubles end, but its law shows the fall
 * to come. Returns whether there is one, and lowers the limit's error if the law is exact. */
static bool falls_in_the_end(struct mesh *mesh, const struct panel *cap, long double start,
                             long double reach, struct limit *limit)
{
    long double ratio = cbrtl(1 + reach / start), logs[4], density = 0;
    for (int i = 0; i < 4; i++) {
        density = cap_density(mesh, cap, start * (powl(ratio, i) - 1));
        logs[i] = logl(fabsl(density));
    }
    struct law near = fit_law(logs, start, ratio), far = fit_law(logs + 1, start * ratio, ratio);
    /* A shift of t, as in log(2 x), passes for a rate that falls as 1/t^2. */
    long double drift = far.rate - near.rate;
    if (!(far.rate + drift / (ratio * ratio - 1) > LEAST_RATE + fabsl(drift) / 16))
        return false;
    long double mass = law_mass(far, start);
    double error = (double)(16 * fabsl(mass - law_mass(near, start)) + DBL_EPSILON * mass);
    if (error < fminl(limit->error, GROWING_STEPS_ERROR * mass))
        *limit = (struct limit){copysignl(mass, density), error, true};
    return true;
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
        if (other.limit.error < GROWING_STEPS_ERROR * fabsl(other.limit.value))
            limit = other.limit;
        else
            limit.error += (double)fabsl(limit.value - other.limit.value);
        if (other.fails_to_fall)
            limit.error = INFINITY;
        if (!other.cancels && !falls_in_the_end(mesh, cap, start, reach, &limit) &&
            other.fails_to_fall)
            mesh_end(mesh, END_DIVERGES, panel_place(cap));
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

/* How far snapping seems to move the integrand, as seen from an offset. */
static long double shift_by_snapping(struct mesh *mesh, double origin, long double offset)
{
    long double step = offset / 1024;
    long double rise = mesh_evaluate(mesh, origin, offset + step, true).value -
                       mesh_evaluate(mesh, origin, offset - step, true).value;
    long double snapped = mesh_evaluate(mesh, origin, offset, true).value;
    long double gap = snapped - mesh_evaluate(mesh, origin, offset, false).value;
    /* The rounding of constants would pass for a shift, and count times a narrow peak's height. */
    if (fabsl(gap) <= SHIFT_NOISE * fabsl(snapped))
        return 0;
    return gap / rise * (2 * step);
}

/* Snapping also takes a true difference for zero if it is small enough, as in sqrt(1 + 1e-17) - 1.
 * This is the mass that it changes, unless a shift explains that. */
static double mass_erased_by_snapping(struct mesh *mesh, double origin, double reach)
{
    struct wide_value plain = mesh_evaluate(mesh, origin, reach / 2.0L, false);
    long double gap = fabsl(mesh_evaluate(mesh, origin, reach / 2.0L, true).value - plain.value);
    if (!(gap > 2 * plain.noise + DBL_EPSILON * fabsl(plain.value)) ||
        fabsl(shift_by_snapping(mesh, origin, reach / 2.0L)) <
            MOST_SHIFT * fmax(fabs(origin), fabs(reach)))
        return 0;
    return (double)fminl(4 * gap * fabs(reach), DBL_MAX);
}

/* The integrand beside an inner origin that is no singular point after all; or else 0. */
static long double height_if_level(struct mesh *mesh, double origin, double reach)
{
    const struct axis *axis = mesh->run->integral->axes;
    if (origin == axis->lower_value || origin == axis->upper_value)
        return 0;
    long double step = copysign(DBL_EPSILON * origin, reach);
    long double near = mesh_evaluate(mesh, origin, step / 1024, true).value;
    long double far = mesh_evaluate(mesh, origin, step, true).value;
    return fabsl(near - far) < 1e-3L * fabsl(near) ? near : 0;
}

/* Snapping measures from the formula's own singular point, which may lie a rounding error from the
 * origin. The panels then lie that much too far out or in, which counts if they are short. What is
 * no plain shift is an error. */
static void correct_for_snapping(struct mesh *mesh, double origin, double reach)
{
    if (fabs(reach) > SHORT_REACH * fabs(origin))
        return;
    long double shift = shift_by_snapping(mesh, origin, reach / 64.0L);
    long double height = mesh_evaluate(mesh, origin, reach, true).value;
    if (!(fabsl(shift) < MOST_SHIFT * fabs(origin)) || !isfinite(height))
        return;
    long double drift = fabsl(shift_by_snapping(mesh, origin, reach / 2.0L) - shift);
    long double start = height_if_level(mesh, origin, reach);
    mesh->correction -= copysignl(1, reach) * shift * (height - start);
    /* One that grows with the offset is no shift of the origin. */
    long double doubt_of_start = drift > 4 * fabsl(shift) ? 1 : 1.0L / 64;
    mesh->unseen += (double)(fminl(4 * drift, 2 * fabsl(shift)) * fabsl(height) +
                             doubt_of_start * fabsl(shift * start));
}

/* Beside zero, doubles have all their digits, so kernels can sample such panels. */
static void cover_plainly_to_zero(struct mesh *mesh, const struct panel *panel, double from)
{
    double to = copysign(PLAIN_NEAREST, from);
    mesh_cover(mesh, panel, fmin(from, to), fmax(from, to));
    cap_add(mesh, panel, 0, to, true);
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
    if (mesh_shuns_wide(mesh) && like.origin == 0 && fabs(far) > 8 * PLAIN_NEAREST && !is_shared &&
        !panel->cancels_at[side]) {
        cover_plainly_to_zero(mesh, panel, far);
        return true;
    }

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
    if (panel->tail == NO_TAIL) {
        correct_for_snapping(mesh, like.origin, rungs[0]);
        mesh->unseen += mass_erased_by_snapping(mesh, like.origin, rungs[0]);
    }
    if (is_shared)
        mesh_add(mesh, panel, fmin(from, far), fmax(from, far));
    for (int i = 0; i < needed; i++)
        mesh_add(mesh, &like, fmin(rungs[i], rungs[i + 1]), fmax(rungs[i], rungs[i + 1]));
    cap_add(mesh, &like, like.origin, rungs[needed], true);
    return true;
}

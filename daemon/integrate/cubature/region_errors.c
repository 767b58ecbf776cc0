#include "daemon/integrate/cubature/region_errors.h"

#include "daemon/integrate/analysis/divergence.h"
#include "daemon/integrate/analysis/layer.h"

#include <string.h>

/* Tuned: rules of the usual order see a layer that fills this share of their region. */
#define VISIBLE_SHARE 0.3
/* Tuned: a step may hide this share of a region, with an edge or another step, from the nodes. */
#define STEP_SHARE 0.02
#define LAYER_MARGIN 2.0 /* for a layer's flanks, and a gate's other layers; tuned */
/* Tuned: a ray counts what is so many times denser than the last probe saw. */
#define UNFORESEEN_GROWTH 4.0
/* Tuned: a costly formula's rounding is taken to be no worse at a region's ends than so many times
 * that at an inner point. */
#define ENDS_MARGIN 1e4

enum {
    PROBED_OCTAVES = 10, /* out along a tail; twice as many in to a face */
    WEIGHED_PEAKS = 3,
    FINE_SHELLS = 16,
    MOST_SHELLS = 45,
    LEAST_SHELLS = 5, /* that show a trend */
};

/* The first regions are made to fit a lone peak in a finite box, but not to fit it and more. */
static unsigned gates_to_watch(const struct analysis *analysis)
{
    bool is_fitted = analysis->gates->watched_count == 0 && analysis->survey->peak_count <= 1 &&
                     !analysis->box.is_infinite;
    return is_fitted ? 0 : analysis->gates->count;
}

bool region_errors_can_arise(const struct setup *setup)
{
    const struct analysis *analysis = setup->analysis;
    return gates_to_watch(analysis) > 0 || analysis->survey->crest_count > 0 ||
           analysis->box.is_infinite || analysis->integral->rounding.absolute != EXPR_NONE ||
           setup->cuts->has_singularities || setup->cuts->has_jumps;
}

/* The inverse of side_position. */
static double fraction_of(const struct side *side, double position)
{
    double u = fmax(0, (position - side->from) / (side->to - side->from));
    if (side->kind == SIDE_TAIL)
        return 1 - 1 / (1 + u);
    u = fmin(u, 1);
    return side->kind == SIDE_GRADED ? sqrt(u) : u * (1 + side->stretch) / (1 + u * side->stretch);
}

/* A point that is special in no way. Returns the log of the volume that it stands for. */
static double place_generically(const struct region *region, unsigned dims, double *t)
{
    double log_volume = 0, slope = 1;
    for (unsigned k = 0; k < dims; k++) {
        const struct side *side = &SIDES_OF(region)[k];
        double fraction = (side->kind == SIDE_TAIL ? 0.1 : 0.35) + 0.3 * generic_fraction(0, k);
        t[k] = side_position(side, fraction, &slope);
        log_volume += log(slope * fabs(side->to - side->from));
    }
    return log_volume;
}

/* The length that a node at this position would stand for, if it were the only one. */
static double length_at(const struct side *side, double position)
{
    double span = fabs(side->to - side->from);
    return side->kind == SIDE_TAIL ? span + fabs(position - side->from) : span;
}

static void keep_larger(struct unseen_mass *most, struct unseen_mass other)
{
    if (other.mass > most->mass)
        *most = other;
}

/* ---- Layers ---- */

/* The axes along which something that reaches so far from a point is too thin for the nodes. */
static u32 blind_axes_of(const struct region *region, unsigned dims, const double *at,
                         const double *below, const double *above)
{
    double seen[CUBATURE_MAX_DIMS], all_seen = 1, least_seen = 1;
    for (unsigned k = 0; k < dims; k++) {
        const struct side *side = &SIDES_OF(region)[k];
        double width =
            fabs(fraction_of(side, at[k] + above[k]) - fraction_of(side, at[k] - below[k]));
        seen[k] = fmin(1, width * side->order / CUBATURE_USUAL_ORDER);
        all_seen *= seen[k];
        least_seen = fmin(least_seen, seen[k]);
    }
    u32 axes = 0;
    for (unsigned k = 0; k < dims && all_seen < VISIBLE_SHARE; k++)
        axes |= (u32)(seen[k] < 1 && seen[k] <= 2 * least_seen) << k;
    return axes;
}

/* From a search that starts at `at`. It names no axes if the nodes see what it finds. */
static struct unseen_mass mass_of_layer(const struct box *box, struct gate *gate,
                                        const struct region *region, const struct interval *part,
                                        double *at)
{
    double below[CUBATURE_MAX_DIMS], above[CUBATURE_MAX_DIMS], shares[CUBATURE_MAX_DIMS];
    struct layer layer = {.at = at, .below = below, .above = above};
    u32 axes = layer_find(box, gate, part, &layer)
                   ? blind_axes_of(region, box->dims, at, below, above)
                   : 0;
    if (!axes)
        return (struct unseen_mass){0, 0};
    double log_volume = 0;
    for (unsigned k = 0; k < box->dims; k++) {
        double length = length_at(&SIDES_OF(region)[k], at[k]);
        shares[k] = fmin(1, (below[k] + above[k]) / length);
        log_volume += log(length);
    }
    double share = layer_weigh(box, gate, part, shares, &layer);
    double log_mass = fmax(layer.log_height + log(LAYER_MARGIN * sqrt(gate->turns) * share),
                           layer.log_step + log(STEP_SHARE));
    return (struct unseen_mass){exp(log_mass + log_volume), axes};
}

static struct unseen_mass mass_of_crest(const struct box *box, const struct crest *crest,
                                        const struct region *region, const struct interval *part)
{
    for (unsigned k = 0; k < box->dims; k++)
        if (!contains(part[k], crest->at[k]))
            return (struct unseen_mass){0, 0};
    u32 axes = blind_axes_of(region, box->dims, crest->at, crest->below, crest->above);
    return (struct unseen_mass){axes ? exp(crest->log_mass) : 0, axes};
}

/* A layer's height varies along it, so one that is too thin is weighed in several places: towards
 * the corners, and nearest to the heaviest peaks. */
static struct unseen_mass mass_of_gate(const struct analysis *analysis, struct gate *gate,
                                       const struct region *region, const struct interval *part)
{
    const struct box *box = &analysis->box;
    const struct survey *survey = analysis->survey;
    struct unseen_mass most = {0, 0};
    double at[CUBATURE_MAX_DIMS], slope = 1;
    place_generically(region, box->dims, at);
    if (gate_may_act(box, gate, part))
        most = mass_of_layer(box, gate, region, part, at);
    for (unsigned start = 0; start < 4 && most.axes; start++) {
        for (unsigned k = 0; k < box->dims; k++)
            at[k] = side_position(&SIDES_OF(region)[k], start >> k % 2 & 1 ? 0.88 : 0.09, &slope);
        keep_larger(&most, mass_of_layer(box, gate, region, part, at));
    }
    for (unsigned i = 0; i < survey->peak_count && i < WEIGHED_PEAKS && most.axes; i++) {
        layer_start_near(box, gate, part, &survey->peaks[i], at);
        keep_larger(&most, mass_of_layer(box, gate, region, part, at));
    }

    return most;
}

/* ---- Rays ---- */

static int octaves_of(int shell)
{
    return shell < FINE_SHELLS ? 4 * shell : 4 * FINE_SHELLS + 32 * (shell - FINE_SHELLS);
}

/* Moves so many octaves beyond the last probe, out along the tails or in to the singular faces
 * among `axes`. Gives the log of the mass that one unit of log distance holds there, for a value
 * of 1. */
static double move_along_ray(const struct region *region, unsigned dims, u32 axes, int octaves,
                             double *t)
{
    double log_volume = 0;
    for (unsigned k = 0; k < dims; k++) {
        const struct side *side = &SIDES_OF(region)[k];
        double span = side->to - side->from;
        if (axes >> k & 1)
            t[k] =
                side->from + ldexp(span, side->kind == SIDE_TAIL ? PROBED_OCTAVES + octaves
                                                                 : -2 * PROBED_OCTAVES - octaves);
        /* Nearer a face than this, the distance itself is mostly rounding. */
        bool is_blurred =
            axes >> k & 1 && fabs(t[k] - side->from) < 64 * DBL_EPSILON * fabs(side->from);
        log_volume += is_blurred ? NAN : log(fabs(axes >> k & 1 ? t[k] - side->from : span));
    }
    return log_volume;
}

/* The log of the integrand's size, also where doubles overflow. NaN if rounding has left nothing.
 */
static double log_size_at(const struct log_integrand *whole, const double *t,
                          bool *is_beyond_doubles)
{
    const struct integral *integral = whole->box->integral;
    double x[CUBATURE_MAX_DIMS], log_jacobian = box_place(whole->box, t, x);
    long double value = evaluate_real(integral->evaluator, integral->integrand, x);
    if (4 * integral_cancellation_at(integral, x) > fabsl(value))
        return NAN;
    *is_beyond_doubles = !isnormal((double)value);
    /* The log form confirms an underflow for a thirtieth of what wide numbers cost. */
    double height = value == 0 ? log_integrand_height(whole, t) : NAN;
    if (height > LOG_INTEGRAND_FLOOR && height - log_jacobian < DBL_MIN_EXP * M_LN2)
        return height - log_jacobian < LDBL_MIN_EXP * M_LN2 ? -INFINITY : height;
    if (*is_beyond_doubles)
        value = evaluate_wide(integral->evaluator, integral->integrand, x, 0, false).value;
    return (double)logl(fabsl(value)) + log_jacobian;
}

/* The rule takes the integrand to go on as its map expects: as x^-2 in a tail, and at a face no
 * worse than x^-1/2. This is the mass of the shells that are far denser than that. */
static double mass_of_ray(const struct log_integrand *whole, const struct region *region, u32 axes,
                          bool is_tail)
{
    const struct box *box = whole->box;
    double t[CUBATURE_MAX_DIMS], first = -INFINITY, mass = 0, densities[MOST_SHELLS];
    double decay = __builtin_popcount(axes) * (is_tail ? M_LN2 : M_LN2 / 2);
    place_generically(region, box->dims, t);
    int count = 0;
    for (; count < MOST_SHELLS; count++) {
        bool is_beyond_doubles = false;
        double log_volume = move_along_ray(region, box->dims, axes, octaves_of(count), t);
        double log_density = log_volume + log_size_at(whole, t, &is_beyond_doubles);
        if (!isfinite(log_volume) || !(log_density < INFINITY))
            break;
        if (log_density == -INFINITY && count > 0)
            return mass;
        if (count == 0 && !is_beyond_doubles)
            first = log_density + log(UNFORESEEN_GROWTH);
        densities[count] =
            M_LN2 * fmax(0, exp(log_density) - exp(first - decay * octaves_of(count)));
        mass += densities[count] * (octaves_of(count + 1) - octaves_of(count));
    }
    if (count < LEAST_SHELLS)
        return mass;
    int halfway = count - 1, octaves = PROBED_OCTAVES + octaves_of(count - 1);
    while (halfway > 1 && 2 * (PROBED_OCTAVES + octaves_of(halfway)) > octaves)
        halfway--;
    return mass + shells_remainder(densities[halfway], densities[count - 1], octaves);
}

/* The rule also takes a tail to go on as the power that it has among the probes. This is the mass
 * that it gives a tail that is cut off farther out. */
static double mass_cut_off(const struct log_integrand *whole, const struct region *region, u32 axes)
{
    const struct box *box = whole->box;
    double t[CUBATURE_MAX_DIMS], before = NAN, fall = NAN;
    place_generically(region, box->dims, t);
    for (int shell = -1; shell < FINE_SHELLS; shell++) {
        bool is_beyond_doubles = false;
        double log_volume = move_along_ray(region, box->dims, axes, octaves_of(shell), t);
        double log_density = log_volume + log_size_at(whole, t, &is_beyond_doubles);
        if (before - log_density > fall + log(UNFORESEEN_GROWTH))
            return exp(before);
        if (is_beyond_doubles || isnan(log_density))
            break;
        fall = before - log_density;
        before = log_density;
    }
    return 0;
}

static struct unseen_mass mass_of_rays(const struct log_integrand *whole,
                                       const struct region *region)
{
    const struct box *box = whole->box;
    struct unseen_mass most = {0, 0};
    u32 tails = 0;
    for (unsigned k = 0; k < box->dims; k++) {
        enum side_kind kind = SIDES_OF(region)[k].kind;
        tails |= (u32)(kind == SIDE_TAIL) << k;
        if (kind == SIDE_TAIL)
            keep_larger(&most, (struct unseen_mass){mass_cut_off(whole, region, 1U << k), 1U << k});
        if (kind != SIDE_PLAIN)
            keep_larger(&most,
                        (struct unseen_mass){mass_of_ray(whole, region, 1U << k, kind == SIDE_TAIL),
                                             1U << k});
    }
    if (tails & (tails - 1))
        keep_larger(&most, (struct unseen_mass){mass_of_ray(whole, region, tails, true), tails});
    return most;
}

/* What a peak spills into the region far out along a tail. A ray may pass beside it. */
static struct unseen_mass mass_of_far_peak(const struct box *box, const struct peak *peak,
                                           const struct region *region, const struct interval *part)
{
    double t[CUBATURE_MAX_DIMS], log_volume = 0;
    u32 axes = 0;
    for (unsigned k = 0; k < box->dims; k++) {
        const struct side *side = &SIDES_OF(region)[k];
        double width = peak->below[k] + peak->above[k], span = side->to - side->from;
        double flank = peak->centre[k] + (span > 0 ? peak->above[k] : -peak->below[k]);
        t[k] = side_clamp(part[k], side->kind == SIDE_TAIL ? flank : peak->typical[k]);
        log_volume += log(fmin(width, side_length(part[k])));
        axes |=
            (u32)(side->kind == SIDE_TAIL && (t[k] - side->from) / span > ldexp(1, PROBED_OCTAVES))
            << k;
    }
    return (struct unseen_mass){axes ? exp(box_log_size(box, t) + log_volume) : 0, axes};
}

/* What a peak spills into the edge of a region that was cut to fit a far wider one. */
static struct unseen_mass mass_of_spill(const struct box *box, const struct peak *peak,
                                        const struct region *region, const struct interval *part)
{
    double t[CUBATURE_MAX_DIMS], log_volume = 0;
    u32 axes = 0;
    for (unsigned k = 0; k < box->dims; k++) {
        const struct side *side = &SIDES_OF(region)[k];
        t[k] = side_clamp(part[k], peak->typical[k]);
        double reach = peak->below[k] + peak->above[k] + fabs(t[k] - peak->typical[k]);
        log_volume += log(fmin(reach, side_length(part[k])));
        axes |= (u32)(fabs(side->to - side->from) > ldexp(reach, 2 * PROBED_OCTAVES)) << k;
    }
    double size = axes ? exp(box_log_size(box, t)) : 0;
    bool is_unseen = size > 2 * fmax(region->high, -region->low) && size < INFINITY;
    return (struct unseen_mass){is_unseen ? exp(log(size) + log_volume) : 0, axes};
}

/* Nearly all of it lies nearer than any node. */
static struct unseen_mass mass_of_pole(const struct slow_pole *pole, unsigned dims,
                                       const struct region *region, const struct interval *part)
{
    double log_mass = pole->log_mass, reach = INFINITY;
    u32 axes = 0;
    for (unsigned k = 0; k < dims; k++) {
        double span = fabs(SIDES_OF(region)[k].to - SIDES_OF(region)[k].from);
        if (pole->units[k] == 0) {
            log_mass += log(span);
            continue;
        }
        if (!contains(part[k], pole->at[k]))
            return (struct unseen_mass){0, 0};
        reach = fmin(reach, span / pole->units[k]);
        axes |= 1U << k;
    }
    return (struct unseen_mass){exp(log_mass) * pow(reach, pole->fading), axes};
}

struct unseen_mass region_unseen_mass(const struct setup *setup, const struct region *region,
                                      double negligible)
{
    const struct box *box = &setup->analysis->box;
    struct gates *gates = setup->analysis->gates;
    struct interval part[CUBATURE_MAX_DIMS];
    for (unsigned k = 0; k < box->dims; k++) {
        const struct side *side = &SIDES_OF(region)[k];
        part[k] = between(side->from,
                          side->kind == SIDE_TAIL ? (side->to - side->from) * INFINITY : side->to);
    }
    double log_bound = box_log_volume(box, part);
    struct interval values = box_range(box, box->integral->integrand, part, &log_bound);

    if (log_bound < INFINITY && log(values.upper - values.lower) + log_bound < log(negligible))
        return (struct unseen_mass){0, 0};
    struct unseen_mass most = mass_of_rays(&setup->analysis->whole, region);
    for (unsigned i = 0; i < setup->pole_count; i++)
        keep_larger(&most, mass_of_pole(&setup->poles[i], box->dims, region, part));
    for (struct gate *gate = gates->items; gate < gates->items + gates_to_watch(setup->analysis);
         gate++)
        keep_larger(&most, mass_of_gate(setup->analysis, gate, region, part));
    const struct survey *survey = setup->analysis->survey;
    for (unsigned i = 0; i < survey->peak_count && box->is_infinite; i++) {
        keep_larger(&most, mass_of_far_peak(box, &survey->peaks[i], region, part));
        keep_larger(&most, mass_of_spill(box, &survey->peaks[i], region, part));
    }
    for (unsigned i = 0; i < survey->crest_count; i++)
        keep_larger(&most, mass_of_crest(box, &survey->crests[i], region, part));
    return most;
}

/* ---- Rounding ---- */

static double cancellation_at(const struct box *box, const double *t, double log_volume)
{
    double x[CUBATURE_MAX_DIMS], log_jacobian = box_place(box, t, x);
    double error = exp(log(integral_cancellation_at(box->integral, x)) + log_jacobian + log_volume);
    return isnan(error) ? 0 : error;
}

/* At one inner point, and at the outermost nodes of the lines through it. */
static double cancellation_over(const struct box *box, const struct region *region,
                                double negligible, double *worst_t)
{
    double t[CUBATURE_MAX_DIMS], log_volume = place_generically(region, box->dims, t);
    double total = cancellation_at(box, t, log_volume), worst = total;
    if (total == 0 && region->size == 0) /* as outside a support */
        return 0;
    if (box->integral->cost >= COSTLY_TO_AUDIT &&
        ENDS_MARGIN * fmax(total, DBL_EPSILON * region->size) < negligible)
        return total;
    for (unsigned end = 0; end < 2 * box->dims; end++) {
        const struct side *side = &SIDES_OF(region)[end / 2];
        double inset = 1.4 / pow(side->order + 0.5, 2), weight = 2.5 * inset; /* as Gauss's are */
        double inner = t[end / 2], slope = 1;
        t[end / 2] = side_position(side, end % 2 ? 1 - inset : inset, &slope);
        double error = cancellation_at(box, t, log_volume + log(slope * weight));
        if (error > worst) {
            worst = error;
            memcpy(worst_t, t, box->dims * sizeof *t);
        }
        total += error;
        t[end / 2] = inner;
    }
    return total;
}

double region_rounding(const struct setup *setup, const struct region *region, double negligible,
                       double *t)
{
    const struct box *box = &setup->analysis->box;
    place_generically(region, box->dims, t);
    double error = 0;
    for (unsigned end = 0; end < 2 * box->dims && setup->cuts->has_jumps; end++) {
        const struct side *side = &SIDES_OF(region)[end / 2];
        double at = end % 2 ? side->to : side->from;
        if (cuts_have_jump_at(&setup->cuts->axes[end / 2], at))
            error += region->size * DBL_EPSILON * fabs(at / (side->to - side->from));
    }
    if (box->integral->rounding.absolute != EXPR_NONE)
        error += cancellation_over(box, region, negligible, t);
    return error;
}

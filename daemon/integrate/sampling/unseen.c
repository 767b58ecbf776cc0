/* The errors of a design that its replicates cannot show, worked out on the host: layers that too
 * few of its points fall in, poles and tails that fade too slowly for them, and cancellation in the
 * formula. */
#include "daemon/integrate/analysis/layer.h"
#include "daemon/integrate/analysis/rays.h"
#include "daemon/integrate/sampling/map.h"
#include "daemon/integrate/sampling/sampling.h"

#include <string.h>

enum {
    BULK_POINTS = 32,
    MOST_INSPECTED_AXES = 16,
    POINTS_ON_A_CREST = 16,
    POINTS_ON_A_LAYER = 64, /* tuned: four for each replicate */
    POINTS_IN_A_SHELL = 4,
    FIRST_SHELLS_OCTAVES = 24, /* in which a shell with no mass does not end a ray */
    MOST_OCTAVES = 900,
};

#define MOST_WORK 2e8    /* in additions; after it, no further search is begun */
#define LAYER_MARGIN 4.0 /* for a gate's other layers, and its height elsewhere; tuned */
#define THIN_SHARE 0.01  /* of the points along an axis; tuned */
#define LEVEL_FADING 1e-4
#define SLOWING_MARGIN 1.15  /* for steps that grow; tuned */
#define UNFORESEEN_LEVEL 4.0 /* of a shell's values, over their mean everywhere; tuned */

static const struct axis_map *map_of(const struct sampling *s, const struct design *design,
                                     unsigned channel, unsigned k)
{
    return design->channels ? &design->channels->maps[channel * s->box->dims + k] : NULL;
}

static unsigned channel_count(const struct design *design)
{
    return design->channels && design->channels->count > 1 ? design->channels->count : 1;
}

/* ---- Layers ---- */

/* How a design's points lie round something thin, in the channel that puts the most on it. */
struct coverage {
    double shares[MAX_DIMS]; /* of them, along each axis, that are within its reach */
    double log_share;        /* of all of them */
    double log_volume;       /* that they are spread over, in the sums' units */
};

static void cover_in(const struct sampling *s, const struct design *design, unsigned channel,
                     const struct layer *layer, struct coverage *out)
{
    double mapped[MAX_DIMS];
    for (unsigned k = 0; k < s->box->dims; k++) {
        double lean = layer->above[k] - layer->below[k];
        mapped[k] = layer->at[k] + (layer->below[k] + layer->above[k] < 1e300 ? lean / 4 : 0);
    }
    if (design->channels)
        channels_unshear(design->channels, s->box->dims, mapped);
    out->log_share = 0;
    out->log_volume = -design->power * M_LN2;
    for (unsigned k = 0; k < s->box->dims; k++) {
        const struct axis_map *map = map_of(s, design, channel, k);
        double length = map ? map_jacobian_at(map, mapped[k]) : side_length(s->box->sides[k]);
        out->shares[k] = fmin(1, (layer->below[k] + layer->above[k]) / length);
        out->log_share += log(out->shares[k]);
        out->log_volume += log(length);
    }
}

static void cover(const struct sampling *s, const struct design *design, const struct layer *layer,
                  struct coverage *out)
{
    unsigned best = 0;
    double most = -INFINITY;
    for (unsigned channel = 0; channel < channel_count(design); channel++) {
        cover_in(s, design, channel, layer, out);
        if (out->log_share > most)
            most = out->log_share, best = channel;
    }
    cover_in(s, design, best, layer, out);
}

/* The doublings of the points until enough fall in a share of them. */
static int doublings_to_see(const struct design *design, double share, double wanted)
{
    return (int)fmin(ceil(log2(wanted * channel_count(design) / share)), POINT_DOUBLINGS - 1);
}

static void note_layer(const struct sampling *s, struct design *design, struct gate *gate,
                       struct layer *layer)
{
    struct coverage coverage;
    cover(s, design, layer, &coverage);
    double share = layer_weigh(s->box, gate, s->box->sides, coverage.shares, layer);
    if (!(share > 0 && isfinite(coverage.log_volume)))
        return;
    int last = doublings_to_see(design, share, POINTS_ON_A_LAYER);
    design->thin_mass[last] +=
        LAYER_MARGIN * gate->turns * exp(layer->log_height + log(share) + coverage.log_volume);
    /* Until then a step is a jump, beside which a sliver may have had no point. */
    for (int i = 0; i <= last; i++)
        design->thin_mass[i] +=
            ldexp(MISSED_POINTS * exp(layer->log_step + coverage.log_volume), -i);
}

/* Each gate is searched from where the mass is, and from anywhere. */
static void inspect_layers(const struct sampling *s, struct design *design)
{
    struct gates *gates = s->run.analysis->gates;
    const struct evaluator *evaluator = s->run.integral->evaluator;
    double last_work = evaluator->work + MOST_WORK, at[MAX_DIMS], below[MAX_DIMS], above[MAX_DIMS];
    for (unsigned i = 0; i < 2 * gates->watched_count && evaluator_may_work(evaluator, last_work);
         i++) {
        struct layer layer = {.at = at, .below = below, .above = above};
        box_generic_position(s->box, i, at);
        if (i % 2 == 0 && s->survey->peak_count > 0)
            layer_start_near(s->box, &gates->items[i / 2], s->box->sides, s->survey->peaks, at);
        if (layer_find(s->box, &gates->items[i / 2], s->box->sides, &layer))
            note_layer(s, design, &gates->items[i / 2], &layer);
    }
}

static void inspect_crests(const struct sampling *s, struct design *design)
{
    for (unsigned i = 0; i < s->survey->crest_count; i++) {
        struct crest crest = s->survey->crests[i];
        struct coverage coverage;
        cover(s, design, &(struct layer){crest.at, crest.below, .above = crest.above}, &coverage);
        design->thin_mass[doublings_to_see(design, exp(coverage.log_share), POINTS_ON_A_CREST)] +=
            exp(crest.log_mass - design->power * M_LN2);
    }
}

/* Maps that were fitted to a crowd may leave one of its peaks out. In many variables even a peak
 * that they follow gets a tiny share of the points, so only its thin axes count. */
static void inspect_peaks(const struct sampling *s, struct design *design)
{
    const struct survey *survey = s->survey;
    for (const struct peak *peak = survey->peaks; peak < survey->peaks + survey->peak_count;
         peak++) {
        if (peak->is_singular)
            continue;
        struct coverage coverage;
        cover(s, design, &(struct layer){peak->centre, peak->below, .above = peak->above},
              &coverage);
        double share = 1;
        for (unsigned k = 0; k < s->box->dims; k++)
            share *= coverage.shares[k] < THIN_SHARE ? coverage.shares[k] : 1;
        if (share < 1)
            design->thin_mass[doublings_to_see(design, share, POINTS_ON_A_CREST)] +=
                LAYER_MARGIN * exp(peak->log_mass - design->power * M_LN2);
    }
}

/* ---- Poles and tails ---- */

struct inspection {
    const struct sampling *s;
    struct design *design;
    /* Where slow rays cross, as those of 1/(x y)^0.99 do, their masses multiply. */
    const struct peak *peak; /* of the last one */
    double log_crossing;
};

/* The shell at the ray's point, `length` long in the log of the distance. Points that have not
 * reached it take its values to be like the others, so only the excess is an error. */
static void note_shell(const struct inspection *in, struct ray *ray, double log_mass, double length)
{
    double reach[MAX_DIMS];
    for (unsigned k = 0; k < in->s->box->dims; k++) {
        double width = ray->peak->below[k] + ray->peak->above[k];
        reach[k] = (ray->units[k] != 0 ? fabs(ray->point[k] - ray->origin[k]) : width) / 2;
        log_mass += ray->units[k] != 0 ? 0 : log(width);
    }
    struct coverage coverage;
    cover(in->s, in->design, &(struct layer){ray->point, reach, .above = reach}, &coverage);
    double share = exp(coverage.log_share);
    double excess = exp(log_mass - in->design->power * M_LN2) -
                    UNFORESEEN_LEVEL * share * in->design->reading.size;
    if (excess > 0)
        in->design->thin_mass[doublings_to_see(in->design, share, POINTS_IN_A_SHELL)] +=
            excess * length * exp(ray_log_breadth(ray) + in->log_crossing);
}

/* Nearer a pole than this, the distance itself is mostly rounding. */
static bool is_blurred(const struct ray *ray, int octaves)
{
    for (unsigned k = 0; k < ray->log_f->box->dims && !ray->is_tail; k++)
        if (ray->units[k] != 0 &&
            fabs(ldexp(ray->units[k], -octaves)) < 256 * DBL_EPSILON * fabs(ray->origin[k]))
            return true;
    return false;
}

static bool inspect_ray(struct ray *ray, void *context)
{
    struct inspection *in = context;
    double fading = ray_slow_fading(ray);
    if (isnan(fading))
        return false;
    in->log_crossing = in->peak == ray->peak ? in->log_crossing : 0;
    in->peak = ray->peak;
    double log_mass = ray_log_mass_after(ray, 0), slowing = 0;
    int octaves = 0;
    for (int step = 4; octaves < MOST_OCTAVES; step = 4 + octaves / 8) {
        note_shell(in, ray, log_mass, step * M_LN2);
        double next = ray_log_mass_after(ray, octaves + step), earlier = fading;
        if (is_blurred(ray, octaves + step) ||
            (next < LOG_INTEGRAND_FLOOR && octaves > FIRST_SHELLS_OCTAVES))
            break;
        fading = (log_mass - next) / (step * M_LN2);
        slowing = fading > LEVEL_FADING ? (1 / fading - 1 / earlier) / (step * M_LN2) : 0;
        log_mass = next;
        octaves += step;
    }
    /* For shells that fall as a power of the depth, `slowing` is one over that power. */
    fading =
        fmax(fading, SLOWEST_FADING) * fmax(LEVEL_FADING, fmin(1, 1 - SLOWING_MARGIN * slowing));
    note_shell(in, ray, ray_log_mass_after(ray, octaves), 1 / fading);
    in->log_crossing += log1p(1 / fading);
    return false;
}

/* ---- Cancellation ---- */

/* At a trial point, whose coordinate along `axis` is `u` if that is a number. */
static double cancellation_at(struct sampling *s, struct design *design, unsigned trial,
                              unsigned axis, double u, double weight)
{
    unsigned dims = s->box->dims, channel = trial % channel_count(design);
    double t[MAX_DIMS], x[MAX_DIMS], log_weight = log(weight) - design->power * M_LN2;
    for (unsigned k = 0; k < dims; k++) {
        const struct axis_map *map = map_of(s, design, channel, k);
        double own = k == axis && !isnan(u) ? u : generic_fraction(trial, k);
        t[k] = map ? map_position(map, own) : side_at(s->box->sides[k], own);
        log_weight += log(map ? map_jacobian(map, own) : side_length(s->box->sides[k]));
    }
    if (design->channels)
        channels_shear(design->channels, dims, t);
    log_weight += box_place(s->box, t, x);
    double error = exp(log(integral_cancellation_at(s->run.integral, x)) + log_weight);
    if (isnan(error))
        return 0;
    if (ldexp(error, design->power) > s->worst_cancellation && (isnan(u) || weight > 1e-4)) {
        s->worst_cancellation = ldexp(error, design->power);
        memcpy(s->cancels_at, x, dims * sizeof *x);
    }
    return error;
}

/* Shells towards the ends of the axes count once points begin to fall in them. */
static void inspect_cancellation(struct sampling *s, struct design *design)
{
    for (unsigned trial = 0; trial < BULK_POINTS; trial++)
        design->cancellation[0] += cancellation_at(s, design, trial, 0, NAN, 1.0 / BULK_POINTS);
    for (unsigned end = 0; end < 2 * s->box->dims && end < 2 * MOST_INSPECTED_AXES; end++) {
        for (int doublings = 6; doublings < POINT_DOUBLINGS; doublings += 3) {
            double gap = ldexp(1, -doublings);
            design->cancellation[doublings] +=
                cancellation_at(s, design, end, end / 2, end % 2 ? 1 - gap : gap, 2 * gap);
        }
    }
}

void design_inspect(struct sampling *s, struct design *design)
{
    design->is_inspected = true;
    inspect_layers(s, design);
    inspect_crests(s, design);
    inspect_peaks(s, design);
    rays_visit(&s->run.analysis->whole, s->survey, inspect_ray,
               &(struct inspection){.s = s, design});
    if (s->run.integral->rounding.absolute != EXPR_NONE)
        inspect_cancellation(s, design);
}

void design_add_unseen(const struct design *design, struct reading *reading)
{
    double doublings = log2(design_points(design, design->level));
    for (int i = 0; i < POINT_DOUBLINGS; i++) {
        reading->unseen += i > doublings ? design->thin_mass[i] : 0;
        reading->rounding += i <= doublings ? design->cancellation[i] : 0;
    }
}

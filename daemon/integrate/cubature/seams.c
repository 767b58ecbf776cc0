/* Axes are taken from the last to the first. Integrating over one leaves kinks where its seams
 * meet each other or its limits, and square roots where a pair is born, and those are the seams of
 * the axes before it. */
#include "daemon/integrate/cubature/seams.h"

#include "daemon/integrate/analysis/layer.h"

enum {
    MAX_SURFACES = 128,
    MAX_PIECES = 128, /* into which all seams together cut the box */
    SAMPLES = 48,
};

/* Where g is zero. */
struct surface {
    struct expr_feature feature;
    unsigned axis; /* the last that g depends on */
    bool is_curved;
    bool is_derived; /* from the seams of a later axis */
    bool is_layer;   /* smooth, but thin: g may only come near zero */
};

struct seam_finder {
    struct builder *builder;
    const struct box *box;
    double samples[SAMPLES][SEAMS_MAX_DIMS]; /* of the variables */
    struct interval ranges[SEAMS_MAX_DIMS];
    struct surface surfaces[MAX_SURFACES];
    unsigned surface_count;
    unsigned pieces;
};

/* A formula over the box. */
struct formula_over_box {
    struct interval range;
    double values[SAMPLES];
};

static void take_samples(struct seam_finder *f)
{
    for (unsigned i = 0; i < SAMPLES; i++) {
        double t[SEAMS_MAX_DIMS];
        for (unsigned k = 0; k < f->box->dims; k++)
            t[k] =
                side_at(f->box->sides[k], (1 - cos(M_PI * fmod((i + 1) * sqrt(k + 1.7), 1))) / 2);
        box_place(f->box, t, f->samples[i]);
    }
}

static struct formula_over_box profile_of(struct seam_finder *f, expr_id formula)
{
    struct formula_over_box profile = {0};
    struct evaluator *evaluator = f->box->integral->evaluator;
    if (formula == EXPR_NONE)
        return profile;
    profile.range = evaluate_interval(evaluator, formula, f->ranges);
    for (unsigned i = 0; i < SAMPLES; i++)
        profile.values[i] = evaluate_real(evaluator, formula, f->samples[i]);
    return profile;
}

/* By more than rounding. */
static bool crosses_zero(double least, double most)
{
    return fmin(-least, most) > (isinf(most - least) ? 0 : 1e-9 * (most - least));
}

static bool samples_change_sign(const struct formula_over_box *profile)
{
    double least = 0, most = 0;
    for (unsigned i = 0; i < SAMPLES; i++) {
        least = fmin(least, profile->values[i]);
        most = fmax(most, profile->values[i]);
    }
    return crosses_zero(least, most);
}

static void add_surface(struct seam_finder *f, struct expr_feature feature, bool is_derived)
{
    if (!expr_varies(f->builder->graph, feature.g))
        return;
    uint64_t variables = expr_node(f->builder->graph, feature.g)->variables;
    unsigned axis = 63 - (unsigned)__builtin_clzll(variables);
    bool is_curved = variables != 1U << axis || f->box->integral->axes[axis].is_dependent;
    if ((axis > 0 || is_derived) && f->surface_count < MAX_SURFACES)
        f->surfaces[f->surface_count++] =
            (struct surface){feature, axis, is_curved, is_derived, false};
}

/* Intervals are too loose to be believed between dependent limits, and a pole's g, such as a sum of
 * squares, often only touches zero. */
static bool is_crossed(const struct seam_finder *f, const struct surface *surface,
                       const struct formula_over_box *g)
{
    bool trusts_intervals = surface->is_derived || surface->feature.effect != FEATURE_SINGULAR;
    for (unsigned k = 0; k <= surface->axis; k++)
        trusts_intervals &= !f->box->integral->axes[k].is_dependent;
    return samples_change_sign(g) ||
           (trusts_intervals && crosses_zero(g->range.lower, g->range.upper));
}

static bool comes_between_limits(struct seam_finder *f, unsigned k, expr_id root)
{
    const struct axis *axis = &f->box->integral->axes[k];
    struct formula_over_box at = profile_of(f, root);
    if (!axis->is_dependent)
        return crosses_zero(at.range.lower - f->ranges[k].upper,
                            at.range.upper - f->ranges[k].lower);
    struct formula_over_box lower = profile_of(f, axis->lower), upper = profile_of(f, axis->upper);
    for (unsigned i = 0; i < SAMPLES; i++) {
        double margin = 1e-9 * fabs(at.values[i]);
        if (at.values[i] > fmin(lower.values[i], upper.values[i]) + margin &&
            at.values[i] < fmax(lower.values[i], upper.values[i]) - margin)
            return true;
    }
    return false;
}

/* Two roots of one quadratic may be equal at every sample, and still differ. */
static bool is_known(struct seam_finder *f, const struct axis_seams *seams, expr_id root,
                     bool has_radicand)
{
    struct formula_over_box own = profile_of(f, root);
    for (unsigned j = 0; j < seams->count; j++) {
        struct formula_over_box other = profile_of(f, seams->items[j]);
        bool is_same = !has_radicand;
        for (unsigned i = 0; i < SAMPLES && is_same; i++)
            is_same = fabs(own.values[i] - other.values[i]) <= 1e-14 * fabs(own.values[i]);
        if (is_same || seams->items[j] == root)
            return true;
    }
    return false;
}

/* All of a surface's seams, or none. */
static bool add_seams_of(struct seam_finder *f, const struct surface *surface,
                         struct axis_seams *seams)
{
    struct expr_roots roots;
    if (surface->feature.place != FEATURE_AT_ZERO ||
        !expr_solve(f->builder, surface->feature.g, surface->axis, &roots) ||
        (roots.may_be_infinite && !side_is_finite(f->box->sides[surface->axis])))
        return false;
    struct axis_seams more = *seams;
    for (unsigned i = 0; i < roots.count; i++) {
        if (!comes_between_limits(f, surface->axis, roots.items[i]) ||
            is_known(f, &more, roots.items[i], roots.radicand_count > 0 && !surface->is_layer))
            continue;
        if (more.count + 1 >= AXIS_MAX_SEAMS || (more.count + 2) * f->pieces > MAX_PIECES)
            return false;
        more.items[more.count++] = roots.items[i];
    }
    for (unsigned i = 0;
         more.count > seams->count && !surface->is_layer && i < roots.radicand_count; i++)
        add_surface(f, (struct expr_feature){.g = roots.radicands[i], .effect = FEATURE_SINGULAR},
                    true);
    more.has_pole |= surface->feature.effect == FEATURE_SINGULAR && !surface->is_derived;
    *seams = more;
    return true;
}

static void add_user_breaks(const struct axis *axis, struct axis_seams *seams, bool *is_worthwhile)
{
    for (size_t i = 0; i < axis->break_count && seams->count + 1 < AXIS_MAX_SEAMS; i++)
        seams->items[seams->count++] = axis->breaks[i];
    *is_worthwhile = axis->is_dependent && seams->count > 0;
}

/* Moving an axis bends what was parallel to it, so that has to be among its seams too. */
static struct axis_seams seams_of_axis(struct seam_finder *f, unsigned k)
{
    struct axis_seams seams = {0};
    const struct axis *axis = &f->box->integral->axes[k];
    bool is_worthwhile = false;
    add_user_breaks(axis, &seams, &is_worthwhile);
    bool spoils_cuts = !axis->is_dependent && seams.count < axis->break_count;
    for (unsigned i = 0; i < f->surface_count; i++) {
        const struct surface *surface = &f->surfaces[i];
        if (surface->axis != k)
            continue;
        struct formula_over_box g = profile_of(f, surface->feature.g);
        bool is_at_zero = surface->feature.place == FEATURE_AT_ZERO;
        seams.is_singular |=
            surface->feature.effect == FEATURE_SINGULAR && g.range.lower <= 0 && g.range.upper >= 0;
        if (is_at_zero && !surface->is_layer && !is_crossed(f, surface, &g))
            continue;
        unsigned before = seams.count;
        if (!add_seams_of(f, surface, &seams))
            spoils_cuts |= !surface->is_curved && !surface->is_derived;
        is_worthwhile |= surface->is_curved && seams.count > before;
    }
    if (!is_worthwhile || spoils_cuts)
        return (struct axis_seams){0};
    /* Otherwise a seam far out would drag both tails with it. */
    if (isinf(f->box->sides[k].lower) && isinf(f->box->sides[k].upper))
        seams.items[seams.count++] = build_real(f->builder, 0);
    return seams;
}

/* Solving for where such seams meet would divide by a rounding error. */
static bool are_parallel(struct seam_finder *f, expr_id a, expr_id b)
{
    struct formula_over_box first = profile_of(f, a), second = profile_of(f, b);
    double least = INFINITY, most = -INFINITY, size = 0;
    for (unsigned i = 0; i < SAMPLES; i++) {
        double gap = first.values[i] - second.values[i];
        if (!isfinite(gap))
            return false;
        least = fmin(least, gap);
        most = fmax(most, gap);
        size = fmax(size, fabs(first.values[i]) + fabs(second.values[i]));
    }
    return most - least <= 16 * DBL_EPSILON * size;
}

static void add_meeting(struct seam_finder *f, expr_id a, expr_id b)
{
    if (are_parallel(f, a, b))
        return;
    expr_id gap = build_binary(f->builder, EXPR_SUBTRACT, a, b);
    add_surface(f, (struct expr_feature){.g = gap, .effect = FEATURE_KINK}, true);
}

/* With the middle of a layer for a seam, halving closes in on all of it at once. */
static void add_layers(struct seam_finder *f, struct gates *gates)
{
    for (struct gate *gate = gates->items; gate < gates->items + gates->count; gate++) {
        if (gate_is_of_support(gate) || !gate_has_several_axes(gate) ||
            !layer_is_thin_sheet(f->box, gate))
            continue;
        unsigned before = f->surface_count;
        add_surface(f, (struct expr_feature){.g = gate->feature.g, .effect = FEATURE_KINK}, false);
        if (f->surface_count > before)
            f->surfaces[before].is_layer = true;
    }
}

/* The sorted seams have these kinks too, but in a form that intervals may not lead to. */
static void list_meetings(const struct seam_finder *f, struct axis_seams *seams)
{
    for (const struct surface *surface = f->surfaces; surface < f->surfaces + f->surface_count;
         surface++) {
        struct axis_seams *own = &seams[surface->axis];
        if (surface->is_derived && !surface->is_curved && surface->feature.effect == FEATURE_KINK &&
            own->count == 0 && own->meeting_count < AXIS_MAX_MEETINGS)
            own->meetings[own->meeting_count++] = surface->feature.g;
    }
}

void seams_find(struct builder *builder, const struct analysis *analysis, struct axis_seams *seams)
{
    const struct box *box = &analysis->box;
    const struct integral *integral = box->integral;
    struct seam_finder f = {.builder = builder, .box = box, .pieces = 1};
    for (size_t i = 0; i < analysis->features.break_count; i++)
        add_surface(&f, analysis->features.items[i], false);
    add_layers(&f, analysis->gates);
    seams[0] = (struct axis_seams){0};
    box_enclose(box, box->sides, f.ranges);
    take_samples(&f);
    for (unsigned k = box->dims - 1; k > 0; k--) {
        const struct axis *axis = &integral->axes[k];
        seams[k] = seams_of_axis(&f, k);
        f.pieces *= seams[k].count + 1;
        for (unsigned i = 0; i < seams[k].count; i++) {
            if (!isinf(axis->lower_value))
                add_meeting(&f, seams[k].items[i], axis->lower);
            if (!isinf(axis->upper_value))
                add_meeting(&f, seams[k].items[i], axis->upper);
            for (unsigned j = 0; j < i; j++)
                add_meeting(&f, seams[k].items[i], seams[k].items[j]);
        }
    }
    list_meetings(&f, seams);
}

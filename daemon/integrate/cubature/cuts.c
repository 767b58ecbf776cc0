#include "daemon/integrate/cubature/cuts.h"

#include "daemon/formula/functions/scalar.cuh"
#include "daemon/quadrature/rounding.cuh"

#include <float.h>
#include <string.h>

enum {
    FEATURE_MAX_ENCLOSURES = 1 << 17,
    PLACE_MAX_ENCLOSURES = 1024, /* without reaching a new place */
    FACE_POINTS = 2,
};

#define FARTHEST_CUT 1e300

/* The search for one feature's places. */
struct cut_search {
    const struct box *box;
    const struct expr_feature *feature;
    unsigned axis;
    struct axis_cuts *cuts;
    unsigned enclosures, since_place;
    bool is_incomplete;
    struct interval run; /* of neighbouring doubles that intervals cannot tell from a place */
    bool has_run;
};

static bool add_cut(struct axis_cuts *cuts, struct cut cut)
{
    if (!(cut.at >= cuts->items[0].at && cut.at <= cuts->items[cuts->count - 1].at))
        return true;
    size_t at = cuts->count - 1;
    while (at > 0 && cuts->items[at - 1].at >= cut.at)
        at--;
    for (size_t near = at > 0 ? at - 1 : 0; near <= at; near++) {
        if (fabs(cuts->items[near].at - cut.at) <= 8 * DBL_EPSILON * fabs(cut.at)) {
            cuts->items[near].is_singular |= cut.is_singular;
            cuts->items[near].is_jump |= cut.is_jump && near > 0 && near + 1 < cuts->count;
            return true;
        }
    }
    if (cuts->count == AXIS_MAX_CUTS)
        return false;
    memmove(cuts->items + at + 1, cuts->items + at, (cuts->count++ - at) * sizeof cut);
    cuts->items[at] = cut;
    return true;
}

static bool holds_place(const struct cut_search *s, struct interval g)
{
    if (s->feature->place != FEATURE_AT_KNOTS)
        return s->feature->place == FEATURE_AT_INTEGERS ? has_whole_number(g) : contains(g, 0);
    const struct expr_table *table = &s->box->integral->evaluator->tables[s->feature->table];
    i64 below = scalar_knots_below(g.upper, table->xs, (i64)table->count);
    return below > 0 && table->xs[below - 1] >= g.lower;
}

static void cut_at(struct cut_search *s, double at)
{
    struct cut cut = {.at = at,
                      .is_singular = s->feature->effect == FEATURE_SINGULAR,
                      .is_jump = s->feature->effect == FEATURE_JUMP};
    if (fabs(at) < FARTHEST_CUT && !add_cut(s->cuts, cut))
        s->is_incomplete = true;
}

/* A short run stands for its simplest point: 1 - cos(x) is zero up to 1e-8, but its place is 0. A
 * long one, such as max(x, 0) has, stands for its ends. */
static void end_run(struct cut_search *s)
{
    if (!s->has_run)
        return;
    struct interval side = s->box->sides[s->axis], run = s->run;
    bool meets_lower = run.lower == side.lower, meets_upper = run.upper == side.upper;
    if (side_length(run) > 1e-6 * fmin(side_length(side), 1 + fabs(side_middle(run)))) {
        if (!meets_lower)
            cut_at(s, run.lower);
        if (!meets_upper)
            cut_at(s, run.upper);
    } else if (run.lower <= 0 && run.upper >= 0) {
        cut_at(s, 0);
    } else {
        cut_at(s, meets_lower ? side.lower : meets_upper ? side.upper : side_middle(run));
    }
    s->has_run = false;
    s->since_place = 0;
}

/* As far as doubles can tell. */
static bool is_level(const struct cut_search *s, struct interval part, struct interval g)
{
    if (side_length(g) > 64 * DBL_EPSILON)
        return false;
    double lower[CUBATURE_MAX_DIMS], upper[CUBATURE_MAX_DIMS];
    lower[s->axis] = part.lower;
    upper[s->axis] = part.upper;
    struct evaluator *evaluator = s->box->integral->evaluator;
    return evaluate_real(evaluator, s->feature->g, lower) ==
           evaluate_real(evaluator, s->feature->g, upper);
}

static void bisect(struct cut_search *s, double lower, double upper)
{
    s->is_incomplete |=
        ++s->enclosures > FEATURE_MAX_ENCLOSURES || ++s->since_place > PLACE_MAX_ENCLOSURES;
    if (s->is_incomplete)
        return;
    struct interval x[CUBATURE_MAX_DIMS];
    struct interval part = x[s->axis] = between(lower, upper);
    double middle = lower < 0 && upper > 0 ? 0 : middle_double(lower, upper);
    struct interval g = evaluate_interval(s->box->integral->evaluator, s->feature->g, x);
    if (!holds_place(s, g)) {
        end_run(s);
    } else if (!(middle > lower && middle < upper) || is_level(s, part, g)) {
        s->run = (struct interval){s->has_run ? s->run.lower : part.lower, part.upper, false};
        s->has_run = true;
    } else {
        bisect(s, lower, middle);
        bisect(s, middle, upper);
    }
}

/* Whether g is zero, to rounding, all over the face where the axis has this value. */
static bool vanishes_on_face(const struct cut_search *s, unsigned axis, double at)
{
    for (unsigned i = 0; i < FACE_POINTS; i++) {
        double t[CUBATURE_MAX_DIMS];
        box_generic_position(s->box, i, t);
        double inside = fabs(box_evaluate(s->box, s->feature->g, t, NULL));
        t[axis] = at;
        if (!(inside > 0 && fabs(box_evaluate(s->box, s->feature->g, t, NULL)) <= 1e-13 * inside))
            return false;
    }
    return true;
}

static void mark_singular_faces(const struct cut_search *s, struct cuts *cuts)
{
    for (unsigned face = 0; face < 2 * s->box->dims; face++) {
        struct axis_cuts *axis = &cuts->axes[face / 2];
        struct cut *end = &axis->items[face % 2 ? axis->count - 1 : 0];
        if (isfinite(end->at) && !end->is_singular)
            end->is_singular = vanishes_on_face(s, face / 2, end->at);
    }
}

static void follow_feature(struct cut_search *s, struct cuts *cuts)
{
    const struct box *box = s->box;
    if (!holds_place(s, box_range(box, s->feature->g, box->sides, NULL)))
        return;
    bool is_singular = s->feature->effect == FEATURE_SINGULAR;
    cuts->has_singularities |= is_singular;
    uint64_t variables = expr_node(box->integral->graph, s->feature->g)->variables;
    s->axis = (unsigned)__builtin_ctzll(variables);
    s->is_incomplete = variables >> s->axis != 1 || box->integral->axes[s->axis].is_dependent;
    if (!s->is_incomplete) {
        s->cuts = &cuts->axes[s->axis];
        bisect(s, box->sides[s->axis].lower, box->sides[s->axis].upper);
        end_run(s);
    }
    if (s->is_incomplete && is_singular && s->feature->place == FEATURE_AT_ZERO)
        mark_singular_faces(s, cuts);
    cuts->has_curved_breaks |= s->is_incomplete && !is_singular;
}

static void add_user_breaks(const struct box *box, unsigned k, struct cuts *cuts)
{
    const struct integral *integral = box->integral;
    const struct axis *axis = &integral->axes[k];
    for (size_t i = 0; i < axis->break_count; i++) {
        integral_pace(integral, cuts->axes[k].count);
        struct cut cut = {.at = evaluate_real(integral->evaluator, axis->breaks[i], NULL)};
        if (axis->is_dependent || (isfinite(cut.at) && !add_cut(&cuts->axes[k], cut)))
            cuts->has_curved_breaks = true;
    }
}

void cuts_find(const struct analysis *analysis, const struct axis_seams *seams, struct cuts *cuts)
{
    const struct box *box = &analysis->box;
    const struct expr_features *features = &analysis->features;
    cuts->has_curved_breaks = cuts->has_singularities = features->misses_breaks;
    cuts->has_jumps = false;
    for (unsigned k = 0; k < box->dims; k++) {
        cuts->axes[k].count = 2;
        cuts->axes[k].items[0] = (struct cut){.at = box->sides[k].lower};
        cuts->axes[k].items[1] = (struct cut){.at = box->sides[k].upper};
        add_user_breaks(box, k, cuts);
        for (size_t i = 0; seams && seams[k].is_singular && i < cuts->axes[k].count; i++)
            cuts->axes[k].items[i].is_singular = true;
    }
    for (size_t i = 0; i < features->break_count; i++)
        follow_feature(&(struct cut_search){.box = box, .feature = &features->items[i]}, cuts);
    for (unsigned k = 0; seams && k < box->dims; k++) {
        for (unsigned i = 0; i < seams[k].meeting_count; i++) {
            const struct expr_feature kink = {.g = seams[k].meetings[i], .effect = FEATURE_KINK};
            follow_feature(&(struct cut_search){.box = box, .feature = &kink}, cuts);
        }
    }
    for (const struct axis_cuts *axis = cuts->axes; axis < cuts->axes + box->dims; axis++)
        for (size_t i = 0; i < axis->count; i++)
            cuts->has_jumps |= axis->items[i].is_jump;
}

bool cuts_have_jump_at(const struct axis_cuts *cuts, double at)
{
    size_t first = 0;
    for (size_t count = cuts->count; count > 1; count -= count / 2)
        first += cuts->items[first + count / 2].at <= at ? count / 2 : 0;
    return cuts->items[first].at == at && cuts->items[first].is_jump;
}

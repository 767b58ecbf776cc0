/* Each term is probed at a few points and climbed from the highest. The rest of the box is then
 * cut into slabs around that peak. Where a slab's interval bound is more than the known peaks'
 * slopes account for, bisection follows the bound down to a point, and that is climbed in turn. */
#include "daemon/integrate/analysis/survey.h"

#include "daemon/integrate/analysis/climb.h"
#include "daemon/integrate/analysis/divergence.h"

#include <stdlib.h>
#include <string.h>

enum {
    PEAK_ARRAYS = 5,
    PROBES = 24,
    MAX_TERM_CLIMBS = 8,
    VAIN_DIVES = 2, /* that may lead to no new peak, for each peak of a term */
    MAX_DIVE_SPLITS = 512,
    MAX_DIVE_ROUNDS = 40,
    MAX_PROOF_BOXES = 2048,
    MAX_PROOF_DEPTH = 256,
    CORE_WIDTHS = 3,
};

#define MAX_WORK 5e8   /* in additions; after it, no further search is begun */
#define CROWD_MASS 9.  /* in the log of a mass: lighter peaks are ripples in a tail */
#define NEGLIGIBLE 40. /* in the log of a mass */

struct peak_search {
    struct survey *survey;
    struct box *box;
    unsigned dims;
    struct log_integrand whole, part;
    struct log_integrand *log_f;      /* one of those two */
    double last_work;                 /* the evaluator's, beyond which no search is begun */
    double log_background;            /* the term's mass, by its probes */
    struct peak own[MAX_TERM_CLIMBS]; /* the term's peaks */
    unsigned own_count, vain_dives;
    double *point, *scratch;
    struct interval *sides, *dive_sides;
};

static void peak_place(struct peak *peak, double *arrays, unsigned dims)
{
    double **fields[PEAK_ARRAYS] = {&peak->centre, &peak->x, &peak->typical, &peak->below,
                                    &peak->above};
    for (unsigned i = 0; i < PEAK_ARRAYS; i++)
        *fields[i] = arrays + i * dims;
}

static void peak_copy(struct peak *to, const struct peak *from, unsigned dims)
{
    double *arrays = to->centre;
    memcpy(arrays, from->centre, PEAK_ARRAYS * dims * sizeof *arrays);
    *to = *from;
    peak_place(to, arrays, dims);
}

static bool are_one_peak(const struct peak *a, const struct peak *b, unsigned dims)
{
    for (unsigned k = 0; k < dims; k++) {
        double span_a = a->below[k] + a->above[k], span_b = b->below[k] + b->above[k];
        double narrower = fmin(span_a, span_b);
        if (fabs(a->centre[k] - b->centre[k]) > narrower / 2 || fmax(span_a, span_b) > 3 * narrower)
            return false;
    }
    return true;
}

/* Keeps the list in order of mass. When it is full, the lightest goes. */
static void record(struct survey *survey, const struct peak *peak, unsigned dims)
{
    for (unsigned i = 0; i < survey->peak_count; i++)
        if (are_one_peak(&survey->peaks[i], peak, dims))
            return;
    survey->is_complete &= survey->peak_count < SURVEY_MAX_PEAKS;
    if (survey->peak_count < SURVEY_MAX_PEAKS)
        survey->peak_count++;
    else if (peak->log_mass <= survey->peaks[SURVEY_MAX_PEAKS - 1].log_mass)
        return;
    struct peak *slot = &survey->peaks[survey->peak_count - 1];
    peak_copy(slot, peak, dims);
    for (; slot > survey->peaks && slot[-1].log_mass < slot->log_mass; slot--) {
        struct peak lighter = slot[-1];
        slot[-1] = *slot;
        *slot = lighter;
    }
}

static double log_volume(const struct interval *sides, unsigned dims)
{
    double sum = 0;
    for (unsigned k = 0; k < dims; k++)
        sum += log(side_length(sides[k]));
    return sum;
}

/* In many variables even the corner of a gentle slope has a tiny share of the volume. It counts as
 * narrow only if it also holds mass beside what the probes saw. */
static bool is_narrow(const struct peak_search *s, const struct peak *peak)
{
    double log_share = peak->log_mass - peak->log_height - log_volume(s->box->sides, s->dims);
    return log_share < log(1e-3) &&
           (log_share < s->dims * log(0.4) || peak->log_mass > s->log_background + log(0.01));
}

/* A term may have a pole, or no end, that another term cancels. */
static bool belongs_to_whole(struct peak_search *s, const struct peak *peak, enum climb_end end)
{
    if (s->log_f == &s->whole)
        return true;
    if (end == CLIMB_RAN_AWAY)
        return false;
    if (!peak->is_singular)
        return true;
    for (unsigned k = 0; k < s->dims; k++)
        s->point[k] = peak->centre[k] + 1e-6 * (peak->typical[k] - peak->centre[k]);
    return log_integrand_height(&s->whole, s->point) > log_integrand_height(s->log_f, s->point) - 5;
}

static bool is_of_a_crowd(const struct peak_search *s, const struct peak *peak)
{
    return peak->is_narrow && peak->log_mass > s->survey->peaks[0].log_mass - CROWD_MASS;
}

/* Returns the peak above s->point if the term's search has not met it before. */
static const struct peak *climb_to_new_peak(struct peak_search *s)
{
    struct peak *peak = &s->own[s->own_count];
    enum climb_end end = climb_to_peak(s->log_f, s->point, s->scratch, peak);
    if (end == CLIMB_FOUND_NOTHING)
        return NULL;
    for (unsigned i = 0; i < s->own_count; i++)
        if (are_one_peak(&s->own[i], peak, s->dims) || (peak->is_singular && s->own[i].is_singular))
            return NULL;
    s->own_count++;
    box_place(s->box, peak->centre, peak->x);
    peak->is_narrow = is_narrow(s, peak);
    if (!belongs_to_whole(s, peak, end))
        return peak;
    s->survey->is_crowded |= s->survey->peak_count == SURVEY_MAX_PEAKS && is_of_a_crowd(s, peak);
    record(s->survey, peak, s->dims);
    return peak;
}

/* The first two are the middle and the point nearest the origin. On an infinite axis the rest lie
 * at distances from 1/4096 to 4096. */
static double probe_at(struct interval side, unsigned probe, unsigned k)
{
    if (probe < 2)
        return probe == 0 ? side_middle(side) : side_clamp(side, 0);
    double fraction = generic_fraction(probe, k);
    if (side_is_finite(side))
        return side.lower + fraction * side_length(side);
    double origin = side_clamp(side, 0);
    double offset = ldexp(2 * fraction - 1, (int)(24 * probe / PROBES) - 12);
    double t = origin + offset;
    return side_clamp(side, t) == t ? t : side_clamp(side, origin - offset);
}

/* Leaves s->point at the highest, but not on a pole: a climb from there would learn nothing of
 * where along a singular surface the mass is. */
static void probe(struct peak_search *s)
{
    unsigned best = 0;
    double highest = -INFINITY;
    s->log_background = -INFINITY;
    for (unsigned i = 0; i < PROBES; i++) {
        for (unsigned k = 0; k < s->dims; k++)
            s->point[k] = probe_at(s->box->sides[k], i, k);
        double height = log_integrand_height(s->log_f, s->point);
        if (height > highest && height < INFINITY) {
            highest = height;
            best = i;
        }
        if (i >= 2)
            s->log_background = fmax(s->log_background, height);
    }
    s->log_background += log_volume(s->box->sides, s->dims) - log(PROBES);
    for (unsigned k = 0; k < s->dims; k++)
        s->point[k] = probe_at(s->box->sides[k], best, k);
}

static double height_in_middle(struct peak_search *s, const struct interval *sides)
{
    for (unsigned k = 0; k < s->dims; k++)
        s->point[k] = side_middle(sides[k]);
    return log_integrand_height(s->log_f, s->point);
}

/* Keeps the more promising half along axis k, and returns its ceiling. */
static double halve(struct peak_search *s, struct interval *sides, unsigned k)
{
    struct interval low = sides[k], high = sides[k];
    low.upper = high.lower = side_middle(sides[k]);
    sides[k] = low;
    double low_ceiling = log_integrand_ceiling(s->log_f, sides);
    sides[k] = high;
    double high_ceiling = log_integrand_ceiling(s->log_f, sides);
    if (low_ceiling == high_ceiling) {
        double high_height = height_in_middle(s, sides);
        sides[k] = low;
        if (high_height > height_in_middle(s, sides))
            sides[k] = high;
    } else if (low_ceiling > high_ceiling) {
        sides[k] = low;
    }
    return fmax(low_ceiling, high_ceiling);
}

/* Leaves s->point where the bound over s->sides leads. */
static void dive(struct peak_search *s, double ceiling)
{
    memcpy(s->dive_sides, s->sides, s->dims * sizeof *s->sides);
    for (unsigned round = 0; height_in_middle(s, s->dive_sides) < ceiling - s->dims; round++) {
        /* Far out on an infinite range, a bound that stays infinite comes of an overflow. */
        bool is_lost = round >= 2 && ceiling == INFINITY && s->box->is_infinite;
        if (is_lost || round == MAX_DIVE_ROUNDS || round * s->dims > MAX_DIVE_SPLITS)
            return;
        for (unsigned k = 0; k < s->dims; k++)
            ceiling = halve(s, s->dive_sides, k);
    }
}

static bool is_accounted_for(struct peak_search *s, double ceiling)
{
    if (ceiling == -INFINITY)
        return true;
    if (s->survey->peak_count > 0 &&
        ceiling + log_volume(s->sides, s->dims) < s->survey->peaks[0].log_mass - NEGLIGIBLE)
        return true;
    for (unsigned i = 0; i < s->own_count; i++) {
        for (unsigned k = 0; k < s->dims; k++)
            s->point[k] = side_clamp(s->sides[k], s->own[i].centre[k]);
        if (log_integrand_height(s->log_f, s->point) > ceiling - 1)
            return true;
    }
    return false;
}

static bool has_work_left(const struct peak_search *s)
{
    return s->box->integral->evaluator->work < s->last_work;
}

static bool may_go_on(const struct peak_search *s)
{
    return s->own_count < MAX_TERM_CLIMBS &&
           s->vain_dives < VAIN_DIVES * (s->own_count > 1 ? s->own_count : 1) && has_work_left(s);
}

/* Asked only while there is more to do. */
static bool may_search(const struct peak_search *s)
{
    bool may = may_go_on(s);
    s->survey->is_complete &= may;
    return may;
}

static void explore(struct peak_search *s);

/* Explores s->sides in slabs round the peak's core, from axis k on. */
static void explore_around(struct peak_search *s, const struct peak *peak, unsigned k)
{
    /* The core may hold something higher still, as a plain does that a peak stands on. */
    if (k == s->dims && !peak->is_singular)
        explore(s);
    if (k == s->dims || !may_search(s))
        return;
    struct interval side = s->sides[k], core = side;
    core.lower = side_clamp(side, peak->centre[k] - CORE_WIDTHS * peak->below[k]);
    core.upper = side_clamp(side, peak->centre[k] + CORE_WIDTHS * peak->above[k]);
    struct interval slabs[] = {{side.lower, core.lower, false}, {core.upper, side.upper, false}};
    for (unsigned i = 0; i < 2; i++) {
        s->sides[k] = slabs[i];
        if (slabs[i].lower < slabs[i].upper)
            explore(s);
    }
    s->sides[k] = core;
    if (core.lower < core.upper)
        explore_around(s, peak, k + 1);
    s->sides[k] = side;
}

static void explore(struct peak_search *s)
{
    if (!may_search(s))
        return;
    double ceiling = log_integrand_ceiling(s->log_f, s->sides);
    if (is_accounted_for(s, ceiling))
        return;
    dive(s, ceiling);
    const struct peak *peak = climb_to_new_peak(s);
    if (peak)
        explore_around(s, peak, 0);
    else
        s->vain_dives++;
}

static void search_term(struct peak_search *s, struct log_integrand *log_f, bool explores)
{
    s->log_f = log_f;
    s->own_count = s->vain_dives = 0;
    probe(s);
    const struct peak *peak = climb_to_new_peak(s);
    if (!peak)
        explore(s);
    else if (explores)
        explore_around(s, peak, 0);
    s->survey->is_complete &= s->vain_dives == 0 && has_work_left(s);

    /* A search that was cut short after several narrow peaks has probably left others. */
    unsigned crowd = 0;
    for (unsigned i = 0; i < s->own_count; i++)
        crowd += is_of_a_crowd(s, &s->own[i]);
    s->survey->is_crowded |= crowd > 1 && !may_go_on(s);
}

/* A narrow peak inside a function is a bump or a dent in the whole, and is given its height. */
static void search_inner_term(struct peak_search *s)
{
    struct peak *peak = &s->own[0];
    s->log_f = &s->part;
    probe(s);
    bool is_found = climb_to_peak(s->log_f, s->point, s->scratch, peak) == CLIMB_FOUND_PEAK;
    if (!is_found || peak->is_singular || !is_narrow(s, peak))
        return;
    for (unsigned k = 0; k < s->dims; k++)
        s->point[k] = side_clamp(s->box->sides[k], peak->centre[k] + CORE_WIDTHS * peak->above[k]);
    double height = fmax(log_integrand_height(&s->whole, peak->typical),
                         log_integrand_height(&s->whole, s->point));
    if (height > LOG_INTEGRAND_FLOOR && height < INFINITY) {
        peak->log_mass += height - peak->log_height;
        peak->log_height = height;
        peak->is_narrow = true;
        box_place(s->box, peak->centre, peak->x);
        record(s->survey, peak, s->dims);
    }
}

/* Whether intervals show the integrand to be zero over s->sides. Failing that, s->point is left in
 * the box where they did not. */
static bool is_zero(struct peak_search *s, unsigned depth, unsigned *boxes_left)
{
    struct interval values = box_range(s->box, s->box->integral->integrand, s->sides, NULL);
    if (values.lower == 0 && values.upper == 0 && !values.may_be_nan)
        return true;
    if (height_in_middle(s, s->sides) > LOG_INTEGRAND_FLOOR || *boxes_left < 2 ||
        depth == MAX_PROOF_DEPTH)
        return false;
    *boxes_left -= 2;
    struct interval *side = &s->sides[depth % s->dims], whole = *side;
    side->upper = side_middle(whole);
    bool is_shown = is_zero(s, depth + 1, boxes_left);
    *side = (struct interval){side->upper, whole.upper, false};
    is_shown = is_shown && is_zero(s, depth + 1, boxes_left);
    *side = whole;
    return is_shown;
}

static bool shows_zero(struct peak_search *s, unsigned boxes)
{
    s->log_f = &s->whole;
    return s->survey->is_zero = is_zero(s, 0, &boxes);
}

static void search_terms(struct peak_search *s, const struct terms *terms)
{
    if (shows_zero(s, 0))
        return;
    s->survey->is_complete = true;
    for (unsigned i = 1; i < terms->count && has_work_left(s); i++) {
        s->part = (struct log_integrand){s->box, terms->items[i]};
        if (i < terms->first_inner)
            search_term(s, &s->part, true);
        else
            search_inner_term(s);
    }
    search_term(s, &s->whole, terms->first_inner == 1);
    s->own_count = 0;
    if (s->survey->peak_count == 0 &&
        !shows_zero(s, (unsigned)fmin(MAX_PROOF_BOXES, MAX_WORK / s->box->integral->cost)))
        climb_to_new_peak(s);
}

static void look_for_divergence(struct peak_search *s)
{
    struct survey *survey = s->survey;
    for (unsigned i = 0; i < survey->peak_count; i++) {
        const struct peak *peak = &survey->peaks[i];
        survey->pole_diverges =
            peak->is_singular && pole_diverges(&s->whole, peak, s->point, s->dive_sides);
        if (survey->pole_diverges) {
            box_place(s->box, peak->centre, survey->divergence_at);
            return;
        }
    }
    survey->tail_diverges =
        survey->peak_count > 0 && tail_diverges(&s->whole, &survey->peaks[0], s->point);
    if (survey->tail_diverges)
        box_place(s->box, s->point, survey->divergence_at);
}

static gpuq_status search_box(struct integral *integral, struct peak_search *s, gpuq_error *err)
{
    struct terms terms;
    TRY(terms_find(integral->graph, integral->integrand, &terms, err));
    if (terms.count == 0)
        return GPUQ_OK;
    memcpy(s->sides, s->box->sides, s->dims * sizeof *s->sides);
    s->whole = (struct log_integrand){s->box, terms.items[0]};
    s->last_work = integral->evaluator->work + MAX_WORK;
    search_terms(s, &terms);
    look_for_divergence(s);
    return evaluator_check(integral->evaluator, err);
}

/* The survey's arrays follow it in one block, and the search's follow `point` and `sides`. */
static gpuq_status allocate(struct peak_search *s, gpuq_error *err)
{
    size_t dims = s->dims, peak_doubles = PEAK_ARRAYS * dims;
    size_t survey_doubles = dims + SURVEY_MAX_PEAKS * peak_doubles;
    s->survey = calloc(1, sizeof *s->survey + survey_doubles * sizeof(double));
    s->point = calloc((1 + CLIMB_SCRATCH_ARRAYS) * dims + MAX_TERM_CLIMBS * peak_doubles,
                      sizeof *s->point);
    s->sides = calloc(2 * dims, sizeof *s->sides);
    if (!s->survey || !s->point || !s->sides)
        return error_no_memory(err, "the survey");
    s->scratch = s->point + dims;
    s->dive_sides = s->sides + dims;
    s->survey->divergence_at = (double *)(s->survey + 1);
    for (unsigned i = 0; i < SURVEY_MAX_PEAKS; i++)
        peak_place(&s->survey->peaks[i], s->survey->divergence_at + dims + i * peak_doubles,
                   s->dims);
    for (unsigned i = 0; i < MAX_TERM_CLIMBS; i++)
        peak_place(&s->own[i], s->scratch + CLIMB_SCRATCH_ARRAYS * dims + i * peak_doubles,
                   s->dims);
    return GPUQ_OK;
}

gpuq_status survey_create(struct integral *integral, struct survey **out, gpuq_error *err)
{
    struct peak_search s = {.dims = integral->dims};
    gpuq_status status = allocate(&s, err);
    if (status == GPUQ_OK)
        status = box_create(integral, &s.box, err);
    if (status == GPUQ_OK && !(s.survey->is_zero = s.box->is_empty))
        status = search_box(integral, &s, err);
    box_destroy(s.box);
    free(s.point);
    free(s.sides);
    if (status == GPUQ_OK)
        *out = s.survey;
    else
        free(s.survey);
    return status;
}

void survey_destroy(struct survey *survey)
{
    free(survey);
}

/* Each term is probed at a few points and climbed from the highest. The rest of the box is then
 * cut into slabs around that peak. Where a slab's interval bound is more than the known peaks'
 * slopes account for, bisection follows the bound down to a point, and that is climbed in turn.
 * The budgets, and the tests of what is narrow, one peak or a crowd, are tuned. */
#include "daemon/integrate/analysis/survey.h"

#include "daemon/integrate/analysis/bisect.h"
#include "daemon/integrate/analysis/climb.h"
#include "daemon/integrate/analysis/crests.h"

#include <stdlib.h>
#include <string.h>

enum {
    PEAK_ARRAYS = 4,
    PROBES = 24,
    MAX_TERM_CLIMBS = 8,
    VAIN_DIVES = 2, /* that may lead to no new peak, for each peak of a term */
    MAX_DIVE_SPLITS = 512,
    MAX_DIVE_ROUNDS = 40,
    MAX_PROOF_BOXES = 2048,
    MAX_PROOF_DEPTH = 256,
    CORE_WIDTHS = 3,
};

#define MAX_WORK 5e8      /* in additions; after it, no further search is begun */
#define CANCELLED_LEAD 5. /* in logs: a whole so far below its term has cancelled that */
#define CROWD_MASS 9.     /* in the log of a mass: lighter peaks are ripples in a tail */

struct peak_search {
    struct survey *survey;
    const struct box *box;
    unsigned dims;
    const struct terms *terms;
    const struct term *term; /* the one that `part` is */
    struct log_integrand whole, part;
    struct log_integrand *log_f;      /* one of those two */
    double last_work;                 /* the evaluator's, beyond which no search is begun */
    double log_background;            /* the term's mass, by its probes */
    struct peak own[MAX_TERM_CLIMBS]; /* the term's peaks */
    unsigned own_count, vain_dives;
    double *point;
    struct interval *sides;
};

static void peak_place(struct peak *peak, double *arrays, unsigned dims)
{
    double **fields[PEAK_ARRAYS] = {&peak->centre, &peak->typical, &peak->below, &peak->above};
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

/* Keeps the list in order of mass. When it is full, the lightest goes. A faint pole is listed
 * beside the peak that it stands on. */
static void record(struct survey *survey, const struct peak *peak, unsigned dims)
{
    for (unsigned i = 0; i < survey->peak_count && !peak->lone_term; i++)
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

/* In many variables even the corner of a gentle slope has a tiny share of the volume. It counts as
 * narrow only if it also holds mass beside what the probes saw. */
static bool is_narrow(const struct peak_search *s, const struct peak *peak)
{
    double log_share = peak->log_mass - peak->log_height - box_log_volume(s->box, s->box->sides);
    return log_share < log(1e-3) &&
           (log_share < s->dims * log(0.4) || peak->log_mass > s->log_background + log(0.01));
}

/* At that share of the way from a pole to its typical point. */
static double height_beside(struct peak_search *s, const struct log_integrand *log_f,
                            const struct peak *pole, double share)
{
    for (unsigned k = 0; k < s->dims; k++)
        s->point[k] = pole->centre[k] + share * (pole->typical[k] - pole->centre[k]);
    return log_integrand_height(log_f, s->point);
}

/* At s->point. Another term that has lost all its digits there cancels nothing, in doubles. */
static bool stands_above_rounding(const struct peak_search *s)
{
    double x[MAX_DIMS], log_jacobian = box_place(s->box, s->point, x);
    return log(integral_cancellation_at(s->box->integral, x)) + log_jacobian <
           log_integrand_height(s->log_f, s->point) - CANCELLED_LEAD;
}

static double rise_at(struct peak_search *s, const struct log_integrand *log_f,
                      const struct peak *pole)
{
    double outer = height_beside(s, log_f, pole, 0x1p-20);
    return height_beside(s, log_f, pole, 0x1p-40) - outer;
}

/* Only another term that rises as fast could cancel it. */
static bool has_strongest_pole(struct peak_search *s, const struct peak *peak)
{
    if (!log_integrand_may_be_infinite(&s->whole, peak->centre, peak->below, peak->above) ||
        !log_integrand_may_be_infinite(s->log_f, peak->centre, peak->below, peak->above))
        return false;
    const struct term *end = s->terms->items + s->terms->first_inner;
    for (const struct term *term = s->terms->items + 1; term < end; term++) {
        const struct log_integrand log_f = {s->box, *term, false};
        if (term != s->term &&
            log_integrand_may_be_infinite(&log_f, peak->centre, peak->below, peak->above) &&
            !(rise_at(s, &log_f, peak) < rise_at(s, s->log_f, peak) - 1 &&
              stands_above_rounding(s)))
            return false;
    }
    return true;
}

/* Of a pole that other terms share: close in, the whole has risen with this one. Only at zero can
 * doubles come as close as the first share. */
static bool leads_at_pole(struct peak_search *s, const struct peak *peak)
{
    for (const struct peak *old = s->survey->peaks; old < s->survey->peaks + s->survey->peak_count;
         old++)
        if (old->lone_term && are_one_peak(old, peak, s->dims))
            return false;
    static const double shares[] = {0x1p-200, 0x1p-40};
    double background = log_integrand_height(&s->whole, peak->typical);
    for (size_t i = 0; i < COUNT_OF(shares); i++) {
        double own = height_beside(s, s->log_f, peak, shares[i]);
        double lead = height_beside(s, &s->whole, peak, shares[i]) - own;
        if (isfinite(lead))
            return lead > -CANCELLED_LEAD && lead < log(MAX_TERMS) &&
                   own > background + CANCELLED_LEAD && stands_above_rounding(s);
    }
    return false;
}

static bool stands_for_pole(struct peak_search *s, const struct peak *peak)
{
    return s->log_f != &s->whole && peak->is_singular &&
           (has_strongest_pole(s, peak) || leads_at_pole(s, peak));
}

/* A term may have a pole, or no end, that another term cancels. */
static bool belongs_to_whole(struct peak_search *s, const struct peak *peak, enum climb_end end)
{
    if (s->log_f == &s->whole)
        return true;
    if (end == CLIMB_RAN_AWAY)
        return false;
    return !peak->is_singular || peak->lone_term ||
           height_beside(s, &s->whole, peak, 1e-6) >
               height_beside(s, s->log_f, peak, 1e-6) - CANCELLED_LEAD;
}

static bool is_of_a_crowd(const struct peak_search *s, const struct peak *peak)
{
    return peak->is_narrow && peak->log_mass > s->survey->peaks[0].log_mass - CROWD_MASS;
}

/* Returns the peak above s->point if the term's search has not met it before. */
static const struct peak *climb_to_new_peak(struct peak_search *s)
{
    struct peak *peak = &s->own[s->own_count];
    enum climb_end end = climb_to_peak(s->log_f, s->point, peak);
    if (end == CLIMB_FOUND_NOTHING)
        return NULL;
    for (unsigned i = 0; i < s->own_count; i++)
        if (are_one_peak(&s->own[i], peak, s->dims) || (peak->is_singular && s->own[i].is_singular))
            return NULL;
    s->own_count++;
    peak->is_narrow = is_narrow(s, peak);
    peak->lone_term = stands_for_pole(s, peak) ? s->term : NULL;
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
    s->log_background += box_log_volume(s->box, s->box->sides) - log(PROBES);
    for (unsigned k = 0; k < s->dims; k++)
        s->point[k] = probe_at(s->box->sides[k], best, k);
}

static double ceiling_of_part(struct bisection *search)
{
    return log_integrand_ceiling(search->guide, search->part);
}

/* Asked after each round of the axes. Far out on an infinite range, a bound that stays infinite
 * comes of an overflow. */
static bool ends_dive(struct bisection *search, double ceiling, unsigned depth)
{
    unsigned dims = search->box->dims, round = depth / dims;
    if (depth % dims != 0)
        return false;
    bool is_lost = round >= 2 && ceiling == INFINITY && search->box->is_infinite;
    return is_lost || round == MAX_DIVE_ROUNDS || depth > MAX_DIVE_SPLITS ||
           log_integrand_height(search->guide, search->middle) >= ceiling - dims;
}

/* Leaves s->point where the bound over s->sides leads. */
static void dive(struct peak_search *s, double ceiling)
{
    unsigned depth = MAX_DIVE_SPLITS + s->dims;
    struct bisection search = {
        s->box,    s->sides, s->point,           ceiling_of_part,
        ends_dive, s->log_f, .max_depth = depth, .promises_left = 2 * (int)depth};
    bisect_find(&search, ceiling);
}

static bool is_accounted_for(struct peak_search *s, double ceiling)
{
    if (ceiling == -INFINITY)
        return true;
    if (s->survey->peak_count > 0 && ceiling + box_log_volume(s->box, s->sides) <
                                         s->survey->peaks[0].log_mass - NEGLIGIBLE_LOG_MASS)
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
    return evaluator_may_work(s->box->integral->evaluator, s->last_work);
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

static const struct peak *highest_own_peak(const struct peak_search *s)
{
    const struct peak *highest = s->own;
    for (const struct peak *peak = s->own; peak < s->own + s->own_count; peak++)
        highest = peak->log_height > highest->log_height ? peak : highest;
    return highest;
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
    if (explores && s->own_count > 0 && has_work_left(s))
        crests_follow(&s->whole, log_f, highest_own_peak(s), s->survey);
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
    bool is_found = climb_to_peak(s->log_f, s->point, peak) == CLIMB_FOUND_PEAK;
    for (unsigned k = 0; k < s->dims && is_found; k++)
        is_found = side_is_finite(s->box->sides[k]) ||
                   peak->below[k] + peak->above[k] < ENDLESS_PLATEAU * (1 + fabs(peak->centre[k]));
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
        peak->lone_term = NULL;
        record(s->survey, peak, s->dims);
    }
}

static double may_not_be_zero(struct bisection *search)
{
    const struct box *box = search->box;
    struct interval values = box_range(box, box->integral->integrand, search->part, NULL);
    if (values.lower != 0 || values.upper != 0 || values.may_be_nan)
        return 0;
    /* Intervals leave an underflow as doubles have it. */
    expr_id condition = EXPR_NONE;
    bool is_proved = integral_may_be_nonzero(box->integral, &condition, NULL) == GPUQ_OK &&
                     condition != EXPR_NONE &&
                     box_range(box, condition, search->part, NULL).upper == 0;
    return is_proved ? -INFINITY : 0;
}

static bool ends_proof(struct bisection *search, double promise, unsigned depth)
{
    (void)promise;
    return depth == search->max_depth || search->promises_left < 2 ||
           log_integrand_height(search->guide, search->middle) > LOG_INTEGRAND_FLOOR;
}

/* Whether intervals show the integrand to be zero. If not, s->point is left where they fail to. */
static bool shows_zero(struct peak_search *s, int boxes)
{
    s->log_f = &s->whole;
    struct bisection search = {s->box,
                               s->sides,
                               s->point,
                               may_not_be_zero,
                               ends_proof,
                               s->log_f,
                               .max_depth = MAX_PROOF_DEPTH,
                               .promises_left = boxes};
    return s->survey->is_zero = !bisect_find(&search, may_not_be_zero(&search));
}

static void search_terms(struct peak_search *s, const struct terms *terms)
{
    if (shows_zero(s, 0))
        return;
    s->survey->is_complete = true;
    for (unsigned i = 1; i < terms->count && has_work_left(s); i++) {
        s->term = &terms->items[i];
        s->part = (struct log_integrand){s->box, *s->term, false};
        if (i < terms->first_inner)
            search_term(s, &s->part, true);
        else
            search_inner_term(s);
    }
    search_term(s, &s->whole, terms->first_inner == 1);
    s->own_count = 0;
    if (s->survey->peak_count == 0 &&
        !shows_zero(s, (int)fmin(MAX_PROOF_BOXES, MAX_WORK / s->box->integral->cost)))
        climb_to_new_peak(s);
}

/* Its peaks' arrays follow it. */
static gpuq_status allocate(unsigned dims, struct survey **out, gpuq_error *err)
{
    size_t peak_doubles = PEAK_ARRAYS * dims;
    struct survey *survey = *out =
        calloc(1, sizeof *survey + SURVEY_MAX_PEAKS * peak_doubles * sizeof(double));
    if (!survey)
        return error_no_memory(err, "the survey");
    for (unsigned i = 0; i < SURVEY_MAX_PEAKS; i++)
        peak_place(&survey->peaks[i], (double *)(survey + 1) + i * peak_doubles, dims);
    return GPUQ_OK;
}

gpuq_status survey_create(const struct box *box, const struct terms *terms, struct survey **out,
                          gpuq_error *err)
{
    TRY(allocate(box->dims, out, err));
    (*out)->is_zero = box->is_empty;
    if (box->is_empty || terms->count == 0)
        return GPUQ_OK;
    double point[MAX_DIMS], own_arrays[MAX_TERM_CLIMBS * PEAK_ARRAYS * MAX_DIMS];
    struct interval sides[MAX_DIMS];
    struct peak_search s = {.survey = *out,
                            .box = box,
                            .dims = box->dims,
                            .terms = terms,
                            .whole = {box, terms->items[0], false},
                            .last_work = box->integral->evaluator->work + MAX_WORK,
                            .point = point,
                            .sides = sides};
    memcpy(sides, box->sides, s.dims * sizeof *sides);
    for (unsigned i = 0; i < MAX_TERM_CLIMBS; i++)
        peak_place(&s.own[i], own_arrays + i * PEAK_ARRAYS * s.dims, s.dims);
    search_terms(&s, terms);
    return GPUQ_OK;
}

gpuq_status survey_copy(const struct survey *survey, unsigned dims, struct survey **out,
                        gpuq_error *err)
{
    TRY(allocate(dims, out, err));
    struct survey *copy = *out;
    for (; copy->peak_count < survey->peak_count; copy->peak_count++)
        peak_copy(&copy->peaks[copy->peak_count], &survey->peaks[copy->peak_count], dims);
    copy->is_complete = survey->is_complete;
    copy->is_crowded = survey->is_crowded;
    copy->crest_count = survey->crest_count;
    memcpy(copy->crests, survey->crests, survey->crest_count * sizeof *copy->crests);
    return GPUQ_OK;
}

void survey_scale(struct survey *survey, double log_factor)
{
    for (struct peak *peak = survey->peaks; peak < survey->peaks + survey->peak_count; peak++) {
        peak->log_height += log_factor;
        peak->log_mass += log_factor;
    }
    for (unsigned i = 0; i < survey->crest_count; i++)
        survey->crests[i].log_mass += log_factor;
    survey->endless_crest.log_mass += log_factor;
}

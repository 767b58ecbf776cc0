#include "daemon/integrate/cubature/missed_mass.h"

#include "daemon/integrate/analysis/log_integrand.h"

#include <float.h>

/* Budgets, in enclosures. Each region that needs a search has the same, so their order does not
 * matter. */
enum {
    REGION_MOST_ENCLOSURES = 512,
    REGION_LEAST_ENCLOSURES = 96,
    ASCENT_SWEEPS = 2,
    GOLDEN_STEPS = 20,
    DESCENT_HALVINGS = 30, /* for each axis */
};

#define ENCLOSURE_UPKEEP 40
#define HUNT_WORK 4e6 /* in additions, over all regions */

struct region_search {
    const struct box *box;
    struct log_integrand log_f;
    struct region *region;
    double low, high;      /* what the values seen account for */
    double log_negligible; /* a mass */
    struct interval sides[CUBATURE_MAX_DIMS];
    int enclosures_left;
    uint64_t enclosures;
};

static double log_excess(const struct region_search *s, double lower, double upper)
{
    return log(fmax(0, fmax(upper - s->high, s->low - lower)));
}

static double log_volume(const struct region_search *s)
{
    double sum = 0;
    for (unsigned k = 0; k < s->box->dims; k++)
        sum += log(side_length(s->sides[k]));
    return sum;
}

/* The log of the most mass that could hide in s->sides. */
static double hidden_bound(struct region_search *s)
{
    double log_jacobian = 0;
    struct interval values =
        box_range(s->box, s->box->integral->integrand, s->sides, &log_jacobian);
    s->enclosures_left--;
    s->enclosures++;
    if (values.lower >= s->low && values.upper <= s->high)
        return -INFINITY;
    return log_excess(s, values.lower, values.upper) + log_jacobian + log_volume(s);
}

static bool middle_was_missed(struct region_search *s)
{
    double t[CUBATURE_MAX_DIMS], log_room = 0;
    for (unsigned k = 0; k < s->box->dims; k++) {
        t[k] = side_middle(s->sides[k]);
        log_room += log(2 * fmin(t[k] - s->sides[k].lower, s->sides[k].upper - t[k]));
    }
    double value = box_evaluate(s->box, s->box->integral->integrand, t, &log_room);
    if (!isfinite(value) || !(log_excess(s, value, value) + log_room > s->log_negligible))
        return false;
    s->region->missed_value = value;
    s->region->flags = REGION_SUSPECT;
    for (unsigned k = 0; k < s->box->dims; k++)
        SIDES_OF(s->region)[k].mark = t[k];
    return true;
}

/* Halves the axes in turn, and goes first into the half that could hide more. */
static bool find_missed_point(struct region_search *s, double bound, unsigned depth)
{
    if (!(bound > s->log_negligible) || s->enclosures_left <= 0)
        return false;
    if (middle_was_missed(s))
        return true;
    struct interval *side = &s->sides[depth % s->box->dims], whole = *side;
    double middle = side_middle(whole), bounds[2];
    struct interval halves[2] = {{whole.lower, middle, false}, {middle, whole.upper, false}};
    for (unsigned i = 0; i < 2; i++) {
        *side = halves[i];
        bounds[i] = hidden_bound(s);
    }
    unsigned first = bounds[1] > bounds[0] || (bounds[1] == bounds[0] && isinf(whole.lower));
    bool is_found = false;
    for (unsigned i = 0; i < 2 && !is_found; i++) {
        *side = halves[i ^ first];
        is_found = find_missed_point(s, bounds[i ^ first], depth + 1);
    }
    *side = whole;
    return is_found;
}

/* ---- Where enclosures are too loose to lead anywhere ---- */

static double height_along(struct region_search *s, double *t, unsigned axis, double share)
{
    double slope = 0;
    t[axis] = side_clamp(s->sides[axis], side_position(&SIDES_OF(s->region)[axis], share, &slope));
    return log_integrand_height(&s->log_f, t);
}

/* By golden section. The log of the size still has a slope where the size has underflowed. */
static void ascend_along(struct region_search *s, double *t, unsigned axis)
{
    const double golden = (sqrt(5) - 1) / 2;
    double near = 0, far = 1, best = golden, best_height = height_along(s, t, axis, best);
    for (unsigned i = 0; i < GOLDEN_STEPS; i++) {
        double other = far + golden * (near - far), height = height_along(s, t, axis, other);
        if (height > best_height) {
            far = best;
            best = other;
            best_height = height;
        } else {
            near = far;
            far = other;
        }
    }
    height_along(s, t, axis, best);
}

static bool climb_to_missed_point(struct region_search *s)
{
    unsigned dims = s->box->dims;
    double t[CUBATURE_MAX_DIMS];
    for (unsigned k = 0; k < dims; k++)
        t[k] = side_middle(s->sides[k]);
    for (unsigned i = 0; i < ASCENT_SWEEPS * dims; i++)
        ascend_along(s, t, i % dims);
    double top = box_evaluate(s->box, s->box->integral->integrand, t, NULL);
    for (unsigned i = 0; i < DESCENT_HALVINGS * dims && (top > s->high || top < s->low); i++) {
        struct interval *side = &s->sides[i % dims];
        double middle = side_middle(*side);
        *(t[i % dims] < middle ? &side->upper : &side->lower) = middle;
        if (middle_was_missed(s))
            return true;
    }
    return false;
}

/* ---- The regions ---- */

/* Leaves out a hair at each end, where a jump may lie, and at a singular end all that the probes
 * do: the rule is made for the pole there. */
static struct interval inside_of(const struct side *side, double inset)
{
    double span = side->to - side->from;
    double hair = copysign(fmax(1e-10 * fabs(span), 16 * DBL_EPSILON * fabs(side->from)), span);
    double unprobed = side->kind == SIDE_GRADED ? inset * inset : side->rule ? 1.0 / 32 : 0;
    double from = side->from + hair + unprobed * span;
    double to = side->kind == SIDE_TAIL ? copysign(INFINITY, span) : side->to - hair;
    return (struct interval){fmin(from, to), fmax(from, to), false};
}

/* Turns the search to a region, and returns the log of the most mass that could hide there. */
static double enter(struct region_search *s, struct region *region,
                    const struct missed_mass_search *hunt, double negligible)
{
    s->region = region;
    if (region->flags & (REGION_SUSPECT | REGION_STUCK))
        return -INFINITY;
    double reach = region_reach(region, s->box->dims);
    s->low = region->low - reach;
    s->high = region->high + reach;
    s->log_negligible = log(fmax(negligible, region->error));
    for (unsigned k = 0; k < s->box->dims; k++)
        s->sides[k] = inside_of(&SIDES_OF(region)[k], probe_inset_share(hunt->inset));
    return hidden_bound(s);
}

static gpuq_status search_list(struct job *job, struct region_search *s, struct region_list list,
                               struct missed_mass_search *hunt, gpuq_error *err)
{
    double negligible = hunt->tolerance / (16 * sqrt((double)list.count));
    struct text doubtful = {0};
    gpuq_status status = GPUQ_OK;
    for (size_t i = 0; i < list.count && status == GPUQ_OK; i++) {
        struct region *region = REGION_AT(list.data, s->box->dims, i);
        double bound = enter(s, region, hunt, negligible);
        if (bound > s->log_negligible)
            text_append(&doubtful, &region, sizeof region);
        status = job_pause(job, err);
    }
    if (status == GPUQ_OK)
        status = text_check(&doubtful, "the audit", err);
    size_t count = doubtful.size / sizeof(struct region *);
    double each = HUNT_WORK / ((double)count * s->box->integral->cost + 1);
    for (size_t i = 0; i < count && status == GPUQ_OK; i++) {
        s->enclosures_left = (int)fmin(REGION_MOST_ENCLOSURES, fmax(REGION_LEAST_ENCLOSURES, each));
        double bound = enter(s, ((struct region **)doubtful.data)[i], hunt, negligible);
        hunt->suspects +=
            find_missed_point(s, bound, 0) || (s->enclosures_left <= 0 && climb_to_missed_point(s));
        status = job_pause(job, err);
    }
    text_free(&doubtful);
    return status;
}

/* A graph with no room for the log of the size leaves the integrand itself to be climbed. */
static gpuq_status open_search(struct region_search *s, gpuq_error *err)
{
    const struct integral *integral = s->box->integral;
    struct terms terms;
    TRY(terms_find(integral->graph, integral->integrand, &terms, err));
    if (terms.count == 0)
        terms.items[0] = (struct term){.log_size = integral->integrand, .shortfall = EXPR_NONE};
    s->log_f = (struct log_integrand){s->box, terms.items[0]};
    return GPUQ_OK;
}

gpuq_status missed_mass_find(struct job *job, struct missed_mass_search *hunt,
                             struct region_list list, gpuq_error *err)
{
    struct region_search s = {.box = hunt->box};
    gpuq_status status = open_search(&s, err);
    if (status == GPUQ_OK)
        status = search_list(job, &s, list, hunt, err);
    hunt->work = (double)s.enclosures * (s.box->integral->cost + ENCLOSURE_UPKEEP);
    return status != GPUQ_OK ? status : evaluator_check(s.box->integral->evaluator, err);
}

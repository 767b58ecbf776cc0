#include "daemon/integrate/cubature/missed_mass.h"

#include "daemon/integrate/analysis/bisect.h"
#include "daemon/integrate/analysis/climb.h"
#include "daemon/integrate/cubature/partition.h"

#include <float.h>
#include <stdlib.h>

/* Tuned budgets, in enclosures. Each region that needs a search has the same, so their order does
 * not matter. */
enum {
    REGION_MOST_ENCLOSURES = 512,
    REGION_LEAST_ENCLOSURES = 96,
    LEAST_SEARCHED_REGIONS = 8,
    ASCENT_SWEEPS = 2,
    DESCENT_HALVINGS = 30, /* for each axis */
};

#define ENCLOSURE_ROUNDING 1e-13 /* derived: the functions' stated errors are at most this */
#define HUNT_WORK 4e6            /* in additions, over all regions */
#define COSTLY_HUNT_WORK 4e7 /* the same for a costly formula, of which only some are searched */

struct doubtful_region {
    struct region *region;
    double bound;
    u64 hash;
};

struct region_search {
    struct bisection bisection;
    const struct analysis *analysis;
    struct region *region;
    double low, high;            /* what the values seen account for */
    double log_negligible;       /* a mass */
    double excess, least_excess; /* in logs: of the latest part, and of one that is worth a look */
};

static double log_excess(const struct region_search *s, double lower, double upper)
{
    return log(fmax(0, fmax(upper - s->high, s->low - lower)));
}

/* The log of the most mass that could hide in the part, if that matters. */
static double hidden_bound(struct bisection *search)
{
    struct region_search *s = (struct region_search *)search;
    const struct box *box = search->box;
    double bound = 0;
    struct interval values = box_range(box, box->integral->integrand, search->part, &bound);
    if (values.lower >= s->low && values.upper <= s->high)
        return -INFINITY;
    s->excess = log_excess(s, values.lower, values.upper);
    bound += s->excess + box_log_volume(box, search->part);
    return bound > s->log_negligible && s->excess > s->least_excess ? bound : -INFINITY;
}

/* If so, marks the region. */
static bool middle_was_missed(struct bisection *search, double promise, unsigned depth)
{
    (void)promise, (void)depth;
    struct region_search *s = (struct region_search *)search;
    const struct box *box = search->box;
    double *t = search->middle, log_room = 0;
    for (unsigned k = 0; k < box->dims; k++)
        log_room += log(2 * fmin(t[k] - search->part[k].lower, search->part[k].upper - t[k]));
    double value = box_evaluate(box, box->integral->integrand, t, &log_room);
    if (!isfinite(value) || !(log_excess(s, value, value) + log_room > s->log_negligible))
        return false;
    s->region->missed_value = value;
    s->region->flags = REGION_SUSPECT;
    for (unsigned k = 0; k < box->dims; k++)
        SIDES_OF(s->region)[k].mark = t[k];
    return true;
}

/* For where enclosures are too loose to lead anywhere. Spoils the part. */
static bool climb_to_missed_point(struct region_search *s)
{
    struct bisection *search = &s->bisection;
    const struct box *box = search->box;
    double t[CUBATURE_MAX_DIMS];
    for (unsigned k = 0; k < box->dims; k++)
        t[k] = search->middle[k] = side_middle(search->part[k]);
    climb_within(&s->analysis->whole, search->part, ASCENT_SWEEPS, t);
    double top = box_evaluate(box, box->integral->integrand, t, NULL);
    for (unsigned i = 0; i < DESCENT_HALVINGS * box->dims && (top > s->high || top < s->low); i++) {
        unsigned k = i % box->dims;
        struct interval *side = &search->part[k];
        *(t[k] < search->middle[k] ? &side->upper : &side->lower) = search->middle[k];
        search->middle[k] = side_middle(*side);
        if (middle_was_missed(search, 0, 0))
            return true;
    }
    return false;
}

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
    s->least_excess = -INFINITY;
    if (region->flags & (REGION_SUSPECT | REGION_STUCK))
        return -INFINITY;
    double reach = region_reach(region, s->analysis->box.dims);
    s->low = region->low - reach;
    s->high = region->high + reach;
    s->log_negligible = log(fmax(negligible, region->error));
    for (unsigned k = 0; k < s->analysis->box.dims; k++)
        s->bisection.part[k] = inside_of(&SIDES_OF(region)[k], probe_inset_share(hunt->inset));
    return hidden_bound(&s->bisection);
}

/* Where terms cancel, the rounding of their enclosures could use up the search, so it waits. */
static bool search_region(struct region_search *s, double bound)
{
    s->least_excess = s->excess + log(ENCLOSURE_ROUNDING);
    bool has_two_passes =
        isfinite(s->excess) && bound + log(ENCLOSURE_ROUNDING) > s->log_negligible;
    if (has_two_passes && bisect_find(&s->bisection, bound))
        return true;
    s->least_excess = -INFINITY;
    return bisect_find(&s->bisection, bound) ||
           (s->bisection.promises_left < 2 && climb_to_missed_point(s));
}

/* The list's order depends on the workers, so ties go by the regions themselves. */
static int compare_doubts(const void *left, const void *right)
{
    const struct doubtful_region *a = left, *b = right;
    return a->bound != b->bound ? (a->bound < b->bound) - (a->bound > b->bound)
                                : (a->hash < b->hash) - (a->hash > b->hash);
}

/* Puts those that could hide most first, if there are too many. Returns how many in a row may be
 * searched in vain. */
static size_t choose_regions(const struct integral *integral, struct doubtful_region *regions,
                             size_t count)
{
    double most =
        fmax(LEAST_SEARCHED_REGIONS, COSTLY_HUNT_WORK / (REGION_LEAST_ENCLOSURES * integral->cost));
    if (count == 0 || integral->cost < COSTLY_TO_AUDIT || (double)count <= most)
        return count;
    qsort(regions, count, sizeof *regions, compare_doubts);
    return (size_t)most;
}

gpuq_status missed_mass_find(struct missed_mass_search *hunt, struct region_list list,
                             gpuq_error *err)
{
    const struct box *box = &hunt->analysis->box;
    struct interval part[CUBATURE_MAX_DIMS];
    double middle[CUBATURE_MAX_DIMS],
        negligible = hunt->tolerance / (16 * sqrt((double)list.count));
    struct region_search s = {
        {box, part, middle, hidden_bound, middle_was_missed, .max_depth = REGION_MOST_ENCLOSURES},
        .analysis = hunt->analysis};
    struct text doubtful = {0};
    for (size_t i = 0; i < list.count; i++) {
        struct region *region = box_region_at(box, list, i);
        const struct doubtful_region own = {region, enter(&s, region, hunt, negligible),
                                            region_hash(region, box->dims)};
        if (own.bound > -INFINITY)
            text_append(&doubtful, &own, sizeof own);
    }
    gpuq_status status = text_check(&doubtful, "the audit", err);
    struct doubtful_region *regions = (struct doubtful_region *)doubtful.data;
    size_t count = doubtful.size / sizeof *regions, vain = 0;
    size_t most_vain = choose_regions(box->integral, regions, count);
    double each = HUNT_WORK / ((double)count * box->integral->cost + 1);
    for (size_t i = 0; i < count && vain < most_vain && status == GPUQ_OK; i++) {
        s.bisection.promises_left =
            (int)fmin(REGION_MOST_ENCLOSURES, fmax(REGION_LEAST_ENCLOSURES, each));
        double bound = enter(&s, regions[i].region, hunt, negligible);
        bool has_found = search_region(&s, bound);
        hunt->suspects += has_found;
        vain = has_found ? 0 : vain + 1;
        status = evaluator_check(box->integral->evaluator, err);
    }
    text_free(&doubtful);
    return status;
}

#include "daemon/integrate/sweep_points/point_tiers.h"

#include "daemon/engine/head_memory.h"
#include "daemon/integrate/problem/item_limits.h"
#include "daemon/integrate/sweep/items.h"
#include "daemon/integrate/sweep_boxes/item_groups.h"
#include "daemon/integrate/sweep_points/item_bounds.h"
#include "daemon/integrate/sweep_points/set_kernel.h"

#include <stdlib.h>
#include <string.h>

enum {
    R = SAMPLING_REPLICATES,
    FIRST_LEVEL = 9,
    LEVEL_OF_SIGHT = 12, /* a witness that is zero at so many points is not waited for */
    MOST_LEAP = 3,       /* levels in one launch */
    MOST_SAMPLED_DIMS = 128,
    /* Tuned: maps of their own repay so many items, and any that need so many levels more than the
     * easiest. */
    LEAST_ITEMS_OF_MAPS = 8,
    LEVELS_OF_POOR_MAPS = 5,
    MOST_HALVINGS = 7,
};

/* Derived: a witness counts as seen once no point has more than one part in so many of its sum. A
 * pole or tail that diverges passes that at odds of about 1e-5. */
#define SPREAD_POINTS 128.0
/* Derived: exp is then at most e^24 times as large at one point as at another. */
#define MOST_STEEPNESS 12.0
/* Of the replicates' largest values of a witness, the highest over the lowest. Beyond the first it
 * is as good as a jump, and beyond the second as a pole. Tuned. */
#define SPREAD_OF_JUMP 2.0
#define SPREAD_OF_POLE 8.0
/* Tuned: a bound so far above every value seen may be a corner that outweighs all the rest. */
#define MOST_HEADROOM 1e26
#define MOST_CANCELLING 100.0 /* tuned */
#define DOUBT_MARGIN 16.0     /* for an error that is weighed at few points; tuned */
#define SUM_ROUNDING 1e-13    /* of a tile's sum, which is not exact */
#define LEAST_SIZE 1e-200     /* below it, values may have underflowed */
#define BEST_RATE 1.5         /* the error falls no faster than n^-this, for long */

struct point_limits {
    struct group_sizes groups;
    double item_work; /* in additions: about what the full method takes on a hard item */
};

/* By whether points are mapped, and whether on a GPU. */
static const struct point_limits point_limits[2][2] = {
    {{{32, 1024, 0.125}, 3e8}, {{512, 2048, 0.125}, 5e9}},
    {{{32, 1024, 0.75}, 3e8}, {{32, 2048, 0.75}, 5e9}},
};

/* The integrand's, or a witness's. */
struct drawn_sizes {
    double sum, largest[R];
};

struct point_item {
    uint32_t place;
    struct item_bound bound;
    double sums[R], doubt;
    struct drawn_sizes sizes[]; /* the integrand's, and then each witness's */
};

struct point_tier {
    struct run run;
    bool is_mapped;
    const struct point_limits *limits;
    struct shared_design design;
    struct set_kernel kernel;
    int first_level, last_level, lowest_settled;
    /* The open items of the group in hand. */
    char *items;
    size_t item_bytes;
    double *swept;
    struct item_bound *bounds;
};

static bool suits_points(const struct method *asked, const struct run *like)
{
    const struct integral *integral = like->integral;
    const bool may_win = integral->dims > MOST_DIMS_OF_RULES || like->goal->atol > 0 ||
                         like->goal->rtol >= LEAST_RACED_RTOL;
    return (asked == &sampling_method || (asked == &race_method && may_win)) &&
           integral->dims <= MOST_SAMPLED_DIMS && !integral->graph->has_integrals;
}

static bool suits_even(const struct method *asked, const struct run *like)
{
    return suits_points(asked, like) && like->goal->method != GPUQ_METHOD_VEGAS;
}

static bool suits_mapped(const struct method *asked, const struct run *like)
{
    bool is_endless = false;
    for (unsigned k = 0; k < like->integral->dims; k++)
        is_endless |= isinf(like->integral->axes[k].lower_value) ||
                      isinf(like->integral->axes[k].upper_value);
    return suits_points(asked, like) && (like->goal->method != GPUQ_METHOD_QMC || is_endless);
}

static size_t item_bytes_with(unsigned witnesses)
{
    return sizeof(struct point_item) + (1 + witnesses) * sizeof(struct drawn_sizes);
}

static struct point_item *item_at(const struct point_tier *tier, size_t number)
{
    return (void *)(tier->items + number * tier->item_bytes);
}

static void take_drawn(void *context, size_t number, unsigned replicate, const double *drawn)
{
    const struct point_tier *tier = context;
    struct point_item *item = item_at(tier, number);
    item->sums[replicate] += drawn[DRAWN_SUM];
    item->doubt += drawn[DRAWN_DOUBT] / R;
    for (unsigned i = 0; i <= tier->kernel.witnesses.count; i++) {
        double *largest = &item->sizes[i].largest[replicate];
        item->sizes[i].sum += drawn[DRAWN_SIZES + 2 * i];
        *largest =
            drawn[DRAWN_LARGEST + 2 * i] > *largest ? drawn[DRAWN_LARGEST + 2 * i] : *largest;
    }
}

/* ---- Judging an item ---- */

/* Each `want` is how many times the points some witnesses need; at most 1 if they have been seen.
 */
struct testimony {
    double want, want_of_rises;
    struct hazards hazards;
};

static struct testimony hear_witnesses(const struct point_tier *tier, const struct point_item *item)
{
    const struct witnesses *witnesses = &tier->kernel.witnesses;
    const double unheard = witnesses->is_complete ? 0 : INFINITY;
    struct testimony heard = {unheard, unheard, {witnesses->has_jumps, false}};
    for (unsigned i = 0; i <= witnesses->count; i++) {
        const struct drawn_sizes *sizes = &item->sizes[i];
        const enum witness_kind kind = i == 0 ? WITNESS_OF_MASS : witnesses->kinds[i - 1];
        double most = 0, least = INFINITY;
        for (unsigned r = 0; r < R; r++) {
            most = sizes->largest[r] > most ? sizes->largest[r] : most;
            least = sizes->largest[r] < least ? sizes->largest[r] : least;
        }
        double want =
            sizes->sum > 0 && sizes->sum < INFINITY ? SPREAD_POINTS * most / sizes->sum : INFINITY;
        if (kind == WITNESS_OF_STEEPNESS) {
            want = most <= MOST_STEEPNESS && !isnan(sizes->sum) ? 0 : INFINITY;
        } else if (kind == WITNESS_OF_CANCELLING) {
            want = sizes->sum <= MOST_CANCELLING * item->sizes->sum ? 0 : INFINITY;
        } else if (i > 0) {
            heard.hazards.may_jump |= most > SPREAD_OF_JUMP * least;
            heard.hazards.has_pole |= most > SPREAD_OF_POLE * least && least > 0;
        }
        heard.want = fmax(heard.want, want);
        if (kind == WITNESS_OF_POLE || kind >= WITNESS_OF_SLOPE)
            heard.want_of_rises = fmax(heard.want_of_rises, want);
    }
    double largest = 0;
    for (unsigned r = 0; r < R; r++)
        largest = fmax(largest, item->sizes->largest[r]);
    if (!tier->design.channels.count &&
        item->bound.most_inside * tier->design.weight > MOST_HEADROOM * largest &&
        (item->bound.most_inside < INFINITY || !heard.hazards.has_pole))
        heard.want = INFINITY;
    return heard;
}

/* Whatever the points have missed is no higher than the bound on the whole integrand. */
static double unseen_by_bound(const struct point_tier *tier, const struct point_item *item,
                              const struct testimony *heard, double points)
{
    const double most = heard->want_of_rises <= 1 ? item->bound.most_inside : item->bound.most;
    return tier->design.channels.count ? INFINITY
                                       : MISSED_POINTS * most * tier->design.weight / points;
}

/* Returns how many times the points it seems to need: at most 1 if it is settled. */
static double judge_item(const struct point_tier *tier, const struct point_item *item, int level)
{
    const struct run *run = &tier->run;
    const struct shared_design *design = &tier->design;
    const double points = ldexp(R, level), size = item->sizes->sum / points;
    if (!(size < INFINITY) ||
        (size < LEAST_SIZE && run->goal->atol < LEAST_SIZE && level >= LEVEL_OF_SIGHT))
        return INFINITY;
    const struct testimony heard = hear_witnesses(tier, item);
    double estimates[R];
    for (unsigned r = 0; r < R; r++)
        estimates[r] = ldexp(item->sums[r], -level);
    struct reading reading =
        tally_read_estimates(estimates, item->sizes->largest, size, level, heard.hazards);
    if (design->channels.count)
        reading.unseen += size * channels_hidden_share(&design->channels, points);
    const double bounded = unseen_by_bound(tier, item, &heard, points);
    const double unseen = heard.want <= 1 ? fmin(reading.unseen, bounded) : bounded;
    const double rounding =
        reading.rounding + DOUBT_MARGIN * item->doubt +
        (SUM_ROUNDING + tiers_relative_rounding(run->integral) + design->unresolved_share) * size;
    const double error = hypot(reading.scatter, unseen) + rounding;
    const double tolerance = goal_tolerance(run->goal, reading.value);
    if (error < INFINITY && (size >= LEAST_SIZE || run->goal->atol >= LEAST_SIZE)) {
        run->batch->values[item->place] = reading.value + 0.0;
        run->batch->errors[item->place] = error;
        run->batch->outcomes[item->place] = error <= tolerance ? SWEEP_SETTLED : SWEEP_BOUNDED;
        if (error <= tolerance)
            return 0;
    }
    if (size == 0 || (isinf(heard.want) && level < LEVEL_OF_SIGHT))
        return level < LEVEL_OF_SIGHT ? 8 : INFINITY;
    const double once_heard = fmax(heard.want, hypot(reading.scatter, reading.unseen) / tolerance);
    return rounding < tolerance ? fmax(fmin(error / tolerance, once_heard), 1.5) : INFINITY;
}

/* ---- A group ---- */

/* Returns the number of those that are worth sampling. */
static size_t begin_group(struct point_tier *tier, const uint32_t *places, size_t count)
{
    const struct batch *batch = tier->run.batch;
    const size_t each = batch->swept->count;
    for (size_t i = 0; i < count; i++)
        sweep_values_get(batch->swept, batch->first + places[i], tier->swept + i * each);
    const struct shared_design *design = &tier->design;
    const struct bounded_items items = {&design->analysis.box,
                                        tier->kernel.of_ranges,
                                        design->channels.owners->typical,
                                        tier->swept,
                                        each,
                                        count};
    item_bounds_find(items, tier->bounds);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        if (!tier->bounds[i].is_sound)
            continue;
        struct point_item *item = memset(item_at(tier, kept), 0, tier->item_bytes);
        item->place = places[i];
        item->bound = tier->bounds[i];
        memmove(tier->swept + kept++ * each, tier->swept + i * each, each * sizeof(double));
    }
    return kept;
}

/* Keeps the items that more points may settle, and returns the level for those. */
static int judge_group(struct point_tier *tier, int level, size_t *count)
{
    const size_t each = tier->run.batch->swept->count;
    double least_levels = MOST_LEAP;
    size_t kept = 0;
    for (size_t i = 0; i < *count; i++) {
        const double want = judge_item(tier, item_at(tier, i), level);
        const double levels = ceil(log2(want) / BEST_RATE);
        integral_pace(tier->run.integral, 2048);
        if (want <= 1 && level < tier->lowest_settled)
            tier->lowest_settled = level;
        if (want <= 1 || !(level + levels <= tier->last_level) ||
            (tier->is_mapped && level + levels > tier->lowest_settled + LEVELS_OF_POOR_MAPS))
            continue;
        least_levels = fmin(least_levels, levels);
        memmove(item_at(tier, kept), item_at(tier, i), tier->item_bytes);
        memmove(tier->swept + kept++ * each, tier->swept + i * each, each * sizeof(double));
    }
    *count = kept;
    return level + (int)least_levels;
}

static gpuq_status settle_group(struct run *run, const uint32_t *places, size_t count,
                                gpuq_error *err)
{
    struct point_tier *tier = (struct point_tier *)run;
    struct points_draw draw = {tier->swept, begin_group(tier, places, count),
                               NO_LEVEL,    tier->first_level,
                               take_drawn,  tier};
    TRY(evaluator_check(run->integral->evaluator, err));
    while (draw.items > 0) {
        TRY(set_kernel_draw(run, &tier->design, &tier->kernel, &draw, err));
        draw.from_level = draw.level;
        draw.level = judge_group(tier, draw.level, &draw.items);
    }
    return GPUQ_OK;
}

/* ---- The tiers ---- */

/* Returns whether there are any. */
static bool choose_levels(struct point_tier *tier)
{
    const struct goal *goal = tier->run.goal;
    const double allowed = fmin(floor(log2(tier_evaluations(goal) / R)), MAX_LEVEL);
    if (goal->points) {
        tier->first_level = tier->last_level = (int)ceil(log2((double)goal->points / R));
    } else {
        tier->last_level = (int)fmax(
            fmin(allowed, log2(tier->limits->item_work / R / tier->kernel.point_cost)), -1);
        tier->first_level = (int)fmin(FIRST_LEVEL, tier->last_level);
    }
    return tier->first_level >= tier->kernel.least_level && tier->last_level <= allowed;
}

/* Fits a design to the batch as it stands in the run, and settles what that can. */
static gpuq_status settle_by_one_design(struct point_tier *tier, gpuq_error *err)
{
    struct run *run = &tier->run;
    const bool is_vegas = tier->is_mapped && run->goal->method != GPUQ_METHOD_QMC;
    shared_design_release(&tier->design);
    tier->kernel.kernel = NULL;
    tier->lowest_settled = MAX_LEVEL;
    TRY(shared_design_fit(run, tier->is_mapped, &tier->design, err));
    if (tier->design.is_usable)
        TRY(set_kernel_load(run, &tier->design, &tier->kernel, err));
    if (!tier->kernel.kernel || !choose_levels(tier))
        return GPUQ_OK;
    tier->item_bytes = item_bytes_with(tier->kernel.witnesses.count);
    return settle_in_groups(run, &tier->limits->groups,
                            is_vegas ? GPUQ_METHOD_VEGAS : GPUQ_METHOD_QMC, settle_group, err);
}

static struct batch part_of(const struct batch *batch, size_t first, size_t end)
{
    struct batch part = *batch;
    part.first += first;
    part.count = end - first;
    part.values += first, part.errors += first, part.outcomes += first;
    return part;
}

/* Maps that suit some items and not the rest have been left behind by a peak that moves. Each half
 * of the batch then gets its own. */
static gpuq_status settle_part(struct point_tier *tier, struct batch part, unsigned halvings,
                               gpuq_error *err)
{
    const size_t open = batch_count_open(&part);
    if (open == 0 || (halvings > 0 && open < LEAST_ITEMS_OF_MAPS))
        return GPUQ_OK;
    tier->run.batch = &part;
    TRY(settle_by_one_design(tier, err));
    if (!tier->is_mapped || halvings == MOST_HALVINGS || tier->run.goal->max_evaluations ||
        tier->lowest_settled == MAX_LEVEL)
        return GPUQ_OK;
    for (size_t i = 0; i < part.count; i++)
        part.outcomes[i] = part.outcomes[i] == SWEEP_BOUNDED ? SWEEP_UNSETTLED : part.outcomes[i];
    TRY(settle_part(tier, part_of(&part, 0, part.count / 2), halvings + 1, err));
    return settle_part(tier, part_of(&part, part.count / 2, part.count), halvings + 1, err);
}

static gpuq_status settle_batch(struct run *run, uint64_t limit, gpuq_error *err)
{
    (void)limit;
    struct point_tier *tier = (struct point_tier *)run;
    struct batch *whole = run->batch;
    run->estimate.method = GPUQ_METHOD_AUTO;
    const gpuq_status status = tier->items ? settle_part(tier, *whole, 0, err) : GPUQ_OK;
    run->batch = whole;
    return status;
}

static gpuq_status open_tier(struct run *run, bool is_mapped, gpuq_error *err)
{
    struct point_tier *tier = (struct point_tier *)run;
    const size_t each = run->batch->swept->count;
    tier->is_mapped = is_mapped;
    tier->limits = &point_limits[is_mapped][pool_of(run->job)->backend == BACKEND_CUDA];
    if (!sweep_suits_groups(run))
        return GPUQ_OK;
    const size_t items = group_room(&tier->limits->groups, run->batch);
    const size_t item_bytes = item_bytes_with(MOST_WITNESSES);
    TRY(head_memory_take(run->job,
                         items * (item_bytes + 2 * each * sizeof(double)) + MOST_DRAWN_BYTES, err));
    tier->swept = malloc(items * each * sizeof *tier->swept);
    tier->bounds = malloc(items * sizeof *tier->bounds);
    tier->items = tier->swept && tier->bounds ? malloc(items * item_bytes) : NULL;
    return tier->items ? GPUQ_OK : error_no_memory(err, "a sweep");
}

static gpuq_status open_even(struct run *run, gpuq_error *err)
{
    return open_tier(run, false, err);
}

static gpuq_status open_mapped(struct run *run, gpuq_error *err)
{
    return open_tier(run, true, err);
}

static void close_tier(struct run *run)
{
    struct point_tier *tier = (struct point_tier *)run;
    shared_design_release(&tier->design);
    free(tier->items);
    free(tier->swept);
    free(tier->bounds);
}

const struct tier even_points_tier = {
    suits_even,
    {sizeof(struct point_tier), .open = open_even, .advance = settle_batch, .close = close_tier}};

const struct tier mapped_points_tier = {
    suits_mapped,
    {sizeof(struct point_tier), .open = open_mapped, .advance = settle_batch, .close = close_tier}};

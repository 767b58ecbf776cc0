#include "daemon/integrate/sweep_boxes/box_tiers.h"

#include "daemon/engine/head_memory.h"
#include "daemon/integrate/sweep_boxes/box_kernel.h"
#include "daemon/integrate/sweep_boxes/item_groups.h"

#include <stdlib.h>
#include <string.h>

enum {
    PART_BITS = 4, /* a part that is out of work is split into two to this */
    MOST_DEPTH = 6 * PART_BITS,
};

/* Of the tolerance. Parts may each have as much again, as a share of their own values. */
#define AIM_OF_WHOLE 0.9
#define AIM_OF_PARTS 0.45
#define LEAST_SIZE 1e-200 /* below it, a sum on the way may have underflowed */

struct box_limits {
    struct group_sizes groups;
    /* Of an item's tiles. So many take about as long as the full method does on a hard item. */
    unsigned most_out_of_work;
};

/* By whether boxes are shared, and whether on a GPU. */
static const struct box_limits box_limits[2][2] = {
    {{{4, 1 << 14, 0.125}, 0}, {{2048, 1 << 16, 0.125}, 0}},
    {{{2, 256, 0.125}, 8}, {{64, 1024, 0.125}, 32}},
};

struct box_item {
    struct box_sums sums;
    double unfinished; /* the value so far of the parts that are about to be split */
    double tolerance;  /* on a second attempt; else 0 */
    double rules;
    unsigned open_orders, out_of_work;
    bool has_failed, is_cut_short;
};

struct box_tier {
    struct run run;
    struct box_kernel kernel;
    const struct box_limits *limits;
    double most_rules; /* for an item */
    struct box_item *items;
    const uint32_t *places;
    /* For the launch in hand and the next: the orders, and for each the number of its item. */
    struct text orders[2], owners[2];
    struct box_report *reports;
};

static bool suits_boxes(const struct method *asked, const struct run *like)
{
    const struct integral *integral = like->integral;
    return (asked == &race_method || asked == &cubature_method) && integral->dims > 1 &&
           integral->dims <= BOX_MOST_DIMS && box_kernel_nodes(integral, like->goal) > 0;
}

/* Where sampling may win the race, an item that is too hard for one team is better left to it. */
static bool suits_shared(const struct method *asked, const struct run *like)
{
    return suits_boxes(asked, like) &&
           (asked == &cubature_method || like->integral->dims <= MOST_DIMS_OF_RULES ||
            like->goal->rtol < LEAST_RACED_RTOL);
}

/* ---- Orders ---- */

static void add_order(struct box_tier *tier, uint32_t number, struct box_order order)
{
    const struct batch *batch = tier->run.batch;
    double swept[MOST_SWEPT_VALUES];
    sweep_values_get(batch->swept, batch->first + tier->places[number], swept);
    text_append(&tier->orders[1], &order, sizeof order);
    text_append(&tier->orders[1], swept, batch->swept->count * sizeof *swept);
    text_append(&tier->owners[1], &number, sizeof number);
    tier->items[number].open_orders++;
}

static void order_whole(struct box_tier *tier, uint32_t number)
{
    const struct goal *goal = tier->run.goal;
    const double known = tier->items[number].tolerance;
    add_order(tier, number,
              (struct box_order){known > 0 ? 0 : AIM_OF_WHOLE * fmax(goal->rtol, 0),
                                 .atol = AIM_OF_WHOLE * fmax(known, goal->atol)});
}

static void order_parts(struct box_tier *tier, uint32_t number, struct box_order whole)
{
    const struct goal *goal = tier->run.goal;
    const struct box_item *item = &tier->items[number];
    const bool is_known = item->tolerance > 0;
    const double tolerance =
        is_known ? 2 * item->tolerance : goal_tolerance(goal, item->sums.value + item->unfinished);
    struct box_order part = {is_known ? 0 : AIM_OF_PARTS * fmax(goal->rtol, 0),
                             .depth = whole.depth + PART_BITS};
    part.atol = ldexp(AIM_OF_PARTS * tolerance, -(int)part.depth);
    for (uint32_t i = 0; i < 1U << PART_BITS; i++) {
        part.path = whole.path | i << whole.depth;
        add_order(tier, number, part);
    }
}

/* Whether so many more tiles would surely keep the item within its evaluations. */
static bool affords(const struct box_tier *tier, const struct box_item *item, unsigned tiles)
{
    return item->rules + (double)(item->open_orders + tiles) * tier->kernel.args.most_rules <=
           tier->most_rules;
}

/* ---- Reports ---- */

static void add_report(struct box_item *item, const struct box_report *report)
{
    item->sums.value += report->value;
    item->sums.size += report->size;
    item->sums.error += report->error;
    item->sums.rounding += report->rounding;
}

static void take_report(struct box_tier *tier, struct box_item *item,
                        const struct box_report *report)
{
    item->open_orders--;
    item->rules += report->rules;
    tier->run.estimate.evaluations += report->rules * box_kernel_rule_points(&tier->kernel);
    item->has_failed |= report->ending == BOX_NOT_REACHED || report->ending == BOX_HOPELESS;
    if (report->ending == BOX_OUT_OF_WORK) {
        item->out_of_work++;
        item->unfinished += report->value;
    } else {
        add_report(item, report);
    }
}

static void judge_item(struct box_tier *tier, uint32_t number)
{
    struct batch *batch = tier->run.batch;
    struct box_item *item = &tier->items[number];
    const struct box_sums sums = item->sums;
    const double error = sums.error + sums.rounding;
    const double tolerance = goal_tolerance(tier->run.goal, sums.value);
    const size_t place = tier->places[number];
    if (item->has_failed || !isfinite(error) ||
        (error > 0 && sums.size < LEAST_SIZE && tier->run.goal->atol < LEAST_SIZE))
        return;
    const bool is_zero =
        fabs(sums.value) <= sums.rounding && is_zero_to_rounding(sums.value, error, sums.size);
    batch->values[place] = sums.value + 0.0;
    batch->errors[place] = error;
    batch->outcomes[place] = error <= tolerance || is_zero ? SWEEP_SETTLED : SWEEP_BOUNDED;
    /* Early boxes were judged by an estimate that proved too large, as where the integrand cancels.
     */
    if (batch->outcomes[place] == SWEEP_BOUNDED && item->tolerance == 0 && !item->is_cut_short &&
        affords(tier, item, 1)) {
        *item = (struct box_item){.tolerance = fmax(tolerance / 2, DBL_MIN), .rules = item->rules};
        order_whole(tier, number);
    }
}

/* Judges the items that are finished, and orders the parts of those that may go on. */
static void take_reports(struct box_tier *tier, size_t count)
{
    const void *owner_bytes = tier->owners[0].data;
    const uint32_t *owners = owner_bytes;
    for (size_t first = 0, end = 0; first < count; first = end) {
        const uint32_t number = owners[first];
        struct box_item *item = &tier->items[number];
        item->unfinished = 0;
        for (; end < count && owners[end] == number; end++)
            take_report(tier, item, &tier->reports[end]);
        for (size_t i = first; i < end && !item->has_failed; i++) {
            if (tier->reports[i].ending != BOX_OUT_OF_WORK)
                continue;
            struct box_order order;
            memcpy(&order, tier->orders[0].data + i * tier->kernel.order_bytes, sizeof order);
            item->is_cut_short |= item->out_of_work > tier->limits->most_out_of_work ||
                                  order.depth == MOST_DEPTH ||
                                  !affords(tier, item, 1U << PART_BITS);
            if (item->is_cut_short)
                add_report(item, &tier->reports[i]);
            else
                order_parts(tier, number, order);
        }
        if (item->open_orders == 0)
            judge_item(tier, number);
    }
}

static void swap_in_next(struct text *pair)
{
    const struct text done = pair[0];
    pair[0] = pair[1];
    pair[1] = done;
    pair[1].size = 0;
}

static gpuq_status launch_orders(struct box_tier *tier, gpuq_error *err)
{
    TRY(text_check(&tier->orders[1], "a sweep", err));
    TRY(text_check(&tier->owners[1], "a sweep", err));
    swap_in_next(tier->orders);
    swap_in_next(tier->owners);
    const size_t count = tier->owners[0].size / sizeof(uint32_t);
    free(tier->reports);
    if (!(tier->reports = malloc(count * sizeof *tier->reports)))
        return error_no_memory(err, "a sweep");
    const gpuq_status status = box_kernel_launch(&tier->run, &tier->kernel, tier->orders[0].data,
                                                 count, tier->reports, err);
    take_reports(tier, count);
    integral_pace(tier->run.integral, 64 * count);
    return status;
}

static gpuq_status settle_group(struct run *run, const uint32_t *places, size_t count,
                                gpuq_error *err)
{
    struct box_tier *tier = (struct box_tier *)run;
    tier->places = places;
    tier->orders[1].size = tier->owners[1].size = 0;
    memset(tier->items, 0, count * sizeof *tier->items);
    for (uint32_t number = 0; number < count; number++)
        order_whole(tier, number);
    do
        TRY(launch_orders(tier, err));
    while (tier->owners[1].size > 0);
    return GPUQ_OK;
}

/* ---- The tiers ---- */

static gpuq_status open_tier(struct run *run, bool shares_boxes, gpuq_error *err)
{
    struct box_tier *tier = (struct box_tier *)run;
    tier->limits = &box_limits[shares_boxes][pool_of(run->job)->backend == BACKEND_CUDA];
    if (!sweep_suits_groups(run))
        return GPUQ_OK;
    TRY(box_kernel_load(run, &tier->kernel, err));
    if (!tier->kernel.kernel)
        return GPUQ_OK;
    struct box_args *args = &tier->kernel.args;
    tier->most_rules =
        floor(tier_evaluations(run->goal) / (double)box_kernel_rule_points(&tier->kernel));
    args->most_rules = (u32)fmin(args->most_work / args->rule_work, tier->most_rules);

    const size_t items = group_room(&tier->limits->groups, run->batch);
    const size_t orders = items * (1 + (tier->limits->most_out_of_work << PART_BITS));
    const size_t order_bytes =
        2 * (tier->kernel.order_bytes + sizeof(uint32_t)) + sizeof *tier->reports;
    TRY(head_memory_take(run->job, items * sizeof *tier->items + orders * order_bytes, err));
    tier->items = malloc(items * sizeof *tier->items);
    return tier->items ? GPUQ_OK : error_no_memory(err, "a sweep");
}

static gpuq_status open_whole(struct run *run, gpuq_error *err)
{
    return open_tier(run, false, err);
}

static gpuq_status open_shared(struct run *run, gpuq_error *err)
{
    return open_tier(run, true, err);
}

static gpuq_status settle_batch(struct run *run, uint64_t limit, gpuq_error *err)
{
    (void)limit;
    const struct box_tier *tier = (struct box_tier *)run;
    run->estimate.method = GPUQ_METHOD_AUTO;
    if (!tier->items || tier->kernel.args.most_rules == 0)
        return GPUQ_OK;
    return settle_in_groups(run, &tier->limits->groups, GPUQ_METHOD_CUBATURE, settle_group, err);
}

static void close_tier(struct run *run)
{
    struct box_tier *tier = (struct box_tier *)run;
    for (int i = 0; i < 2; i++) {
        text_free(&tier->orders[i]);
        text_free(&tier->owners[i]);
    }
    free(tier->items);
    free(tier->reports);
}

const struct tier whole_box_tier = {
    suits_boxes,
    {sizeof(struct box_tier), .open = open_whole, .advance = settle_batch, .close = close_tier}};

const struct tier shared_box_tier = {
    suits_shared,
    {sizeof(struct box_tier), .open = open_shared, .advance = settle_batch, .close = close_tier}};

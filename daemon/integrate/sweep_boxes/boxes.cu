/* A sweep by cubature. A team takes an item, or a part of its box, and splits that adaptively.
 *
 * A box's error is what its rule shows, and a bound on what the rule's nodes could miss. So nothing
 * hides: a box that the bounds cannot vouch for is split until they can, or its whole mass is
 * small.
 *
 * While there is room, a round splits the worst boxes. After that it splits the newest, and so goes
 * depth first. Boxes whose errors are small enough are retired. One thread keeps these books, in a
 * fixed order, so a part's bits depend on nothing but its order. */
#include "daemon/device/kernel.cuh"

#define BUILT_FOR_TEAMS 32
#include "daemon/integrate/sweep_boxes/box_rule.cuh"

#undef KERNEL_MIN_TEAMS
#define KERNEL_MIN_TEAMS 12

/* Tuned: a round splits the boxes whose urgency is at least this share of the worst. */
#define WORST_SHARE 0.0625
/* Of the integral of the size, so that an integral that is zero ends as zero to rounding. */
#define LEAST_AIM 1e-13
#define BOOKKEEPING_WORK 4e4 /* of a round, in additions, for which the other threads wait */

DEVICE void add_box(struct box_sums *sums, const struct live_box *box)
{
    sums->value += box->value;
    sums->size += box->size;
    sums->error += box->error;
    sums->rounding += box->rounding;
}

DEVICE struct box_sums sum_boxes(struct box_team *team)
{
    struct box_sums sums = team->retired;
    for (u32 i = 0; i < team->live; i++)
        add_box(&sums, box_in(team, team->slots[i]));
    return sums;
}

/* Sets the layout and the first box, and returns the sign of the integral: 0 for an empty region.
 */
DEVICE double begin_part(struct box_team *team, const struct box_order *order, struct env env)
{
    const real no_x = splat(0);
    real layout[ROOM(DIMS * (2 + CUTS), BOX_MOST_DIMS * (2 + BOX_MOST_CUTS))];
    box_layout(&no_x, env, layout);
    for (int i = 0; i < DIMS * (2 + CUTS); i++)
        layout_of(team, 0)[i] = LANE(layout[i], 0);

    const struct box_sums nothing = {0, 0, 0, 0};
    struct live_box *box = box_in(team, team->slots[0]);
    team->retired = nothing;
    team->work = team->negligible = 0;
    team->retired_count = team->rules = 0;
    team->ending = BOX_NOT_REACHED;
    box->power = 1;
    double sign = 1;
    FOR_AXES (k) {
        double *limits = layout_of(team, k);
        const double first = limits[0], last = limits[1];
        sign *= first < last ? 1 : first > last ? -1 : 0;
        for (int side = 0; side < 2; side++)
            if (!(double_abs(limits[side]) < BOX_FARTHEST / 16 ||
                  double_abs(limits[side]) == REAL_INFINITY))
                team->ending = BOX_HOPELESS;
        lowers_of(box)[k] = limits[0] = double_max(double_min(first, last), -BOX_FARTHEST);
        uppers_of(box)[k] = limits[1] = double_min(double_max(first, last), BOX_FARTHEST);
        if (sign == 0 || (first != last && !can_split(limits[0], limits[1])))
            team->ending = BOX_HOPELESS;
    }
    for (u32 level = 0; level < order->depth; level++) {
        const int k = (int)(level % DIMS);
        const double cut = side_cut(lowers_of(box)[k], uppers_of(box)[k], layout_of(team, k));
        if (!can_split(lowers_of(box)[k], uppers_of(box)[k]))
            team->ending = BOX_HOPELESS;
        (order->path >> level & 1 ? lowers_of(box) : uppers_of(box))[k] = cut;
    }
    team->live = team->fresh = 1;
    return sign;
}

DEVICE u32 list_sampled(struct box_team *team)
{
    u32 count = 0;
    for (u32 i = 0; i < team->fresh; i++)
        if (box_in(team, fresh_slot(team, i))->wants_rule)
            team->sampled[count++] = (unsigned char)fresh_slot(team, i);
    team->rules += count;
    return count;
}

/* Keeps the order of the others. A box that cannot be split is retired whatever its error. */
DEVICE void retire_boxes(struct box_team *team, double negligible)
{
    u32 kept = 0, freed = 0;
    for (u32 i = 0; i < team->live; i++) {
        const unsigned char slot = team->slots[i];
        const struct live_box *box = box_in(team, slot);
        if (box->error <= negligible || box->axis < 0) {
            add_box(&team->retired, box);
            team->retired_count += box->error > 0.01 * negligible;
            team->moved[freed++] = slot;
        } else {
            team->slots[kept++] = slot;
        }
    }
    for (u32 i = 0; i < freed; i++)
        team->slots[kept + i] = team->moved[i];
    team->live = kept;
}

DEVICE void split_box(struct live_box *box, struct live_box *other)
{
    *other = *box;
    for (int i = 0; i < 2 * DIMS; i++)
        lowers_of(other)[i] = lowers_of(box)[i];
    uppers_of(box)[box->axis] = lowers_of(other)[box->axis] = box->cut;
}

DEVICE int is_due(const struct live_box *box, double least_urgency, double least_error)
{
    return box->urgency >= least_urgency || box->error > least_error;
}

/* Splits at most so many, whose halves become the fresh boxes. Once no box may outweigh the `size`
 * so far, the aim is known, and one that misses it by itself need not wait. */
DEVICE void split_boxes(struct box_team *team, u32 most, double size, double aim)
{
    const u32 live = team->live;
    const u32 first = live > BOX_MOST_LIVE / 2 ? live - 2 * BOX_MOST_SPLITS : 0;
    double worst = 0;
    for (u32 i = first; i < live; i++)
        worst = double_max(worst, box_in(team, team->slots[i])->urgency);
    const double least_urgency = WORST_SHARE * worst;
    const double least_error = worst < size ? aim / 4 : REAL_INFINITY;
    u32 count = 0, lowest = live;
    while (lowest > first && count < most)
        count += is_due(box_in(team, team->slots[--lowest]), least_urgency, least_error);
    u32 kept = lowest, taken = 0;
    for (u32 i = lowest; i < live; i++) {
        const unsigned char slot = team->slots[i];
        if (is_due(box_in(team, slot), least_urgency, least_error))
            team->moved[taken++] = slot;
        else
            team->slots[kept++] = slot;
    }
    for (u32 i = 0; i < count; i++) {
        team->slots[kept + i] = team->moved[i];
        split_box(box_in(team, team->moved[i]), box_in(team, team->slots[live + i]));
    }
    team->live = live + count;
    team->fresh = 2 * count;
}

/* How many boxes the room and the work that are left allow a round to split. */
DEVICE u32 affordable_splits(const struct box_team *team, const struct box_args *args)
{
    const double by_work =
        (args->most_work - team->work) / (2 * (args->rule_work + TRIALS * args->trial_work));
    const double by_rules = (args->most_rules - team->rules) / 2;
    const double by_room = (BOX_MOST_LIVE - team->live + 3) / 4;
    return (u32)double_max(
        0, double_min(double_min(by_work, by_rules), double_min(by_room, BOX_MOST_SPLITS)));
}

DEVICE void end_round(struct box_team *team, u32 sampled, const struct box_order *order,
                      const struct box_args *args)
{
    const u32 batches = (team->fresh * TRIALS + TEAM * LANES - 1) / (TEAM * LANES);
    team->work += sampled * args->rule_work + batches * (TEAM * LANES) * args->trial_work +
                  BOOKKEEPING_WORK * TEAM / BOX_TEAM;
    const struct box_sums sums = sum_boxes(team);
    const double tolerance = double_max(order->atol, order->rtol * double_abs(sums.value));
    const double aim =
        double_max(double_max(tolerance - sums.rounding, tolerance / 4), LEAST_AIM * sums.size);
    if (!(sums.size + sums.rounding < REAL_INFINITY) || sums.error != sums.error ||
        team->retired.error == REAL_INFINITY) {
        team->ending = BOX_HOPELESS;
        return;
    }
    if (sums.error <= aim) {
        team->ending = BOX_FINISHED;
        return;
    }
    /* A share of what is left, so that the retired errors stay within the aim however many. */
    team->negligible =
        double_max(aim - team->retired.error, aim / 8) / (4 * team->live + team->retired_count);
    retire_boxes(team, team->negligible);
    const u32 most = affordable_splits(team, args);
    if (team->live > 0 && most > 0)
        split_boxes(team, most, sums.size, aim);
    else
        team->ending = team->live == 0 ? BOX_FINISHED : BOX_OUT_OF_WORK;
}

KERNEL(struct box_args)
{
    TEAM_SHARED u32 sampled;
    struct box_team *team = (struct box_team *)team_scratch(frame);
    double *swept = layout_of(team, DIMS);
    env.swept = swept;
    for (int i = team_rank(); i < BOX_MOST_LIVE; i += TEAM)
        team->slots[i] = (unsigned char)i;
    FOR_TILES (tile) {
        const double *input = (const double *)frame->tile_input +
                              (tile - frame->first_tile) * (sizeof(struct box_order) / 8 + SWEPT);
        const struct box_order order = *(const struct box_order *)input;
        for (int i = team_rank(); i < SWEPT; i += TEAM)
            swept[i] = input[sizeof(struct box_order) / 8 + i];
        team_sync();
        const double sign = team_rank() == 0 ? begin_part(team, &order, env) : 0;
        team_sync();
        while (team->ending == BOX_NOT_REACHED) {
            bound_fresh_boxes(team, args, env);
            if (team_rank() == 0)
                sampled = list_sampled(team);
            team_sync();
            apply_rules(team, sampled, (const struct box_node *)frame->input, args, env);
            if (team_rank() == 0)
                end_round(team, sampled, &order, args);
            team_sync();
        }
        if (team_rank() == 0) {
            const struct box_sums sums = sum_boxes(team);
            const struct box_report report = {sign * sums.value, sums.size,    sums.error,
                                              sums.rounding,     team->ending, team->rules};
            *TILE_OUTPUT(struct box_report, tile) = report;
        }
        team_sync();
    }
}

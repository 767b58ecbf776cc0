/* Applies cubature's rules to the fresh regions; a tile is one part of one region.
 *
 * The value is a product of Gauss rules, with an order for each side. The check is the
 * same with one node fewer on every side. The probes are lines along each axis, through points of
 * a Kronecker sequence, on which pairs of null rules measure the first degrees that the side's
 * Gauss rule gets wrong (after Berntsen, Espelid and Genz, ACM TOMS 17, 1991).
 *
 * Each lane sums its own nodes in order, and lanes are added in a fixed order. A team is a warp.
 * A value that is not finite counts as zero, and its position is reported. */
#include "daemon/device/kernel.cuh"

#include "daemon/integrate/cubature/cubature_layout.cuh"

#define BUILT_FOR_TEAMS 32
#define GENERATED(X) BOX_CODE(X) X(SETTING, MAY_SLICE)
#include "daemon/integrate/problem/box_code.cuh"

#define ROOM_FOR_DIMS ROOM(DIMS, CUBATURE_MAX_DIMS)

#include "daemon/integrate/cubature/cubature_integrand.cuh"

#undef KERNEL_MIN_TEAMS
#define KERNEL_MIN_TEAMS 16

#define INNER INNER_AXES(DIMS)
#define OUTER (DIMS - INNER)

struct extremes_seen {
    real peak;
    real has_nonfinite;
    real nonfinite[ROOM_FOR_DIMS];
};

/* One comparison serves both the peak and non-finite values, since either is rare. */
DEVICE real watched(real value, const real *position, mask reports_nonfinite,
                    struct extremes_seen *watch)
{
    if (!any_lane(mask_not(real_abs(value) <= watch->peak)))
        return value;
    mask is_nonfinite = mask_not(is_finite(value));
    if (any_lane(is_nonfinite)) {
        value = choose(is_nonfinite, splat(0), value);
        is_nonfinite = is_nonfinite & reports_nonfinite;
        watch->has_nonfinite = choose(is_nonfinite, splat(1), watch->has_nonfinite);
        UNROLL
        for (int k = 0; k < DIMS; k++)
            watch->nonfinite[k] = choose(is_nonfinite, position[k], watch->nonfinite[k]);
    }
    watch->peak = choose(real_abs(value) > watch->peak, real_abs(value), watch->peak);
    return value;
}

DEVICE real height(const real *position, struct item_integrand *f, mask reports_nonfinite,
                   struct extremes_seen *watch, real *value)
{
    real jacobian;
    *value = watched(integrand_at(position, f, &jacobian), position, reports_nonfinite, watch);
    return HAS_JACOBIAN ? *value * jacobian : *value;
}

DEVICE double sum_of_lanes(real x)
{
    return warp_sum(lanes_sum(x));
}

DEVICE double max_of_lanes(real x)
{
    double most = LANE(x, 0);
    FOR_LANES (lane)
        most = LANE(x, lane) > most ? LANE(x, lane) : most;
    UNROLL
    for (int distance = WARP / 2; distance > 0; distance /= 2) {
        double other = warp_exchange(most, distance);
        most = other > most ? other : most;
    }
    return most;
}

/* Moves a node from the unit interval to a side. */
DEVICE struct rule_node place(const struct side *side, int axis, double skew, double t,
                              double weight)
{
    double bend = skew * (axis + 1), slope;
    struct rule_node node;
    node.at = side_position(side, t + bend * t * (1 - t), &slope);
    node.weight = weight * slope * (1 + bend * (1 - 2 * t));
    return node;
}

/* ---- The product rule ---- */

struct grid {
    struct rule_node nodes[ROOM_FOR_DIMS][CUBATURE_MAX_ORDER];
    u32 orders[ROOM_FOR_DIMS];
};

struct rule_sum {
    real value, size;
};

DEVICE void lay_grid(struct grid *grid, const struct side *sides, u32 fewer, double skew,
                     const struct cubature_tables *tables)
{
    team_sync();
    NO_UNROLL
    for (int k = 0; k < DIMS; k++) {
        u32 order = sides[k].order - fewer;
        if (team_rank() == 0)
            grid->orders[k] = order;
        NO_UNROLL
        for (u32 i = team_rank(); i < order; i += TEAM) {
            struct rule_node unit = tables->rules[sides[k].rule].gauss[order][i];
            grid->nodes[k][i] = place(sides + k, k, skew, unit.at, unit.weight);
        }
    }
    team_sync();
}

/* Gives each lane its node of the outer axes, and returns the weights: zero past the last. */
DEVICE real take_outer_nodes(const struct grid *grid, u32 first, u32 count, real *position)
{
    real weights = splat(0);
    FOR_LANES (lane) {
        u32 number = first + team_rank() * LANES + lane;
        double weight = number < count;
        UNROLL
        for (int k = 0; k < OUTER; k++) {
            struct rule_node node = grid->nodes[k][number % grid->orders[k]];
            number /= grid->orders[k];
            LANE(position[k], lane) = node.at;
            weight *= node.weight;
        }
        LANE(weights, lane) = weight;
    }
    return weights;
}

/* Level 1 is the last axis. A level beyond the inner ones has one node that changes nothing. */
DEVICE u32 level_order(const struct grid *grid, int level)
{
    return level <= INNER ? grid->orders[DIMS - level] : 1;
}

DEVICE double level_move(const struct grid *grid, int level, u32 i, real *position)
{
    if (level > INNER)
        return 1;
    struct rule_node node = grid->nodes[DIMS - level][i];
    position[DIMS - level] = splat(node.at);
    return node.weight;
}

DEVICE void add_weighted(struct rule_sum *sum, real weight, real value, real size)
{
    sum->value = multiply_add(weight, value, sum->value);
    sum->size = multiply_add(weight, size, sum->size);
}

DEVICE struct rule_sum sum_inner_axes(const struct grid *grid, real *position,
                                      struct item_integrand *f, struct extremes_seen *watch)
{
    const struct rule_sum zero = {splat(0), splat(0)};
    const mask all = splat(0) == 0;
    const u32 planes = level_order(grid, 3), lines = level_order(grid, 2);
    const u32 points = level_order(grid, 1);
    struct rule_sum block = zero;
    NO_UNROLL
    for (u32 i = 0; i < planes; i++) {
        double plane_weight = level_move(grid, 3, i, position);
        struct rule_sum plane = zero;
        NO_UNROLL
        for (u32 j = 0; j < lines; j++) {
            double line_weight = level_move(grid, 2, j, position);
            struct rule_sum line = zero;
            NO_UNROLL
            for (u32 k = 0; k < points; k++) {
                double weight = level_move(grid, 1, k, position);
                real value, term = height(position, f, all, watch, &value);
                add_weighted(&line, splat(weight), term, real_abs(term));
            }
            add_weighted(&plane, splat(line_weight), line.value, line.size);
        }
        add_weighted(&block, splat(plane_weight), plane.value, plane.size);
    }
    return block;
}

DEVICE struct rule_sum apply_grid(const struct grid *grid, u32 part, u32 parts,
                                  struct item_integrand *f, struct extremes_seen *watch)
{
    u32 count = 1;
    UNROLL
    for (int k = 0; k < OUTER; k++)
        count *= grid->orders[k];
    struct rule_sum sum = {splat(0), splat(0)};
    real position[ROOM_FOR_DIMS] = {0};
    NO_UNROLL
    for (u32 batch = part * PART_TEAM; batch < count; batch += parts * PART_TEAM) {
        NO_UNROLL
        for (u32 first = batch; first < batch + PART_TEAM && first < count; first += WIDTH) {
            real weights = take_outer_nodes(grid, first, count, position);
            struct rule_sum inner = sum_inner_axes(grid, position, f, watch);
            add_weighted(&sum, weights, inner.value, inner.size);
        }
    }
    return sum;
}

/* ---- The probes ---- */

/* Each lane's point, through which a line goes along every axis. */
struct stars {
    real at[ROOM_FOR_DIMS], weights[ROOM_FOR_DIMS];
    real share; /* of an ordinary point's weight */
    real is_corner;
};

/* Every edge of a box has one end at a corner with an even number of far coordinates. A flat jump
 * cannot cross the box without crossing an edge, and a pole at a corner lies on one. */
DEVICE void take_stars(const struct side *sides, u32 part, u32 first,
                       const struct cubature_rule_args *args, const struct cubature_tables *tables,
                       struct stars *stars)
{
    const double inset = tables->rules[0].probes[PROBE_LEAST_ORDER][0].at;
    const u32 corners = DIMS <= 5 ? 1U << (DIMS - 1) : 0;
    FOR_LANES (lane) {
        u32 own = first + team_rank() * LANES + lane;
        u32 number = part * PROBE_LINES(DIMS) + own % PROBE_LINES(DIMS), parity = 0;
        LANE(stars->share, lane) = own >= PROBE_LINES(DIMS) ? 0
                                   : number < corners       ? args->edge_weight
                                                            : 1;
        LANE(stars->is_corner, lane) = number < corners;
        UNROLL
        for (int k = 0; k < DIMS; k++) {
            double t = (number + 1) * tables->line_steps[k];
            t -= (double)(u32)t;
            u32 is_far = k < DIMS - 1 ? number >> k & 1 : parity;
            parity ^= is_far;
            t = inset + (1 - 2 * inset) * t;
            if (number < corners)
                t = is_far ? 1 - args->edge_inset : args->edge_inset;
            struct rule_node node = place(sides + k, k, args->skew, t, 1);
            LANE(stars->at[k], lane) = node.at;
            LANE(stars->weights[k], lane) = node.weight;
        }
    }
}

/* Adds the lines along one axis to *found, which one thread writes. */
DEVICE void probe_axis(const struct stars *stars, int axis, const struct rule_node *nodes,
                       const struct probe_node *rule, u32 count, struct item_integrand *f,
                       struct extremes_seen *watch, struct part_axis *found)
{
    real size = splat(0), nulls[2 * PROBE_NULL_PAIRS] = {0}, position[ROOM_FOR_DIMS];
    real low = splat(REAL_INFINITY), high = -low;
    NO_UNROLL
    for (u32 i = 0; i < count; i++) {
        UNROLL
        for (int k = 0; k < DIMS; k++)
            position[k] = k == axis ? splat(nodes[i].at) : stars->at[k];
        real value, term = height(position, f, stars->is_corner == 0, watch, &value);
        low = choose(value < low, value, low);
        high = choose(value > high, value, high);
        term = term * nodes[i].weight;
        size = multiply_add(real_abs(term), splat(rule[i].weight), size);
        UNROLL
        for (int j = 0; j < 2 * PROBE_NULL_PAIRS; j++)
            nulls[j] = multiply_add(term, splat(rule[i].nulls[j]), nulls[j]);
    }
    real weights = stars->share;
    UNROLL
    for (int k = 0; k < DIMS; k++)
        weights = k == axis ? weights : weights * stars->weights[k];
    double sum = sum_of_lanes(weights * size), least = -max_of_lanes(-low);
    double most = max_of_lanes(high);
    if (team_rank() == 0) {
        found->size += sum;
        found->low = least < found->low ? least : found->low;
        found->high = most > found->high ? most : found->high;
    }
    UNROLL
    for (int j = 0; j < PROBE_NULL_PAIRS; j++) {
        sum = sum_of_lanes(weights * (real_abs(nulls[2 * j]) + real_abs(nulls[2 * j + 1])));
        if (team_rank() == 0)
            found->nulls[j] += sum;
    }
}

DEVICE void probe(const struct side *sides, u32 part, const struct cubature_rule_args *args,
                  const struct cubature_tables *tables, struct item_integrand *f,
                  struct extremes_seen *watch, struct part *found)
{
    TEAM_SHARED struct rule_node nodes[PROBE_MAX_NODES];
    const struct part_axis nothing = {0, {0}, REAL_INFINITY, -REAL_INFINITY, 0};
    for (int k = team_rank(); k < DIMS; k += TEAM)
        AXES_OF(found)[k] = nothing;
    struct stars stars = {0};
    NO_UNROLL
    for (u32 first = 0; first < PROBE_LINES(DIMS); first += WIDTH) {
        take_stars(sides, part, first, args, tables, &stars);
        NO_UNROLL
        for (int k = 0; k < DIMS; k++) {
            const struct probe_node *rule =
                tables->rules[sides[k].rule].probes[PROBE_ORDER(sides[k].order)];
            u32 count = PROBE_NODES(sides[k].order);
            team_sync();
            NO_UNROLL
            for (u32 i = team_rank(); i < count; i += TEAM)
                nodes[i] = place(sides + k, k, args->skew, rule[i].at, 1);
            team_sync();
            probe_axis(&stars, k, nodes, rule, count, f, watch, AXES_OF(found) + k);
        }
    }
}

/* Writes the position of the last lane whose value was not finite. */
DEVICE void report_nonfinite(const struct extremes_seen *watch, struct part *found)
{
    real numbers = lane_numbers() + (double)(team_rank() * LANES + 1);
    double chosen = max_of_lanes(watch->has_nonfinite * numbers);
    if (team_rank() == 0)
        found->has_nonfinite = chosen != 0;
    team_sync();
    FOR_LANES (lane) {
        if (LANE(numbers, lane) == chosen) {
            UNROLL
            for (int k = 0; k < DIMS; k++)
                AXES_OF(found)[k].nonfinite = LANE(watch->nonfinite[k], lane);
        }
    }
}

#include "daemon/integrate/cubature/cubature_check.cuh"

DEVICE void share_sides(struct side *sides, const struct region *region)
{
    team_sync();
    for (int k = team_rank(); k < DIMS; k += TEAM)
        sides[k] = SIDES_OF(region)[k];
    team_sync();
}

/* Word 0 counts the regions that fail. */
DEVICE void run_check(const struct frame *frame, const struct cubature_rule_args *args,
                      struct side *sides, struct env env)
{
    const struct holding *holding = (const struct holding *)frame->input + frame->worker;
    FOR_TILES (tile) {
        struct item_integrand f = item_of_tile(frame, &args->slicing, tile, env);
        u64 own = f.item;
        struct region *region =
            REGION_AT(frame->buffers[BUFFER_REGIONS], REGION_BYTES(DIMS, SUMMANDS),
                      held_index(holding, args->fresh_at, own / args->check_tiles));
        share_sides(sides, region);
        u64 seed = region_hash(region, DIMS) +
                   ((args->check_seed << 32 | own % args->check_tiles) + 1) * 0xd1342543de82ef95ULL;
        if (check_region(region, sides, seed, args,
                         (const struct cubature_tables *)frame->buffers[BUFFER_TABLES], &f))
            atomic_add(frame->words, 1);
    }
}

KERNEL(struct cubature_rule_args)
{
    TEAM_SHARED struct grid grid;
    TEAM_SHARED struct side sides[ROOM_FOR_DIMS];
    const struct cubature_tables *tables =
        (const struct cubature_tables *)frame->buffers[BUFFER_TABLES];
    if (args->check_tiles) {
        run_check(frame, args, sides, env);
        return;
    }
    FOR_TILES (tile) {
        struct item_integrand f = item_of_tile(frame, &args->slicing, tile, env);
        u32 index = f.item;
        u64 owner = ((const u32 *)frame->buffers[BUFFER_OWNERS])[index];
        const struct region *region =
            REGION_AT(frame->buffers[BUFFER_REGIONS], REGION_BYTES(DIMS, SUMMANDS), owner);
        struct part *found = PART_AT(frame->buffers[BUFFER_PARTS], DIMS,
                                     index + (SUMMANDS ? f.plane * args->plane_parts : 0));
        TEAM_SHARED double unused[PART_BYTES(ROOM_FOR_DIMS) / sizeof(double)];
        found = MAY_SLICE && f.is_slice ? (struct part *)unused : found;
        share_sides(sides, region);

        struct region_work work = region_work(sides, DIMS);
        u32 part = index - region->first_part;
        struct extremes_seen watch = {0};
        NO_UNROLL
        for (u32 fewer = 0; fewer < 2; fewer++) {
            lay_grid(&grid, sides, fewer, args->skew, tables);
            struct rule_sum sum = apply_grid(&grid, part, work.parts, &f, &watch);
            double value = sum_of_lanes(sum.value), size = sum_of_lanes(sum.size);
            if (team_rank() == 0 && fewer) {
                found->check = value;
            } else if (team_rank() == 0) {
                found->value = value;
                found->size = size;
            }
        }
        double peak = max_of_lanes(watch.peak);
        if (team_rank() == 0)
            found->peak = peak;
        if (part < work.probing_parts)
            probe(sides, part, args, tables, &f, &watch, found);
        report_nonfinite(&watch, found);
    }
}

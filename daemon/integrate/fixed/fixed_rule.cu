/* Tensor products of the midpoint, trapezoid, Simpson and Gauss-Legendre rules.
 *
 * Points are numbered with the last axis fastest. A tile is TEAM * LANES * run consecutive points.
 * Each lane adds its `run` of them, STRIDE apart, in order, and these sums are added exactly. So
 * the result depends on the request alone. The host applies the factors that all terms share.
 *
 * MAPPED says that a limit is infinite or depends on a variable. PROBE asks for the term and place
 * of one point for each tile instead of a sum. */
#include "daemon/device/exact.cuh"
#include "daemon/integrate/fixed/fixed_rule_args.cuh"

#include "daemon/integrate/problem/box_args.cuh"

#define BUILT_FOR_TEAMS 256
#define GENERATED(X)                                                                               \
    X(SETTING, RULE)                                                                               \
    X(SETTING, MAPPED)                                                                             \
    X(SETTING, PROBE)                                                                              \
    X(SETTING, DIMS) X(SETTING, SUMMANDS) X(FUNCTION, evaluate_integrand) X(CASES, axis_limits)
#include "generated.h"

#define STRIDE (TEAM * LANES)

/* A midpoint's number is kept with its half, which saves an addition at every point. */
#define NODE_OFFSET (RULE == RULE_MIDPOINT ? 0.5 : 0.0)

/* Splits a whole number below 2^52: returns the quotient, and leaves the remainder. */
DEVICE real divide_whole(real *number, real divisor)
{
    real quotient = real_floor((*number + 0.5) * (1 / divisor));
    real rest = real_fma(-quotient, divisor, *number);
    real slip = choose(rest < 0, splat(-1), choose(rest >= divisor, splat(1), splat(0)));
    *number = rest - slip * divisor;
    return quotient + slip;
}

/* Turns a node's number into its place, counted in intervals, and returns its weight. */
DEVICE real place_node(const struct frame *frame, const struct fixed_rule_args *args, real *node)
{
    real k = *node, zero = splat(0);
    if (RULE == RULE_TRAPEZOID)
        return choose((k == 0) | (k == args->intervals), splat(0.5), splat(1));
    if (RULE == RULE_SIMPSON) {
        double end = args->simpson_end;
        real inner = choose(k == 2 * real_floor(0.5 * k), splat(2.0 / 3), splat(4.0 / 3));
        real thirds = choose((k == 0) | (k == end), splat(1.0 / 3), inner);
        real eighths = choose((k == end) | (k == args->intervals), splat(0.375), splat(1.125));
        return (end > 0 ? choose(k <= end, thirds, zero) : zero) +
               (end < args->intervals ? choose(k >= end, eighths, zero) : zero);
    }
    if (RULE == RULE_GAUSS) {
        double long_nodes = args->long_panels * (args->panel_nodes + 1);
        mask is_long = k < long_nodes;
        k = choose(is_long, k, k - args->long_panels);
        real panel = divide_whole(&k, args->panel_nodes + choose(is_long, splat(1), zero));
        k += choose(is_long, splat(args->panel_nodes), zero);
        real weight = zero;
        FOR_LANES (lane) {
            struct gauss_node found = ((const struct gauss_node *)frame->input)[(int)LANE(k, lane)];
            LANE(*node, lane) = LANE(panel, lane) + found.place;
            LANE(weight, lane) = found.weight;
        }
        return weight;
    }
    return splat(1);
}

DEVICE real place_between(const struct fixed_rule_args *args, real lower, real upper, real place)
{
    real x = real_fma(place, (0.5 * upper - 0.5 * lower) / (0.5 * args->intervals), lower);
    if (RULE == RULE_TRAPEZOID || RULE == RULE_SIMPSON)
        x = choose(place == args->intervals, upper, x); /* not one bit beyond */
    return x;
}

/* Any limits. An infinite range comes from u in [0, 1] by u / (1 - u), or by (2u - 1) / (u - u^2)
 * if both ends are infinite; a node at infinity gets no weight. */
DEVICE real place_mapped(const struct fixed_rule_args *args, real lower, real upper, real place,
                         real *weight)
{
    real u = place / args->intervals, v = (args->intervals - place) / args->intervals;
    real sign = choose(lower < upper, splat(1), splat(-1));
    real x = place_between(args, lower, upper, place), stretch = upper - lower;
    mask open_below = real_abs(lower) == REAL_INFINITY,
         open_above = real_abs(upper) == REAL_INFINITY;
    if (any_lane(open_below | open_above)) {
        real near = choose(open_below, u, splat(1)) * choose(open_above, v, splat(1));
        real anchor = choose(open_below, choose(open_above, splat(0), upper), lower);
        real reach = choose(open_above, u, splat(0)) - choose(open_below, v, splat(0));
        real slope = choose(open_below & open_above, u * u + v * v, splat(1)) / (near * near);
        mask is_open = (open_below | open_above) & (lower == lower) & (upper == upper);
        x = choose(is_open, anchor + sign * reach / near, x);
        stretch = choose(is_open, choose((near == 0) | (lower == upper), splat(0), sign * slope),
                         stretch);
    }
    *weight = choose(*weight == 0, *weight, *weight * stretch);
    return x;
}

/* Sets x to the point of that number, and returns its weight. */
DEVICE real find_point(const struct frame *frame, const struct fixed_rule_args *args,
                       struct env env, real number, real *x)
{
    THREAD_ARRAY(real, nodes, DIMS);
    UNROLL
    for (int axis = DIMS - 1; axis > 0; axis--) {
        nodes[axis] = number - NODE_OFFSET;
        number = divide_whole(&nodes[axis], splat(args->nodes)) + NODE_OFFSET;
        nodes[axis] += NODE_OFFSET;
    }
    nodes[0] = number;

    real weight = splat(1.0 / (1 << FIXED_RULE_HEADROOM_BITS));
    UNROLL
    for (int axis = 0; axis < DIMS; axis++) {
        real limits[2];
        axis_limits(axis, x, env, limits);
        const real lower = limits[0], upper = limits[1];
        weight *= place_node(frame, args, &nodes[axis]);
        x[axis] = MAPPED ? place_mapped(args, lower, upper, nodes[axis], &weight)
                         : place_between(args, lower, upper, nodes[axis]);
    }
    return weight;
}

/* Returns the sum with the term of that point. */
DEVICE real add_term(const struct frame *frame, const struct fixed_rule_args *args, struct env env,
                     real number, real *x, real sum)
{
    real weight = find_point(frame, args, env, number, x);
    real values[ROOM(1 + SUMMANDS, 1 + MOST_SUMMED)];
    evaluate_integrand(x, env, values);
    real more = multiply_add(weight, values[0], sum);
    return MAPPED ? choose(weight == 0, sum, more) : more;
}

/* A tile's output is the term, and then the point. */
DEVICE void probe_tiles(const struct frame *frame, const struct fixed_rule_args *args,
                        struct env env)
{
    THREAD_ARRAY(real, x, DIMS);
    FOR_TILES (tile) {
        real number = splat((double)(args->first_probed + tile * STRIDE) + NODE_OFFSET);
        real term = add_term(frame, args, env, number, x, splat(0));
        if (team_rank() == 0) {
            double *out = (double *)frame->tile_output + (tile - frame->first_tile) * (1 + DIMS);
            out[0] = LANE(term, 0);
            UNROLL
            for (int axis = 0; axis < DIMS; axis++)
                out[1 + axis] = LANE(x[axis], 0);
        }
    }
}

DEVICE real sum_run(const struct frame *frame, const struct fixed_rule_args *args, struct env env,
                    u64 first)
{
    u64 left = first < args->points ? (args->points - first + STRIDE - 1) / STRIDE : 0;
    int count = left < (u64)args->run ? (int)left : args->run;
    real number = (double)(i64)first + NODE_OFFSET + lane_numbers(), sum = splat(0);
    THREAD_ARRAY(real, x, DIMS);
#if !INTERPRETED && IS_CHEAP && LANES == 1
#pragma unroll 4
#else
    NO_UNROLL
#endif
    for (int i = 0; i < count; i++, number += STRIDE) {
#if LANES == 1
        sum = add_term(frame, args, env, number, x, sum);
#else
        mask exists = number < (double)(i64)args->points;
        real more = add_term(frame, args, env, choose(exists, number, splat(NODE_OFFSET)), x, sum);
        sum = choose(exists, more, sum);
#endif
    }
    return sum;
}

KERNEL(struct fixed_rule_args)
{
    if (PROBE) {
        probe_tiles(frame, args, env);
        return;
    }
    TEAM_SHARED u64 digits[EXACT_WORDS];
    struct exact total = exact_begin(digits);
    FOR_TILES (tile) {
        u64 first = tile * (u64)args->run * STRIDE + (u64)team_rank() * LANES;
        real sum = sum_run(frame, args, env, first);
        exact_add(&total, sum);
        mask is_bad = mask_not(is_finite(sum));
        if (any_lane(is_bad))
            FOR_LANES (lane)
                if (LANE(is_bad, lane))
                    atomic_max(frame->words + FIXED_RULE_FIRST_BAD_RUN, ~(first + (u64)lane));
    }
    exact_end(&total, frame->words);
}

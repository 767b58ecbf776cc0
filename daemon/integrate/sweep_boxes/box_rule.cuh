/* A product of Gauss rules over fresh boxes. Each lane takes whole lines along the last axis, so
 * the compiler keeps what depends on the others out of the inner loop.
 *
 * The error on each axis is a multiple of the size of the two highest coefficients of the
 * polynomial through the nodes, once the other axes are summed over. The rule is exact to twice
 * that degree, and none of that lead is counted on. */
#ifndef GPUQ_INTEGRATE_SWEEP_BOXES_BOX_RULE_CUH
#define GPUQ_INTEGRATE_SWEEP_BOXES_BOX_RULE_CUH

#include "daemon/integrate/sweep_boxes/box_bounds.cuh"

/* Of the integral of the integrand's size: what rounding alone can put in the coefficients. */
#define RULE_NOISE (16 * BOX_EPSILON)
/* Tuned: for a kink that is rounded off between a face and the first node, as in hypot(x, 1e-4). */
#define RULE_MARGIN 3.0
#define RANGE_LOSS_MARGIN 16.0 /* for a loss that is weighed at few points; tuned */

struct rule_sums {
    real value, size, doubt;
    real nulls[ROOM_FOR_AXES][2];
};

/* The formula's own error, at one node of a line. */
DEVICE real doubt_at(const real *x, struct env env)
{
    real doubts[2] = {splat(0), splat(0)}, loss = splat(0);
    box_doubts(x, env, doubts);
    if (any_lane(doubts[1] > 0.0))
        box_range_loss(x, env, &loss);
    return choose(doubts[0] > 0.0, doubts[0], splat(0)) +
           choose((doubts[1] > 0.0) & (loss > 0.0), RANGE_LOSS_MARGIN * loss, splat(0));
}

DEVICE void add_lines(struct live_box *box, u32 first_line, const struct box_node *nodes,
                      const struct box_args *args, struct env env, struct rule_sums *sums)
{
    const int last = DIMS - 1;
    real x[ROOM_FOR_VARIABLES], nulls[ROOM_FOR_AXES][2], weight = splat(1);
    FOR_AXES (k) {
        x[k] = x[DIMS + k] = nulls[k][0] = nulls[k][1] = splat(0);
        x[2 * DIMS + k] = splat(lowers_of(box)[k] / 2 + uppers_of(box)[k] / 2);
    }
    u32 rests[LANES], turn = 0;
    FOR_LANES (lane) {
        rests[lane] = first_line + lane < args->lines ? first_line + lane : first_line;
        LANE(weight, lane) = first_line + lane < args->lines;
    }
    FOR_AXES (k) {
        if (k == last)
            break;
        real place = splat(0), own = splat(0);
        FOR_LANES (lane) {
            const u32 rest = (u32)((u64)rests[lane] * args->node_divider >> 32);
            const u32 number = rests[lane] - rest * args->nodes;
            rests[lane] = rest;
            turn += lane == 0 ? number : 0;
            LANE(place, lane) = nodes[number].place;
            LANE(own, lane) = nodes[number].weight;
            LANE(nulls[k][0], lane) = nodes[number].nulls[0];
            LANE(nulls[k][1], lane) = nodes[number].nulls[1];
        }
        x[DIMS + k] = lowers_of(box)[k] + (uppers_of(box)[k] - lowers_of(box)[k]) * place;
        weight *= own;
    }
    const double lower = lowers_of(box)[last], length = uppers_of(box)[last] - lower;
    real value = splat(0), size = value, even = value, odd = value;
    NO_UNROLL
    for (u32 i = 0; i < args->nodes; i++) {
        const struct box_node node = nodes[i];
        real f;
        x[DIMS + last] = splat(lower + length * node.place);
        box_integrand(x, env, &f);
        f *= node.weight;
        value += f;
        size += real_abs(f);
        even = multiply_add(f, splat(node.nulls[0]), even);
        odd = multiply_add(f, splat(node.nulls[1]), odd);
    }
    if (HAS_DOUBTS) {
        x[DIMS + last] = splat(lower + length * nodes[turn * 7 % args->nodes].place);
        sums->doubt += weight * doubt_at(x, env);
    }
    sums->value += weight * value;
    sums->size += weight * size;
    FOR_AXES (k) {
        sums->nulls[k][0] += weight * (k == last ? even : value * nulls[k][0]);
        sums->nulls[k][1] += weight * (k == last ? odd : value * nulls[k][1]);
    }
}

/* Over the lanes of the threads that share a box, times its volume. */
DEVICE double over_box(struct live_box *box, u32 threads, real terms)
{
    double sum = lanes_sum(terms);
    UNROLL
    for (int distance = WARP / 2; distance > 0; distance /= 2)
        if (distance < (int)threads)
            sum += warp_exchange(sum, distance);
    FOR_AXES (k)
        sum *= uppers_of(box)[k] - lowers_of(box)[k];
    return sum;
}

/* The threads that share a box: a power of two. */
DEVICE u32 threads_of_box(const struct box_args *args)
{
    u32 threads = TEAM;
    while (threads > 1 && threads / 2 >= args->lines)
        threads /= 2;
    return threads;
}

/* The whole team calls it, for the `count` boxes in team->sampled. */
DEVICE void apply_rules(struct box_team *team, u32 count, const struct box_node *nodes,
                        const struct box_args *args, struct env env)
{
    const u32 threads = threads_of_box(args), rank = (u32)team_rank();
    NO_UNROLL
    for (u32 first = 0; first < count; first += TEAM / threads) {
        const u32 own = first + rank / threads;
        struct live_box *box = box_in(team, team->sampled[own < count ? own : first]);
        struct rule_sums sums;
        sums.value = sums.size = sums.doubt = splat(0);
        FOR_AXES (k)
            sums.nulls[k][0] = sums.nulls[k][1] = splat(0);
        NO_UNROLL
        for (u32 line = rank % threads * LANES; line < args->lines; line += threads * LANES)
            add_lines(box, line, nodes, args, env, &sums);

        const double value = over_box(box, threads, sums.value);
        const double size = over_box(box, threads, sums.size);
        const double doubt = HAS_DOUBTS ? over_box(box, threads, sums.doubt) : 0;
        double error = 0, worst = -1, blur = 0; /* the last, of the nodes' places */
        int axis = -1;
        FOR_AXES (k) {
            const double of_axis = double_abs(over_box(box, threads, sums.nulls[k][0])) +
                                   double_abs(over_box(box, threads, sums.nulls[k][1]));
            blur += BOX_EPSILON / 2 * double_max(-lowers_of(box)[k], uppers_of(box)[k]) /
                    (uppers_of(box)[k] - lowers_of(box)[k]);
            error += of_axis > RULE_NOISE * size ? RULE_MARGIN * of_axis : 0;
            if (of_axis > worst && can_split(lowers_of(box)[k], uppers_of(box)[k]))
                worst = of_axis, axis = k;
        }
        if (rank % threads > 0 || own >= count)
            continue;
        if (error > box->error && axis >= 0) {
            box->axis = (short)axis;
            box->cut = side_cut(lowers_of(box)[axis], uppers_of(box)[axis], layout_of(team, axis));
        }
        box->value = value;
        box->size = size;
        box->urgency = box->error += error;
        box->rounding = doubt + (args->rounding_share + RULE_NOISE + blur) * size;
    }
    team_sync();
}

#endif

/* How to refine one region: more nodes on the sides where the integrand is smooth, and halves of
 * those where it is not. */
#ifndef GPUQ_INTEGRATE_CUBATURE_CUBATURE_PLAN_CUH
#define GPUQ_INTEGRATE_CUBATURE_CUBATURE_PLAN_CUH

#include "daemon/integrate/cubature/cubature_estimate.cuh"

enum {
    MAX_HALVED_SIDES = 4
};

/* A rough side is halved if its error is at least this share of the roughest one's. */
#define HALVING_SHARE 0.3

/* Halving takes off only so much, and the smooth sides need not run far ahead of that. */
#define HALVING_GAIN 16

struct region_plan {
    u32 halved; /* a bit for each axis */
    u32 halved_count;
    u32 orders[CUBATURE_MAX_DIMS];
    int changes;
};

DEVICE u64 blind_axes_of(const struct region *region)
{
    u64 has_alarm = region->check_units >= CHECK_ALARM;
    return region->blind_axes | has_alarm << (region->check_key & CHECK_AXIS_MASK);
}

DEVICE int region_is_suspect(const struct region *region)
{
    return (region->flags & REGION_SUSPECT) || blind_axes_of(region);
}

/* The probes' ends must stay a few doubles inside the side. */
DEVICE int can_halve(const struct side *side)
{
    double span = double_abs(side->to - side->from);
    if (side->kind == SIDE_TAIL)
        return double_abs(side->to) + span < 1e300;
    double least_share = side->kind == SIDE_GRADED ? 2e-9 : 2e-12;
    return span > least_share * double_abs(side->from) && span > 1e-306;
}

DEVICE u32 order_of_half(u32 order)
{
    order = (3 * order + 3) / 4;
    return order < CUBATURE_USUAL_ORDER ? (u32)CUBATURE_USUAL_ORDER : order;
}

DEVICE void halve(struct region_plan *plan, u32 axis)
{
    plan->halved |= 1U << axis;
    plan->halved_count++;
    plan->orders[axis] = order_of_half(plan->orders[axis]);
    plan->changes = 1;
}

/* The side with the most error, or of nearly equal ones the widest; -1 if none can be halved. */
DEVICE int roughest_side(const struct region *region, const struct cubature_region_args *args,
                         const struct region_plan *plan, double least_share)
{
    const struct side *sides = SIDES_OF(region);
    int is_suspect = region_is_suspect(region), best = -1;
    double best_share = 0, best_width = 0;
    NO_UNROLL
    for (u32 k = 0; k < args->dims; k++) {
        double share = is_suspect ? !blind_axes_of(region) || blind_axes_of(region) >> k & 1
                       : sides[k].decay == 1 ? sides[k].share
                                             : 0;
        if ((plan->halved >> k & 1) || share <= least_share || !can_halve(sides + k))
            continue;
        double width = double_abs(sides[k].to - sides[k].from) / args->widths[k];
        if (sides[k].kind == SIDE_TAIL)
            width = REAL_INFINITY;
        if (share > 1.05 * best_share || (1.05 * share >= best_share && width > best_width)) {
            best = (int)k;
            best_share = share;
            best_width = width;
        }
    }
    return best;
}

DEVICE void halve_rough_sides(const struct region *region, const struct cubature_region_args *args,
                              double roughest, double allowed, struct region_plan *plan)
{
    double least_share = double_max(HALVING_SHARE * roughest, allowed);
    if (region_is_suspect(region))
        least_share = 0;
    NO_UNROLL
    while (plan->halved_count < MAX_HALVED_SIDES) {
        int axis = roughest_side(region, args, plan, least_share);
        if (axis < 0)
            break;
        halve(plan, (u32)axis);
    }
}

/* The order at which a smooth side's share would be `allowed`. The decay is trusted up to twice the
 * present order. */
DEVICE u32 order_needed(const struct side *side, double allowed)
{
    u32 order = side->order;
    double share = side->share;
    NO_UNROLL
    for (; share > allowed && order < 2 * side->order; order++)
        share *= side->decay;
    return order;
}

/* Halves the sides with the most nodes until the rule is of a size that can be applied. */
DEVICE void bound_orders(const struct side *sides, u32 dims, struct region_plan *plan)
{
    for (;;) {
        double points = 1;
        u32 most = 0;
        NO_UNROLL
        for (u32 k = 0; k < dims; k++) {
            points *= plan->orders[k];
            most = plan->orders[k] > plan->orders[most] ? k : most;
        }
        if (points <= REGION_MAX_POINTS && plan->orders[most] <= CUBATURE_MAX_ORDER)
            return;
        if ((plan->halved >> most & 1) || !can_halve(sides + most))
            plan->orders[most]--;
        else
            halve(plan, most);
    }
}

DEVICE struct region_plan plan_region(const struct region *region,
                                      const struct cubature_region_args *args)
{
    const struct side *sides = SIDES_OF(region);
    const u32 dims = args->dims;
    struct region_plan plan = {0, 0, {0}, 0};
    double roughest = 0;
    NO_UNROLL
    for (u32 k = 0; k < dims; k++) {
        plan.orders[k] = sides[k].order;
        if (sides[k].decay == 1)
            roughest = double_max(roughest, sides[k].share);
    }
    /* As a share of the region's error, for each side; the largest share is always above it. */
    double allowed = double_min(0.5, args->refinement.target / region->error) / dims;
    halve_rough_sides(region, args, roughest, allowed, &plan);
    if (region_is_suspect(region))
        return plan;

    allowed = double_max(allowed, roughest / (HALVING_GAIN * dims));
    NO_UNROLL
    for (u32 k = 0; k < dims; k++)
        if (sides[k].decay < 1)
            plan.orders[k] = order_needed(sides + k, allowed);
    bound_orders(sides, dims, &plan);
    NO_UNROLL
    for (u32 k = 0; k < dims; k++)
        plan.changes |= plan.orders[k] > sides[k].order;
    return plan;
}

/* The bits of `number` pick the halves. A missed value goes to the child that holds it. */
DEVICE void write_child(const struct region *parent, u32 dims, const struct region_plan *plan,
                        u32 number, struct region *child)
{
    *child = *parent;
    child->flags &= REGION_SUSPECT;
    child->blind_axes = child->check_units = child->check_key = 0;
    NO_UNROLL
    for (u32 k = 0; k < dims; k++) {
        struct side side = SIDES_OF(parent)[k];
        if (plan->halved >> k & 1) {
            int is_far = number & 1;
            number >>= 1;
            double middle = side_half(side, 0).to;
            if (((side.mark > middle) == (side.to > side.from)) != is_far)
                child->flags = 0;
            side = side_half(side, is_far);
        }
        side.order = (unsigned short)plan->orders[k];
        SIDES_OF(child)[k] = side;
    }
}

#endif

/* The check of converged regions at points that their rules did not choose; part of
 * cubature_rule.cu.
 *
 * Each lane lays a probe along an eighth of a side, at a random place. On so short a stretch the
 * null rules of a smooth integrand are far below the region's own. So their mean measures, without
 * bias, the mass of whatever the nodes stepped over. Every tile of a region adds its share. */
#ifndef GPUQ_INTEGRATE_CUBATURE_CUBATURE_CHECK_CUH
#define GPUQ_INTEGRATE_CUBATURE_CUBATURE_CHECK_CUH

#define CHECK_ZOOM 0.125
#define CHECK_NOISE 3e-14 /* of the integrand's size; tuned */
#define CHECK_MARGIN 4.0  /* over the region's error; tuned */

/* In (0, 1). The mixer is SplitMix64's. */
DEVICE double random_fraction(u64 seed, u64 number)
{
    u64 mixed = seed + (number + 1) * 0x9e3779b97f4a7c15ULL;
    mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9ULL;
    mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111ebULL;
    return ((double)(i64)(mixed >> 12) + 0.5) * 0x1p-52;
}

/* The sum over some lanes' stretches along one axis. */
DEVICE double check_stretches(const struct side *sides, int axis, u64 seed, u32 first,
                              const struct cubature_tables *tables, struct item_integrand *f)
{
    real position[ROOM_FOR_DIMS], start = splat(0), weights = splat(1);
    UNROLL
    for (int k = 0; k < DIMS; k++) {
        position[k] = splat(0);
        FOR_LANES (lane) {
            u64 number = ((u64)(first + team_rank() * LANES + lane) * DIMS + axis) * DIMS + k;
            double t = random_fraction(seed, number), slope;
            LANE(position[k], lane) = side_position(sides + k, t, &slope);
            LANE(start, lane) = k == axis ? t * (1 - CHECK_ZOOM) : LANE(start, lane);
            LANE(weights, lane) *= k == axis ? 1 : slope;
        }
    }
    const struct probe_node *rule = tables->rules[0].probes[PROBE_ORDER(sides[axis].order)];
    real size = splat(0), even = size, odd = size;
    NO_UNROLL
    for (u32 i = 0; i < PROBE_NODES((u32)sides[axis].order); i++) {
        real at = start, slopes = start, jacobian;
        FOR_LANES (lane) {
            double slope;
            LANE(at, lane) =
                side_position(sides + axis, LANE(start, lane) + CHECK_ZOOM * rule[i].at, &slope);
            LANE(slopes, lane) = slope;
        }
        UNROLL
        for (int k = 0; k < DIMS; k++)
            position[k] = k == axis ? at : position[k];
        real term = integrand_at(position, f, &jacobian) * slopes;
        term = HAS_JACOBIAN ? term * jacobian : term;
        size += real_abs(term) * rule[i].weight;
        even += term * rule[i].nulls[1];
        odd += term * rule[i].nulls[0];
    }
    real rough = (real_abs(even) + real_abs(odd) - CHECK_NOISE * size) * weights;
    return sum_of_lanes(choose((rough > 0.0) & is_finite(rough), rough, splat(0)));
}

/* Says, on one thread, whether this tile took the region over what it may have missed. */
DEVICE int check_region(struct region *region, const struct side *sides, u64 seed,
                        const struct cubature_rule_args *args, const struct cubature_tables *tables,
                        struct item_integrand *f)
{
    double allowed = CHECK_MARGIN * region->error + args->check_negligible, worst = 0;
    for (int k = 0; k < DIMS; k++)
        allowed /=
            sides[k].to > sides[k].from ? sides[k].to - sides[k].from : sides[k].from - sides[k].to;
    u64 worst_axis = 0;
    NO_UNROLL
    for (int k = 0; k < DIMS; k++) {
        double sum = 0;
        /* A rule for a power of the distance expects what these would take for a fault. */
        NO_UNROLL
        for (u32 first = 0; first < CHECK_STRETCHES && sides[k].rule == 0; first += WIDTH)
            sum += check_stretches(sides, k, seed, first, tables, f);
        worst_axis = sum > worst ? (u64)k : worst_axis;
        worst = sum > worst ? sum : worst;
    }
    double share = worst / ((double)CHECK_STRETCHES * args->check_tiles) / allowed;
    if (team_rank() != 0 || f->is_slice || !(share > 1.0 / CHECK_ALARM) || !(allowed > 0) ||
        (region->flags & REGION_STUCK))
        return 0;
    atomic_max(&region->check_key, (double_bits(share) & ~(u64)CHECK_AXIS_MASK) | worst_axis);
    u64 units = share < 1 ? (u64)(i64)(share * CHECK_ALARM) : (u64)CHECK_ALARM;
    u64 before = atomic_add(&region->check_units, units);
    return before < CHECK_ALARM && before + units >= CHECK_ALARM;
}

#endif

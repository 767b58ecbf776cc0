/* The integrand as cubature_rule.cu calls it.
 *
 * An item, which is a part or a tile of the check, has thousands of points: too many for one step
 * if the formula is costly. But which they are does not depend on the values. So the host may
 * first launch the item in slices, each of which goes through all its points and evaluates and
 * stores only its own few. A last launch then takes the stored values, and gives the same bits.
 *
 * An integrand with summands always goes that way. Its slices store those too, each in a *plane* of
 * its own, and the last launch takes each item once for each plane.
 *
 * The generated code says by MAY_SLICE whether that can happen. */
#ifndef GPUQ_INTEGRATE_CUBATURE_CUBATURE_INTEGRAND_CUH
#define GPUQ_INTEGRATE_CUBATURE_CUBATURE_INTEGRAND_CUH

#define WIDTH (TEAM * LANES)

struct point_value {
    real jacobian, planes[ROOM_FOR_SUMMANDS];
};

#define STORED_REALS (2 + SUMMANDS) /* of a point_value */

struct item_integrand {
    struct env env;
    u32 item; /* among this worker's */
    u32 plane;
    int is_slice;                  /* so its sums mean nothing, and must not be written */
    u32 calls, first_own, end_own; /* so far; and those that it evaluates */
    real *stored;                  /* this thread's first; or NULL */
};

DEVICE struct item_integrand item_of_tile(const struct frame *frame, const struct slicing *slicing,
                                          u64 tile, struct env env)
{
    u32 own = (u32)(tile - frame->base_tile);
    struct item_integrand f = {env, own, 0, 0, 0, 0, ~0U, 0};
    if (!MAY_SLICE || !slicing->slices)
        return f;
    const u32 round_calls = PART_TEAM / WIDTH,
              slices = slicing->slice_calls ? slicing->slices : slicing->planes;
    f.item = slicing->first_item + own / slices;
    f.is_slice = slicing->slice_calls != 0;
    f.plane = f.is_slice ? 0 : own % slices;
    f.first_own = own % slices * slicing->slice_calls;
    f.end_own = f.first_own + slicing->slice_calls;
    f.stored =
        (real *)frame->buffers[BUFFER_VALUES] +
        ((u64)(own / slices) * slicing->rounds * round_calls * TEAM + team_rank()) * STORED_REALS;
    return f;
}

/* The integrand, and the Jacobian of the dependent limits. Where that is not finite, the value is
 * NaN in its place. The summands are zero where the value counts as that. */
DEVICE void evaluate_at(const real *position, struct env env, struct point_value *found)
{
    real x[ROOM_FOR_DIMS];
    UNROLL
    for (int k = 0; k < DIMS; k++)
        x[k] = position[k];
    real jacobian = box_place(x, env);
    evaluate_integrand(x, env, found->planes);
    real value = found->planes[0];
    mask counts = is_finite(value);
    if (HAS_JACOBIAN) {
        counts = counts & is_finite(jacobian) & (jacobian != 0);
        value = choose(jacobian == 0, splat(0), value);
        value = choose(is_finite(jacobian), value, splat(REAL_NAN));
        jacobian = choose(is_finite(jacobian), jacobian, splat(0));
    }
    UNROLL
    for (int plane = 1; plane <= SUMMANDS; plane++)
        found->planes[plane] = choose(counts, found->planes[plane], splat(0));
    found->jacobian = jacobian;
    found->planes[0] = value;
}

DEVICE real integrand_at(const real *position, struct item_integrand *f, real *jacobian)
{
    const u32 call = f->calls++;
    const u64 place = (u64)call * TEAM * STORED_REALS;
    if (!MAY_SLICE || (call >= f->first_own && call < f->end_own)) {
        struct point_value found;
        evaluate_at(position, f->env, &found);
        if (MAY_SLICE && f->is_slice) {
            f->stored[place] = found.jacobian;
            UNROLL
            for (int plane = 0; plane <= SUMMANDS; plane++)
                f->stored[place + 1 + plane] = found.planes[plane];
        }
        *jacobian = found.jacobian;
        return found.planes[0];
    }
    *jacobian = f->is_slice ? splat(0) : f->stored[place];
    return f->is_slice ? splat(0) : f->stored[place + 1 + f->plane];
}

#endif

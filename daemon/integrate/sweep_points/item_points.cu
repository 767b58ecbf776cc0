/* A sweep by sampling: a set of items at the same Sobol points, which sampling.cu describes.
 *
 * First each lane takes a point, and works out there what does not depend on the swept values. Then
 * each thread takes items, and goes over all of the team's points. So an item's sums are one
 * thread's, in a fixed order.
 *
 * shared_terms gives SHARED values from the variables. item_terms takes those after the variables,
 * and gives the integrand and then WITNESSES values (see witnesses.h), of which the first WEIGHTED
 * take the points' weights, and the last BULK count only in the bulk of the points. item_doubt
 * gives the formula's own error from the variables alone,
 * and item_is_lost whether the integrand is far too small for a double. */
#include "daemon/device/kernel.cuh"

#define BUILT_FOR_TEAMS 32
// clang-format off
#define GENERATED(X)                                                                               \
    X(SETTING, DIMS) X(SETTING, SWEPT) X(SETTING, SHARED) X(SETTING, WITNESSES)                    \
    X(SETTING, WEIGHTED) X(SETTING, BULK) X(SETTING, HAS_DOUBT) X(SETTING, IS_SHEARED)             \
    X(SETTING, IS_ROTATED) X(FUNCTION, normal_quantile) X(FUNCTION, normal_probability)            \
    X(FUNCTION, shared_terms) X(FUNCTION, item_terms) X(FUNCTION, item_doubt)                      \
    X(FUNCTION, item_is_lost)
// clang-format on
#include "generated.h"

#include "daemon/integrate/sampling/sampling_place.cuh"
#include "daemon/integrate/sweep_points/item_points_args.cuh"

#undef KERNEL_MIN_TEAMS
#define KERNEL_MIN_TEAMS 12

#define OWN_ITEMS (SET_ITEMS / TEAM)
#define ROW_REALS POINT_ROW_REALS(DIMS, SHARED)
#define BULK_EDGE 0x1p-9 /* the share of an axis's points, at each end, that is beyond the bulk */
#define ROOM_FOR_TERMS ROOM(1 + WITNESSES, 1 + MOST_WITNESSES)

/* The first of each array is the integrand's. */
struct item_tally {
    real sum, doubt;
    real sizes[ROOM_FOR_TERMS], largest[ROOM_FOR_TERMS];
};

DEVICE void fill_row(const struct frame *frame, const struct item_points_args *args, struct env env,
                     const bits *point, real *x, real *row)
{
    const double *sides = (const double *)frame->input + INPUT_SIDES * DIMS;
    const double *placing = (const double *)frame->input + INPUT_SHAPES * DIMS;
    real weight = splat(args->weight), in_bulk = splat(1);
    if (args->is_mapped) {
        FOR_AXES (k)
            in_bulk =
                choose(real_abs(as_real(point[k]) - 1.5) < 0.5 - BULK_EDGE, in_bulk, splat(0));
        weight *= follow_maps((const struct axis_map *)frame->buffers[0], point, x);
        follow_shear(placing + DIMS, placing, x);
    } else {
        FOR_AXES (k)
            x[k] = as_real(point[k]) - 1;
        rotate(placing, env, x);
        FOR_AXES (k)
            x[k] = multiply_add(x[k], splat(sides[DIMS + k]), splat(sides[k]));
    }
    FOR_AXES (k)
        row[k] = x[k];
    shared_terms(x, env, row + DIMS);
    row[DIMS + SHARED] = weight;
    row[DIMS + SHARED + 1] = in_bulk;
}

/* Far out in a tail, one factor may overflow where another has long underflowed. */
DEVICE void clear_lost_terms(const real *row, struct env env, real *terms)
{
    real is_lost = splat(0);
    item_is_lost(row, env, &is_lost);
    UNROLL
    for (int i = 0; i <= WITNESSES; i++)
        terms[i] = choose((is_lost > 0.0) & (terms[i] != terms[i]), splat(0), terms[i]);
}

DEVICE void add_rows(const real *rows, struct env env, struct item_tally *tally)
{
    real sum = splat(0);
    NO_UNROLL
    for (int p = 0; p < TEAM; p++) {
        const real *row = rows + p * ROW_REALS;
        real terms[ROOM_FOR_TERMS];
        item_terms(row, env, terms);
        if (any_lane(terms[0] != terms[0]))
            clear_lost_terms(row, env, terms);
        UNROLL
        for (int i = 0; i <= WITNESSES; i++) {
            const real value = i <= WEIGHTED ? terms[i] * row[DIMS + SHARED] : terms[i];
            const real size = i > WITNESSES - BULK
                                  ? choose(row[DIMS + SHARED + 1] > 0.0, real_abs(value), splat(0))
                                  : real_abs(value);
            if (i == 0)
                sum += value;
            tally->sizes[i] += size;
            tally->largest[i] = choose(size > tally->largest[i], size, tally->largest[i]);
        }
    }
    tally->sum += sum;
}

DEVICE real mean_doubt(const real *rows, struct env env)
{
    const int count =
        (DOUBTED_POINTS + LANES - 1) / LANES < TEAM ? (DOUBTED_POINTS + LANES - 1) / LANES : TEAM;
    real sum = splat(0);
    NO_UNROLL
    for (int p = 0; p < count; p++) {
        real doubt;
        item_doubt(rows + p * ROW_REALS, env, &doubt);
        doubt *= rows[p * ROW_REALS + DIMS + SHARED];
        sum += choose(doubt > 0.0, doubt, splat(0));
    }
    return sum / (double)(count * LANES);
}

DEVICE double lanes_largest(real x)
{
    double most = 0;
    FOR_LANES (lane)
        most = LANE(x, lane) > most ? LANE(x, lane) : most;
    return most;
}

DEVICE void write_tally(const struct item_tally *tally, double *out)
{
    out[DRAWN_SUM] = lanes_sum(tally->sum);
    out[DRAWN_DOUBT] = lanes_sum(tally->doubt);
    UNROLL
    for (int i = 0; i <= WITNESSES; i++) {
        out[DRAWN_SIZES + 2 * i] = lanes_sum(tally->sizes[i]);
        out[DRAWN_LARGEST + 2 * i] = lanes_largest(tally->largest[i]);
    }
}

KERNEL(struct item_points_args)
{
    const u64 *columns = (const u64 *)frame->input;
    const double *swept = (const double *)frame->input + (INPUT_SHAPES + args->placing_rows) * DIMS;
    const u32 sets = (args->items + SET_ITEMS - 1) / SET_ITEMS;
    const u32 steps = (1U << args->tile_bits) / WIDTH;
    real *rows = (real *)team_scratch(frame);
    THREAD_ARRAY(bits, point, DIMS);
    THREAD_ARRAY(real, x, DIMS);
    FOR_TILES (tile) {
        const u64 number = args->first_tile + tile, run = number / SAMPLING_REPLICATES;
        const u32 first_item = (u32)(run % sets) * SET_ITEMS + (u32)team_rank();
        const u64 first_index = args->first_index + (run / sets << args->tile_bits);
        first_point(columns, (int)(number % SAMPLING_REPLICATES), first_index, point);
        struct item_tally tallies[OWN_ITEMS];
        for (int own = 0; own < OWN_ITEMS; own++) {
            tallies[own].sum = tallies[own].doubt = splat(0);
            UNROLL
            for (int i = 0; i <= WITNESSES; i++)
                tallies[own].sizes[i] = tallies[own].largest[i] = splat(0);
        }
        NO_UNROLL
        for (u32 step = 0; step < steps; step++) {
            env.swept = swept;
            fill_row(frame, args, env, point, x, rows + team_rank() * ROW_REALS);
            team_sync();
            for (u32 own = 0; own < OWN_ITEMS && first_item + own * TEAM < args->items; own++) {
                env.swept = swept + (first_item + own * TEAM) * SWEPT;
                add_rows(rows, env, &tallies[own]);
                if (HAS_DOUBT && step == 0 && first_index == 0)
                    tallies[own].doubt = mean_doubt(rows, env);
            }
            team_sync();
            const u64 *column = columns + lowest_bit((u64)(step + 1) * WIDTH) * DIMS;
            FOR_AXES (k)
                point[k] ^= column[k];
        }
        double *out = (double *)frame->tile_output +
                      (tile - frame->first_tile) * SET_ITEMS * DRAWN_WORDS_WITH(WITNESSES);
        for (int own = 0; own < OWN_ITEMS; own++)
            write_tally(&tallies[own],
                        out + (own * TEAM + team_rank()) * DRAWN_WORDS_WITH(WITNESSES));
    }
}

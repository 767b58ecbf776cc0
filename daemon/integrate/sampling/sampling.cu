/* The integrand at scrambled Sobol points, for qmc and vegas.
 *
 * A point is a shift and the columns that the bits of its index pick, all joined by exclusive or.
 * The low bits are the lane's number. The lane then walks the next ones in Gray code order, at one
 * column a step (Antonov and Saleev). Coordinates are kept as the bits of a double in (1, 2).
 *
 * A tile is summed in a fixed order, and the tiles exactly. A value that is not finite counts as
 * zero and is reported. sampling_args.cuh gives the layout. */
#include "daemon/device/kernel.cuh"

#define BUILT_FOR_TEAMS 256
#define GENERATED(X)                                                                               \
    BOX_CODE(X)                                                                                    \
    X(SETTING, IS_SHEARED)                                                                         \
    X(SETTING, IS_ROTATED) X(FUNCTION, normal_quantile) X(FUNCTION, normal_probability)
#include "daemon/integrate/problem/box_code.cuh"

#include "daemon/device/exact_one.cuh"
#include "daemon/integrate/sampling/sampling_place.cuh"

#if defined(__CUDACC__) && !INTERPRETED && DIMS <= 12
#undef KERNEL_MIN_TEAMS
#define KERNEL_MIN_TEAMS 2
#endif

/* The part of the integrand at x that falls to this channel. The parts add up to 1. */
DEVICE real channel_share(const double *shape, u32 channel_count, u32 own, const real *x)
{
    real mine = splat(0), total = splat(0);
    NO_UNROLL
    for (u32 channel = 0; channel < channel_count; channel++, shape += SHAPE_ROWS * DIMS) {
        real remoteness = splat(shape[SHAPE_DEPTH * DIMS]);
        FOR_AXES (k) {
            real z = x[k] - shape[SHAPE_CENTRE * DIMS + k];
            z *= choose(z < 0, splat(shape[SHAPE_STEEPNESS_BELOW * DIMS + k]),
                        splat(shape[SHAPE_STEEPNESS_ABOVE * DIMS + k]));
            remoteness *= multiply_add(z, z, splat(1));
        }
        for (int order = (int)shape[SHAPE_ORDER * DIMS]; order > 1; order /= 2)
            remoteness *= remoteness;
        real claim = 1 / choose(remoteness < MOST_REMOTENESS, remoteness, splat(MOST_REMOTENESS));
        total += claim;
        if (channel == own)
            mine = claim;
    }
    return mine / total;
}

DEVICE const struct sampling_run *find_run(const struct sampling_run *runs, u32 count, u64 tile)
{
    while (count > 1) {
        u32 half = count / 2;
        if (runs[half].first_tile <= tile)
            runs += half;
        count -= half;
    }
    return runs;
}

DEVICE u64 point_name(double rank, u64 tile, u32 step, int lane)
{
    u64 place = (u64)(step ^ step >> 1) * WIDTH + (u64)(team_rank() * LANES + lane);
    return double_bits(rank) >> 47 << 48 | tile << SAMPLING_MAX_TILE_BITS | place;
}

DEVICE void raise_word(u64 *word, u64 value)
{
    if (*(volatile u64 *)word < value)
        atomic_max(word, value);
}

OUTLINED void report_non_finite(u64 *count, u64 *named, u64 name)
{
    atomic_add(count, 1);
    raise_word(named, name | 1ULL << 48);
}

DEVICE void add_to_histograms(u64 *histograms, const bits *point, real amount)
{
    real units = amount * HISTOGRAM_UNITS;
    FOR_AXES (k) {
        bits bin = place_on_map(point[k], MAP_BINS).piece;
        FOR_LANES (lane)
            if (LANE(units, lane) >= 1)
                histogram_add(histograms + k * 2 * MAP_BINS + LANE(bin, lane),
                              (u64)(i64)LANE(units, lane));
    }
}

/* The whole team calls it. */
DEVICE double add_tile_sum(u64 *words, int which, real terms)
{
    double sum = team_sum(lanes_sum(terms));
    if (team_rank() == 0)
        exact_add_one(words + which * EXACT_WORDS, sum);
    return sum;
}

DEVICE double largest_in_warp(real largest)
{
    double most = 0;
    FOR_LANES (lane)
        most = most < LANE(largest, lane) ? LANE(largest, lane) : most;
    UNROLL
    for (int distance = WARP / 2; distance > 0; distance /= 2) {
        double other = warp_exchange(most, distance);
        most = most < other ? other : most;
    }
    return most;
}

DEVICE void report_largest(u64 *maxima, int replicate, u64 tile, real largest, real at_step)
{
    double most = largest_in_warp(largest);
    FOR_LANES (lane) {
        if (LANE(largest, lane) == most && most > 0) {
            raise_word(maxima + replicate, double_bits(most));
            raise_word(maxima + MAXIMUM_LARGEST_POINT,
                       point_name(most, tile, (u32)LANE(at_step, lane), lane));
        }
    }
}

struct summand_tally {
    real sum, sizes, largest;
};

/* `values` has the integrand first. They count as zero where that does. */
DEVICE void tally_summands(struct summand_tally *tallies, const real *values, double scale,
                           real jacobian, mask counts)
{
    UNROLL
    for (int i = 0; i < SUMMANDS; i++) {
        real value = choose(counts, values[1 + i] * scale * jacobian, splat(0));
        real size = real_abs(value);
        tallies[i].sum += value;
        tallies[i].sizes += size;
        tallies[i].largest = choose(tallies[i].largest < size, size, tallies[i].largest);
    }
}

OUTLINED void report_summand(u64 *words, u64 *maxima, int replicate, struct summand_tally tally)
{
    add_tile_sum(words, replicate, tally.sum);
    add_tile_sum(words, SUM_OF_SIZES, tally.sizes);
    double most = largest_in_warp(tally.largest);
    if (team_rank() % WARP == 0)
        raise_word(maxima + replicate, double_bits(most));
}

KERNEL(struct sampling_args)
{
    const u64 *columns = (const u64 *)frame->input;
    const double *sides = (const double *)frame->input + INPUT_SIDES * DIMS;
    const double *shapes = (const double *)frame->input + INPUT_SHAPES * DIMS;
    const struct sampling_run *runs =
        (const struct sampling_run *)(shapes + args->channel_count * SHAPE_ROWS * DIMS);
    u64 *words = frame->words + SUMMAND_SUM_WORDS(SUMMANDS);
    u64 *maxima = frame->words + frame->word_count - SUMMAND_MAXIMA(SUMMANDS) - SAMPLING_MAXIMA;
    u32 tile_points = 1U << args->tile_bits, steps = (tile_points + WIDTH - 1) / WIDTH;
    mask is_used = lane_numbers() + team_rank() * LANES < (double)tile_points;

    /* A GPU adds to shared words at little cost. A CPU thread keeps histograms of its own. */
    u64 *histograms = words + WORD_HISTOGRAMS;
#ifndef __CUDACC__
    u32 histogram_words = (u32)(maxima - histograms);
    histograms = (u64 *)team_scratch(frame);
    for (u32 i = 0; i < histogram_words; i++)
        histograms[i] = 0;
#endif

    THREAD_ARRAY(bits, point, DIMS);
    THREAD_ARRAY(real, x, DIMS);
    FOR_TILES (tile) {
        const struct sampling_run run = *find_run(runs, args->run_count, tile);
        const struct axis_map *maps = (const struct axis_map *)frame->buffers[0];
        int replicate = (int)(tile % SAMPLING_REPLICATES);
        u64 block = (tile - run.first_tile) / SAMPLING_REPLICATES;
        first_point(columns, replicate, run.first_index + (block << args->tile_bits), point);

        real sum = splat(0), sizes = sum, squares = sum, amounts = sum, largest = sum, at = sum;
        struct summand_tally tallies[ROOM_FOR_SUMMANDS] = {0};
        NO_UNROLL
        for (u32 step = 0; step < steps; step++) {
            real jacobian = splat(run.weight);
            if (args->is_mapped) {
                jacobian *= follow_maps(maps + run.channel * DIMS, point, x);
                follow_shear((const double *)(runs + args->run_count), shapes, x);
            } else {
                FOR_AXES (k)
                    x[k] = as_real(point[k]) - 1;
                rotate((const double *)(runs + args->run_count), env, x);
                FOR_AXES (k)
                    x[k] = multiply_add(x[k], splat(sides[DIMS + k]), splat(sides[k]));
            }
            real density = jacobian;
            if (args->channel_count > 1)
                jacobian *= channel_share(shapes, args->channel_count, (u32)run.channel, x);
            jacobian *= box_place(x, env);
            real values[ROOM_FOR_SUMMANDS];
            evaluate_integrand(x, env, values);
            real f = values[0];
            real value = choose(is_used, f * run.scale * jacobian, splat(0));
            tally_summands(tallies, values, run.scale, jacobian, is_used & is_finite(value));

            if (any_lane(mask_not(is_finite(value)))) {
                FOR_LANES (lane)
                    if (!LANE(is_finite(value), lane) && LANE(f, lane) != 0)
                        report_non_finite(words + WORD_NON_FINITE,
                                          maxima + MAXIMUM_NON_FINITE_POINT,
                                          point_name(1 / LANE(density, lane), tile, step, lane));
                value = choose(is_finite(value), value, splat(0));
            }
            real size = real_abs(value);
            sum += value;
            sizes += size;
            squares = multiply_add(value, value, squares);
            at = choose(largest < size, splat(step), at);
            largest = choose(largest < size, size, largest);
            if (args->inverse_cap != 0) {
                real capped = size * args->inverse_cap;
                real amount = choose(capped < 1, capped * capped, splat(1));
                amounts += amount * amount;
                add_to_histograms(histograms, point, amount);
            }

            const u64 *column = columns + lowest_bit((u64)(step + 1) * WIDTH) * DIMS;
            FOR_AXES (k)
                point[k] ^= column[k];
        }

        struct tile_sums sums;
        sums.sum = add_tile_sum(words, replicate, sum);
        sums.squares = add_tile_sum(words, SUM_OF_SQUARES, squares);
        add_tile_sum(words, SUM_OF_SIZES, sizes);
        if (args->inverse_cap != 0)
            add_tile_sum(words, SUM_OF_SQUARED_AMOUNTS, amounts);
        if (frame->tile_output && team_rank() == 0)
            *TILE_OUTPUT(struct tile_sums, tile) = sums;
        report_largest(maxima, replicate, tile, largest, at);
        UNROLL
        for (int i = 0; i < SUMMANDS; i++)
            report_summand(frame->words + SUMMAND_SUM_WORDS(i),
                           maxima + SAMPLING_MAXIMA + SUMMAND_MAXIMA(i), replicate, tallies[i]);
    }

#ifndef __CUDACC__
    for (u32 i = 0; i < histogram_words; i++)
        if (histograms[i])
            atomic_add(words + WORD_HISTOGRAMS + i, histograms[i]);
#endif
}

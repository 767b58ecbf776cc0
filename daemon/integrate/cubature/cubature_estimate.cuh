/* From what a region's parts found to its value, its error, and each side's share of that. */
#ifndef GPUQ_INTEGRATE_CUBATURE_CUBATURE_ESTIMATE_CUH
#define GPUQ_INTEGRATE_CUBATURE_CUBATURE_ESTIMATE_CUH

#include "daemon/device/kernel.cuh"

#include "daemon/device/doubles.cuh"
#include "daemon/integrate/cubature/cubature_layout.cuh"

/* Null rules below this share of the integrand's size show only its rounding. Tuned. */
#define NOISE 7e-15

/* On a line, the Gauss rule's error is at most pi/4 of the first pair of null rules while they
 * decay fast, and is a third of the largest pair on average across a jump. The margins over
 * those, and the ratios that tell the two apart, are tuned. */
#define SMOOTH_SAFETY 4.0
#define ROUGH_SAFETY 1.25
#define ROUGH_DECAY 0.45
#define ROUGH_STEP 0.7
#define LEAST_DECAY 1e-3

/* Probes that explain less than this share of the check's difference have missed its cause.
 * Tuned. */
#define LEAST_EXPLAINED 0.05

#define POLE_GROWTH 1.3 /* tuned */

/* The product of a region's spans, which may not fit a double although its integral does. */
struct volume {
    double factor;
    int exponent;
};

#define VOLUME_STEP 256
#define TWO_TO_VOLUME_STEP 1.157920892373162e77

DEVICE void volume_normalise(struct volume *volume)
{
    NO_UNROLL
    for (; volume->factor > TWO_TO_VOLUME_STEP && volume->exponent < 99 * VOLUME_STEP;
         volume->exponent += VOLUME_STEP)
        volume->factor /= TWO_TO_VOLUME_STEP;
    NO_UNROLL
    for (; volume->factor > 0 && volume->factor < 1; volume->exponent -= VOLUME_STEP)
        volume->factor *= TWO_TO_VOLUME_STEP;
}

OUTLINED struct volume volume_times(struct volume volume, double x)
{
    struct volume other = {double_abs(x), 0};
    volume_normalise(&other);
    volume.factor *= other.factor;
    volume.exponent += other.exponent;
    volume_normalise(&volume);
    return volume;
}

OUTLINED double over_volume(double mean, struct volume volume)
{
    volume = volume_times(volume, mean);
    NO_UNROLL
    for (; volume.exponent > 0; volume.exponent -= VOLUME_STEP)
        volume.factor *= TWO_TO_VOLUME_STEP;
    NO_UNROLL
    for (; volume.exponent < 0; volume.exponent += VOLUME_STEP)
        volume.factor /= TWO_TO_VOLUME_STEP;
    return mean < 0 ? -volume.factor : mean > 0 ? volume.factor : mean;
}

/* Sums the parts in order, and notes any non-finite value in the region. */
DEVICE struct part gather_parts(struct region *region, u32 dims, struct region_work work,
                                const void *parts)
{
    struct part sum = {0, 0, 0, 0, 0};
    NO_UNROLL
    for (u32 i = 0; i < work.parts; i++) {
        const struct part *part = PART_AT(parts, dims, (u64)region->first_part + i);
        sum.value += part->value;
        sum.check += part->check;
        sum.size += part->size;
        sum.peak = double_max(sum.peak, part->peak);
        sum.has_nonfinite = part->has_nonfinite ? i + 1 : sum.has_nonfinite;
    }
    if (sum.has_nonfinite && !(region->flags & REGION_SUSPECT)) {
        const struct part *part = PART_AT(parts, dims, region->first_part + sum.has_nonfinite - 1);
        region->flags |= REGION_NONFINITE;
        NO_UNROLL
        for (u32 k = 0; k < dims; k++)
            SIDES_OF(region)[k].mark = AXES_OF(part)[k].nonfinite;
    }
    return sum;
}

struct axis_verdict {
    double error, check_error, decay;
    double size, low, high; /* as the lines saw them */
};

/* `size` is the product rule's, which corrects for lines that missed where the integrand is big. */
DEVICE struct axis_verdict judge_axis(const struct region *region, u32 dims, u32 axis,
                                      u32 probing_parts, const void *parts, double size)
{
    struct axis_verdict verdict = {0, 0, LEAST_DECAY, 0, REAL_INFINITY, -REAL_INFINITY};
    double lines_size = 0, first = 0, second = 0, third = 0;
    NO_UNROLL
    for (u32 i = 0; i < probing_parts; i++) {
        const struct part_axis *found =
            AXES_OF(PART_AT(parts, dims, (u64)region->first_part + i)) + axis;
        lines_size += found->size;
        first += found->nulls[0];
        second += found->nulls[1];
        third += found->nulls[2];
        verdict.low = double_min(verdict.low, found->low);
        verdict.high = double_max(verdict.high, found->high);
    }
    if (!(lines_size > 0))
        return verdict;
    verdict.size = lines_size / (probing_parts * PROBE_LINES(dims));
    size = double_max(size, verdict.size);
    first /= lines_size;
    second /= lines_size;
    third /= lines_size;
    verdict.check_error = 1.5 * second * size;
    if (first <= NOISE)
        return verdict;
    if (first > ROUGH_DECAY * ROUGH_DECAY * third || first > ROUGH_STEP * second) {
        verdict.error = ROUGH_SAFETY * double_max(first, double_max(second, third)) * size;
        verdict.decay = 1;
    } else {
        /* The first pair may be small by chance, so the other two predict it as well. */
        verdict.error =
            SMOOTH_SAFETY * double_max(first, second * double_min(1, second / third)) * size;
        verdict.decay = double_max(LEAST_DECAY, LANE(real_sqrt(splat(first / third)), 0));
    }
    return verdict;
}

/* A value counts if the grid saw it, or the lines along every axis did: those along one axis alone
 * may run smoothly through something that the rest all miss. */
DEVICE void note_range(struct region *region, u32 dims, const struct part *sum,
                       const struct axis_verdict *verdicts)
{
    double low = -REAL_INFINITY, high = REAL_INFINITY;
    NO_UNROLL
    for (u32 k = 0; k < dims; k++) {
        low = double_max(low, verdicts[k].low);
        high = double_min(high, verdicts[k].high);
    }
    region->low = double_min(low, high);
    region->high = double_max(low, high);
    if (sum->peak > double_max(region->high, -region->low)) {
        region->high = region->high > 0 || sum->value >= 0 ? sum->peak : region->high;
        region->low = region->low < 0 || sum->value < 0 ? -sum->peak : region->low;
    }
}

/* Beside a pole, each halving finds taller values and keeps a fixed share of the size. The nodes
 * then miss a geometric series, of which the rules measure only the first term. */
DEVICE double pole_factor(const struct region *region, const struct region *parent)
{
    double height = double_max(region->high, -region->low);
    if (!(region->flags & REGION_ROUGH) || !(parent->size > 0) ||
        height <= POLE_GROWTH * double_max(parent->high, -parent->low))
        return 1;
    double kept = double_min(region->size / parent->size, 0.99);
    return double_max(1, 2 * kept / (1 - kept));
}

DEVICE void settle_suspicion(struct region *region, u32 dims)
{
    double reach = region_reach(region, dims);
    if (region->missed_value >= region->low - reach && region->missed_value <= region->high + reach)
        region->flags &= ~(u32)REGION_SUSPECT;
}

/* A fresh region starts with its parent's figures. */
OUTLINED void estimate_region(struct region *region, u32 dims, const void *parts)
{
    const struct region parent = *region;
    struct side *sides = SIDES_OF(region);
    struct region_work work = region_work(sides, dims);
    struct part sum = gather_parts(region, dims, work, parts);

    struct axis_verdict verdicts[CUBATURE_MAX_DIMS];
    double error = 0, explained = 0, lines_size = 0;
    NO_UNROLL
    for (u32 k = 0; k < dims; k++) {
        verdicts[k] = judge_axis(region, dims, k, work.probing_parts, parts, sum.size);
        error += verdicts[k].error;
        explained += verdicts[k].check_error;
        lines_size = double_max(lines_size, verdicts[k].size);
    }
    double difference = double_abs(sum.value - sum.check);
    if (lines_size > sum.size * (double)(1U << 2 * (dims - 1)))
        difference = double_max(difference, lines_size); /* the grid missed what the lines saw */
    double unexplained = double_max(0, difference - explained - NOISE * sum.size);
    int is_blind = unexplained > error && explained < LEAST_EXPLAINED * difference;
    error += unexplained;

    struct volume volume = {1, 0};
    NO_UNROLL
    for (u32 k = 0; k < dims; k++) {
        double own = verdicts[k].error;
        if (unexplained > 0 && explained > 0)
            own += unexplained * (verdicts[k].check_error / explained);
        sides[k].share = (float)(is_blind || !(error > 0) ? 1.0 / dims : own / error);
        sides[k].decay = is_blind ? 1.0F : (float)verdicts[k].decay;
        if (sides[k].decay == 1 && sides[k].share * dims >= 0.5)
            region->flags |= REGION_ROUGH;
        volume = volume_times(volume, sides[k].to - sides[k].from);
    }
    region->value = over_volume(sum.value, volume);
    region->size = over_volume(sum.size, volume);
    note_range(region, dims, &sum, verdicts);
    region->pole_factor = pole_factor(region, &parent);
    region->error = over_volume(error, volume) * region->pole_factor;
    settle_suspicion(region, dims);
}

/* Once the region has been estimated. `parts` are those of the summand's plane. */
DEVICE struct summand_share estimate_summand(const struct region *region, u32 dims,
                                             const void *parts)
{
    struct any_region own;
    own.head = *region;
    own.head.size = 0;
    own.head.flags = 0;
    NO_UNROLL
    for (u32 k = 0; k < dims; k++)
        own.sides[k] = SIDES_OF(region)[k];
    estimate_region(&own.head, dims, parts);
    struct summand_share share = {own.head.flags & REGION_NONFINITE ? REAL_NAN : own.head.value,
                                  own.head.error * region->pole_factor};
    return share;
}

#endif

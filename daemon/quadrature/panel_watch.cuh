/* Watching the inside of a formula for what its samples could miss.
 *
 * A kink, jump, pole or narrow peak can hide between two samples of the integrand, but the smooth
 * subexpression that causes it cannot: it crosses a level there, turns near one, or moves fast.
 * Those subexpressions come with each sample, in four runs, and the tests here look at each three
 * in a row.
 *
 *     zeros   something happens where g is 0: denominators, abs, comparisons, log, sqrt
 *     stairs  the same at whole numbers: floor, mod, tan, the knots of a table
 *     gates   arguments of exp and its kin, which matter while |g| is under 750 or so
 *     waves   phases */
#ifndef GPUQ_QUADRATURE_PANEL_WATCH_CUH
#define GPUQ_QUADRATURE_PANEL_WATCH_CUH

#include "daemon/quadrature/panel.cuh"
#include "daemon/quadrature/panel_lanes.cuh"

/* Generated code defines WATCH_UNROLL where its layout is a constant. */
#ifdef WATCH_UNROLL
#define WATCH_LOOP WATCH_UNROLL
#else
#define WATCH_LOOP NO_UNROLL
#endif

#define GATE_STEP 4.0           /* derived: at e^-4 the nearest sample still shows 2% of a peak */
#define GATE_OPEN 40.0          /* derived: exp of it is still above rounding */
#define GATE_SHUT 750.0         /* derived: exp underflows */
#define GATE_OUT_OF_RANGE 700.0 /* derived: exp nearly overflows */
/* Tuned. From here on a gate that turns infinite has only overflowed, as log(1 + x^2) does. */
#define GATE_REMOTE 1e100
#define WAVE_STEP 2.0 /* derived: below pi, from where samples alias a wave */

/* Lane by lane, three samples in a row; `c` is the newest. */
struct triple {
    real a, b, c;
};

/* What the tests find in the lanes of one block of samples. */
struct sightings {
    mask crossing, dip, steep_gap, steep_turn, wave;
    mask end_dip, end_steep; /* in the lane whose triple holds an end */
    mask on_level, out_of_range;
    mask end_zero; /* a watched zero is at the end itself, but for rounding */
};

/* Where a block lies in its panel. */
struct sample_block {
    mask a_is_end, b_is_end, c_is_end;
    int holds_end;  /* some lane's triple has the lower end as its a, or the upper as its c */
    real closeness; /* a g this small beside its step to the next sample is zero at the end */
    mask is_remote; /* its newest two samples lie beyond GATE_REMOTE */
};

/* The triple as seen from its end: a is the end, then the two nearest nodes. */
DEVICE struct triple from_end(struct triple t, const struct sample_block *block)
{
    struct triple seen = {choose(block->c_is_end, t.c, t.a), t.b,
                          choose(block->c_is_end, t.a, t.c)};
    return seen;
}

/* How far g may stray between an end and the first node. The second step counts too, as a turn
 * midway between the two leaves them equal. */
DEVICE real end_reach(struct triple end)
{
    return larger(real_abs(end.b - end.a), real_abs(end.c - end.b) * 0.0625);
}

DEVICE mask dips_at_end(struct triple end, const struct sample_block *block)
{
    real size = real_abs(end.a);
    return (size <= real_abs(end.b)) & (4.0 * size < end_reach(end)) &
           (size > block->closeness * real_abs(end.b - end.a));
}

/* Level on one side and far larger on the other. The two level samples may flank a turn, as when
 * x - 1e9 is sampled at 1, 2e9 and 1e18 and then squared; where they are closer, it shows as a dip.
 * A large value at an end is no such sign: any logarithm has one at zero. */
DEVICE mask has_knee(struct triple t, const struct sample_block *block)
{
    real size = real_abs(t.b), first = real_abs(t.a - t.b), second = real_abs(t.c - t.b);
    return ((2.0 * first < size) & (second > 16.0 * size) & mask_not(block->c_is_end)) |
           ((2.0 * second < size) & (first > 16.0 * size) & mask_not(block->a_is_end));
}

DEVICE mask dips(struct triple t)
{
    real a = real_abs(t.a), b = real_abs(t.b), c = real_abs(t.c);
    return (b <= a) & (b <= c) & (1.5 * b < larger(a, c));
}

DEVICE mask signs_differ(real b, real c)
{
    return differ(b > 0.0, c > 0.0) | differ(b < 0.0, c < 0.0);
}

DEVICE mask floors_differ(real b, real c)
{
    return (real_floor(b) < real_floor(c)) | (real_floor(b) > real_floor(c));
}

DEVICE void watch_zero(struct triple t, const struct sample_block *block, struct sightings *seen)
{
    mask ends_on_level = (block->b_is_end & (t.b == 0.0)) | (block->c_is_end & (t.c == 0.0));
    seen->crossing |= signs_differ(t.b, t.c) & mask_not(ends_on_level);
    seen->dip |= dips(t) | has_knee(t, block);
    seen->on_level |= t.c == 0.0;
    seen->out_of_range |= real_abs(t.c) == REAL_INFINITY;
    if (block->holds_end) {
        struct triple end = from_end(t, block);
        seen->end_dip |= dips_at_end(end, block);
        seen->end_zero |= real_abs(end.a) <= block->closeness * real_abs(end.b - end.a);
    }
}

DEVICE struct triple beside_whole(struct triple t, real near)
{
    real whole_number = real_floor(near + 0.5);
    struct triple rest = {t.a - whole_number, t.b - whole_number, t.c - whole_number};
    return rest;
}

DEVICE void watch_stair(struct triple t, const struct sample_block *block, struct sightings *seen)
{
    mask b_on_level = t.b == real_floor(t.b), c_on_level = t.c == real_floor(t.c);
    mask ends_on_level = ((block->b_is_end & b_on_level) | (block->c_is_end & c_on_level)) &
                         (real_abs(t.c - t.b) < 1.0);
    mask turns = ((t.b <= t.a) & (t.b <= t.c)) | ((t.b >= t.a) & (t.b >= t.c));
    seen->crossing |= floors_differ(t.b, t.c) & mask_not(ends_on_level);
    seen->dip |= turns & dips(beside_whole(t, t.b));
    seen->on_level |= c_on_level;
    if (block->holds_end) {
        struct triple end = from_end(t, block);
        struct triple rest = beside_whole(end, end.a);
        seen->end_dip |=
            dips_at_end(rest, block) & (real_abs(rest.a) > 4 * PANEL_EPSILON * real_abs(end.a));
    }
}

/* Beyond 1e100, whatever g could come back from would be narrower than the spacing of doubles. */
DEVICE mask gate_could_open(real g, real reach)
{
    return (reach > GATE_STEP) & (real_abs(g) < GATE_SHUT + 2.0 * reach) & (real_abs(g) < 1e100);
}

/* From open to shut between two samples, where a power may first have raised a peak. */
DEVICE mask shuts_at_once(real one, real other)
{
    real least = smaller(real_abs(one), real_abs(other));
    return (least < GATE_OPEN) &
           (larger(real_abs(one), real_abs(other)) > larger(16.0 * least, splat(GATE_OPEN)));
}

DEVICE void watch_gate(struct triple t, const struct sample_block *block, struct sightings *seen)
{
    real step = real_abs(t.c - t.b);
    mask turns = ((t.b >= t.a) & (t.b >= t.c)) | ((t.b <= t.a) & (t.b <= t.c) & (t.b > 0.0));
    seen->steep_gap |= differ(t.b > 0.0, t.c > 0.0) & (step > GATE_STEP);
    mask counts = mask_not(block->is_remote) | (is_finite(t.a) & is_finite(t.c));
    seen->steep_turn |= counts & (turns | has_knee(t, block)) &
                        gate_could_open(t.b, larger(real_abs(t.b - t.a), step));
    seen->steep_gap |= shuts_at_once(t.b, t.c) & mask_not(block->b_is_end | block->c_is_end);
    seen->out_of_range |= real_abs(t.c) > GATE_OUT_OF_RANGE;
    if (block->holds_end) {
        struct triple end = from_end(t, block);
        seen->end_steep |=
            counts & (real_abs(end.a) <= real_abs(end.b)) & gate_could_open(end.a, end_reach(end));
        /* One that shuts so late may cut off a pole, of which the end's sample then shows nothing.
         */
        seen->end_steep |= (real_abs(end.b) < 1.0) & (real_abs(end.a) > GATE_SHUT);
    }
}

/* Takes in a block. Returns false, as it mostly does, if all move too gently for any test to fire.
 */
DEVICE int watch_advance(struct watch_layout layout, struct triple *triples, const real *g,
                         int first)
{
    real alarm = splat(-1);
    WATCH_LOOP
    for (int k = 0; k < layout.count; k++) {
        struct triple *t = &triples[k];
        if (first == 0)
            t->b = t->c = splat(LANE(g[k], 0));
        real b = shift_in(t->c, g[k]);
        t->a = shift_in(t->b, b);
        t->b = b;
        t->c = g[k];
        real steps = real_abs(t->a - b) + real_abs(t->c - b);
        real excess = k < layout.first_stair ? multiply_add(splat(2), steps, -real_abs(b))
                      : k < layout.first_gate
                          ? multiply_add(splat(2), steps, -real_abs(b - real_floor(b + 0.5)))
                      : k < layout.first_wave
                          ? larger(real_abs(t->c) - GATE_OUT_OF_RANGE, steps - GATE_STEP)
                          : steps - WAVE_STEP;
        alarm = choose(excess < 0.0, alarm, splat(0)); /* which a NaN raises too */
    }
    return any_lane(alarm == 0.0);
}

DEVICE struct sightings watch_closely(struct watch_layout layout, const struct triple *triples,
                                      const struct sample_block *block)
{
    mask none = splat(1) < 0.0;
    struct sightings seen = {none, none, none, none, none, none, none, none, none, none};
    WATCH_LOOP
    for (int k = 0; k < layout.count; k++) {
        if (k < layout.first_stair)
            watch_zero(triples[k], block, &seen);
        else if (k < layout.first_gate)
            watch_stair(triples[k], block, &seen);
        else if (k < layout.first_wave)
            watch_gate(triples[k], block, &seen);
        else
            seen.wave |= real_abs(triples[k].c - triples[k].b) > WAVE_STEP;
    }
    return seen;
}

/* A gap needs two samples and a turn three, so the first lanes of a panel have nothing to say. */
DEVICE void note_sightings(const struct sightings *seen, int first, struct panel_events *events)
{
    if (!any_lane(seen->crossing | seen->dip | seen->steep_gap | seen->steep_turn | seen->wave |
                  seen->end_dip | seen->end_steep))
        return;
    const u32 gaps = PANEL_NODES | 1 << RULE_LAST, lower = 1 << 2, upper = 1 << RULE_LAST;
    u32 end_dips = lane_bits(seen->end_dip, first), end_steeps = lane_bits(seen->end_steep, first);
    events->crossings |= lane_bits(seen->crossing, first) & gaps;
    events->waves |= lane_bits(seen->wave, first) & gaps;
    events->dips |= (lane_bits(seen->dip, first) >> 1 & PANEL_NODES) | (end_dips & lower) >> 2 |
                    (end_dips & upper);
    events->steeps |= (lane_bits(seen->steep_turn, first) >> 1 & PANEL_NODES) |
                      (end_steeps & lower) >> 2 | (end_steeps & upper);
    if (lane_bits(seen->steep_gap, first) & gaps)
        events->steeps |= 1 << RULE_LAST / 2;
}

#endif

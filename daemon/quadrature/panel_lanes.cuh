/* Operations across the lanes of a block of samples. With one lane, as on CUDA, they are trivial.
 */
#ifndef GPUQ_QUADRATURE_PANEL_LANES_CUH
#define GPUQ_QUADRATURE_PANEL_LANES_CUH

DEVICE real larger(real a, real b)
{
    return choose(a > b, a, b);
}

DEVICE real smaller(real a, real b)
{
    return choose(a < b, a, b);
}

DEVICE mask differ(mask a, mask b)
{
    return a ^ b;
}

/* Lanes of `a` and then `b`, numbered through. */
#if LANES == 1
#define PICK_LANES(a, b, number) (number(0) < 1 ? (a) : (b))
#else
#define EACH_2(f) f(0), f(1)
#define EACH_4(f) EACH_2(f), f(2), f(3)
#define EACH_8(f) EACH_4(f), f(4), f(5), f(6), f(7)
#define EACH_OF(lanes, f) EACH_##lanes(f)
#define EACH_LANE(lanes, f) EACH_OF(lanes, f)
#ifdef __clang__
#define PICK_LANES(a, b, number) __builtin_shufflevector(a, b, EACH_LANE(LANES, number))
#else
typedef i64 lane_picks __attribute__((vector_size(8 * LANES)));
#define PICK_LANES(a, b, number) __builtin_shuffle(a, b, (lane_picks){EACH_LANE(LANES, number)})
#endif
#endif

/* The samples one place back: the last of `before`, then all but the last of `now`. */
DEVICE real shift_in(real before, real now)
{
#define ONE_BACK(lane) ((lane) + LANES - 1)
    return PICK_LANES(before, now, ONE_BACK);
}

/* By halves, which is quicker than lanes_sum. */
DEVICE double lanes_total(real x)
{
#define FOUR_AWAY(lane) (((lane) + 4) % LANES)
#define TWO_AWAY(lane) (((lane) + 2) % LANES)
#define ONE_AWAY(lane) (((lane) + 1) % LANES)
    if (LANES > 4)
        x += PICK_LANES(x, x, FOUR_AWAY);
    if (LANES > 2)
        x += PICK_LANES(x, x, TWO_AWAY);
    if (LANES > 1)
        x += PICK_LANES(x, x, ONE_AWAY);
    return LANE(x, 0);
}

/* Bit `first + lane` for each lane that is set. */
DEVICE u32 lane_bits(mask m, int first)
{
#if LANES == 1
    return (u32)m << first;
#else
#define BIT(lane) (1 << (lane))
    return (u32)lanes_total(choose(m, (real){EACH_LANE(LANES, BIT)}, splat(0))) << first;
#endif
}

#endif

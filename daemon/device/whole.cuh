/* `whole`: an exact integer of 128 bits in each lane, for values too wide for a double.
 *
 *   whole w;
 *   FOR_LANES (lane)
 *       w.lanes[lane] = int128_from_i64(array[first + lane]);      or int128_from_u64
 *   w.lanes[lane].low, w.lanes[lane].high                          see int128.cuh
 *
 * An operation that may overflow marks those lanes in *overflow, and leaves the others alone. */
#ifndef GPUQ_DEVICE_WHOLE_CUH
#define GPUQ_DEVICE_WHOLE_CUH

#include "daemon/device/kernel.cuh"

#include "daemon/device/int128.cuh"

typedef struct {
    struct int128 lanes[LANES];
} whole;

DEVICE mask no_lanes(void)
{
    return splat(0) != 0;
}

DEVICE whole whole_splat(i64 high, u64 low)
{
    whole result;
    FOR_LANES (lane)
        result.lanes[lane] = int128_make(high, low);
    return result;
}

/* Correctly rounded. */
DEVICE real whole_to_real(whole a)
{
    real result = splat(0);
    FOR_LANES (lane)
        LANE(result, lane) = int128_to_double(a.lanes[lane]);
    return result;
}

DEVICE whole whole_choose(mask m, whole if_set, whole if_clear)
{
    FOR_LANES (lane)
        if (LANE(m, lane))
            if_clear.lanes[lane] = if_set.lanes[lane];
    return if_clear;
}

DEVICE mask whole_less(whole a, whole b)
{
    mask result = no_lanes();
    FOR_LANES (lane)
        LANE(result, lane) = -int128_less(a.lanes[lane], b.lanes[lane]);
    return result;
}

DEVICE mask whole_equal(whole a, whole b)
{
    mask result = no_lanes();
    FOR_LANES (lane)
        LANE(result, lane) = -int128_equal(a.lanes[lane], b.lanes[lane]);
    return result;
}

/* The body of a function that gives each lane `value`, which may set `failed`. */
#define RETURN_CHECKED_WHOLE(value)                                                                \
    whole result;                                                                                  \
    FOR_LANES (lane) {                                                                             \
        int failed = 0;                                                                            \
        result.lanes[lane] = (value);                                                              \
        LANE(*overflow, lane) |= -failed;                                                          \
    }                                                                                              \
    return result

/* `x` should hold whole numbers. */
DEVICE whole whole_from_real(real x, mask *overflow)
{
    RETURN_CHECKED_WHOLE(int128_from_double(LANE(x, lane), &failed));
}

DEVICE whole whole_add(whole a, whole b, mask *overflow)
{
    RETURN_CHECKED_WHOLE(int128_add(a.lanes[lane], b.lanes[lane], &failed));
}

DEVICE whole whole_subtract(whole a, whole b, mask *overflow)
{
    RETURN_CHECKED_WHOLE(int128_subtract(a.lanes[lane], b.lanes[lane], &failed));
}

DEVICE whole whole_multiply(whole a, whole b, mask *overflow)
{
    RETURN_CHECKED_WHOLE(int128_multiply(a.lanes[lane], b.lanes[lane], &failed));
}

DEVICE whole whole_modulo(whole a, whole b, mask *overflow)
{
    RETURN_CHECKED_WHOLE(int128_modulo(a.lanes[lane], b.lanes[lane], &failed));
}

DEVICE whole whole_negate(whole a, mask *overflow)
{
    return whole_subtract(whole_splat(0, 0), a, overflow);
}

DEVICE whole whole_abs(whole a, mask *overflow)
{
    return whole_choose(whole_less(a, whole_splat(0, 0)), whole_negate(a, overflow), a);
}

DEVICE whole whole_min(whole a, whole b)
{
    return whole_choose(whole_less(b, a), b, a);
}

DEVICE whole whole_max(whole a, whole b)
{
    return whole_choose(whole_less(a, b), b, a);
}

#endif

/* What sampling.cu needs of each back end beyond kernel.cuh: an integer for each lane, and a quick
 * way for each lane to read a map piece of its own. */
#ifndef GPUQ_INTEGRATE_SAMPLING_SAMPLING_LANES_CUH
#define GPUQ_INTEGRATE_SAMPLING_SAMPLING_LANES_CUH

#include "daemon/device/kernel.cuh"
#include "daemon/integrate/sampling/sampling_args.cuh"

struct lane_pieces {
    real start, slope, bend, stretch;
};

#ifdef __CUDACC__

typedef u64 bits;
#define as_real bits_double
#define as_bits double_bits
#define lowest_bit(n) (__ffsll((i64)(n)) - 1)
#define own_lanes() ((u64)team_rank())
#define histogram_add atomic_add

DEVICE struct lane_pieces gather_pieces(const char *map, const bits *offsets)
{
    const double2 *pairs = (const double2 *)(map + (u32)*offsets);
    double2 first = __ldg(pairs), second = __ldg(pairs + 1);
    struct lane_pieces piece = {first.x, first.y, second.x, second.y};
    return piece;
}

/* For a number far from the ends of the range, which spares a division's branches. */
DEVICE real reciprocal(real x)
{
    double guess;
    asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(guess) : "d"(x));
    double miss = fma(-x, guess, 1);
    return fma(guess, fma(miss, miss, miss), guess);
}

#else

typedef u64 bits __attribute__((vector_size(8 * LANES)));
#define as_real(x) ((real)(x))
#define as_bits(x) ((bits)(x))
#define lowest_bit __builtin_ctzll
#define own_lanes() __builtin_convertvector(lane_numbers(), bits)
#define histogram_add team_add
#define reciprocal(x) (1 / (x))

#if LANES == 8
#define ROWS(lane) __builtin_shufflevector(ROW(lane), ROW((lane) + 2), 0, 1, 2, 3, 4, 5, 6, 7)
#define EVENS 0, 8, 2, 10, 4, 12, 6, 14
#define ODDS 1, 9, 3, 11, 5, 13, 7, 15
#define LOWS 0, 1, 4, 5, 8, 9, 12, 13
#define HIGHS 2, 3, 6, 7, 10, 11, 14, 15
#else
#define ROWS ROW
#define EVENS 0, 4, 2, 6
#define ODDS 1, 5, 3, 7
#define LOWS 0, 1, 4, 5
#define HIGHS 2, 3, 6, 7
#endif

/* Whole pieces are loaded and then transposed, which is several times as fast as gathering.
 * Offsets are volatile because loading a lane is cheaper than taking it out of a register. */
DEVICE struct lane_pieces gather_pieces(const char *map, const bits *offsets)
{
#define PIECE(lane) ((const struct map_piece *)(map + ((const volatile u64 *)offsets)[lane]))
#if LANES >= 4 && __has_builtin(__builtin_shufflevector)
    typedef double row __attribute__((vector_size(32), aligned(8), may_alias));
#define ROW(lane) (*(const row *)PIECE(lane))
    real a = ROWS(0), b = ROWS(1), c = ROWS(LANES / 2), d = ROWS(LANES / 2 + 1);
    real ab_evens = __builtin_shufflevector(a, b, EVENS),
         ab_odds = __builtin_shufflevector(a, b, ODDS);
    real cd_evens = __builtin_shufflevector(c, d, EVENS),
         cd_odds = __builtin_shufflevector(c, d, ODDS);
    return (struct lane_pieces){__builtin_shufflevector(ab_evens, cd_evens, LOWS),
                                __builtin_shufflevector(ab_odds, cd_odds, LOWS),
                                __builtin_shufflevector(ab_evens, cd_evens, HIGHS),
                                __builtin_shufflevector(ab_odds, cd_odds, HIGHS)};
#else
    return (struct lane_pieces){LANEWISE(PIECE(lane)->start), LANEWISE(PIECE(lane)->slope),
                                LANEWISE(PIECE(lane)->bend), LANEWISE(PIECE(lane)->stretch)};
#endif
}

#endif

#endif

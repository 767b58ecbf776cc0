/* The language that kernels are written in: the common subset of C and CUDA C++, and these names.
 *
 * A team works on one tile at a time. On CUDA it is a block of TEAM threads, and `real` is a
 * double. On the CPU it is one thread, and `real` is a SIMD vector of LANES doubles. Code that
 * gives each of TEAM * LANES lanes its own point therefore fills either machine, and on the CPU
 * every point goes through the same vector instructions wherever it falls.
 *
 *   KERNEL(struct my_args) { ... }   the file's one entry point, with `frame`, `args` and `env`;
 *                                    every thread of a team must reach its end or return together
 *   FOR_TILES(tile)                  the tiles that fall to this team, in no promised order,
 *                                    until the step's time is up; the whole team runs it, once
 *   real, mask                       + - * / and comparisons work, also beside a double; masks
 *                                    take & and |
 *   splat(x), lane_numbers(), LANE(v, l), FOR_LANES(l), choose(m, a, b), mask_not(m), any_lane(m)
 *   real_abs, real_floor, real_sqrt, real_fma, opaque(v), double_bits(x), bits_double(u)
 *   multiply_add(a, b, c)            fused if the machine can; compilers themselves fuse nothing
 *   team_rank(), team_sync(), team_any(c), team_sum(x), TEAM_SHARED, team_scratch(frame)
 *   WARP, warp_exchange(x, distance) the threads that run in step; the value of thread ^ distance
 *   warp_take(x, thread)             the value of that one of them
 *   atomic_add, atomic_max           on words that all teams share; atomic_add gives the old value
 *   team_add, team_max               the same on TEAM_SHARED words
 *   DEVICE, OUTLINED, CONSTANT       an inlined function, one that is not, and a constant table
 *   UNROLL, NO_UNROLL                before a loop
 *
 * The JIT defines TEAM, LANES, INTERPRETED and, for the CPU, VECTOR_MATH (see struct target). It
 * pastes in each quoted #include once, at its first mention.
 *
 * A file that uses a formula includes "generated.h" after this one, and first lists what it takes
 * from that (see formula/emit/code.h):
 *
 *   #define BUILT_FOR_TEAMS 128, 256      the sizes of team for which CUDA gets an interpreter
 *   #define GENERATED(X) X(SETTING, DIMS) X(LIST, a) X(FUNCTION, b) X(EXACT_FUNCTION, c) X(CASES,
 * d)
 *
 * A setting is a constant in the compiled form, and a variable in the INTERPRETED one. So an array
 * whose size follows from settings is declared in one of these ways:
 *
 *   real x[ROOM(DIMS, 12)];          where the most is small
 *   THREAD_ARRAY(real, x, DIMS);     in room that the host has reserved
 *
 * CUDA sets aside the largest stack of any kernel for every thread that a GPU can hold. These two
 * keep an interpreter's small, and change nothing in the compiled form:
 *
 *   FAR_ARRAY(real, x, 64);          a large variable or member, also in reserved room
 *   SIDE_CALL                        for DEVICE: its arrays stay out of its caller's frame */
#ifndef GPUQ_DEVICE_KERNEL_CUH
#define GPUQ_DEVICE_KERNEL_CUH

#include "daemon/device/frame.cuh"

/* What a formula reads besides its variables. */
struct env {
    const double *parameters;
    const double *const *tables;
    const double *swept; /* in a sweep, the item's own values of the first parameters */
};

#ifdef __CUDACC__
#include "daemon/device/kernel_cuda.cuh"
#else
#include "daemon/device/kernel_cpu.cuh"
#endif

/* NOLINTNEXTLINE(bugprone-macro-parentheses): it declares the name */
#define FOR_LANES(lane) for (int lane = 0; lane < LANES; lane++)
#define TILE_INPUT(type, tile) ((const type *)frame->tile_input + ((tile)-frame->first_tile))
#define TILE_OUTPUT(type, tile) ((type *)frame->tile_output + ((tile)-frame->first_tile))

/* The interpreted form redefines these. */
#define ROOM(count, most) ((count) + !(count))
/* NOLINTNEXTLINE(bugprone-macro-parentheses): it declares the name */
#define THREAD_ARRAY(type, name, count) type name[(count) + !(count)] SAFE_IN_REGISTERS
/* NOLINTNEXTLINE(bugprone-macro-parentheses): it declares the name */
#define FAR_ARRAY(type, name, count) type name[count]
#define SIDE_CALL DEVICE
#define BEGIN_KERNEL(frame)

#define REAL_INFINITY bits_double(0x7ff0000000000000ULL)
#define REAL_NAN bits_double(0x7ff8000000000000ULL)

DEVICE mask is_finite(real x)
{
    return real_abs(x) < REAL_INFINITY;
}

DEVICE double parameter_of_item(struct env env, int swept_count, int slot)
{
    return slot < swept_count ? env.swept[slot] : env.parameters[slot];
}

/* In lane order. */
DEVICE double lanes_sum(real x)
{
    double sum = LANE(x, 0);
    for (int lane = 1; lane < LANES; lane++)
        sum += LANE(x, lane);
    return sum;
}

/* In a fixed order; every thread of the warp gets the same bits. */
DEVICE double warp_sum(double x)
{
    UNROLL
    for (int distance = WARP / 2; distance > 0; distance /= 2)
        x += warp_exchange(x, distance);
    return x;
}

/* The same for the team, all of which must call it. */
DEVICE double team_sum(double x)
{
    TEAM_SHARED double of_warp[TEAM / WARP];
    x = warp_sum(x);
    team_sync();
    if (team_rank() % WARP == 0)
        of_warp[team_rank() / WARP] = x;
    team_sync();
    double sum = of_warp[0];
    for (int warp = 1; warp < TEAM / WARP; warp++)
        sum += of_warp[warp];
    return sum;
}

#endif

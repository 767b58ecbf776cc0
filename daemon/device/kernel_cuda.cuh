/* kernel.cuh for CUDA. */
#ifndef GPUQ_DEVICE_KERNEL_CUDA_CUH
#define GPUQ_DEVICE_KERNEL_CUDA_CUH

#define DEVICE static __device__ __forceinline__
#define OUTLINED static __device__ __noinline__
#define CONSTANT static __constant__ const
#define TEAM_SHARED __shared__
#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("unroll 1")
#define WARP 32

/* An initialiser. If a loop carries a variable that has no value at first, CUDA 13.0's ptxas may
 * take this turn's value for the last one's, even where the first turn does not use it. */
#define SAFE_IN_REGISTERS = {}

typedef double real;
typedef bool mask;

#define LANE(value, lane) (value)

DEVICE real splat(double x)
{
    return x;
}

DEVICE real lane_numbers(void)
{
    return 0;
}

DEVICE real choose(mask m, real if_set, real if_clear)
{
    return m ? if_set : if_clear;
}

DEVICE mask mask_not(mask m)
{
    return !m;
}

DEVICE int any_lane(mask m)
{
    return m;
}

#define real_abs fabs
#define real_floor floor
#define real_sqrt sqrt
#define real_fma fma
#define multiply_add fma

/* The same value, behind an operation that the compiler is not meant to see through. */
DEVICE real opaque(real x)
{
    return __dadd_rn(x, -0.0);
}

DEVICE u64 double_bits(double x)
{
    return (u64)__double_as_longlong(x);
}

DEVICE double bits_double(u64 bits)
{
    return __longlong_as_double((i64)bits);
}

DEVICE int team_rank(void)
{
    return (int)threadIdx.x;
}

#define team_sync __syncthreads
#define team_any __syncthreads_or
#define warp_take(value, thread) __shfl_sync(~0U, value, thread)
#define warp_exchange(value, distance) __shfl_xor_sync(~0U, value, distance)

DEVICE void *team_scratch(const struct frame *)
{
    extern __shared__ __align__(16) char scratch[];
    return scratch;
}

DEVICE u64 atomic_add(u64 *word, u64 amount)
{
    return atomicAdd(word, amount);
}

DEVICE void atomic_max(u64 *word, u64 value)
{
    atomicMax(word, value);
}

#define team_add atomic_add
#define team_max atomic_max

DEVICE u64 device_now_ns(void)
{
    u64 ns;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(ns));
    return ns;
}

struct team_schedule {
    u64 end_ns, batches, next_tile;
};

DEVICE struct team_schedule *team_schedule(void)
{
    __shared__ struct team_schedule schedule;
    return &schedule;
}

DEVICE u64 first_team_tile(const struct frame *frame)
{
    if (frame->time_ns && threadIdx.x == 0) {
        team_schedule()->end_ns = device_now_ns() + frame->time_ns;
        team_schedule()->batches = 1;
    }
    return frame->first_tile + blockIdx.x * frame->tile_batch;
}

/* Batches are taken in order and always finished, so what is done has no gaps. A launch that cannot
 * take long is dealt out in turn instead, which needs no barrier. */
DEVICE u64 next_team_tile(const struct frame *frame, u64 tile)
{
    if (!frame->time_ns)
        return tile + gridDim.x;
    if ((tile + 1 - frame->first_tile) & (frame->tile_batch - 1))
        return tile + 1;
    struct team_schedule *schedule = team_schedule();
    __syncthreads();
    if (threadIdx.x == 0) {
        schedule->next_tile = frame->end_tile;
        if (schedule->batches++ < frame->team_batches && device_now_ns() < schedule->end_ns) {
            u64 batch = gridDim.x + atomicAdd(frame->counter + COUNT_OF_TAKEN_BATCHES, 1);
            schedule->next_tile = frame->first_tile + batch * frame->tile_batch;
        }
    }
    __syncthreads();
    return schedule->next_tile;
}

#define FOR_TILES(tile)                                                                            \
    for (u64 tile = first_team_tile(frame); tile < frame->end_tile;                                \
         tile = next_team_tile(frame, tile))

/* The last block to finish hands the words to the host, which polls for the stamp, and zeroes them
 * for the next launch. That saves a copy, a memset and a synchronisation on every step. */
DEVICE void publish_words(const struct frame *frame)
{
    if (!frame->published)
        return;
    if (gridDim.x > 1) {
        if (frame->tile_output)
            __threadfence_system();
        else
            __threadfence();
        __syncthreads();
        u64 *finished = frame->counter + COUNT_OF_FINISHED_BLOCKS;
        if (!__syncthreads_or(threadIdx.x == 0 && atomicAdd(finished, 1) == gridDim.x - 1))
            return;
        if (threadIdx.x == 0)
            *finished = 0;
    }
    __threadfence();
    __syncthreads();
    for (u32 i = threadIdx.x; i < frame->word_count; i += TEAM)
        frame->published[1 + i] = atomicExch(frame->words + i, 0);
    if (frame->time_ns && threadIdx.x == 0)
        frame->published[1 + frame->word_count] =
            atomicExch(frame->counter + COUNT_OF_TAKEN_BATCHES, 0);
    __threadfence_system();
    __syncthreads();
    if (threadIdx.x == 0)
        *(volatile u64 *)frame->published = frame->stamp;
}

/* A kernel may redefine this before KERNEL to trade registers for blocks on a multiprocessor. */
#define KERNEL_MIN_TEAMS 1

/* The interpreter gets 128 registers, of a multiprocessor's 65,536. */
#define BOUNDED_MIN_TEAMS (INTERPRETED ? 512 / TEAM : KERNEL_MIN_TEAMS)

/* Generated code redefines these. */
#define FORMULA_PARAMETERS 0
#define PARAMETERS_ARE_INLINE(frame) (FORMULA_PARAMETERS <= FRAME_INLINE_PARAMETERS)

template <int count> struct inline_parameters {
    double values[count > 0 && count <= FRAME_INLINE_PARAMETERS ? count : 1];
};

#define KERNEL(args_type)                                                                          \
    DEVICE void kernel_body(const struct frame *, const args_type *, struct env);                  \
    extern "C" __global__ void __launch_bounds__(TEAM, BOUNDED_MIN_TEAMS) gpuq_kernel(             \
        const __grid_constant__ struct frame frame, const __grid_constant__ args_type args,        \
        const __grid_constant__ inline_parameters<FORMULA_PARAMETERS> parameters)                  \
    {                                                                                              \
        if (INTERPRETED && !frame.end_tile) /* a launch to warm up, without a program */           \
            return;                                                                                \
        bool is_inline = PARAMETERS_ARE_INLINE(frame);                                             \
        struct env env = {is_inline ? parameters.values : frame.parameters, frame.tables, 0};      \
        BEGIN_KERNEL(&frame);                                                                      \
        kernel_body(&frame, &args, env);                                                           \
        publish_words(&frame);                                                                     \
    }                                                                                              \
    DEVICE void kernel_body(const struct frame *frame, const args_type *args, struct env env)

#endif

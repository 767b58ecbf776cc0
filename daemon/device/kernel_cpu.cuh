/* kernel.cuh for the CPU, in the vector extensions that GCC and Clang share. Explicit vectors leave
 * nothing to the vectoriser, so there is no scalar remainder whose last bits could differ. */
#ifndef GPUQ_DEVICE_KERNEL_CPU_CUH
#define GPUQ_DEVICE_KERNEL_CPU_CUH

#define DEVICE static inline __attribute__((always_inline, unused))
#define OUTLINED static __attribute__((noinline, unused))
#define CONSTANT static const __attribute__((unused))
#define TEAM_SHARED
#define UNROLL _Pragma("GCC unroll 16")
#if INTERPRETED /* GCC would warn in the build of each loop where it ignores this */
#define NO_UNROLL
#else
#define NO_UNROLL _Pragma("GCC unroll 1")
#endif
#define WARP 1
#define SAFE_IN_REGISTERS

typedef double real __attribute__((vector_size(8 * LANES)));
typedef __typeof__((real){0} < (real){0}) mask;

#define LANE(value, lane) ((value)[lane])

DEVICE real splat(double x)
{
    return x - (real){0}; /* unlike a sum, this keeps the sign of zero */
}

DEVICE real lane_numbers(void)
{
    real numbers = {0};
    UNROLL
    for (int lane = 0; lane < LANES; lane++)
        numbers[lane] = lane;
    return numbers;
}

DEVICE real choose(mask m, real if_set, real if_clear)
{
    return (real)((m & (mask)if_set) | (~m & (mask)if_clear));
}

DEVICE mask mask_not(mask m)
{
    return ~m;
}

DEVICE real real_abs(real x)
{
    return (real)((mask)x & 0x7fffffffffffffffLL);
}

/* The compiler's builtins stand in for <immintrin.h>, which takes longer to read than a kernel
 * takes to compile. */
#define LANEWISE(expression)                                                                       \
    __extension__({                                                                                \
        real each = {0};                                                                           \
        UNROLL                                                                                     \
        for (int lane = 0; lane < LANES; lane++)                                                   \
            each[lane] = (expression);                                                             \
        each;                                                                                      \
    })

DEVICE int any_lane(mask m)
{
#if defined(__AVX512F__)
    return __builtin_ia32_cvtq2mask512((i64 __attribute__((vector_size(64))))m) != 0;
#elif defined(__AVX2__)
    return __builtin_ia32_movmskpd256((real)m) != 0;
#else
    return (m[0] | m[1]) != 0;
#endif
}

DEVICE real real_floor(real x)
{
#if defined(__AVX512F__)
    __asm__("vrndscalepd $9, %1, %0" : "=v"(x) : "v"(x));
    return x;
#elif defined(__AVX2__)
    return __builtin_ia32_roundpd256(x, 9);
#else
    return LANEWISE(__builtin_floor(x[lane]));
#endif
}

DEVICE real real_sqrt(real x)
{
#if defined(__AVX2__)
    __asm__("vsqrtpd %1, %0" : "=v"(x) : "v"(x));
    return x;
#else
    return LANEWISE(__builtin_sqrt(x[lane]));
#endif
}

DEVICE real real_fma(real a, real b, real c)
{
#if defined(__AVX2__) && defined(__clang__) /* whose builtins change from release to release */
    __asm__("vfmadd231pd %2, %1, %0" : "+v"(c) : "v"(a), "v"(b));
    return c;
#elif defined(__AVX512F__)
    return __builtin_ia32_vfmaddpd512_mask(a, b, c, 0xff, 4 /* the usual rounding */);
#elif defined(__AVX2__)
    return __builtin_ia32_vfmaddpd256(a, b, c);
#else
    return LANEWISE(__builtin_fma(a[lane], b[lane], c[lane]));
#endif
}

DEVICE real multiply_add(real a, real b, real c)
{
#if defined(__AVX2__) || defined(__aarch64__)
    return real_fma(a, b, c);
#else
    return a * b + c;
#endif
}

/* The same value, behind an operation that the compiler is not meant to see through. */
DEVICE real opaque(real x)
{
#if defined(__x86_64__)
    __asm__("" : "+v"(x));
#else
    __asm__("" : "+m"(x));
#endif
    return x;
}

DEVICE u64 double_bits(double x)
{
    u64 bits;
    __builtin_memcpy(&bits, &x, sizeof bits);
    return bits;
}

DEVICE double bits_double(u64 bits)
{
    double x;
    __builtin_memcpy(&x, &bits, sizeof x);
    return x;
}

#define team_rank() 0
#define team_sync() ((void)0)
#define team_any(condition) (condition)
#define team_scratch(frame) ((frame)->scratch)
#define warp_take(value, thread) (value)
#define warp_exchange(value, distance) (value)

DEVICE u64 atomic_add(u64 *word, u64 amount)
{
    return __atomic_fetch_add(word, amount, __ATOMIC_RELAXED);
}

DEVICE void atomic_max(u64 *word, u64 value)
{
    u64 seen = __atomic_load_n(word, __ATOMIC_RELAXED);
    while (seen < value &&
           !__atomic_compare_exchange_n(word, &seen, value, 1, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        ;
}

DEVICE u64 team_add(u64 *word, u64 amount)
{
    u64 old = *word;
    *word = old + amount;
    return old;
}

DEVICE void team_max(u64 *word, u64 value)
{
    if (*word < value)
        *word = value;
}

/* Threads take tiles in batches as they come free, so a busy core holds no other up. */
DEVICE int take_tile(const struct frame *frame, u64 *tile, u64 *batch_end)
{
    if (*tile == *batch_end) {
        *tile = frame->take_batch(frame, *batch_end == 0);
        *batch_end = *tile + frame->tile_batch;
    }
    return *tile < frame->end_tile;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): these declare their arguments */
#define FOR_TILES(tile)                                                                            \
    for (u64 tile = 0, batch_end = 0; take_tile(frame, &tile, &batch_end); tile++)

#define KERNEL(args_type)                                                                          \
    DEVICE void kernel_body(const struct frame *, const args_type *, struct env);                  \
    __attribute__((visibility("default"))) void gpuq_kernel(const struct frame *frame,             \
                                                            const void *args)                      \
    {                                                                                              \
        const args_type own_args = *(const args_type *)args; /* which no store can alias */        \
        BEGIN_KERNEL(frame);                                                                       \
        kernel_body(frame, &own_args, (struct env){frame->parameters, frame->tables, 0});          \
    }                                                                                              \
    DEVICE void kernel_body(const struct frame *frame, const args_type *args, struct env env)
/* NOLINTEND(bugprone-macro-parentheses) */

#endif

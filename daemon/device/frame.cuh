/* What every kernel is called with. Shared by host code and kernels, which have no headers. */
#ifndef GPUQ_DEVICE_FRAME_CUH
#define GPUQ_DEVICE_FRAME_CUH

typedef unsigned long long u64;
typedef long long i64;
typedef unsigned int u32;

/* For a function in a header that both host code and kernels include. */
#ifdef __CUDACC__
#define SHARED_FUNCTION static __device__ __forceinline__
#else
#define SHARED_FUNCTION static inline
#endif

enum {
    FRAME_MAX_BUFFERS = 32,
    FRAME_MAX_TABLES = 64,
    FRAME_MAX_ARGS_BYTES = 1024,
    FRAME_MAX_PARAMETERS = 1024,
    FRAME_INLINE_PARAMETERS = 264, /* more go through memory, as CUDA allows 4 KiB of arguments */
};

/* An exact sum is a fixed-point number of 32-bit digits, each in a signed 64-bit word that leaves
 * room for carries, with digit 0 counting units of 2^-1074. Counts of what is not finite follow. */
enum {
    EXACT_DIGITS = 69,
    EXACT_NANS = EXACT_DIGITS,
    EXACT_POSITIVE_INFINITIES,
    EXACT_NEGATIVE_INFINITIES,
    EXACT_WORDS,
};

struct frame {
    u64 first_tile; /* this step's tiles */
    u64 end_tile;
    u64 base_tile; /* this worker's first tile in the whole launch */
    u32 worker;
    u32 word_count;
    u64 *words;
    const void *input;
    const char *tile_input; /* the item of first_tile */
    char *tile_output;
    void *buffers[FRAME_MAX_BUFFERS];
    const double *tables[FRAME_MAX_TABLES];
    const double *parameters; /* on CUDA, only where they are too many to go inline */

    /* For a kernel's interpreted form. On CUDA, thread t of block b has thread_reals doubles at
     * workspace + (b * TEAM + t) * thread_reals. On the CPU, `workspace` is this thread's own. */
    const void *program; /* aligned to 16 bytes */
    void *workspace;     /* aligned to 64 */
    u64 thread_reals;

    /* The back ends' own. */
    u64 *counter;   /* CPU: the next tile; CUDA: see enum gpu_counter */
    u64 *published; /* CUDA: host memory for `stamp`, the words and the batches taken; or NULL */
    u64 stamp;
    u64 tile_batch;   /* the tiles that a team takes at a time */
    u64 time_ns;      /* CUDA: after which it takes no more; 0: all is dealt out beforehand */
    u64 team_batches; /* CUDA: the most that it takes */
    void *scratch;    /* CPU: this thread's */
    u64 (*take_batch)(const struct frame *frame, int is_first); /* CPU: gives its first tile */
};

enum gpu_counter {
    COUNT_OF_FINISHED_BLOCKS,
    COUNT_OF_TAKEN_BATCHES, /* beyond each block's first */
};

#endif

/* The workers as a job sees them: one device with memory and kernels, in several parts.
 *
 * Each call here is one or more steps: a broadcast command, bounded work on every worker, and an
 * allreduce that carries the results and any failure. Other jobs run between steps. A step that
 * concerns one worker goes to it alone, and other jobs run meanwhile too. A failure on a worker
 * fails the call with a message that names its rank, and leaves the pool usable. */
#ifndef GPUQ_ENGINE_POOL_H
#define GPUQ_ENGINE_POOL_H

#include "daemon/backend/device.h"
#include "daemon/device/frame.cuh"
#include "daemon/engine/job.h"
#include "proto/common/text.h"

struct rank_info {
    char host[64];
    uint32_t pid;
    bool computes;
    struct device_info device; /* as it was at the start */
};

/* Constant while the daemon runs. */
struct pool_info {
    enum backend_kind backend;
    const char *backend_reason; /* why `auto` chose the CPU, or "" */
    unsigned rank_count;
    const struct rank_info *ranks;
    unsigned workers;
    unsigned first_worker_rank; /* worker w is this rank plus w */
    unsigned team;              /* a kernel's TEAM, unless it asks for another: 256 or 1 */
    unsigned lanes;             /* a kernel's LANES */
    uint32_t max_scratch_bytes; /* on CUDA, the least that any worker has of these two */
    uint32_t multiprocessors;
    bool mpi_is_cuda_aware;
    bool bulk_is_direct;     /* pool_copy goes straight between devices */
    bool head_has_own_cores; /* the head's threads can spin without slowing a worker */
};

const struct pool_info *pool_of(const struct job *job);

/* Whether work of this many additions is better done by one worker than shared among all. */
bool pool_is_small(const struct job *job, double cost);

/* The worker on which a small job should keep its buffers: the same throughout the job. */
unsigned pool_home(struct job *job);

/* A worker's first item in an even split, and `count` for the worker after the last. */
static inline uint64_t pool_first_item(uint64_t count, unsigned worker, unsigned workers)
{
    uint64_t longer = count % workers;
    return count / workers * worker + (worker < longer ? worker : longer);
}

/* ---- Memory ---- */

/* A block of device memory on each worker, aligned to 256 bytes. It may outlive its job. */
struct buffer;

#define POOL_ALL_WORKERS (~0U)

/* Uninitialised. `sizes` has an entry for each worker. Fails with GPUQ_ERR_NOMEM, giving the sizes
 * wanted and free, if any worker lacks room. Workers keep freed blocks for reuse, so a repeated
 * allocation costs one empty step. */
gpuq_status pool_alloc(struct job *job, const uint64_t *sizes, struct buffer **out,
                       gpuq_error *err);

/* On that worker alone, unless it is POOL_ALL_WORKERS. */
gpuq_status pool_alloc_on(struct job *job, unsigned holder, uint64_t size, struct buffer **out,
                          gpuq_error *err);

/* Gives all workers a block like that of the one that has it, which keeps its contents. */
gpuq_status pool_spread(struct job *job, struct buffer *buffer, gpuq_error *err);

/* A copy of the head's memory for kernels to read, which is made on a worker when a launch first
 * needs it there. Any job may use it. The memory must outlive it. After a change to that, and
 * before the next launch, call pool_mirror_changed. */
gpuq_status pool_mirror(struct job *job, const void *data, uint64_t size, struct buffer **out,
                        gpuq_error *err);
void pool_mirror_changed(struct buffer *mirror);

/* Takes NULL. Never gives way or fails, so any code on the engine's thread may call it. */
void pool_free(struct buffer *buffer);

struct place {
    struct buffer *buffer;
    unsigned worker;
    uint64_t offset;
};

gpuq_status pool_zero(struct job *job, struct buffer *buffer, gpuq_error *err);

/* `to.worker` may be POOL_ALL_WORKERS, for all that hold the buffer. */
gpuq_status pool_write(struct job *job, struct place to, const void *data, uint64_t size,
                       gpuq_error *err);
gpuq_status pool_read(struct job *job, struct place from, void *data, uint64_t size,
                      gpuq_error *err);

/* Within a worker, or between two without passing through the head. No overlap. */
gpuq_status pool_copy(struct job *job, struct place to, struct place from, uint64_t size,
                      gpuq_error *err);

/* Many transfers in the same steps, listed in the order of the workers that send, or of those that
 * receive if the head sends. The head's end of a move is left zero: its pieces lie end to end. */
struct pool_move {
    struct place to, from;
    uint64_t size;
};

gpuq_status pool_scatter(struct job *job, const struct pool_move *moves, size_t count,
                         const void *data, gpuq_error *err);
gpuq_status pool_gather(struct job *job, const struct pool_move *moves, size_t count, void *data,
                        gpuq_error *err);

/* At most one move for each pair of workers. */
gpuq_status pool_exchange(struct job *job, const struct pool_move *moves, size_t count,
                          gpuq_error *err);

/* Fills an entry for each worker, with the memory that buffers could take now. */
gpuq_status pool_devices(struct job *job, struct device_info *devices, gpuq_error *err);

/* ---- Kernels ---- */

struct kernel;

/* What a kernel's interpreted form runs in place of generated code. */
struct kernel_program {
    struct text bytes;
    size_t thread_reals; /* the workspace of each thread, in `real`s */
};

struct kernel_recipe {
    const char *file;      /* a *.cu file, by its path in the project */
    const char *generated; /* what the file gets from #include "generated.h"; or NULL */
    unsigned team;         /* on CUDA, the threads of a block; 0: the usual */

    /* A launch gives the kernel the first parameter_count of its bindings' parameters and then the
     * literals. If there are literals, all must fit FRAME_INLINE_PARAMETERS. */
    unsigned parameter_count;
    const double *literals; /* copied */
    unsigned literal_count;

    /* The program for `file` and `generated`, which the cache then owns. Called at most once,
     * inside pool_kernel, and may let other jobs run. NULL for a kernel without a formula. */
    gpuq_status (*write_program)(void *context, struct kernel_program *out, gpuq_error *err);
    void *context;
};

/* Once, before the pool serves. On GPUs it builds those that the disk cache lacks. */
gpuq_status pool_load_interpreters(struct job *job, gpuq_error *err);

/* Whether a short job can do without a compiler. */
bool pool_interprets(const struct job *job);

/* Before the pool serves: runs `check` on compiled kernels, if those will be taking over. A compile
 * that fails here fails nothing, but leaves every formula interpreted. */
gpuq_status pool_check_compiler(struct job *job, gpuq_status (*check)(struct job *, gpuq_error *),
                                gpuq_error *err);

/* Why formulas stay interpreted, or why the last compile in the background failed; or NULL. */
const char *pool_compiler_trouble(const struct job *job);

/* The kernel is held until the job ends. Each step of a launch takes the form that is ready, so
 * this sleeps for a compiler only where there is no interpreted one. */
gpuq_status pool_kernel(struct job *job, const struct kernel_recipe *recipe, struct kernel **out,
                        gpuq_error *err);

/* What a formula reads besides its variables: the kernel's `env`. */
struct bindings {
    const double *parameters;
    unsigned parameter_count; /* at most FRAME_MAX_PARAMETERS */
    struct buffer *tables[FRAME_MAX_TABLES];
};

/* frame->words: 64-bit words that start each step as zero, which kernels change atomically, and
 * which are combined over workers and steps. They lie in this order. */
struct word_layout {
    size_t exact_sums; /* of EXACT_WORDS words each: see exact.cuh */
    size_t sums;       /* added, modulo 2^64 */
    size_t maxima;     /* the unsigned maximum */
};

size_t word_layout_size(const struct word_layout *layout);
void word_layout_combine(const struct word_layout *layout, u64 *totals, const u64 *words);

enum {
    LAUNCH_MAX_WORDS = 1 << 21,
    LAUNCH_MAX_STEP_TILES = 1 << 22,
    LAUNCH_MAX_INPUT_BYTES = 1 << 22, /* also the most input of one tile */
};

/* One kernel over `tiles` tiles. A tile is the work of one team, and should take well under a
 * millisecond: a step ends by the clock, but only between tiles. Fields left zero are unused.
 *
 * Each worker owns one contiguous run of the tiles. Unless the launch says which, they all go to
 * the worker that alone holds one of its buffers; or to any one worker if they are few or cheap; or
 * else in even runs. */
struct launch {
    struct kernel *kernel;
    const void *args; /* the kernel's own struct: at most FRAME_MAX_ARGS_BYTES */
    size_t args_size;
    const struct bindings *bindings;
    struct buffer *const *buffers; /* frame->buffers: at most FRAME_MAX_BUFFERS */
    unsigned buffer_count;
    size_t scratch_bytes; /* for team_scratch() */

    uint64_t tiles;
    const uint64_t *tile_starts; /* each worker's first tile, and then `tiles` */
    uint64_t shard_tiles;        /* or: blocks of this many, split as by pool_first_item */
    double tile_cost;            /* in additions, over all its lanes, with no branch skipped */
    uint64_t max_team_tiles;     /* in one step, where a kernel needs a bound */

    const void *input; /* frame->input: a table, sent to every worker at every step */
    size_t input_size;
    const void *tile_input; /* an item for each tile: TILE_INPUT in the kernel */
    size_t tile_input_size;
    void *tile_output; /* the same the other way: TILE_OUTPUT */
    size_t tile_output_size;

    struct word_layout layout;
    u64 *words;      /* overwritten with the combined words */
    bool per_worker; /* `words` gets a separate set for each worker */

    /* Called after each step, with `words` up to date. It may consume and zero them. */
    void (*on_step)(void *context, uint64_t tiles_done);
    void *context;
};

gpuq_status pool_launch(struct job *job, const struct launch *launch, gpuq_error *err);

/* ---- Host code on the workers ---- */

struct worker;

/* Listed in engine_options.tasks. One call is one step, so `run` must be brief. `reply` is zeroed.
 */
struct worker_task {
    gpuq_status (*run)(struct worker *worker, const void *request, size_t request_size, void *reply,
                       gpuq_error *err);
    size_t reply_size;
};

/* `replies` gets reply_size bytes from each worker. */
gpuq_status pool_call(struct job *job, const struct worker_task *task, const void *request,
                      size_t request_size, void *replies, gpuq_error *err);

/* Names a buffer in a task's request. */
uint32_t buffer_id(const struct buffer *buffer);

unsigned worker_index(const struct worker *worker);
gpuq_status worker_write(struct worker *worker, uint32_t buffer, uint64_t offset, const void *data,
                         size_t size, gpuq_error *err);

#endif

/* Loading and running kernels. kernel_cuda.cuh is the other half. */
#include "daemon/backend/cuda/gpu.h"

#include "daemon/backend/backoff.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* A step that is merely long is spun through: the worker has nothing else to do, and a nap would
 * leave the GPU idle. */
#define SPIN_NS (50 * NS_PER_MS)
#define CROWDED_SPIN_NS NS_PER_MS
#define FAULT_CHECK_NS (200 * NS_PER_US)

/* In additions for each thread: work that needs no clock, as it takes a few milliseconds at most,
 * and work beside which the barrier between two batches costs little. */
enum {
    UNTIMED_COST = 1 << 18,
    BATCH_COST = 1 << 11,
};

/* The workspace starts with room for the 512 threads that an interpreter has on a multiprocessor,
 * of 768 reals each, which holds a sweep's item. Larger threads run fewer at a time. */
enum {
    FIRST_PROGRAM_BYTES = 1 << 20,
    FIRST_WORKSPACE_BYTES_PER_MULTIPROCESSOR = 3 << 20,
    FIRST_WORKSPACE_SHARE = 64, /* of the device's memory, at most */
    LARGEST_WORKSPACE_SHARE = 16,
};

struct gpu_module {
    CUmodule module;
    CUfunction function;
    int team;
    size_t scratch_bytes; /* what `width` holds for */
    unsigned width;
};

static gpuq_status fit_scratch(struct gpu *gpu, struct gpu_module *module, size_t scratch_bytes,
                               gpuq_error *err)
{
    if (module->width && module->scratch_bytes == scratch_bytes)
        return GPUQ_OK;
    module->width = 0;
    int blocks = 0;
    if (scratch_bytes <= gpu->info.max_scratch_bytes) {
        TRY(GPU_CALL(gpu, err, cuFuncSetAttribute, module->function,
                     CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, (int)scratch_bytes));
        TRY(GPU_CALL(gpu, err, cuOccupancyMaxActiveBlocksPerMultiprocessor, &blocks,
                     module->function, module->team, scratch_bytes));
    }
    if (blocks < 1)
        return error_set(err, GPUQ_ERR_DEVICE, "a kernel needs more shared memory than %s has",
                         gpu->info.name);
    module->width = (unsigned)blocks * gpu->info.multiprocessors;
    module->scratch_bytes = scratch_bytes;
    return GPUQ_OK;
}

/* The driver would do this at the first launch, and fail it if the GPU is full. A compiled kernel
 * that cannot be loaded just leaves its formula interpreted. */
static gpuq_status reserve_stacks(struct gpu *gpu, const struct gpu_module *module, gpuq_error *err)
{
    int needed_bytes;
    size_t reserved_bytes;
    TRY(GPU_CALL(gpu, err, cuFuncGetAttribute, &needed_bytes, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES,
                 module->function));
    TRY(GPU_CALL(gpu, err, cuCtxGetLimit, &reserved_bytes, CU_LIMIT_STACK_SIZE));
    if ((size_t)needed_bytes <= reserved_bytes)
        return GPUQ_OK;
    return GPU_CALL(gpu, err, cuCtxSetLimit, CU_LIMIT_STACK_SIZE, (size_t)needed_bytes);
}

static gpuq_status open_module(struct gpu *gpu, struct gpu_module *module, const void *image,
                               gpuq_error *err)
{
    TRY(GPU_CALL(gpu, err, cuModuleLoadData, &module->module, image));
    TRY(GPU_CALL(gpu, err, cuModuleGetFunction, &module->function, module->module, "gpuq_kernel"));
    TRY(GPU_CALL(gpu, err, cuFuncGetAttribute, &module->team,
                 CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, module->function));
    TRY(reserve_stacks(gpu, module, err));
    return fit_scratch(gpu, module, 0, err);
}

/* Keeps what it has if there is no room for more. */
static gpuq_status reserve_area(struct gpu *gpu, struct gpu_area *area, size_t size,
                                gpuq_error *err)
{
    if (size <= area->size)
        return GPUQ_OK;
    void *memory;
    TRY(gpu->base.ops->allocate(&gpu->base, size, &memory, err));
    if (area->memory)
        gpu->base.ops->release(&gpu->base, area->memory, area->size);
    *area = (struct gpu_area){memory, size};
    return GPUQ_OK;
}

/* Lowers *width to the blocks that have room. It grows as far as one for each multiprocessor. */
static gpuq_status fit_workspace(struct gpu *gpu, const struct gpu_module *module,
                                 const struct frame *frame, unsigned *width, gpuq_error *err)
{
    size_t block_bytes = (unsigned)module->team * sizeof(double) * frame->thread_reals;
    if (!block_bytes)
        return GPUQ_OK;
    size_t wanted = MIN(frame->end_tile - frame->first_tile, gpu->info.multiprocessors);
    size_t allowed = gpu->info.total_memory_bytes / LARGEST_WORKSPACE_SHARE / block_bytes;
    gpuq_status status =
        reserve_area(gpu, &gpu->workspace, MIN(wanted, allowed) * block_bytes, err);
    if (status != GPUQ_OK && status != GPUQ_ERR_NOMEM)
        return status;
    TRY(reserve_area(gpu, &gpu->workspace, block_bytes, err));
    *width = (unsigned)MIN(*width, gpu->workspace.size / block_bytes);
    return GPUQ_OK;
}

static gpuq_status queue_copy(struct gpu *gpu, void *to, const void *from, size_t size,
                              gpuq_error *err)
{
    if (!size)
        return GPUQ_OK;
    return GPU_CALL(gpu, err, cuMemcpyAsync, (CUdeviceptr)to, (CUdeviceptr)from, size, gpu->stream);
}

static gpuq_status send_program(struct gpu *gpu, const struct tile_batch *batch, gpuq_error *err)
{
    if (!batch->program_size || batch->program_serial == gpu->program_serial)
        return GPUQ_OK;
    gpu->program_serial = 0;
    TRY(reserve_area(gpu, &gpu->program, batch->program_size, err));
    TRY(queue_copy(gpu, gpu->program.memory, batch->frame.program, batch->program_size, err));
    gpu->program_serial = batch->program_serial;
    return GPUQ_OK;
}

/* Settles how the blocks will come by their tiles, and returns how many there are to be. */
static unsigned plan_tiles(const struct gpu_module *module, unsigned width,
                           const struct tile_batch *batch, struct frame *frame)
{
    u64 tiles = MIN(frame->end_tile - frame->first_tile, batch->max_team_tiles * width);
    u64 waves = (tiles + width - 1) / width;
    double thread_cost = batch->tile_cost / module->team;
    frame->end_tile = frame->first_tile + tiles;
    frame->tile_batch = 1;
    if (waves > 1 && (double)waves * thread_cost > UNTIMED_COST) {
        while ((double)frame->tile_batch * thread_cost < BATCH_COST)
            frame->tile_batch *= 2;
        frame->time_ns = batch->time_ns;
        frame->team_batches = batch->max_team_tiles / frame->tile_batch;
    }
    return (unsigned)MIN(tiles, width);
}

static gpuq_status launch(struct gpu *gpu, const struct gpu_module *module,
                          const struct tile_batch *batch, struct frame frame, unsigned blocks,
                          gpuq_error *err)
{
    double inline_parameters[FRAME_INLINE_PARAMETERS];
    size_t parameter_bytes = batch->parameter_count * sizeof(double);
    if (batch->parameter_count > FRAME_INLINE_PARAMETERS)
        TRY(queue_copy(gpu, gpu->parameters, frame.parameters, parameter_bytes, err));
    memcpy(inline_parameters, frame.parameters,
           parameter_bytes < sizeof inline_parameters ? parameter_bytes : sizeof inline_parameters);
    TRY(queue_copy(gpu, gpu->input, frame.input, batch->input_size, err));
    TRY(queue_copy(gpu, gpu->tile_input, frame.tile_input, batch->tile_input_size, err));

    frame.parameters = batch->parameter_count > FRAME_INLINE_PARAMETERS ? gpu->parameters : NULL;
    frame.program = gpu->program.memory;
    frame.workspace = gpu->workspace.memory;
    frame.input = gpu->input;
    frame.tile_input = gpu->tile_input;
    frame.words = gpu->words;
    frame.counter = gpu->counter;
    frame.stamp = ++gpu->stamp;

    void *arguments[] = {&frame, (void *)batch->args, inline_parameters};
    return GPU_CALL(gpu, err, cuLaunchKernel, module->function, blocks, 1, 1,
                    (unsigned)module->team, 1, 1, (unsigned)batch->scratch_bytes, gpu->stream,
                    arguments, NULL);
}

static bool has_published(const struct gpu *gpu)
{
    return __atomic_load_n(gpu->published, __ATOMIC_ACQUIRE) == gpu->stamp;
}

static gpuq_status await_kernel(struct gpu *gpu, bool publishes, gpuq_error *err)
{
    struct backoff backoff = {.spin_ns = gpu->base.is_crowded ? CROWDED_SPIN_NS : SPIN_NS,
                              .nap_divisor = 64,
                              .max_nap_ns = NS_PER_MS};
    uint64_t next_check_ns = publishes ? FAULT_CHECK_NS : 0;
    while (!has_published(gpu)) {
        uint64_t nap_ns = backoff_pass(&backoff);
        if (nap_ns)
            clock_sleep_ns(nap_ns);
        if (backoff.waited_ns < next_check_ns)
            continue;
        /* A kernel that faults never writes its stamp. */
        CUresult state = gpu->driver.cuStreamQuery(gpu->stream);
        if (state == CUDA_SUCCESS && (!publishes || has_published(gpu)))
            break;
        if (state == CUDA_SUCCESS || backoff.waited_ns > gpu->stall_ns) {
            gpu->base.is_poisoned = true;
            return error_set(err, GPUQ_ERR_DEVICE, "a kernel did not finish its work");
        }
        if (state != CUDA_ERROR_NOT_READY)
            return gpu_check(gpu, state, "a kernel", err);
        if (publishes)
            next_check_ns = backoff.waited_ns + FAULT_CHECK_NS;
    }
    return GPUQ_OK;
}

static gpuq_status fetch_and_zero(struct gpu *gpu, u64 *to, u64 *from, size_t count,
                                  gpuq_error *err)
{
    gpuq_status status = gpu->base.ops->copy(&gpu->base, to, from, count * sizeof *to, err);
    if (status == GPUQ_OK)
        status = gpu->base.ops->zero(&gpu->base, from, count * sizeof *to, err);
    if (status != GPUQ_OK)
        gpu->base.is_poisoned = true; /* the next launch would add to what is left */
    return status;
}

gpuq_status gpu_run(struct backend *backend, void *handle, const struct tile_batch *batch,
                    gpuq_error *err)
{
    struct gpu *gpu = (struct gpu *)backend;
    struct gpu_module *module = handle;
    struct frame frame = batch->frame;
    bool publishes = frame.word_count < PUBLISHED_WORDS;
    frame.published = publishes ? gpu->published : NULL;
    TRY(fit_scratch(gpu, module, batch->scratch_bytes, err));
    unsigned width = module->width;
    TRY(fit_workspace(gpu, module, &frame, &width, err));
    TRY(send_program(gpu, batch, err));
    unsigned blocks = plan_tiles(module, width, batch, &frame);
    TRY(launch(gpu, module, batch, frame, blocks, err));
    TRY(await_kernel(gpu, publishes, err));

    u64 taken = 0, tiles = frame.end_tile - frame.first_tile;
    if (publishes) {
        memcpy(frame.words, gpu->published + 1, frame.word_count * sizeof(u64));
        taken = frame.time_ns ? gpu->published[1 + frame.word_count] : 0;
    } else {
        TRY(fetch_and_zero(gpu, frame.words, gpu->words, frame.word_count, err));
        if (frame.time_ns)
            TRY(fetch_and_zero(gpu, &taken, gpu->counter + COUNT_OF_TAKEN_BATCHES, 1, err));
    }
    *batch->tiles_done = frame.time_ns ? MIN(tiles, (blocks + taken) * frame.tile_batch) : tiles;
    return GPUQ_OK;
}

/* A first launch costs milliseconds, in which the driver loads the code. This one has no tiles. */
static gpuq_status warm_up(struct gpu *gpu, const struct gpu_module *module, gpuq_error *err)
{
    size_t workspace_bytes =
        MIN((size_t)gpu->info.multiprocessors * FIRST_WORKSPACE_BYTES_PER_MULTIPROCESSOR,
            gpu->info.total_memory_bytes / FIRST_WORKSPACE_SHARE);
    TRY(reserve_area(gpu, &gpu->workspace, workspace_bytes, err));
    TRY(reserve_area(gpu, &gpu->program, FIRST_PROGRAM_BYTES, err));
    static const double zeros[FRAME_MAX_ARGS_BYTES / sizeof(double)];
    const struct tile_batch batch = {.frame.parameters = zeros, .args = zeros};
    TRY(launch(gpu, module, &batch, batch.frame, 1, err));
    return await_kernel(gpu, false, err);
}

gpuq_status gpu_load(struct backend *backend, const struct kernel_image *image, void **out,
                     gpuq_error *err)
{
    struct gpu *gpu = (struct gpu *)backend;
    struct gpu_module *module = calloc(1, sizeof *module);
    if (!module)
        return error_no_memory(err, "a kernel");
    gpuq_status status = open_module(gpu, module, image->data, err);
    if (status == GPUQ_OK && image->is_interpreter)
        status = warm_up(gpu, module, err);
    if (status != GPUQ_OK) {
        gpu_unload(backend, module);
        return status;
    }
    *out = module;
    return GPUQ_OK;
}

void gpu_unload(struct backend *backend, void *handle)
{
    struct gpu_module *module = handle;
    if (module->module)
        GPU_CALL_OR_WARN((struct gpu *)backend, cuModuleUnload, module->module);
    free(module);
}

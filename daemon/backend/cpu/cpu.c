#include "daemon/backend/cpu/cpu.h"

#include "daemon/backend/cpu/arch.h"
#include "daemon/backend/cpu/thread_team.h"
#include "daemon/backend/host.h"
#include "daemon/backend/interpreters.h"
#include "proto/common/clock.h"
#include "proto/common/log.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    ALIGNMENT = 256,
    LARGE_BYTES = 4 << 20, /* from here on a block is mapped, and checked against the host's room */
    BATCHES_PER_THREAD = 16,
    BATCH_COST = 1 << 20, /* between looks at the clock: some tens of microseconds */
};

/* Linux grants more memory than it has, and kills whoever then touches it. So buffers take no more
 * than this share of what there is. */
static const double USABLE_MEMORY = 0.85;

/* Memory of which each thread has its own part. */
struct thread_areas {
    char *memory;
    size_t stride;
};

struct cpu {
    struct backend base;
    unsigned threads, local_workers;
    struct thread_team *team;
    struct device_info info;
    uint64_t allocated_bytes;
    uint32_t loads;
    struct thread_areas scratch, workspace;
};

struct cpu_module {
    void *library; /* NULL if it is built in */
    cpu_kernel_entry *entry;
};

static gpuq_status find_target(struct target *target, gpuq_error *err)
{
    for (uint32_t arch = cpu_best_arch() + 1; arch-- > 0;)
        if (cpu_kernel_flags[arch]) {
            *target = (struct target){BACKEND_CPU, arch, .vector_math = cpu_vector_math};
            return GPUQ_OK;
        }
    return error_set(err, GPUQ_ERR_DEVICE,
                     "gpuqd was built for a newer processor, with GPUQ_HOST_ARCH_ONLY");
}

static void measure_memory(const struct cpu *cpu, uint64_t *total_bytes, uint64_t *free_bytes)
{
    uint64_t available;
    host_memory(total_bytes, &available);
    *total_bytes /= cpu->local_workers;
    /* Pages not yet touched still count as available, hence the second bound. */
    uint64_t usable = (uint64_t)(USABLE_MEMORY * (double)*total_bytes);
    uint64_t unclaimed = usable > cpu->allocated_bytes ? usable - cpu->allocated_bytes : 0;
    *free_bytes = (uint64_t)(USABLE_MEMORY * (double)available) / cpu->local_workers;
    if (*free_bytes > unclaimed)
        *free_bytes = unclaimed;
}

static gpuq_status cpu_describe(struct backend *backend, struct device_info *info, gpuq_error *err)
{
    (void)err;
    struct cpu *cpu = (struct cpu *)backend;
    *info = cpu->info;
    measure_memory(cpu, &info->total_memory_bytes, &info->free_memory_bytes);
    return GPUQ_OK;
}

/* dlopen returns the library already loaded under the same path, and descriptor numbers repeat.
 * Spelling a serial number in redundant "/" and "/." makes every path differ. */
static void unique_path(char *path, size_t size, uint32_t serial, int descriptor)
{
    char *end = stpcpy(path, "/proc/self/fd");
    for (; serial; serial >>= 1)
        end = stpcpy(end, serial & 1 ? "/." : "/");
    (void)snprintf(end, size - (size_t)(end - path), "/%d", descriptor);
}

static gpuq_status open_image(struct cpu *cpu, const void *image, size_t size, void **library,
                              gpuq_error *err)
{
    int descriptor = memfd_create("gpuq-kernel", MFD_CLOEXEC);
    if (descriptor < 0)
        return error_errno(err, GPUQ_ERR_DEVICE, errno, "cannot load a kernel");
    gpuq_status status = GPUQ_OK;
    if (write(descriptor, image, size) != (ssize_t)size) {
        status = error_errno(err, GPUQ_ERR_DEVICE, errno, "cannot load a kernel");
    } else {
        char path[96];
        unique_path(path, sizeof path, ++cpu->loads, descriptor);
        *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
        if (!*library)
            status = error_set(err, GPUQ_ERR_DEVICE, "cannot load a kernel: %s", dlerror());
    }
    close(descriptor);
    return status;
}

static void cpu_unload(struct backend *backend, void *handle)
{
    struct cpu_module *module = handle;
    (void)backend;
    if (module->library && dlclose(module->library) != 0)
        log_warning("cannot unload a kernel: %s", dlerror());
    free(module);
}

static gpuq_status find_compiled(struct cpu *cpu, const struct kernel_image *image,
                                 struct cpu_module *module, gpuq_error *err)
{
    TRY(open_image(cpu, image->data, image->size, &module->library, err));
    *(void **)&module->entry = dlsym(module->library, "gpuq_kernel");
    return module->entry ? GPUQ_OK : error_set(err, GPUQ_ERR_DEVICE, "a kernel has no entry point");
}

static gpuq_status find_built_in(const struct kernel_image *image, struct cpu_module *module,
                                 gpuq_error *err)
{
    for (unsigned i = 0; i < interpreted_form_count; i++)
        if (strcmp(interpreted_forms[i].file, image->data) == 0)
            module->entry = interpreted_forms[i].cpu_entries[image->target.arch];
    if (module->entry && image->target.vector_math == cpu_vector_math)
        return GPUQ_OK;
    return error_set(err, GPUQ_ERR_DEVICE,
                     "its gpuqd was built for another processor or C library than the others");
}

static gpuq_status cpu_load(struct backend *backend, const struct kernel_image *image, void **out,
                            gpuq_error *err)
{
    struct cpu_module *module = calloc(1, sizeof *module);
    if (!module)
        return error_no_memory(err, "a kernel");
    gpuq_status status = image->is_interpreter
                             ? find_built_in(image, module, err)
                             : find_compiled((struct cpu *)backend, image, module, err);
    if (status != GPUQ_OK) {
        cpu_unload(backend, module);
        return status;
    }
    *out = module;
    return GPUQ_OK;
}

static size_t round_up(size_t size)
{
    return (size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
}

static gpuq_status reserve_areas(const struct cpu *cpu, struct thread_areas *areas, size_t size,
                                 gpuq_error *err)
{
    if (size <= areas->stride)
        return GPUQ_OK;
    char *memory = aligned_alloc(ALIGNMENT, cpu->threads * round_up(size));
    if (!memory)
        return error_no_memory(err, "a kernel's scratch space");
    free(areas->memory);
    *areas = (struct thread_areas){memory, round_up(size)};
    return GPUQ_OK;
}

struct cpu_run {
    _Alignas(64) _Atomic u64 next_tile; /* first, as frame->counter stands for the whole */
    _Alignas(64) const struct cpu *cpu;
    const struct cpu_module *module;
    const struct tile_batch *batch;
    u64 end_tile, tile_batch;
    uint64_t end_ns;
};

static u64 take_batch(const struct frame *frame, int is_first)
{
    struct cpu_run *run = (struct cpu_run *)frame->counter;
    if (!is_first && clock_now_ns() >= run->end_ns)
        return frame->end_tile;
    return atomic_fetch_add_explicit(&run->next_tile, run->tile_batch, memory_order_relaxed);
}

static void run_member(void *context, unsigned member)
{
    struct cpu_run *run = context;
    struct frame frame = run->batch->frame;
    frame.end_tile = run->end_tile;
    frame.counter = context;
    frame.tile_batch = run->tile_batch;
    frame.take_batch = take_batch;
    if (run->batch->scratch_bytes)
        frame.scratch = run->cpu->scratch.memory + member * run->cpu->scratch.stride;
    if (frame.thread_reals)
        frame.workspace = run->cpu->workspace.memory + member * run->cpu->workspace.stride;
    run->module->entry(&frame, run->batch->args);
}

static gpuq_status cpu_run(struct backend *backend, void *module, const struct tile_batch *batch,
                           gpuq_error *err)
{
    struct cpu *cpu = (struct cpu *)backend;
    size_t real_bytes = target_lanes(&cpu->info.target) * sizeof(double);
    TRY(reserve_areas(cpu, &cpu->scratch, batch->scratch_bytes, err));
    TRY(reserve_areas(cpu, &cpu->workspace, batch->frame.thread_reals * real_bytes, err));
    u64 first_tile = batch->frame.first_tile;
    u64 tiles = MIN(batch->frame.end_tile - first_tile, batch->max_team_tiles);
    struct cpu_run run = {
        .next_tile = first_tile,
        .cpu = cpu,
        .module = module,
        .batch = batch,
        .end_tile = first_tile + tiles,
        .tile_batch = 1 + MIN(tiles / (BATCHES_PER_THREAD * cpu->threads),
                              (u64)(BATCH_COST / batch->tile_cost)),
        .end_ns = clock_now_ns() + batch->time_ns,
    };
    thread_team_run(cpu->team, (unsigned)MIN(tiles, cpu->threads), run_member, &run);
    *batch->tiles_done = MIN(run.next_tile - first_tile, tiles);
    return GPUQ_OK;
}

static void *map_large(const struct cpu *cpu, size_t size)
{
    uint64_t total_bytes, free_bytes;
    measure_memory(cpu, &total_bytes, &free_bytes);
    if (size > free_bytes)
        return NULL;
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    (void)madvise(memory, size, MADV_HUGEPAGE); /* only a hint */
    return memory;
}

static gpuq_status cpu_allocate(struct backend *backend, size_t size, void **out, gpuq_error *err)
{
    struct cpu *cpu = (struct cpu *)backend;
    *out = size >= LARGE_BYTES ? map_large(cpu, size) : aligned_alloc(ALIGNMENT, round_up(size));
    if (!*out)
        return error_no_memory(err, "a buffer");
    cpu->allocated_bytes += size;
    return GPUQ_OK;
}

static void cpu_release(struct backend *backend, void *memory, size_t size)
{
    ((struct cpu *)backend)->allocated_bytes -= size;
    if (size < LARGE_BYTES)
        free(memory);
    else if (munmap(memory, size) != 0)
        log_warning("cannot unmap a buffer of %zu bytes", size);
}

static gpuq_status cpu_allocate_staging(struct backend *backend, size_t size, void **out,
                                        gpuq_error *err)
{
    (void)backend;
    *out = aligned_alloc(ALIGNMENT, round_up(size));
    return *out ? GPUQ_OK : error_no_memory(err, "a staging area");
}

static void cpu_release_staging(struct backend *backend, void *memory)
{
    (void)backend;
    free(memory);
}

static gpuq_status cpu_copy(struct backend *backend, void *to, const void *from, size_t size,
                            gpuq_error *err)
{
    (void)backend, (void)err;
    memcpy(to, from, size);
    return GPUQ_OK;
}

static gpuq_status cpu_zero(struct backend *backend, void *memory, size_t size, gpuq_error *err)
{
    (void)backend, (void)err;
    memset(memory, 0, size);
    return GPUQ_OK;
}

static void cpu_close(struct backend *backend)
{
    struct cpu *cpu = (struct cpu *)backend;
    thread_team_destroy(cpu->team);
    free(cpu->scratch.memory);
    free(cpu->workspace.memory);
    free(cpu);
}

static const struct backend_ops cpu_ops = {
    .memory_is_host = true,
    .spare_bytes = (size_t)512 << 20,
    .close = cpu_close,
    .describe = cpu_describe,
    .load = cpu_load,
    .unload = cpu_unload,
    .run = cpu_run,
    .allocate = cpu_allocate,
    .release = cpu_release,
    .allocate_staging = cpu_allocate_staging,
    .release_staging = cpu_release_staging,
    .copy = cpu_copy,
    .zero = cpu_zero,
};

gpuq_status cpu_open(const struct backend_options *options, struct backend **out, gpuq_error *err)
{
    struct cpu *cpu = calloc(1, sizeof *cpu);
    if (!cpu)
        return error_no_memory(err, "the CPU back end");
    cpu->base.ops = &cpu_ops;
    cpu->local_workers = options->local_workers;
    cpu->threads = options->threads ? options->threads : host_cores() / options->local_workers;
    if (!cpu->threads)
        cpu->threads = 1;
    cpu->info.threads = cpu->threads;
    host_processor_name(cpu->info.name, sizeof cpu->info.name);
    gpuq_status status = find_target(&cpu->info.target, err);
    if (status == GPUQ_OK)
        status = thread_team_create(cpu->threads, &cpu->team, err);
    if (status != GPUQ_OK) {
        cpu_close(&cpu->base);
        return status;
    }
    *out = &cpu->base;
    return GPUQ_OK;
}

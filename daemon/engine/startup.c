/* Forming the pool. Every rank goes through the same rounds, whatever fails, so that all agree. */
#include "daemon/backend/host.h"
#include "daemon/engine/kernel_forms.h"
#include "daemon/engine/scheduler.h"
#include "daemon/engine/state.h"
#include "proto/common/clock.h"
#include "proto/common/log.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

/* What a rank tells the others in each round. */
struct start_report {
    struct rank_info info;
    char version[16];
    bool is_cuda_aware, has_cuda_transport;
    enum bulk_path bulk_path;
    gpuq_error no_gpu; /* why it falls back to the CPU */
    gpuq_error failure;
};

struct startup {
    struct engine *engine;
    struct start_report own;
    struct start_report *all;
    unsigned gpu_index;
};

/* The value of the first of these variables that a launcher has set. */
static unsigned launcher_number(const char *const *names, unsigned otherwise)
{
    for (; *names; names++) {
        const char *text = getenv(*names);
        if (text)
            return (unsigned)strtoul(text, NULL, 10);
    }
    return otherwise;
}

#define LAUNCHER_NUMBER(otherwise, ...)                                                            \
    launcher_number((const char *const[]){__VA_ARGS__, NULL}, otherwise)

unsigned engine_launch_rank(void)
{
    return LAUNCHER_NUMBER(0, "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK");
}

static unsigned launch_size(void)
{
    return LAUNCHER_NUMBER(1, "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS");
}

/* Consecutive local ranks get different GPUs, whether or not the head is among them. */
static unsigned guess_gpu_index(bool head_computes)
{
    unsigned index = LAUNCHER_NUMBER(0, "OMPI_COMM_WORLD_LOCAL_RANK", "SLURM_LOCALID",
                                     "JSM_NAMESPACE_LOCAL_RANK");
    bool follows_head = index > 0 && index == engine_launch_rank();
    return follows_head && !head_computes ? index - 1 : index;
}

static struct backend_options backend_options_of(const struct startup *startup)
{
    const struct engine_options *options = &startup->engine->options;
    return (struct backend_options){
        .local_index = startup->gpu_index,
        .threads = options->cpu_threads,
        .max_words = LAUNCH_MAX_WORDS,
        .max_input_bytes = STAGING_BYTES,
        .stall_ns = options->stall_ns,
    };
}

static bool has_failed(const struct startup *startup)
{
    return startup->own.failure.status != GPUQ_OK;
}

static void try_gpu(struct startup *startup)
{
    struct engine *engine = startup->engine;
    struct start_report *own = &startup->own;
    if (has_failed(startup) || engine->options.backend == BACKEND_CPU || engine->backend ||
        own->no_gpu.status != GPUQ_OK)
        return;
    struct backend_options options = backend_options_of(startup);
    gpuq_error reason;
    gpuq_status status = backend_open(BACKEND_CUDA, &options, &engine->backend, &reason);
    if (status == GPUQ_OK)
        status = engine->backend->ops->describe(engine->backend, &own->info.device, &reason);
    if (status == GPUQ_ERR_UNSUPPORTED && engine->options.backend == BACKEND_AUTO)
        own->no_gpu = reason;
    else if (status != GPUQ_OK)
        error_describe(&own->failure, GPUQ_ERR_DEVICE, 0, "the CUDA back end cannot start: %s",
                       reason.message);
}

static void close_gpu(struct startup *startup)
{
    backend_close(startup->engine->backend);
    startup->engine->backend = NULL;
    startup->own.info.device = (struct device_info){.target.kind = BACKEND_CPU};
}

/* Shares the reports, and fails as the first rank that has failed. */
static gpuq_status agree(struct startup *startup, gpuq_error *err)
{
    struct engine *engine = startup->engine;
    comm_gather_all(&engine->comm, &startup->own, startup->all, sizeof startup->own);
    if (comm_has_failed(&engine->comm))
        return error_set(err, GPUQ_ERR_INTERNAL, "%s", engine->comm.fault.message);
    for (unsigned rank = 0; rank < engine->comm.size; rank++) {
        const struct start_report *report = &startup->all[rank];
        engine->ranks[rank] = report->info;
        if (strcmp(report->version, startup->all[HEAD_RANK].version) != 0)
            return error_set(err, GPUQ_ERR_INTERNAL, "rank %u on %s runs gpuqd %s, and the head %s",
                             rank, report->info.host, report->version, startup->all->version);
        if (report->failure.status == GPUQ_OK)
            continue;
        *err = report->failure;
        if (rank != HEAD_RANK)
            error_prefix(err, "rank %u on %s: ", rank, report->info.host);
        return report->failure.status;
    }
    return GPUQ_OK;
}

static gpuq_status choose_backend(struct startup *startup, gpuq_error *err)
{
    struct engine *engine = startup->engine;
    const struct start_report *with_gpu = NULL, *without = NULL;
    for (unsigned rank = engine->comm.size; rank-- > engine->pool.first_worker_rank;) {
        const struct start_report *report = &startup->all[rank];
        if (report->info.device.target.kind == BACKEND_CUDA)
            with_gpu = report;
        else
            without = report;
    }
    if (with_gpu && without)
        return error_set(err, GPUQ_ERR_DEVICE,
                         "a pool has one back end, but rank %td on %s has a GPU and rank %td on %s "
                         "uses none (%s); set `backend: cpu`, or leave that host out",
                         with_gpu - startup->all, with_gpu->info.host, without - startup->all,
                         without->info.host,
                         without->no_gpu.status ? without->no_gpu.message : "as configured");
    engine->pool.backend = with_gpu ? BACKEND_CUDA : BACKEND_CPU;
    if (without)
        engine->no_gpu = without->no_gpu;
    return GPUQ_OK;
}

/* The first pair of workers that have one GPU between them. */
static bool find_shared_gpu(const struct pool_info *pool, unsigned *first, unsigned *second)
{
    for (*second = pool->first_worker_rank; *second < pool->rank_count; ++*second)
        for (*first = pool->first_worker_rank; *first < *second; ++*first)
            if (strcmp(pool->ranks[*first].host, pool->ranks[*second].host) == 0 &&
                is_same_gpu(&pool->ranks[*first].device, &pool->ranks[*second].device))
                return true;
    return false;
}

/* The guess from the launcher's variables fails where it sets none, or shows its ranks different
 * GPUs. Then the workers of a host that see the same GPUs take them in turn. */
static gpuq_status spread_over_gpus(struct startup *startup, gpuq_error *err)
{
    struct engine *engine = startup->engine;
    const struct pool_info *pool = &engine->pool;
    const struct rank_info *own = &startup->own.info;
    unsigned first, second, index = 0;
    if (!find_shared_gpu(pool, &first, &second))
        return GPUQ_OK;
    for (unsigned rank = pool->first_worker_rank; rank < engine->comm.rank; rank++)
        index += strcmp(pool->ranks[rank].host, own->host) == 0 &&
                 pool->ranks[rank].device.choices == own->device.choices;
    if (own->computes && index != startup->gpu_index) {
        close_gpu(startup);
        startup->gpu_index = index;
        engine->options.backend = BACKEND_CUDA; /* it is too late to fall back */
        try_gpu(startup);
    }
    TRY(agree(startup, err));
    if (engine->comm.rank == HEAD_RANK && find_shared_gpu(pool, &first, &second))
        log_warning("ranks %u and %u on %s share a GPU, and so take turns at every step", first,
                    second, pool->ranks[first].host);
    return GPUQ_OK;
}

static gpuq_status open_jit(struct engine *engine, gpuq_error *err)
{
    struct target_list *targets = &engine->targets;
    targets->count = 0;
    for (unsigned rank = engine->pool.first_worker_rank; rank < engine->pool.rank_count; rank++)
        TRY(target_list_add(targets, engine->ranks[rank].device.target, err));
    return jit_open(&engine->options.jit, targets, &engine->jit, err);
}

/* Without NVRTC on the head, `auto` gives up the workers' GPUs. */
static gpuq_status settle_on_gpus(struct startup *startup, gpuq_error *err)
{
    struct engine *engine = startup->engine;
    struct start_report *own = &startup->own;
    if (engine->comm.rank == HEAD_RANK) {
        gpuq_error reason;
        gpuq_status status = open_jit(engine, &reason);
        if (status == GPUQ_ERR_UNSUPPORTED && engine->options.backend == BACKEND_AUTO)
            own->no_gpu = reason;
        else if (status != GPUQ_OK)
            own->failure = reason;
    }
    TRY(agree(startup, err));
    engine->no_gpu = startup->all[HEAD_RANK].no_gpu;
    if (engine->no_gpu.status != GPUQ_OK) {
        engine->pool.backend = BACKEND_CPU;
        close_gpu(startup);
    }
    return GPUQ_OK;
}

static unsigned count_on_this_host(const struct startup *startup, unsigned first_rank)
{
    unsigned count = 0;
    for (unsigned rank = first_rank; rank < startup->engine->comm.size; rank++)
        count += strcmp(startup->all[rank].info.host, startup->own.info.host) == 0;
    return count;
}

/* A CUDA-aware MPI may still have chosen a transport that reads device pointers as the host's. UCX
 * with its CUDA module is the one that is known not to. */
static bool has_cuda_transport(void)
{
    const char *layer = getenv("OMPI_MCA_pml"), *allowed = getenv("UCX_TLS");
    bool allows_cuda =
        !allowed || strcmp(allowed, "all") == 0 ||
        (*allowed == '^' ? !strstr(allowed, "cuda") : !!strstr(allowed, "cuda_copy"));
    return layer && strcmp(layer, "ucx") == 0 && allows_cuda && host_has_loaded("/libuct_cuda.so");
}

static gpuq_status choose_bulk_path(struct startup *startup, gpuq_error *err)
{
    struct pool_info *pool = &startup->engine->pool;
    enum bulk_path wanted = startup->all[HEAD_RANK].bulk_path;
    pool->mpi_is_cuda_aware = true;
    bool is_known_to_work = true;
    for (unsigned rank = pool->first_worker_rank; rank < pool->rank_count; rank++) {
        pool->mpi_is_cuda_aware &= startup->all[rank].is_cuda_aware;
        is_known_to_work &= startup->all[rank].has_cuda_transport;
    }
    bool is_possible = pool->backend == BACKEND_CUDA && pool->mpi_is_cuda_aware;
    if (wanted == BULK_DEVICE && !is_possible)
        return error_set(err, GPUQ_ERR_DEVICE,
                         "`bulk_path: device` needs the CUDA back end and a CUDA-aware MPI");
    pool->bulk_is_direct =
        wanted == BULK_DEVICE || (wanted == BULK_AUTO && is_possible && is_known_to_work);
    return GPUQ_OK;
}

static gpuq_status equip_worker(struct startup *startup, gpuq_error *err)
{
    struct engine *engine = startup->engine;
    if (!engine->backend) {
        struct backend_options options = backend_options_of(startup);
        options.local_workers = count_on_this_host(startup, engine->pool.first_worker_rank);
        TRY(backend_open(BACKEND_CPU, &options, &engine->backend, err));
    }
    engine->backend->is_crowded = engine->comm.is_crowded;
    TRY(engine->backend->ops->describe(engine->backend, &startup->own.info.device, err));
    struct worker_setting setting = {&engine->comm, engine->backend, &engine->pool,
                                     engine->options.tasks, engine->options.worker_memory_bytes};
    return worker_create(&setting, &engine->worker, err);
}

static gpuq_status equip_rank(struct startup *startup, gpuq_error *err)
{
    struct engine *engine = startup->engine;
    engine->command = calloc(1, COMMAND_MAX_BYTES + FRAME_MAX_ARGS_BYTES);
    engine->words = calloc(STATUS_WORDS + LAUNCH_MAX_WORDS, sizeof(u64));
    if (!engine->command || !engine->words)
        return error_no_memory(err, "messages between ranks");
    return startup->own.info.computes ? equip_worker(startup, err) : GPUQ_OK;
}

static void find_least_device(struct pool_info *pool)
{
    pool->max_scratch_bytes = pool->multiprocessors = UINT32_MAX;
    for (unsigned rank = pool->first_worker_rank; rank < pool->rank_count; rank++) {
        const struct device_info *device = &pool->ranks[rank].device;
        pool->max_scratch_bytes = MIN(pool->max_scratch_bytes, device->max_scratch_bytes);
        pool->multiprocessors = MIN(pool->multiprocessors, device->multiprocessors);
    }
}

/* Its interpreters are built in, so the CPU back end can do without one. */
static gpuq_status open_cpu_compiler(struct engine *engine, gpuq_error *err)
{
    gpuq_status status = open_jit(engine, err);
    if (status != GPUQ_ERR_UNSUPPORTED || !choice_interprets(engine->options.kernels))
        return status;
    forms_do_without_compiler(engine, err);
    return GPUQ_OK;
}

static gpuq_status equip_head(struct engine *engine, gpuq_error *err)
{
    if (!engine->jit)
        TRY(open_cpu_compiler(engine, err));
    if (engine->jit)
        TRY(compile_queue_create(engine, &engine->compiles, err));
    engine->pool.lanes = target_lanes(engine->targets.items);
    TRY(kernel_cache_create(engine, &engine->kernels, err));
    return scheduler_create(engine, &engine->scheduler, err);
}

static void introduce(struct startup *startup)
{
    struct engine *engine = startup->engine;
    struct start_report *own = &startup->own;
    own->info.computes =
        engine->comm.rank != HEAD_RANK || engine->comm.size == 1 || engine->options.head_computes;
    if (own->info.computes) {
        try_gpu(startup); /* in case the launcher was unknown */
    } else {
        close_gpu(startup);
        own->no_gpu.status = GPUQ_OK;
    }
    own->info.device.target.kind = engine->backend ? BACKEND_CUDA : BACKEND_CPU;
    own->is_cuda_aware = engine->backend && comm_is_cuda_aware();
    own->has_cuda_transport = own->is_cuda_aware && has_cuda_transport();
    own->bulk_path = engine->options.bulk_path;
    own->info.pid = (uint32_t)getpid();
    (void)snprintf(own->version, sizeof own->version, "%s", GPUQ_VERSION_STRING);
    if (gethostname(own->info.host, sizeof own->info.host - 1) != 0 && !own->info.host[0])
        (void)snprintf(own->info.host, sizeof own->info.host, "unknown");
}

static gpuq_status form_pool(struct startup *startup, gpuq_error *err)
{
    struct engine *engine = startup->engine;
    struct pool_info *pool = &engine->pool;
    gpuq_error *failure = &startup->own.failure;
    introduce(startup);
    TRY(agree(startup, err));
    pool->ranks = engine->ranks;
    pool->rank_count = engine->comm.size;
    pool->first_worker_rank = engine->ranks[HEAD_RANK].computes ? 0 : 1;
    pool->workers = pool->rank_count - pool->first_worker_rank;

    TRY(choose_backend(startup, err));
    if (pool->backend == BACKEND_CUDA)
        TRY(settle_on_gpus(startup, err));
    if (pool->backend == BACKEND_CUDA)
        TRY(spread_over_gpus(startup, err));
    TRY(choose_bulk_path(startup, err));
    pool->backend_reason = engine->no_gpu.status != GPUQ_OK ? engine->no_gpu.message : "";
    pool->team = pool->backend == BACKEND_CUDA ? USUAL_CUDA_TEAM : 1;
    /* Beside the ranks, the head's host has the server's thread and a client to run. */
    unsigned busy_threads = count_on_this_host(startup, 0);
    if (strcmp(engine->ranks[HEAD_RANK].host, startup->own.info.host) == 0)
        busy_threads += 2;
    engine->comm.is_crowded = host_cores() < busy_threads;
    engine->comm.steps_on_gpu = pool->backend == BACKEND_CUDA;
    pool->head_has_own_cores = !engine->comm.is_crowded;

    failure->status = equip_rank(startup, failure);
    TRY(agree(startup, err));
    find_least_device(pool);
    if (engine->comm.rank == HEAD_RANK)
        failure->status = equip_head(engine, failure);
    return agree(startup, err);
}

static gpuq_status start(struct startup *startup, gpuq_error *err)
{
    struct engine *engine = startup->engine;
    if (engine->options.failure)
        startup->own.failure = *engine->options.failure;
    startup->gpu_index = guess_gpu_index(engine->options.head_computes);
    /* A CUDA-aware MPI looks for the current device as it starts. */
    if (engine_launch_rank() != HEAD_RANK || launch_size() == 1 || engine->options.head_computes)
        try_gpu(startup);
    /* MPI_Init would spend a third of its time on these, and start every GPU's driver for one. */
    (void)setenv("HWLOC_PLUGINS_BLACKLIST", "hwloc_opencl,hwloc_gl", false);
    TRY(comm_open(&engine->comm, engine->options.stall_ns, err));

    startup->all = calloc(engine->comm.size, sizeof *startup->all);
    engine->ranks = calloc(engine->comm.size, sizeof *engine->ranks);
    if (startup->all && engine->ranks)
        return form_pool(startup, err);
    /* The others cannot be told, and the fault keeps this rank from waiting for them. */
    engine->comm.fault.status = GPUQ_ERR_NOMEM;
    return error_no_memory(err, "the list of ranks");
}

gpuq_status engine_open(const struct engine_options *options, struct engine **out, gpuq_error *err)
{
    struct startup startup = {.engine = calloc(1, sizeof *startup.engine)};
    if (!startup.engine)
        return error_no_memory(err, "the engine");
    startup.engine->options = *options;
    gpuq_status status = start(&startup, err);
    free(startup.all);
    startup.engine->heard_ns = clock_now_ns();
    *out = startup.engine;
    return status;
}

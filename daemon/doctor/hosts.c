/* What each rank has to work with. */
#include "daemon/backend/host.h"
#include "daemon/doctor/checks.h"
#include "proto/formats/dtype.h"

#include <dirent.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const double LOW_MEMORY_SHARE = 0.05;

static void describe_device(const struct examination *exam, unsigned worker,
                            const struct device_info *device)
{
    const struct rank_info *rank = worker_rank(exam->pool, worker);
    bool is_full =
        (double)device->free_memory_bytes < LOW_MEMORY_SHARE * (double)device->total_memory_bytes;
    const char *remedy = is_full ? "remove arrays (`gpuq ls`, `gpuq rm`), raise `worker_memory`, "
                                   "or stop whatever else fills that device"
                                 : NULL;
    struct size_text free_memory = size_text(device->free_memory_bytes);
    unsigned number = exam->pool->first_worker_rank + worker;
    if (exam->pool->backend == BACKEND_CPU)
        examination_note(exam, remedy, "rank %u on %s: %s, threads: %u, %s free", number,
                         rank->host, device->name, device->threads, free_memory.text);
    else
        examination_note(exam, remedy, "rank %u on %s: %s at %s, a driver for CUDA %u.%u, %s free",
                         number, rank->host, device->name, device->pci_bus,
                         CUDA_VERSION_PARTS(device->target.driver_version), free_memory.text);
}

gpuq_status check_devices(const struct examination *exam, gpuq_error *err)
{
    const struct pool_info *pool = exam->pool;
    struct device_info *devices = calloc(pool->workers, sizeof *devices);
    if (!devices)
        return error_no_memory(err, "the list of devices");
    gpuq_status status = pool_devices(exam->job, devices, err);
    bool is_mixed = false;
    for (unsigned worker = 0; status == GPUQ_OK && worker < pool->workers; worker++) {
        describe_device(exam, worker, &devices[worker]);
        is_mixed |=
            pool->backend == BACKEND_CUDA && strcmp(devices[worker].name, devices->name) != 0;
    }
    free(devices);
    if (is_mixed)
        examination_note(exam, "run a daemon for each kind",
                         "the pool mixes kinds of GPU: the slowest sets the pace, and last bits "
                         "may depend on the number of workers");
    if (*pool->backend_reason)
        examination_note(exam,
                         "install the NVIDIA driver on the workers and the CUDA toolkit on the "
                         "head; or, if the CPU is meant, set `backend: cpu`",
                         "the pool computes on CPUs: %s", pool->backend_reason);
    return status;
}

/* The first worker on that worker's host or, with `same_gpu`, on its GPU. */
static unsigned first_beside(const struct pool_info *pool, unsigned worker, bool same_gpu)
{
    const struct rank_info *own = worker_rank(pool, worker);
    for (unsigned other = 0; other < worker; other++) {
        const struct rank_info *rank = worker_rank(pool, other);
        if (strcmp(rank->host, own->host) == 0 &&
            (!same_gpu || is_same_gpu(&rank->device, &own->device)))
            return other;
    }
    return worker;
}

gpuq_status check_sharing(const struct examination *exam, gpuq_error *err)
{
    (void)err;
    const struct pool_info *pool = exam->pool;
    if (pool->backend != BACKEND_CUDA)
        return GPUQ_OK;
    bool any_share = false;
    for (unsigned worker = 0; worker < pool->workers; worker++) {
        unsigned first = first_beside(pool, worker, true);
        if (first != worker)
            examination_note(exam, "start one worker for each GPU, and one more rank for the head",
                             "ranks %u and %u on %s share a GPU, and so take turns at every step",
                             pool->first_worker_rank + first, pool->first_worker_rank + worker,
                             worker_rank(pool, worker)->host);
        any_share |= first != worker;
    }
    if (!any_share)
        examination_note(exam, NULL, "each worker has a GPU of its own");
    return GPUQ_OK;
}

gpuq_status check_mpi(const struct examination *exam, gpuq_error *err)
{
    (void)err;
    const struct pool_info *pool = exam->pool;
    if (pool->backend != BACKEND_CUDA)
        return GPUQ_OK;
    bool matters = !pool->mpi_is_cuda_aware && pool->workers > 1;
    examination_note(exam,
                     matters ? "for faster bulk transfers, build Open MPI with CUDA and UCX: see "
                               "docs/installing.md"
                             : NULL,
                     "MPI is %sCUDA-aware; bulk data between workers goes %s",
                     pool->mpi_is_cuda_aware ? "" : "not ",
                     pool->bulk_is_direct ? "straight between GPUs" : "through pinned host memory");
    return GPUQ_OK;
}

struct fabric {
    bool has_ucx, has_gdrcopy, has_peer_memory;
    unsigned rdma_adapters;
};

static unsigned count_entries(const char *path)
{
    DIR *directory = opendir(path);
    if (!directory)
        return 0;
    unsigned count = 0;
    for (struct dirent *entry; (entry = readdir(directory));)
        count += entry->d_name[0] != '.';
    closedir(directory);
    return count;
}

static gpuq_status inspect_host(struct worker *worker, const void *request, size_t request_size,
                                void *reply, gpuq_error *err)
{
    (void)worker, (void)request, (void)request_size, (void)err;
    *(struct fabric *)reply = (struct fabric){
        .has_ucx = host_has_loaded("/libucp.so"),
        .has_gdrcopy = access("/dev/gdrdrv", R_OK | W_OK) == 0,
        .has_peer_memory = access("/sys/module/nvidia_peermem", F_OK) == 0 ||
                           access("/sys/module/nv_peer_mem", F_OK) == 0,
        .rdma_adapters = count_entries("/sys/class/infiniband"),
    };
    return GPUQ_OK;
}

const struct worker_task doctor_host_task = {inspect_host, sizeof(struct fabric)};

/* A fabric matters only between hosts, and its parts for GPUs only to GPUs. */
static const char *fabric_remedy(const struct pool_info *pool, const struct fabric *fabric)
{
    bool spans_hosts = false;
    for (unsigned rank = 1; rank < pool->rank_count; rank++)
        spans_hosts |= strcmp(pool->ranks[rank].host, pool->ranks[0].host) != 0;
    if (!spans_hosts || !fabric->rdma_adapters)
        return NULL;
    if (!fabric->has_ucx)
        return "let Open MPI use the adapters through UCX: --mca pml ucx";
    if (pool->backend == BACKEND_CUDA && !fabric->has_peer_memory)
        return "for GPUDirect RDMA, `modprobe nvidia-peermem`, unless UCX uses dma-buf here";
    if (pool->backend == BACKEND_CUDA && !fabric->has_gdrcopy)
        return "for faster small transfers, install GDRCopy and load gdrdrv";
    return NULL;
}

gpuq_status check_fabric(const struct examination *exam, gpuq_error *err)
{
    const struct pool_info *pool = exam->pool;
    struct fabric *fabrics = calloc(pool->workers, sizeof *fabrics);
    if (!fabrics)
        return error_no_memory(err, "the list of hosts");
    gpuq_status status = pool_call(exam->job, &doctor_host_task, NULL, 0, fabrics, err);
    for (unsigned worker = 0; status == GPUQ_OK && worker < pool->workers; worker++) {
        const struct fabric *fabric = &fabrics[worker];
        if (first_beside(pool, worker, false) == worker)
            examination_note(exam, fabric_remedy(pool, fabric),
                             "%s: UCX is %sloaded; RDMA adapters: %u; GDRCopy is %s; the module "
                             "for GPUDirect RDMA is %sloaded",
                             worker_rank(pool, worker)->host, fabric->has_ucx ? "" : "not ",
                             fabric->rdma_adapters, fabric->has_gdrcopy ? "usable" : "absent",
                             fabric->has_peer_memory ? "" : "not ");
    }
    free(fabrics);
    return status;
}

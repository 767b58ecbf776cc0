/* Requests about the pool as a whole: status, devices and shutdown. */
#include "daemon/server/edge/edge.h"
#include "daemon/server/edge/scratch.h"
#include "daemon/server/usage.h"
#include "daemon/store/store.h"
#include "proto/common/clock.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static Gpuq__Wire__Rank **describe_ranks(struct scratch *scratch, const struct pool_info *pool)
{
    Gpuq__Wire__Rank **ranks =
        scratch_messages(scratch, &gpuq__wire__rank__descriptor, pool->rank_count);
    for (unsigned i = 0; ranks && i < pool->rank_count; i++) {
        const struct rank_info *info = &pool->ranks[i];
        ranks[i]->rank = i;
        ranks[i]->host = scratch_text(scratch, info->host, sizeof info->host);
        ranks[i]->pid = info->pid;
        ranks[i]->computes = info->computes;
        if (info->computes)
            ranks[i]->device = scratch_text(scratch, info->device.name, sizeof info->device.name);
    }
    return ranks;
}

static void describe_absent_hosts(struct scratch *scratch, const struct site *site,
                                  Gpuq__Wire__PoolStatus *report)
{
    Gpuq__Wire__AbsentHost **hosts =
        scratch_messages(scratch, &gpuq__wire__absent_host__descriptor, site->absent_count);
    for (size_t i = 0; hosts && i < site->absent_count; i++) {
        const struct absent_host *absent = &site->absent[i];
        hosts[i]->host = scratch_text(scratch, absent->name, sizeof absent->name);
        hosts[i]->workers = absent->workers;
        hosts[i]->reason = scratch_text(scratch, absent->reason, sizeof absent->reason);
    }
    report->absent_hosts = hosts;
    report->n_absent_hosts = site->absent_count;
    report->degraded = site->absent_count > 0;
}

static int by_user(const void *a, const void *b)
{
    return strcmp((*(Gpuq__Wire__Usage *const *)a)->user, (*(Gpuq__Wire__Usage *const *)b)->user);
}

static void describe_usage(struct scratch *scratch, const struct connection *asker,
                           Gpuq__Wire__PoolStatus *report)
{
    usage_refresh(asker->server);
    struct user *user = asker->identity.admin ? asker->server->users : asker->identity.user;
    size_t count = asker->identity.admin ? HASH_COUNT(user) : 1;
    Gpuq__Wire__Usage **usage = scratch_messages(scratch, &gpuq__wire__usage__descriptor, count);
    if (!usage)
        return;
    for (size_t i = 0; i < count; i++, user = user->hh.next) {
        usage[i]->user = user->name;
        usage[i]->device_seconds = (double)user->device_ns / 1e9;
        usage[i]->memory_bytes = user->array_bytes;
        usage[i]->arrays = user->arrays;
        usage[i]->head_memory_bytes = usage_head_bytes(user);
        usage[i]->connections = (uint32_t)user->connections;
        usage[i]->jobs_active = (uint32_t)user->jobs;
        usage[i]->jobs_done = user->jobs_done;
        usage[i]->jobs_failed = user->jobs_failed;
    }
    qsort(usage, count, sizeof *usage, by_user);
    report->usage = usage;
    report->n_usage = count;
}

gpuq_status answer_status(struct connection *connection, const Gpuq__Wire__Request *request,
                          gpuq_error *err)
{
    const struct server *server = connection->server;
    const struct pool_info *pool = engine_pool(server->engine);
    struct scratch scratch = {0};
    Gpuq__Wire__PoolStatus report = GPUQ__WIRE__POOL_STATUS__INIT;
    report.version = GPUQ_VERSION_STRING;
    report.backend = (char *)backend_kind_name(pool->backend);
    report.backend_reason = scratch_text(&scratch, pool->backend_reason, SIZE_MAX);
    report.workers = pool->workers;
    report.ranks = describe_ranks(&scratch, pool);
    report.n_ranks = pool->rank_count;
    report.uptime_seconds = (double)(clock_now_ns() - server->started_ns) / 1e9;
    report.connections = (uint32_t)server->members.count;
    report.jobs_active = (uint32_t)server->call_count;
    report.jobs_done = server->metrics.jobs_by_outcome[GPUQ_OK];
    report.jobs_failed = server->metrics.jobs_ended - report.jobs_done;
    report.compiles = engine_compiles(server->engine);
    report.bulk_path = pool->bulk_is_direct ? "device" : "host";
    report.draining = server->phase >= PHASE_DRAINING;
    report.restarts = server->site->restarts;
    report.free_memory_bytes = engine_free_bytes(server->engine);
    struct disk_space disk = store_disk_space(server->store);
    report.free_disk_bytes = disk.free_bytes;
    report.total_disk_bytes = disk.total_bytes;
    report.max_sweep_items = server->limits.sweep_items;
    describe_absent_hosts(&scratch, server->site, &report);
    describe_usage(&scratch, connection, &report);
    if (!scratch.failed)
        connection_reply(connection, request->id, REPLY(STATUS, status, &report));
    return scratch_end(&scratch, scratch_check(&scratch, err));
}

gpuq_status answer_shutdown(struct connection *connection, const Gpuq__Wire__Request *request,
                            gpuq_error *err)
{
    if (!connection->identity.admin)
        return error_set(err, GPUQ_ERR_FORBIDDEN, "only an admin may stop the daemon");
    char cause[128];
    (void)snprintf(cause, sizeof cause, "a request from %s", connection->identity.user->name);
    server_drain(connection->server, connection->server->site->settings->config.drain_ns, cause);
    connection_reply(connection, request->id, REPLY_DONE);
    return GPUQ_OK;
}

static void describe_gpu(struct scratch *scratch, struct device_info *info,
                         Gpuq__Wire__Device *device)
{
    device->compute_major = info->target.arch / 10;
    device->compute_minor = info->target.arch % 10;
    device->multiprocessors = info->multiprocessors;
    device->warp_size = info->warp_size;
    device->max_threads_per_block = info->max_threads_per_block;
    device->max_threads_per_multiprocessor = info->max_threads_per_multiprocessor;
    device->max_block = info->max_block;
    device->n_max_block = COUNT_OF(info->max_block);
    device->max_grid = info->max_grid;
    device->n_max_grid = COUNT_OF(info->max_grid);
    device->registers_per_block = info->registers_per_block;
    device->shared_memory_per_block_bytes = info->shared_memory_per_block_bytes;
    device->constant_memory_bytes = info->constant_memory_bytes;
    device->unified_addressing = info->unified_addressing != 0;
    device->pci_bus = scratch_text(scratch, info->pci_bus, sizeof info->pci_bus);
    device->driver_version = info->driver_version;
}

static gpuq_status report_devices(struct call *call, struct job *job, struct scratch *scratch,
                                  gpuq_error *err)
{
    const struct pool_info *pool = pool_of(job);
    struct device_info *infos = scratch_array(scratch, pool->workers, sizeof *infos);
    Gpuq__Wire__Devices list = GPUQ__WIRE__DEVICES__INIT;
    list.devices = scratch_messages(scratch, &gpuq__wire__device__descriptor, pool->workers);
    list.n_devices = pool->workers;
    TRY(scratch_check(scratch, err));
    TRY(pool_devices(job, infos, err));
    for (unsigned i = 0; i < pool->workers; i++) {
        Gpuq__Wire__Device *device = list.devices[i];
        device->rank = pool->first_worker_rank + i;
        device->host = scratch_text(scratch, pool->ranks[device->rank].host, SIZE_MAX);
        device->name = scratch_text(scratch, infos[i].name, sizeof infos[i].name);
        device->total_memory_bytes = infos[i].total_memory_bytes;
        device->free_memory_bytes = infos[i].free_memory_bytes;
        if (pool->backend == BACKEND_CUDA)
            describe_gpu(scratch, &infos[i], device);
        else
            device->threads = infos[i].threads;
    }
    TRY(scratch_check(scratch, err));
    return call_finish(call, REPLY(DEVICES, devices, &list), err);
}

const struct job_kind devices_job = {.name = "devices", .run = report_devices};

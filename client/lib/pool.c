/* Questions about the daemon, its workers and its jobs. */
#include "client/lib/client.h"
#include "client/lib/result.h"

#define QUESTION(reply)                                                                            \
    {                                                                                              \
        .size = sizeof(gpuq_job), .last_reply = REPLY(reply)                                       \
    }

static void fill_absent_hosts(const Gpuq__Wire__PoolStatus *from, gpuq_pool *pool)
{
    gpuq_absent_host **hosts = result_allocate_list(pool, from->n_absent_hosts, sizeof **hosts);
    for (size_t i = 0; hosts && i < from->n_absent_hosts; i++) {
        const Gpuq__Wire__AbsentHost *absent = from->absent_hosts[i];
        *hosts[i] = (gpuq_absent_host){absent->host, absent->workers, absent->reason};
    }
    pool->absent_hosts = (const gpuq_absent_host *const *)hosts;
    pool->absent_host_count = from->n_absent_hosts;
}

static void fill_usage(const Gpuq__Wire__PoolStatus *from, gpuq_pool *pool)
{
    gpuq_usage **users = result_allocate_list(pool, from->n_usage, sizeof **users);
    for (size_t i = 0; users && i < from->n_usage; i++) {
        const Gpuq__Wire__Usage *usage = from->usage[i];
        *users[i] = (gpuq_usage){.user = usage->user,
                                 .device_seconds = usage->device_seconds,
                                 .memory_bytes = usage->memory_bytes,
                                 .arrays = usage->arrays,
                                 .head_memory_bytes = usage->head_memory_bytes,
                                 .connections = usage->connections,
                                 .jobs_active = usage->jobs_active,
                                 .jobs_done = usage->jobs_done,
                                 .jobs_failed = usage->jobs_failed};
    }
    pool->usage = (const gpuq_usage *const *)users;
    pool->usage_count = from->n_usage;
}

static void fill_pool(const gpuq_client *client, const Gpuq__Wire__PoolStatus *from,
                      gpuq_pool *pool)
{
    gpuq_rank **ranks = result_allocate_list(pool, from->n_ranks, sizeof **ranks);
    for (size_t i = 0; ranks && i < from->n_ranks; i++) {
        const Gpuq__Wire__Rank *rank = from->ranks[i];
        *ranks[i] = (gpuq_rank){.rank = rank->rank,
                                .pid = rank->pid,
                                .host = rank->host,
                                .device = rank->device,
                                .computes = rank->computes};
    }
    *pool = (gpuq_pool){
        .address = result_copy_string(pool, client->contact.server),
        .user = result_copy_string(pool, client->greeting->welcome->user),
        .admin = client->greeting->welcome->admin,
        .tls = client->stream.transport.tls != NULL,
        .draining = from->draining,
        .version = from->version,
        .backend = from->backend,
        .backend_reason = from->backend_reason,
        .bulk_path = from->bulk_path,
        .workers = from->workers,
        .ranks = (const gpuq_rank *const *)ranks,
        .rank_count = from->n_ranks,
        .uptime_seconds = from->uptime_seconds,
        .connections = from->connections,
        .jobs_active = from->jobs_active,
        .jobs_done = from->jobs_done,
        .jobs_failed = from->jobs_failed,
        .compiles = from->compiles,
        .degraded = from->degraded,
        .restarts = from->restarts,
        .free_memory_bytes = from->free_memory_bytes,
        .free_disk_bytes = from->free_disk_bytes,
        .total_disk_bytes = from->total_disk_bytes,
        .max_sweep_items = from->max_sweep_items,
    };
    fill_absent_hosts(from, pool);
    fill_usage(from, pool);
}

gpuq_status gpuq_pool_status(gpuq_client *client, gpuq_pool **out, gpuq_error *err)
{
    static const struct client_job_kind kind = QUESTION(STATUS);
    gpuq_job *job;
    TRY(job_ask(client, &kind, wire_empty_request(REQUEST(STATUS)), &job, err));
    const Gpuq__Wire__PoolStatus *from = job->reply->status;
    gpuq_pool *pool = job_result(job, sizeof *pool);
    if (pool)
        fill_pool(client, from, pool);
    return job_finish(job, GPUQ_OK, pool, out, err);
}

static void fill_device(const Gpuq__Wire__Device *from, gpuq_device *device)
{
    *device = (gpuq_device){
        .rank = from->rank,
        .threads = from->threads,
        .host = from->host,
        .name = from->name,
        .total_memory_bytes = from->total_memory_bytes,
        .free_memory_bytes = from->free_memory_bytes,
        .compute_major = from->compute_major,
        .compute_minor = from->compute_minor,
        .multiprocessors = from->multiprocessors,
        .warp_size = from->warp_size,
        .max_threads_per_block = from->max_threads_per_block,
        .max_threads_per_multiprocessor = from->max_threads_per_multiprocessor,
        .registers_per_block = from->registers_per_block,
        .driver_version = from->driver_version,
        .shared_memory_per_block_bytes = from->shared_memory_per_block_bytes,
        .constant_memory_bytes = from->constant_memory_bytes,
        .pci_bus = from->pci_bus,
        .unified_addressing = from->unified_addressing,
    };
    for (size_t axis = 0; axis < COUNT_OF(device->max_block); axis++) {
        device->max_block[axis] = axis < from->n_max_block ? from->max_block[axis] : 0;
        device->max_grid[axis] = axis < from->n_max_grid ? from->max_grid[axis] : 0;
    }
}

gpuq_status gpuq_list_devices(gpuq_client *client, gpuq_device_list **out, gpuq_error *err)
{
    static const struct client_job_kind kind = QUESTION(DEVICES);
    gpuq_job *job;
    TRY(job_ask(client, &kind, wire_empty_request(REQUEST(DEVICES)), &job, err));
    const Gpuq__Wire__Devices *from = job->reply->devices;
    gpuq_device_list *list = job_result(job, sizeof *list);
    gpuq_device **devices =
        list ? result_allocate_list(list, from->n_devices, sizeof **devices) : NULL;
    if (devices) {
        *list = (gpuq_device_list){(const gpuq_device *const *)devices, from->n_devices,
                                   result_copy_string(list, client->greeting->welcome->backend)};
        for (size_t i = 0; i < list->count; i++)
            fill_device(from->devices[i], devices[i]);
    }
    return job_finish(job, GPUQ_OK, list, out, err);
}

gpuq_status gpuq_list_jobs(gpuq_client *client, gpuq_job_list **out, gpuq_error *err)
{
    static const struct client_job_kind kind = QUESTION(JOBS);
    gpuq_job *job;
    TRY(job_ask(client, &kind, wire_empty_request(REQUEST(JOBS)), &job, err));
    const Gpuq__Wire__Jobs *from = job->reply->jobs;
    gpuq_job_list *list = job_result(job, sizeof *list);
    gpuq_job_info **jobs = list ? result_allocate_list(list, from->n_jobs, sizeof **jobs) : NULL;
    if (jobs)
        *list = (gpuq_job_list){(const gpuq_job_info *const *)jobs, from->n_jobs};
    for (size_t i = 0; jobs && i < list->count; i++) {
        const Gpuq__Wire__Job *listed = from->jobs[i];
        *jobs[i] = (gpuq_job_info){.id = listed->id,
                                   .user = listed->user,
                                   .kind = listed->kind,
                                   .summary = listed->summary,
                                   .started = listed->started,
                                   .age_seconds = listed->age_seconds,
                                   .fraction = listed->fraction};
    }
    return job_finish(job, GPUQ_OK, list, out, err);
}

gpuq_status gpuq_cancel(gpuq_client *client, uint64_t id, gpuq_error *err)
{
    Gpuq__Wire__Cancel body = GPUQ__WIRE__CANCEL__INIT;
    body.target_case = GPUQ__WIRE__CANCEL__TARGET_JOB;
    body.job = id;
    return job_order(client, WIRE_REQUEST(CANCEL, .cancel = &body), err);
}

gpuq_status gpuq_doctor(gpuq_client *client, gpuq_finding_list **out, gpuq_error *err)
{
    static const struct client_job_kind kind = QUESTION(FINDINGS);
    gpuq_job *job;
    TRY(job_ask(client, &kind, wire_empty_request(REQUEST(DOCTOR)), &job, err));
    const Gpuq__Wire__Findings *from = job->reply->findings;
    gpuq_finding_list *list = job_result(job, sizeof *list);
    gpuq_finding **findings =
        list ? result_allocate_list(list, from->n_findings, sizeof **findings) : NULL;
    if (findings)
        *list = (gpuq_finding_list){(const gpuq_finding *const *)findings, from->n_findings};
    for (size_t i = 0; findings && i < list->count; i++) {
        const Gpuq__Wire__Finding *finding = from->findings[i];
        *findings[i] = (gpuq_finding){.check = finding->check,
                                      .verdict = (gpuq_verdict)finding->verdict,
                                      .detail = finding->detail,
                                      .remedy = finding->remedy};
    }
    return job_finish(job, GPUQ_OK, list, out, err);
}

#include "client/cli/status.h"

#include "client/cli/answer.h"
#include "client/cli/json.h"
#include "client/cli/table.h"
#include "proto/formats/dtype.h"

#include <inttypes.h>
#include <stdio.h>

static void put_rank(const gpuq_rank *rank)
{
    json_open_object(NULL);
    json_put_unsigned("rank", rank->rank);
    json_put_string("host", rank->host);
    json_put_unsigned("pid", rank->pid);
    json_put_bool("computes", rank->computes);
    json_put_string("device", rank->device);
    json_close_object();
}

static void put_absent_host(const gpuq_absent_host *absent)
{
    json_open_object(NULL);
    json_put_string("host", absent->host);
    json_put_unsigned("workers", absent->workers);
    json_put_string("reason", absent->reason);
    json_close_object();
}

static void put_usage(const gpuq_usage *usage)
{
    json_open_object(NULL);
    json_put_string("user", usage->user);
    json_put_double("device_seconds", usage->device_seconds);
    json_put_unsigned("memory_bytes", usage->memory_bytes);
    json_put_unsigned("arrays", usage->arrays);
    json_put_unsigned("head_memory_bytes", usage->head_memory_bytes);
    json_put_unsigned("connections", usage->connections);
    json_put_unsigned("jobs_active", usage->jobs_active);
    json_put_unsigned("jobs_done", usage->jobs_done);
    json_put_unsigned("jobs_failed", usage->jobs_failed);
    json_close_object();
}

/* Any daemon that reports its room reports the caller's usage too. */
static bool reports_room(const gpuq_pool *pool)
{
    return pool->usage_count > 0;
}

static void put_size(const char *key, bool is_known, uint64_t bytes)
{
    if (is_known)
        json_put_unsigned(key, bytes);
    else
        json_put_null(key);
}

void status_put_json(const gpuq_pool *pool)
{
    json_open_object(NULL);
    json_put_string("status", pool->draining ? "draining" : pool->degraded ? "degraded" : "ready");
    json_put_string("server", pool->address);
    json_put_bool("tls", pool->tls);
    json_put_string("user", pool->user);
    json_put_bool("admin", pool->admin);
    json_put_string("version", pool->version);
    json_put_string("backend", pool->backend);
    json_put_string("backend_reason", pool->backend_reason);
    json_put_unsigned("workers", pool->workers);
    json_put_string("bulk_path", pool->bulk_path);
    json_put_double("uptime_seconds", pool->uptime_seconds);
    json_put_unsigned("connections", pool->connections);
    json_put_unsigned("jobs_active", pool->jobs_active);
    json_put_unsigned("jobs_done", pool->jobs_done);
    json_put_unsigned("jobs_failed", pool->jobs_failed);
    json_put_unsigned("compiles", pool->compiles);
    json_open_list("ranks");
    for (size_t i = 0; i < pool->rank_count; i++)
        put_rank(pool->ranks[i]);
    json_close_list();
    json_put_bool("degraded", pool->degraded);
    json_open_list("absent_hosts");
    for (size_t i = 0; i < pool->absent_host_count; i++)
        put_absent_host(pool->absent_hosts[i]);
    json_close_list();
    json_put_unsigned("restarts", pool->restarts);
    put_size("free_memory_bytes", reports_room(pool), pool->free_memory_bytes);
    put_size("free_disk_bytes", pool->total_disk_bytes, pool->free_disk_bytes);
    put_size("total_disk_bytes", pool->total_disk_bytes, pool->total_disk_bytes);
    json_open_list("usage");
    for (size_t i = 0; i < pool->usage_count; i++)
        put_usage(pool->usage[i]);
    json_close_list();
    json_close_object();
}

static void print_summary(const gpuq_pool *pool)
{
    printf("daemon       gpuqd %s at %s%s, up %s%s%s\n", pool->version, pool->address,
           pool->tls ? " (TLS)" : "", duration_text(pool->uptime_seconds).text,
           pool->degraded ? ", degraded" : "", pool->draining ? ", draining" : "");
    printf("you          %s%s\n", pool->user, pool->admin ? " (admin)" : "");
    printf("back end     %s, %zu worker%s%s%s\n", pool->backend, pool->workers,
           plural_ending(pool->workers), *pool->backend_reason ? ": " : "", pool->backend_reason);
    printf("bulk data    through %s memory\n", pool->bulk_path);
    printf("connections  %" PRIu64 "\n", pool->connections);
    printf("jobs         %" PRIu64 " active, %" PRIu64 " done, %" PRIu64 " failed\n",
           pool->jobs_active, pool->jobs_done, pool->jobs_failed);
    printf("compiles     %" PRIu64 "\n", pool->compiles);
    if (pool->restarts)
        printf("restarts     %" PRIu64 "\n", pool->restarts);
    if (reports_room(pool))
        printf("free memory  %s\n", size_text(pool->free_memory_bytes).text);
    if (pool->total_disk_bytes)
        printf("free disk    %s of %s\n", size_text(pool->free_disk_bytes).text,
               size_text(pool->total_disk_bytes).text);
}

static gpuq_status print_absent_hosts(const gpuq_pool *pool, gpuq_error *err)
{
    putchar('\n');
    struct printed_table table = {.columns = 3};
    table_headings(&table, (const char *[]){"absent host", "workers", "reason"});
    for (size_t i = 0; i < pool->absent_host_count; i++) {
        table_cell(&table, "%s", pool->absent_hosts[i]->host);
        table_cell(&table, "%zu", pool->absent_hosts[i]->workers);
        table_cell(&table, "%s", pool->absent_hosts[i]->reason);
    }
    return table_print(&table, err);
}

static gpuq_status print_usage(const gpuq_pool *pool, gpuq_error *err)
{
    putchar('\n');
    struct printed_table table = {.columns = 8};
    table_headings(&table, (const char *[]){"user", "device time", "arrays", "memory", "on head",
                                            "active", "done", "failed"});
    for (size_t i = 0; i < pool->usage_count; i++) {
        const gpuq_usage *usage = pool->usage[i];
        table_cell(&table, "%s", usage->user);
        table_cell(&table, "%s", duration_text(usage->device_seconds).text);
        table_cell(&table, "%" PRIu64, usage->arrays);
        table_bytes(&table, usage->memory_bytes);
        table_bytes(&table, usage->head_memory_bytes);
        table_cell(&table, "%" PRIu64, usage->jobs_active);
        table_cell(&table, "%" PRIu64, usage->jobs_done);
        table_cell(&table, "%" PRIu64, usage->jobs_failed);
    }
    return table_print(&table, err);
}

static gpuq_status print_ranks(const gpuq_pool *pool, gpuq_error *err)
{
    putchar('\n');
    struct printed_table table = {.columns = 5};
    table_headings(&table, (const char *[]){"rank", "role", "host", "pid", "device"});
    for (size_t i = 0; i < pool->rank_count; i++) {
        const gpuq_rank *rank = pool->ranks[i];
        const char *head = rank->computes ? "head, worker" : "head";
        table_cell(&table, "%" PRIu32, rank->rank);
        table_cell(&table, "%s", rank->rank ? "worker" : head);
        table_cell(&table, "%s", rank->host);
        table_cell(&table, "%" PRIu32, rank->pid);
        table_cell(&table, "%s", rank->device);
    }
    return table_print(&table, err);
}

static gpuq_status print(const gpuq_pool *pool, gpuq_error *err)
{
    print_summary(pool);
    if (pool->absent_host_count)
        TRY(print_absent_hosts(pool, err));
    TRY(print_ranks(pool, err));
    return pool->usage_count ? print_usage(pool, err) : GPUQ_OK;
}

static gpuq_status run(struct cli *cli, gpuq_error *err)
{
    TRY(cli_connect(cli, err));
    gpuq_pool *pool;
    TRY(gpuq_pool_status(cli->client, &pool, err));
    gpuq_status status = GPUQ_OK;
    if (cli->json)
        status_put_json(pool);
    else
        status = print(pool, err);
    gpuq_free(pool);
    return status;
}

const struct cli_command command_status = {
    .name = "status",
    .arguments = "",
    .summary = "show the daemon, its ranks and what you have used",
    .description =
        "Shows which daemon answers, who you are to it, its back end, its counts of "
        "jobs, its free memory and disk, each rank's host and process, and any host that is left "
        "out of a degraded pool. Then it shows your device time, memory and jobs; to an admin, "
        "every user's. It answers at once, however busy the workers are.",
    .examples = "gpuq status\ngpuq status --json",
    .options = TAKES_DAEMON,
    .run = run,
};

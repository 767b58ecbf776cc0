#include "client/cli/status.h"

#include "client/cli/answer.h"
#include "client/cli/json.h"
#include "client/cli/table.h"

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

void status_put_json(const gpuq_pool *pool)
{
    json_open_object(NULL);
    json_put_string("status", pool->draining ? "draining" : "ready");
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
    json_close_object();
}

static gpuq_status print(const gpuq_pool *pool, gpuq_error *err)
{
    printf("daemon       gpuqd %s at %s%s, up %s%s\n", pool->version, pool->address,
           pool->tls ? " (TLS)" : "", duration_text(pool->uptime_seconds).text,
           pool->draining ? ", draining" : "");
    printf("you          %s%s\n", pool->user, pool->admin ? " (admin)" : "");
    printf("back end     %s, %zu worker%s%s%s\n", pool->backend, pool->workers,
           plural_ending(pool->workers), *pool->backend_reason ? ": " : "", pool->backend_reason);
    printf("bulk data    through %s memory\n", pool->bulk_path);
    printf("connections  %" PRIu64 "\n", pool->connections);
    printf("jobs         %" PRIu64 " active, %" PRIu64 " done, %" PRIu64 " failed\n",
           pool->jobs_active, pool->jobs_done, pool->jobs_failed);
    printf("compiles     %" PRIu64 "\n\n", pool->compiles);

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
    .summary = "show the daemon, its back end and its ranks",
    .description = "Shows which daemon answers, who you are to it, its back end, its counts of "
                   "jobs, and each rank's host and process. It answers at once, however busy the "
                   "workers are.",
    .examples = "gpuq status\ngpuq status --json",
    .options = TAKES_DAEMON,
    .run = run,
};

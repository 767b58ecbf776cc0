#include "daemon/server/metrics.h"

#include "daemon/server/usage.h"
#include "daemon/store/store.h"
#include "proto/common/clock.h"
#include "proto/common/status_name.h"
#include "proto/common/utf8.h"

#include <inttypes.h>
#include <stdio.h>

#define FIRST_BUCKET_NS (100 * NS_PER_US)
#define OTHER_USERS "(others)" /* which is no user's name */

enum {
    MAX_NAMED_USERS = 500 /* the first to be seen, so that a series never changes its meaning */
};

void metrics_count_job(struct metrics *metrics, gpuq_status status, uint64_t elapsed_ns)
{
    metrics->jobs_ended++;
    metrics->jobs_by_outcome[status]++;
    metrics->job_seconds += (double)elapsed_ns / 1e9;
    uint64_t bound_ns = FIRST_BUCKET_NS;
    for (size_t i = 0; i < METRICS_TIME_BUCKETS; i++, bound_ns *= 10)
        metrics->jobs_within[i] += elapsed_ns <= bound_ns;
}

static void introduce(struct text *out, const char *name, const char *type, const char *help)
{
    text_printf(out, "# HELP gpuq_%s %s\n# TYPE gpuq_%s %s\n", name, help, name, type);
}

static void format_jobs(const struct metrics *metrics, struct text *out)
{
    introduce(out, "jobs_total", "counter", "Jobs that have ended.");
    for (int status = 0; status < METRICS_OUTCOMES; status++)
        text_printf(out, "gpuq_jobs_total{outcome=\"%s\"} %" PRIu64 "\n",
                    status_name((gpuq_status)status), metrics->jobs_by_outcome[status]);

    introduce(out, "job_seconds", "histogram", "From receiving a job to its last reply.");
    uint64_t bound_ns = FIRST_BUCKET_NS;
    for (size_t i = 0; i < METRICS_TIME_BUCKETS; i++, bound_ns *= 10)
        text_printf(out, "gpuq_job_seconds_bucket{le=\"%g\"} %" PRIu64 "\n", (double)bound_ns / 1e9,
                    metrics->jobs_within[i]);
    text_printf(out, "gpuq_job_seconds_bucket{le=\"+Inf\"} %" PRIu64 "\n", metrics->jobs_ended);
    text_printf(out, "gpuq_job_seconds_sum %.9f\n", metrics->job_seconds);
    text_printf(out, "gpuq_job_seconds_count %" PRIu64 "\n", metrics->jobs_ended);
}

static void add_sample(struct text *out, const char *name, const char *label, const char *subject,
                       double value)
{
    char mended[sizeof((struct absent_host){0}).name];
    (void)snprintf(mended, sizeof mended, "%s", subject);
    text_printf(out, "gpuq_%s{%s=\"", name, label);
    for (const char *c = utf8_mend(mended); *c; c++) {
        if (*c == '\\' || *c == '"' || *c == '\n')
            text_add(out, "\\");
        text_append(out, *c == '\n' ? "n" : c, 1);
    }
    text_printf(out, "\"} %.15g\n", value);
}

static void format_absent_hosts(const struct site *site, struct text *out)
{
    introduce(out, "absent_workers", "gauge", "Workers that are left out of the pool.");
    for (size_t i = 0; i < site->absent_count; i++)
        add_sample(out, "absent_workers", "host", site->absent[i].name, site->absent[i].workers);
}

struct user_metric {
    const char *name, *type, *help;
    double value;
};

/* The name is NULL past the last. */
static struct user_metric user_metric(const struct user *user, size_t index)
{
    const struct user_metric metrics[] = {
        {"user_device_seconds_total", "counter", "Time of kernels, summed over the workers.",
         (double)user->device_ns / 1e9},
        {"user_memory_bytes", "gauge", "Of arrays, over all workers.", (double)user->array_bytes},
        {"user_arrays", "gauge", "Arrays that the user has.", (double)user->arrays},
        {"user_head_memory_bytes", "gauge", "Of requests, tables, results and unread replies.",
         (double)usage_head_bytes(user)},
        {"user_connections", "gauge", "Clients that are admitted.", (double)user->connections},
        {"user_jobs_active", "gauge", "Jobs that are queued or running.", (double)user->jobs},
        {"user_jobs_total", "counter", "Jobs that have ended.",
         (double)(user->jobs_done + user->jobs_failed)},
        {"user_jobs_failed_total", "counter", "Those of them that failed.",
         (double)user->jobs_failed},
        {0},
    };
    return metrics[index];
}

static void format_users(struct server *server, struct text *out)
{
    usage_refresh(server);
    struct user_metric metric;
    for (size_t i = 0; server->users && (metric = user_metric(server->users, i)).name; i++) {
        introduce(out, metric.name, metric.type, metric.help);
        size_t count = 0;
        double others = 0;
        for (const struct user *user = server->users; user; user = user->hh.next) {
            if (++count <= MAX_NAMED_USERS)
                add_sample(out, metric.name, "user", user->name, user_metric(user, i).value);
            else
                others += user_metric(user, i).value;
        }
        if (count > MAX_NAMED_USERS)
            add_sample(out, metric.name, "user", OTHER_USERS, others);
    }
}

static void format_disk(struct disk_space disk, struct text *out)
{
    if (!disk.total_bytes)
        return;
    introduce(out, "free_disk_bytes", "gauge", "Where arrays are stored.");
    text_printf(out, "gpuq_free_disk_bytes %" PRIu64 "\n", disk.free_bytes);
    introduce(out, "total_disk_bytes", "gauge", "The size of that disk.");
    text_printf(out, "gpuq_total_disk_bytes %" PRIu64 "\n", disk.total_bytes);
}

void metrics_format(struct server *server, struct text *out)
{
    const struct pool_info *pool = engine_pool(server->engine);
    const struct metrics *metrics = &server->metrics;
    struct kernel_counts kernels = engine_kernel_counts(server->engine);
    uint64_t heard_ns = engine_heard_ns(server->engine), now_ns = clock_now_ns();
    const struct {
        const char *name, *type, *help;
        double value;
    } rows[] = {
        {"ready", "gauge", "1 while the daemon takes jobs.", server->phase == PHASE_SERVING},
        {"uptime_seconds", "gauge", "Since the daemon started.",
         (double)(now_ns - server->started_ns) / 1e9},
        {"workers", "gauge", "Ranks that compute.", pool->workers},
        {"degraded", "gauge", "1 while hosts are left out of the pool.",
         server->site->absent_count > 0},
        {"restarts_total", "counter", "Times that the supervisor has started the ranks again.",
         (double)server->site->restarts},
        {"free_memory_bytes", "gauge", "Of all workers together.",
         (double)engine_free_bytes(server->engine)},
        {"head_memory_bytes", "gauge", "What counts towards limits.head_memory.",
         (double)server->head_bytes},
        {"silence_seconds", "gauge", "Since every rank last answered.",
         (double)(now_ns - heard_ns) / 1e9},
        {"connections", "gauge", "Clients that are admitted.", (double)server->members.count},
        {"jobs_active", "gauge", "Jobs that are queued or running.", (double)server->call_count},
        {"compiles_total", "counter", "Runs of a compiler.",
         (double)engine_compiles(server->engine)},
        {"compiles_pending", "gauge", "Compiles that run or wait.", kernels.pending_compiles},
        {"requests_refused_total", "counter", "Requests that were refused on the spot.",
         (double)metrics->requests_refused},
        {"connections_refused_total", "counter", "Connections that were closed with a failure.",
         (double)metrics->connections_refused},
    };
    introduce(out, "info", "gauge", "The daemon's version and back end.");
    text_printf(out, "gpuq_info{version=\"%s\",backend=\"%s\"} 1\n", GPUQ_VERSION_STRING,
                backend_kind_name(pool->backend));
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        introduce(out, rows[i].name, rows[i].type, rows[i].help);
        text_printf(out, "gpuq_%s %.15g\n", rows[i].name, rows[i].value);
    }
    introduce(out, "launches_total", "counter", "Steps of kernels that evaluate a formula.");
    add_sample(out, "launches_total", "form", "interpreted", (double)kernels.interpreted_launches);
    add_sample(out, "launches_total", "form", "compiled", (double)kernels.compiled_launches);
    format_disk(store_disk_space(server->store), out);
    format_absent_hosts(server->site, out);
    format_jobs(metrics, out);
    if (server->site->settings->config.metrics_by_user)
        format_users(server, out);
}

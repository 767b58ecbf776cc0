#include "daemon/server/metrics.h"

#include "daemon/server/state.h"
#include "proto/common/clock.h"
#include "proto/common/status_name.h"

#include <inttypes.h>

#define FIRST_BUCKET_NS (100 * NS_PER_US)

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

void metrics_format(const struct server *server, struct text *out)
{
    const struct pool_info *pool = engine_pool(server->engine);
    const struct metrics *metrics = &server->metrics;
    uint64_t heard_ns = engine_heard_ns(server->engine), now_ns = clock_now_ns();
    const struct {
        const char *name, *type, *help;
        double value;
    } rows[] = {
        {"ready", "gauge", "1 while the daemon takes jobs.", server->phase == PHASE_SERVING},
        {"uptime_seconds", "gauge", "Since the daemon started.",
         (double)(now_ns - server->started_ns) / 1e9},
        {"workers", "gauge", "Ranks that compute.", pool->workers},
        {"silence_seconds", "gauge", "Since every rank last answered.",
         (double)(now_ns - heard_ns) / 1e9},
        {"connections", "gauge", "Clients that are admitted.", (double)server->members.count},
        {"jobs_active", "gauge", "Jobs that are queued or running.", (double)server->call_count},
        {"compiles_total", "counter", "Runs of a compiler.",
         (double)engine_compiles(server->engine)},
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
    format_jobs(metrics, out);
}

/* `jobs` and `cancel`. */
#include "client/cli/answer.h"
#include "client/cli/json.h"
#include "client/cli/table.h"
#include "client/cli/values.h"

#include <inttypes.h>
#include <math.h>

static const char *state_of(const gpuq_job_info *job)
{
    return job->started ? "running" : "queued";
}

static void put_json(const gpuq_job_list *list)
{
    json_open_object(NULL);
    json_open_list("jobs");
    for (size_t i = 0; i < list->count; i++) {
        const gpuq_job_info *job = list->jobs[i];
        json_open_object(NULL);
        json_put_unsigned("id", job->id);
        json_put_string("user", job->user);
        json_put_string("kind", job->kind);
        json_put_string("state", state_of(job));
        json_put_double("age_seconds", job->age_seconds);
        if (job->fraction >= 0)
            json_put_double("fraction", job->fraction);
        else
            json_put_null("fraction");
        json_put_string("summary", job->summary);
        json_close_object();
    }
    json_close_list();
    json_close_object();
}

static gpuq_status print(const gpuq_job_list *list, gpuq_error *err)
{
    struct printed_table table = {.columns = 7};
    table_headings(&table,
                   (const char *[]){"id", "user", "kind", "state", "age", "done", "request"});
    for (size_t i = 0; i < list->count; i++) {
        const gpuq_job_info *job = list->jobs[i];
        table_cell(&table, "%" PRIu64, job->id);
        table_cell(&table, "%s", job->user);
        table_cell(&table, "%s", job->kind);
        table_cell(&table, "%s", state_of(job));
        table_cell(&table, "%s", duration_text(job->age_seconds).text);
        if (job->fraction >= 0)
            table_cell(&table, "%.0f%%", floor(100 * job->fraction));
        else
            table_cell(&table, "-");
        table_cell(&table, "%s", job->summary);
    }
    return table_print(&table, err);
}

static gpuq_status run_jobs(struct cli *cli, gpuq_error *err)
{
    TRY(cli_connect(cli, err));
    gpuq_job_list *list;
    TRY(gpuq_list_jobs(cli->client, &list, err));
    gpuq_status status = GPUQ_OK;
    if (cli->json)
        put_json(list);
    else if (list->count)
        status = print(list, err);
    else
        cli_note(cli, "no jobs");
    gpuq_free(list);
    return status;
}

static gpuq_status run_cancel(struct cli *cli, gpuq_error *err)
{
    uint64_t id;
    TRY(parse_count(cli->arguments[0], "the job's id", &id, err));
    TRY(cli_connect(cli, err));
    TRY(gpuq_cancel(cli->client, id, err));
    if (cli->json) {
        json_open_object(NULL);
        json_put_string("status", "ok");
        json_put_unsigned("id", id);
        json_close_object();
    }
    return GPUQ_OK;
}

const struct cli_command command_jobs = {
    .name = "jobs",
    .arguments = "",
    .summary = "list the jobs that are running or queued",
    .description =
        "Lists the jobs of all users. Only its owner and admins see what a job computes.",
    .examples = "gpuq jobs\ngpuq jobs --json",
    .options = TAKES_DAEMON,
    .run = run_jobs,
};

const struct cli_command command_cancel = {
    .name = "cancel",
    .arguments = "ID",
    .summary = "end a job",
    .description =
        "Ends the job with this id from `gpuq jobs`; the command that waits for it exits "
        "with code 5. Only its owner or an admin may do so. Ctrl-C does the same for "
        "your own command.",
    .examples = "gpuq cancel 42",
    .options = TAKES_RUNNING_DAEMON,
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run_cancel,
};

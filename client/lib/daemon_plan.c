#include "client/lib/daemon_plan.h"

#include "client/lib/client.h"
#include "client/lib/options.h"

enum {
    DEFAULT_START_MS = 300000 /* stored arrays are read back first */
};

gpuq_status daemon_plan_read(const gpuq_daemon_options *given, struct daemon_plan *out,
                             gpuq_error *err)
{
    const gpuq_daemon_options *options = &out->options;
    TRY(options_read(&out->options, sizeof out->options, given, err));
    out->deadline_ns =
        ms_after(clock_now_ns(), options->timeout_ms ? options->timeout_ms : DEFAULT_START_MS);
    return process_find(options->program ? options->program : "gpuqd", &out->program, err);
}

void daemon_plan_add_launcher(const char *mpirun, const char *ranks, struct process_launch *launch)
{
    launch->words[launch->word_count++] = mpirun;
    launch->words[launch->word_count++] = "--allow-run-as-root";
    launch->words[launch->word_count++] = "--oversubscribe";
    launch_option(launch, "--bind-to", "none");
    launch_option(launch, "-np", ranks);
}

void daemon_plan_add_words(const struct daemon_plan *plan, struct process_launch *launch)
{
    launch->words[launch->word_count++] = plan->program;
    launch_option(launch, "--config", plan->options.config_file);
    launch_option(launch, "--backend", plan->options.backend);
}

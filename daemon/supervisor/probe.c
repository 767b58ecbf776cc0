#include "daemon/supervisor/probe.h"

#include "daemon/backend/backend.h"
#include "daemon/backend/gpus.h"
#include "daemon/server/settings.h"
#include "proto/common/clock.h"
#include "proto/common/file_io.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define GREETING "gpuqd probe: version "
#define COUNT "gpuqd probe: GPUs "
#define FAILURE "gpuqd probe: failure "

/* A launch waits SLOWER times as long as a host last took, within these limits. One that answers
 * later has not failed: it is taken in when the pool is idle. */
struct probe_patience {
    uint64_t least_ns, unknown_ns, most_ns;
};

static const struct probe_patience for_greeting = {1500 * NS_PER_MS, 5 * NS_PER_S, 15 * NS_PER_S};
static const struct probe_patience for_answer = {5 * NS_PER_S, 30 * NS_PER_S, 60 * NS_PER_S};

#define FIRST_PAUSE_NS NS_PER_S
#define LONGEST_PAUSE_NS (15 * NS_PER_S)

enum {
    SLOWER = 3
};

bool probe_answer(const struct arguments *arguments)
{
    printf(GREETING "%s\n", GPUQ_VERSION_STRING);
    if (fflush(stdout) != 0)
        return false;
    struct settings settings;
    gpuq_error err;
    unsigned gpus = 0;
    gpuq_status status = settings_load(arguments, false, &settings, &err);
    if (status == GPUQ_OK && settings.config.backend != BACKEND_CPU)
        status = gpus_count(&gpus, &err);
    settings_free(&settings);
    if (status == GPUQ_OK)
        printf(COUNT "%u\n", gpus);
    else
        printf(FAILURE "%s\n", err.message);
    return fflush(stdout) == 0;
}

static void judge(struct host_probe *probe, const char *problem)
{
    probe->is_sound = !problem;
    probe->is_awaited = false;
    (void)snprintf(probe->problem, sizeof probe->problem, "%.*s", PROBLEM_CHARS - 1,
                   problem ? problem : "");
}

static void conclude(struct host_probe *probe, const char *problem)
{
    judge(probe, problem);
    probe->has_answered = true;
}

/* mpirun may tag the lines. */
static const char *after(const char *line, const char *words)
{
    const char *at = strstr(line, words);
    return at ? at + strlen(words) : NULL;
}

static void take_line(void *context, const char *line)
{
    struct host_probe *probe = context;
    const char *rest;
    gpuq_error other;
    if (probe->has_answered)
        return;
    if ((rest = after(line, GREETING))) {
        probe->has_greeted = true;
        probe->greeting_ns = probe->now_ns - probe->began_ns + 1;
        error_describe(&other, GPUQ_OK, 0, "it has gpuqd %s, not %s", rest, GPUQ_VERSION_STRING);
        if (strcmp(rest, GPUQ_VERSION_STRING) != 0)
            conclude(probe, other.message);
    } else if ((rest = after(line, COUNT))) {
        probe->gpus = (unsigned)strtoul(rest, NULL, 10);
        probe->answer_ns = probe->now_ns - probe->began_ns + 1;
        conclude(probe, NULL);
    } else if ((rest = after(line, FAILURE))) {
        conclude(probe, rest);
    } else if (!*probe->first_words && line[strspn(line, "- ")]) {
        (void)snprintf(probe->first_words, sizeof probe->first_words, "%s", line);
    }
}

static gpuq_status start(struct host_probe *probe, const struct probe_setting *setting,
                         size_t index, gpuq_error *err)
{
    struct mpirun_command *command = &probe->command;
    mpirun_clear(command);
    if (index > 0) {
        mpirun_add_host(command, &setting->launcher->hosts[index], 1);
        TRY(mpirun_add_options(command, setting->launcher, err));
    }
    launch_word(&command->launch, setting->launcher->gpuqd);
    launch_word(&command->launch, "--probe");
    launch_option(&command->launch, "--config", setting->arguments->config);
    launch_option(&command->launch, "--backend",
                  setting->counts_gpus ? setting->arguments->backend : "cpu");
    return child_start(setting->children, &probe->child, &command->launch, err);
}

static void finish(struct host_probe *probe, const struct probe_setting *setting)
{
    (void)child_kill(&probe->child, NULL);
    child_forget(setting->children, &probe->child);
    mpirun_clear(&probe->command);
    probe->pause_ns =
        probe->pause_ns ? smaller(2 * probe->pause_ns, LONGEST_PAUSE_NS) : FIRST_PAUSE_NS;
    probe->due_ns = setting->now_ns + probe->pause_ns;
}

static void begin(struct host_probe *probe, const struct probe_setting *setting, size_t index)
{
    probe->began_ns = setting->now_ns;
    probe->has_greeted = probe->has_answered = false;
    probe->first_words[0] = '\0';
    gpuq_error err;
    if (index == 0 && !setting->counts_gpus)
        conclude(probe, NULL);
    else if (start(probe, setting, index, &err) != GPUQ_OK)
        conclude(probe, err.message);
    if (probe->has_answered)
        finish(probe, setting);
}

static uint64_t patience_ns(const struct probe_patience *patience, uint64_t last_ns)
{
    uint64_t ns = last_ns ? smaller(SLOWER * last_ns, patience->most_ns) : patience->unknown_ns;
    return ns > patience->least_ns ? ns : patience->least_ns;
}

static void follow(struct host_probe *probe, const struct probe_setting *setting, bool is_remote)
{
    child_read(&probe->child, take_line, probe);
    bool awaits_greeting = is_remote && !probe->has_greeted;
    const struct probe_patience *patience = awaits_greeting ? &for_greeting : &for_answer;
    uint64_t waited_ns = setting->now_ns - probe->began_ns;
    uint64_t last_ns = awaits_greeting ? probe->greeting_ns : probe->answer_ns;
    bool is_over = probe->child.has_exited || waited_ns > patience->most_ns;
    bool is_late = probe->is_awaited && is_remote && waited_ns > patience_ns(patience, last_ns);
    if (!probe->has_answered && (is_over || is_late)) {
        gpuq_error problem;
        error_describe(&problem, GPUQ_OK, 0, "%s%s%s",
                       probe->has_greeted ? "its count of GPUs does not come"
                                          : "it does not answer",
                       *probe->first_words ? ": " : "", probe->first_words);
        judge(probe, problem.message);
    }
    if (is_over)
        finish(probe, setting);
}

void probe_renew(struct host_probe *probe, const struct probe_setting *setting)
{
    probe->is_awaited = probe->is_sound || !*probe->problem;
    if (probe->is_awaited && probe->child.pid)
        finish(probe, setting);
    probe->due_ns = probe->pause_ns = 0;
}

void probe_advance(struct host_probe *probe, const struct probe_setting *setting, size_t index,
                   bool is_in_doubt)
{
    probe->now_ns = setting->now_ns;
    if (probe->child.pid)
        follow(probe, setting, index > 0);
    else if (probe->is_awaited || (is_in_doubt && setting->now_ns >= probe->due_ns))
        begin(probe, setting, index);
}

void probe_free(struct host_probe *probe, struct children *children)
{
    child_free(children, &probe->child);
    mpirun_clear(&probe->command);
}

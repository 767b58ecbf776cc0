#include "daemon/supervisor/probe.h"

#include "daemon/backend/backend.h"
#include "daemon/backend/gpus.h"
#include "daemon/server/settings.h"
#include "proto/common/clock.h"
#include "proto/common/file_io.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define GREETING "gpuqd probe: version "
#define COUNT "gpuqd probe: GPUs "
#define BROKEN "gpuqd probe: cannot open GPU "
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
    SLOWER = 3,
    GPU_BITS = 64
};

/* ---- On the host ---- */

static _Noreturn void try_gpu(unsigned index)
{
    struct backend *backend;
    gpuq_error err;
    bool is_open = backend_open(BACKEND_CUDA, &(struct backend_options){.local_index = index},
                                &backend, &err) == GPUQ_OK;
    if (is_open)
        backend_close(backend);
    else
        (void)dprintf(STDOUT_FILENO, BROKEN "%u: %s\n", index, err.message);
    _exit(EXIT_SUCCESS);
}

/* A process for each, since one that has started the driver can see no other MIG instance. */
static gpuq_status try_gpus(uint64_t gpus, gpuq_error *err)
{
    pid_t triers[GPU_BITS] = {0};
    for (unsigned i = 0; i < GPU_BITS; i++) {
        if ((gpus >> i & 1) && (triers[i] = fork()) == 0)
            try_gpu(i);
        if (triers[i] < 0)
            return error_errno(err, GPUQ_ERR_IO, errno, "cannot try the GPUs");
    }
    int status;
    for (unsigned i = 0; i < GPU_BITS; i++)
        if (triers[i] && waitpid(triers[i], &status, 0) == triers[i] && status != 0)
            printf(BROKEN "%u: the process that tried has crashed\n", i);
    return GPUQ_OK;
}

bool probe_answer(const struct arguments *arguments)
{
    printf(GREETING "%s\n", GPUQ_VERSION_STRING);
    if (fflush(stdout) != 0)
        return false;
    struct settings settings;
    gpuq_error err;
    unsigned gpus = 0;
    gpuq_status status = settings_load(arguments, false, &settings, &err);
    bool counts_gpus = settings.config.backend != BACKEND_CPU;
    if (status == GPUQ_OK && counts_gpus && arguments->try_gpus)
        status = try_gpus(strtoull(arguments->try_gpus, NULL, 16), &err);
    if (status == GPUQ_OK && counts_gpus)
        status = gpus_count(&gpus, &err);
    settings_free(&settings);
    if (status == GPUQ_OK)
        printf(COUNT "%u\n", gpus);
    else
        printf(FAILURE "%s\n", err.message);
    return fflush(stdout) == 0;
}

/* ---- In the supervisor ---- */

static uint64_t all_gpus(const struct host_probe *probe)
{
    return probe->gpus < GPU_BITS ? (UINT64_C(1) << probe->gpus) - 1 : UINT64_MAX;
}

uint64_t probe_usable_gpus(const struct host_probe *probe)
{
    return all_gpus(probe) & ~probe->broken_gpus;
}

unsigned probe_usable_count(const struct host_probe *probe)
{
    return probe->broken_gpus ? (unsigned)__builtin_popcountll(probe_usable_gpus(probe))
                              : probe->gpus;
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
    } else if ((rest = after(line, BROKEN))) {
        uint64_t gpu = UINT64_C(1) << strtoul(rest, NULL, 10) % GPU_BITS;
        if (!probe->failed_gpus || gpu < (probe->failed_gpus & -probe->failed_gpus))
            (void)snprintf(probe->breakage, sizeof probe->breakage, "cannot open GPU %s", rest);
        probe->failed_gpus |= gpu;
    } else if ((rest = after(line, COUNT))) {
        probe->gpus = (unsigned)strtoul(rest, NULL, 10);
        probe->suspect_gpus = probe->broken_gpus = probe->failed_gpus & all_gpus(probe);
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
    char suspects[2 * sizeof probe->suspect_gpus + 1];
    (void)snprintf(suspects, sizeof suspects, "%" PRIx64, probe->suspect_gpus);
    launch_option(&command->launch, "--try-gpus", probe->suspect_gpus ? suspects : NULL);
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
    probe->failed_gpus = 0;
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

void probe_renew_in_depth(struct host_probe *probe, const struct probe_setting *setting)
{
    probe->suspect_gpus = all_gpus(probe);
    probe->answer_ns = 0;
    probe_renew(probe, setting);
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

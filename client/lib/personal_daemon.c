/* Starting a daemon under mpirun, and stopping one. */
#include "client/lib/client.h"
#include "client/lib/daemon_plan.h"
#include "client/lib/result.h"
#include "proto/common/small_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_WORKERS = 4096,
    LOOK_AGAIN_MS = 10,
    HELLO_MS = 2000,
    STOP_MS = 600000,         /* far beyond any sensible time for draining */
    LOG_ROLL_BYTES = 16 << 20 /* a longer log is set aside at the next start */
};

struct home {
    char *directory, *contact, *log;
};

static gpuq_status prepare_home(struct home *home, gpuq_error *err)
{
    TRY(contact_home_path(NULL, &home->directory, err));
    TRY(contact_home_path(CONTACT_FILE_NAME, &home->contact, err));
    TRY(contact_home_path("gpuqd.log", &home->log, err));
    return small_file_make_directory(home->directory, err);
}

static gpuq_status connect_home(const struct home *home, gpuq_client **out)
{
    gpuq_connect_options options =
        GPUQ_CONNECT_OPTIONS(.contact_file = home->contact, .timeout_ms = HELLO_MS, .personal = 1);
    return gpuq_connect(&options, out, NULL);
}

/* A daemon that cannot count has no GPU to use, and says why itself if that matters. */
static size_t count_workers(const struct daemon_plan *plan)
{
    const gpuq_daemon_options *options = &plan->options;
    if (options->workers)
        return options->workers;
    if (options->backend && strcmp(options->backend, "cpu") == 0)
        return 1;
    struct process_launch launch = {.words = {plan->program, "--count-gpus"}, .word_count = 2};
    struct text answer = {0};
    size_t gpus = 0;
    if (process_capture(&launch, false, plan->deadline_ns, &answer, NULL) == GPUQ_OK)
        gpus = strtoul(answer.data, NULL, 10);
    text_free(&answer);
    return gpus ? gpus : 1;
}

/* The system service's address, which a copy of the example config has, does not count. */
static bool config_sets_address(const char *path)
{
    struct text config = {0};
    text_add(&config, "\n");
    bool sets = path && small_file_read(path, &config, NULL) == GPUQ_OK &&
                strstr(config.data, "\nlisten:") &&
                !strstr(config.data, "\nlisten: 127.0.0.1:7470\n");
    text_free(&config);
    return sets;
}

static gpuq_status launch_ranks(const struct daemon_plan *plan, const struct home *home, int log,
                                pid_t *out, gpuq_error *err)
{
    size_t workers = count_workers(plan);
    if (workers > MAX_WORKERS)
        return error_set(err, GPUQ_ERR_LIMIT, "a personal daemon has at most %d workers",
                         MAX_WORKERS);
    char ranks[GPUQ_NUMBER_CHARS], *mpirun;
    (void)snprintf(ranks, sizeof ranks, "%zu", workers + 1);
    TRY(process_find("mpirun", &mpirun, err));

    struct process_launch launch = {.descriptors = {-1, log, log}, .descriptor_count = 3};
    daemon_plan_add_launcher(mpirun, ranks, &launch);
    daemon_plan_add_words(plan, &launch);
    launch_option(&launch, "--state-dir", home->directory);
    if (!config_sets_address(plan->options.config_file))
        launch_option(&launch, "--listen", "127.0.0.1:0");
    gpuq_status status = process_start(&launch, out, err);
    free(mpirun);
    return status;
}

static gpuq_status open_log(const char *path, int *out, gpuq_error *err)
{
    struct stat old;
    char aside[PATH_MAX];
    if (stat(path, &old) == 0 && old.st_size > LOG_ROLL_BYTES &&
        snprintf(aside, sizeof aside, "%s.1", path) < PATH_MAX && rename(path, aside) != 0)
        return error_errno(err, GPUQ_ERR_IO, errno, "cannot set %s aside", path);
    *out = open(path, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    return *out >= 0 ? GPUQ_OK : error_errno(err, GPUQ_ERR_IO, errno, "cannot write %s", path);
}

static gpuq_status await_answer(const struct daemon_plan *plan, const struct home *home,
                                pid_t launcher, gpuq_client **out, gpuq_error *err)
{
    while (connect_home(home, out) != GPUQ_OK) {
        if (process_await(launcher, ms_after(clock_now_ns(), LOOK_AGAIN_MS)))
            return error_set(err, GPUQ_ERR_INTERNAL,
                             "the daemon would not start (see %s):", home->log);
        if (clock_now_ns() >= plan->deadline_ns) {
            process_end(launcher);
            return error_set(err, GPUQ_ERR_TIMEOUT, "the daemon did not start in time (see %s)",
                             home->log);
        }
    }
    return GPUQ_OK;
}

static gpuq_status start(const struct daemon_plan *plan, struct home *home, gpuq_client **out,
                         gpuq_error *err)
{
    TRY(prepare_home(home, err));
    if (connect_home(home, out) == GPUQ_OK)
        return error_set(err, GPUQ_ERR_BUSY, "a daemon is running at %s already",
                         (*out)->contact.server);
    int log;
    TRY(open_log(home->log, &log, err));
    off_t log_start = lseek(log, 0, SEEK_END);
    pid_t launcher;
    gpuq_status status = launch_ranks(plan, home, log, &launcher, err);
    if (status == GPUQ_OK)
        status = await_answer(plan, home, launcher, out, err);
    if (status != GPUQ_OK)
        process_quote_log(log, log_start, err);
    (void)close(log);
    return status;
}

gpuq_status gpuq_daemon_start(const gpuq_daemon_options *options, gpuq_client **out,
                              gpuq_error *err)
{
    struct daemon_plan plan;
    TRY(daemon_plan_read(options, &plan, err));
    struct home home = {0};
    gpuq_client *client = NULL;
    gpuq_status status = start(&plan, &home, &client, err);
    if (status == GPUQ_OK && out)
        *out = client;
    else
        gpuq_close(client);
    free(home.directory);
    free(home.contact);
    free(home.log);
    free(plan.program);
    return status;
}

/* ---- Stopping ---- */

static bool is_launcher(pid_t pid)
{
    static const char *const launchers[] = {"mpirun", "mpiexec", "orterun", "prterun"};
    char name[PROCESS_NAME_CHARS];
    pid_t parent;
    if (!process_inspect(pid, name, &parent))
        return false;
    for (size_t i = 0; i < COUNT_OF(launchers); i++) {
        if (strncmp(name, launchers[i], strlen(launchers[i])) == 0)
            return true;
    }
    return false;
}

/* The ranks on this host and their launcher; `pids` has room for one more than the ranks. */
static size_t find_processes(const gpuq_pool *pool, pid_t *pids)
{
    char host[HOST_NAME_MAX + 1] = "";
    (void)gethostname(host, sizeof host - 1);
    size_t count = 0, short_length = strcspn(host, ".");
    pid_t launcher = 0;
    for (size_t i = 0; i < pool->rank_count; i++) {
        const gpuq_rank *rank = pool->ranks[i];
        pid_t parent;
        if (strcspn(rank->host, ".") != short_length ||
            strncmp(rank->host, host, short_length) != 0 ||
            !process_is_daemon((pid_t)rank->pid, &parent))
            continue;
        pids[count++] = (pid_t)rank->pid;
        if (!launcher && is_launcher(parent))
            launcher = parent;
    }
    if (launcher)
        pids[count++] = launcher;
    return count;
}

static gpuq_status stop(gpuq_client *client, gpuq_pool *pool, gpuq_error *err)
{
    pid_t *pids = result_allocate(pool, pool->rank_count + 1, sizeof *pids);
    if (!pids)
        return error_no_memory(err, "a list of processes");
    size_t count = find_processes(pool, pids);
    gpuq_status status = job_order(client, wire_empty_request(REQUEST(SHUTDOWN)), err);
    if (status != GPUQ_OK && (status != GPUQ_ERR_UNKNOWN_OUTCOME || !count))
        return status;

    gpuq_error stopped = {GPUQ_ERR_UNREACHABLE, "it was told to stop"};
    client->reconnect_ms = GPUQ_NO_RECONNECT;
    client_lose(client, &stopped);
    uint64_t deadline_ns = ms_after(clock_now_ns(), STOP_MS);
    for (size_t i = 0; i < count; i++) {
        if (!process_await(pids[i], deadline_ns))
            return error_set(err, GPUQ_ERR_TIMEOUT, "the daemon's process %ld has not ended",
                             (long)pids[i]);
    }
    return GPUQ_OK;
}

gpuq_status gpuq_daemon_stop(gpuq_client *client, gpuq_error *err)
{
    gpuq_pool *pool;
    TRY(gpuq_pool_status(client, &pool, err));
    gpuq_status status = stop(client, pool, err);
    gpuq_free(pool);
    return status;
}

/* Starting a daemon under its supervisor, and stopping one. */
#include "client/lib/client.h"
#include "client/lib/daemon_plan.h"
#include "client/lib/result.h"
#include "proto/common/small_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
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

/* ---- Finding its supervisor ---- */

/* Of a command line's words, which each end in a NUL. */
static const char *word_after(const struct text *words, const char *word)
{
    for (const char *at = words->data, *end = at + words->size; at < end; at += strlen(at) + 1)
        if (strcmp(at, word) == 0)
            return at + strlen(at) + (at + strlen(at) < end);
    return NULL;
}

static bool is_supervisor(const struct process_info *process, const char *state_dir)
{
    if (!strstr(process->name, "gpuqd"))
        return false;
    char path[PROCESS_NAME_CHARS];
    (void)snprintf(path, sizeof path, "/proc/%ld/cmdline", (long)process->pid);
    struct text words = {0};
    bool is_one =
        small_file_read(path, &words, NULL) == GPUQ_OK && word_after(&words, "--supervise");
    const char *its_dir = is_one && state_dir ? word_after(&words, "--state-dir") : NULL;
    struct stat its, ours, owner;
    if (is_one && state_dir)
        is_one = its_dir && *its_dir == '/' && stat(its_dir, &its) == 0 &&
                 stat(state_dir, &ours) == 0 && its.st_dev == ours.st_dev &&
                 its.st_ino == ours.st_ino && stat(path, &owner) == 0 && owner.st_uid == geteuid();
    text_free(&words);
    return is_one;
}

struct supervisor_search {
    const char *state_dir;
    pid_t found;
};

static void consider(const struct process_info *process, void *context)
{
    struct supervisor_search *search = context;
    if (is_supervisor(process, search->state_dir))
        search->found = process->pid;
}

/* It needs no contact file and no head. 0 if there is none on this host. */
static pid_t find_supervisor(const char *state_dir)
{
    struct supervisor_search search = {state_dir, 0};
    process_for_each(consider, &search);
    return search.found;
}

/* ---- Starting ---- */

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

static gpuq_status launch_supervisor(const struct daemon_plan *plan, const struct home *home,
                                     int log, pid_t *out, gpuq_error *err)
{
    if (plan->options.workers > MAX_WORKERS)
        return error_set(err, GPUQ_ERR_LIMIT, "a personal daemon has at most %d workers",
                         MAX_WORKERS);
    char workers[GPUQ_NUMBER_CHARS], directory[PATH_MAX], *mpirun;
    (void)snprintf(workers, sizeof workers, "%zu", (size_t)plan->options.workers);
    if (!realpath(home->directory, directory))
        return error_errno(err, GPUQ_ERR_IO, errno, "cannot use %s", home->directory);
    TRY(process_find("mpirun", &mpirun, err));

    struct process_launch launch = {.descriptors = {-1, log, log}, .descriptor_count = 3};
    daemon_plan_add_words(plan, &launch);
    launch_word(&launch, "--supervise");
    launch_word(&launch, "--personal");
    launch_option(&launch, "--mpirun", mpirun);
    launch_option(&launch, "--workers", plan->options.workers ? workers : NULL);
    launch_option(&launch, "--state-dir", directory);
    if (!config_sets_address(plan->options.config_file))
        launch_option(&launch, "--listen", "127.0.0.1:0");
    launch_option(&launch, "--", "--allow-run-as-root");
    gpuq_status status = process_start(&launch, out, err);
    free(mpirun);
    return status;
}

static bool is_for_lack_of_space(int cause)
{
    return cause == ENOSPC || cause == EDQUOT;
}

static gpuq_status open_log(const char *path, int *out, gpuq_error *err)
{
    struct stat old;
    char aside[PATH_MAX];
    if (stat(path, &old) == 0 && old.st_size > LOG_ROLL_BYTES &&
        snprintf(aside, sizeof aside, "%s.1", path) < PATH_MAX && rename(path, aside) != 0 &&
        !is_for_lack_of_space(errno))
        return error_errno(err, GPUQ_ERR_IO, errno, "cannot set %s aside", path);
    *out = open(path, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (*out < 0 && is_for_lack_of_space(errno))
        return daemon_open_memory_log(out, err);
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
    if (access(home->contact, F_OK) == 0 && find_supervisor(home->directory))
        return error_set(err, GPUQ_ERR_BUSY,
                         "a daemon is running already, but does not answer (see %s)", home->log);
    int log;
    TRY(open_log(home->log, &log, err));
    off_t log_start = lseek(log, 0, fcntl(log, F_GETFL) & O_APPEND ? SEEK_END : SEEK_CUR);
    pid_t launcher;
    gpuq_status status = launch_supervisor(plan, home, log, &launcher, err);
    if (status == GPUQ_OK)
        status = await_answer(plan, home, launcher, out, err);
    if (status != GPUQ_OK)
        daemon_quote_log(log, log_start, err);
    struct statvfs disk;
    if (status != GPUQ_OK && err && fstatvfs(log, &disk) == 0 && disk.f_blocks && !disk.f_bavail)
        error_describe(err, status, 0, "%s\nThe log's disk is full; `gpuq doctor` needs none.",
                       err->message);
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
    daemon_plan_free(&plan);
    return status;
}

/* ---- Stopping ---- */

static bool is_launcher(const struct process_info *process)
{
    static const char *const launchers[] = {"mpirun", "mpiexec", "orterun", "prterun", "prte"};
    for (size_t i = 0; i < COUNT_OF(launchers); i++) {
        if (strncmp(process->name, launchers[i], strlen(launchers[i])) == 0)
            return true;
    }
    return false;
}

/* The ranks on this host, their launcher and its supervisor; `pids` has room for them. */
static size_t find_processes(const gpuq_pool *pool, pid_t *pids)
{
    char host[HOST_NAME_MAX + 1] = "";
    (void)gethostname(host, sizeof host - 1);
    size_t count = 0, short_length = strcspn(host, ".");
    pid_t parent = 0;
    for (size_t i = 0; i < pool->rank_count; i++) {
        const gpuq_rank *rank = pool->ranks[i];
        if (strcspn(rank->host, ".") == short_length &&
            strncmp(rank->host, host, short_length) == 0 &&
            process_is_daemon((pid_t)rank->pid, &parent))
            pids[count++] = (pid_t)rank->pid;
    }
    struct process_info above;
    if (!process_inspect(parent, &above) || !is_launcher(&above))
        return count;
    pids[count++] = parent;
    /* The launcher is the leader of its session, or a script that runs it is. */
    if (process_inspect(above.session, &above) && process_inspect(above.parent, &above) &&
        is_supervisor(&above, NULL))
        pids[count++] = above.pid;
    return count;
}

static gpuq_status await_all(const pid_t *pids, size_t count, gpuq_error *err)
{
    uint64_t deadline_ns = ms_after(clock_now_ns(), STOP_MS);
    for (size_t i = 0; i < count; i++) {
        if (!process_await(pids[i], deadline_ns))
            return error_set(err, GPUQ_ERR_TIMEOUT, "the daemon's process %ld has not ended",
                             (long)pids[i]);
    }
    return GPUQ_OK;
}

static gpuq_status stop(gpuq_client *client, gpuq_pool *pool, gpuq_error *err)
{
    pid_t *pids = result_allocate(pool, pool->rank_count + 2, sizeof *pids);
    if (!pids)
        return error_no_memory(err, "a list of processes");
    size_t count = find_processes(pool, pids);
    gpuq_status status = job_order(client, wire_empty_request(REQUEST(SHUTDOWN)), err);
    if (status != GPUQ_OK && (status != GPUQ_ERR_UNKNOWN_OUTCOME || !count))
        return status;
    /* The head may have died with the request, and its supervisor would then start another. */
    struct process_info last;
    if (status != GPUQ_OK && process_inspect(pids[count - 1], &last) &&
        is_supervisor(&last, NULL) && kill(last.pid, SIGUSR1) != 0)
        return status;

    gpuq_error stopped = {GPUQ_ERR_UNREACHABLE, "it was told to stop"};
    client->reconnect_ms = GPUQ_NO_RECONNECT;
    client_lose(client, &stopped);
    return await_all(pids, count, err);
}

static gpuq_status stop_by_signal(gpuq_error *err)
{
    char *directory;
    TRY(contact_home_path(NULL, &directory, err));
    pid_t supervisor = find_supervisor(directory);
    gpuq_status status = GPUQ_OK;
    if (!supervisor || kill(supervisor, SIGUSR1) != 0)
        status = error_set(err, GPUQ_ERR_UNREACHABLE, "no daemon of %s is running on this host",
                           directory);
    free(directory);
    return status == GPUQ_OK ? await_all(&supervisor, 1, err) : status;
}

gpuq_status gpuq_daemon_stop(gpuq_client *client, gpuq_error *err)
{
    if (!client)
        return stop_by_signal(err);
    gpuq_pool *pool;
    TRY(gpuq_pool_status(client, &pool, err));
    gpuq_status status = stop(client, pool, err);
    gpuq_free(pool);
    return status;
}

#include "proto/common/process.h"

#include "proto/common/clock.h"
#include "proto/common/small_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define LOOK_AGAIN_NS (2 * NS_PER_MS)
#define TERM_GRACE_NS (5 * NS_PER_S)

enum {
    STAT_PARENT = 1,
    STAT_SESSION = 3,
    STAT_THREADS = 17
};

static char *executable_in(const char *directory, size_t length, const char *name)
{
    char path[PATH_MAX];
    struct stat file;
    int size =
        snprintf(path, sizeof path, "%.*s%s%s", (int)length, directory, length ? "/" : "", name);
    if (size < 0 || (size_t)size >= sizeof path || access(path, X_OK) != 0 ||
        stat(path, &file) != 0 || !S_ISREG(file.st_mode))
        return NULL;
    /* Links stay as they are: Open MPI's programs go by the name they were called by. */
    return path[0] == '/' ? strdup(path) : realpath(path, NULL);
}

gpuq_status process_find(const char *name, char **out, gpuq_error *err)
{
    if (strchr(name, '/')) {
        *out = executable_in("", 0, name);
        return *out ? GPUQ_OK : error_set(err, GPUQ_ERR_IO, "%s is not a program", name);
    }
    char self[PATH_MAX] = "";
    const char *slash =
        readlink("/proc/self/exe", self, sizeof self - 1) > 0 ? strrchr(self, '/') : NULL;
    *out = slash ? executable_in(self, (size_t)(slash - self), name) : NULL;
    for (const char *rest = getenv("PATH"); !*out && rest && *rest;) {
        size_t length = strcspn(rest, ":");
        *out = length ? executable_in(rest, length, name) : NULL;
        rest += length + (rest[length] == ':');
    }
    return *out
               ? GPUQ_OK
               : error_set(err, GPUQ_ERR_IO, "cannot find %s beside this program or on PATH", name);
}

void launch_word(struct process_launch *launch, const char *word)
{
    if (launch->word_count < PROCESS_MAX_WORDS)
        launch->words[launch->word_count++] = word;
}

void launch_option(struct process_launch *launch, const char *option, const char *value)
{
    if (!value)
        return;
    launch_word(launch, option);
    launch_word(launch, value);
}

/* Copies go above the numbers that the child is to have, so that no dup2 overwrites a source. */
static int arrange_descriptors(const struct process_launch *launch, int *copies,
                               posix_spawn_file_actions_t *actions)
{
    int failure = 0;
    for (int fd = 0; fd < launch->descriptor_count && !failure; fd++) {
        if (launch->descriptors[fd] < 0) {
            failure = posix_spawn_file_actions_addopen(actions, fd, "/dev/null", O_RDWR, 0);
            continue;
        }
        copies[fd] = fcntl(launch->descriptors[fd], F_DUPFD_CLOEXEC, PROCESS_MAX_DESCRIPTORS);
        failure =
            copies[fd] < 0 ? errno : posix_spawn_file_actions_adddup2(actions, copies[fd], fd);
    }
#if __GLIBC_PREREQ(2, 34)
    if (!failure)
        failure = posix_spawn_file_actions_addclosefrom_np(actions, launch->descriptor_count);
#endif
    return failure;
}

static int spawn_detached(const struct process_launch *launch,
                          const posix_spawn_file_actions_t *actions, pid_t *out)
{
    posix_spawnattr_t attributes;
    int failure = posix_spawnattr_init(&attributes);
    if (failure)
        return failure;
    sigset_t none, all;
    (void)sigemptyset(&none);
    (void)sigfillset(&all);
    (void)posix_spawnattr_setsigmask(&attributes, &none);
    (void)posix_spawnattr_setsigdefault(&attributes, &all);
    (void)posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK |
                                                    POSIX_SPAWN_SETSIGDEF);
    failure = posix_spawn(out, launch->words[0], actions, &attributes, (char *const *)launch->words,
                          launch->environment ? launch->environment : environ);
    (void)posix_spawnattr_destroy(&attributes);
    return failure;
}

gpuq_status process_start(const struct process_launch *launch, pid_t *out, gpuq_error *err)
{
    if (launch->word_count == PROCESS_MAX_WORDS)
        return error_set(err, GPUQ_ERR_INVALID, "%s would have more than %d arguments",
                         launch->words[0], PROCESS_MAX_WORDS - 2);
    posix_spawn_file_actions_t actions;
    if (posix_spawn_file_actions_init(&actions) != 0)
        return error_no_memory(err, "a process");
    int copies[PROCESS_MAX_DESCRIPTORS] = {0};
    int failure = arrange_descriptors(launch, copies, &actions);
    if (!failure)
        failure = spawn_detached(launch, &actions, out);
    for (size_t i = 0; i < COUNT_OF(copies); i++) {
        if (copies[i] > 0)
            (void)close(copies[i]);
    }
    (void)posix_spawn_file_actions_destroy(&actions);
    return failure ? error_errno(err, GPUQ_ERR_IO, failure, "cannot run %s", launch->words[0])
                   : GPUQ_OK;
}

bool process_read_to_end(int fd, uint64_t deadline_ns, struct text *out)
{
    for (uint64_t now = clock_now_ns(); now < deadline_ns; now = clock_now_ns()) {
        struct timespec left = clock_timespec(deadline_ns - now);
        if (ppoll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, &left, NULL) <= 0)
            continue;
        char piece[PIPE_BUF];
        ssize_t size = read(fd, piece, sizeof piece);
        if (size < 0 && errno != EINTR)
            return false;
        text_append(out, piece, size > 0 ? (size_t)size : 0);
        if (size == 0 || out->failed)
            return !out->failed;
    }
    return false;
}

gpuq_status process_capture(struct process_launch *launch, bool errors, uint64_t deadline_ns,
                            struct text *out, gpuq_error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_errno(err, GPUQ_ERR_IO, errno, "cannot make a pipe");
    launch->descriptors[launch->descriptor_count++] = -1;
    launch->descriptors[launch->descriptor_count++] = ends[1];
    launch->descriptors[launch->descriptor_count++] = errors ? ends[1] : -1;
    pid_t pid;
    gpuq_status status = process_start(launch, &pid, err);
    (void)close(ends[1]);
    if (status == GPUQ_OK) {
        if (!process_read_to_end(ends[0], deadline_ns, out))
            status = error_set(err, GPUQ_ERR_TIMEOUT, "%s did not end in time", launch->words[0]);
        process_end(pid);
    }
    (void)close(ends[0]);
    return status;
}

/* `fields` are those of /proc/PID/stat, from the state on. */
static long stat_field(const char *fields, int index)
{
    for (int i = 0; fields && i < index; i++)
        fields = strchr(fields + 1, ' ');
    return fields ? strtol(fields, NULL, 10) : 0;
}

bool process_inspect(pid_t pid, struct process_info *out)
{
    char path[PROCESS_NAME_CHARS];
    (void)snprintf(path, sizeof path, "/proc/%ld/stat", (long)pid);
    struct text line = {0}; /* PID (NAME) STATE PARENT ... */
    bool found = small_file_read(path, &line, NULL) == GPUQ_OK;
    const char *open = found ? strchr(line.data, '(') : NULL;
    const char *close = open ? strrchr(open, ')') : NULL;
    const char *fields = close && close[1] && close[2] ? close + 2 : NULL;
    /* A process shows as a zombie once its first thread has ended, while others may still hold its
     * files and its GPU. */
    bool runs = fields && (!strchr("ZX", *fields) || stat_field(fields, STAT_THREADS) > 1);
    if (runs) {
        *out = (struct process_info){.pid = pid,
                                     .parent = (pid_t)stat_field(fields, STAT_PARENT),
                                     .session = (pid_t)stat_field(fields, STAT_SESSION)};
        (void)snprintf(out->name, sizeof out->name, "%.*s", (int)(close - open - 1), open + 1);
    }
    text_free(&line);
    return runs;
}

void process_for_each(void (*visit)(const struct process_info *process, void *context),
                      void *context)
{
    DIR *all = opendir("/proc");
    if (!all)
        return;
    for (const struct dirent *entry; (entry = readdir(all));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        struct process_info process;
        if (pid > 0 && process_inspect(pid, &process))
            visit(&process, context);
    }
    (void)closedir(all);
}

bool process_is_daemon(pid_t pid, pid_t *parent)
{
    struct process_info process;
    if (!process_inspect(pid, &process) || !strstr(process.name, "gpuqd"))
        return false;
    if (parent)
        *parent = process.parent;
    return true;
}

bool process_await(pid_t pid, uint64_t deadline_ns)
{
    struct process_info process;
    while (process_inspect(pid, &process)) {
        if (clock_now_ns() >= deadline_ns)
            return false;
        clock_sleep_ns(LOOK_AGAIN_NS);
    }
    (void)waitpid(pid, NULL, WNOHANG);
    return true;
}

void process_end(pid_t pid)
{
    if (waitpid(pid, NULL, WNOHANG) != 0)
        return; /* gone, and its number may be another's by now */
    (void)kill(pid, SIGTERM);
    if (!process_await(pid, clock_now_ns() + TERM_GRACE_NS)) {
        (void)kill(pid, SIGKILL);
        (void)process_await(pid, clock_now_ns() + TERM_GRACE_NS);
    }
}

#include "daemon/jit/child.h"

#include "daemon/jit/files.h"
#include "proto/common/path.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MAX_OUTPUT_BYTES = 1 << 16,
    MAX_WORDS = 32,
    POLL_MS = 10,
    ENOUGH_ROOM_BYTES = 16 << 20
};

#define FOLDER_PREFIX "gpuq-cc-"

const char CHILD_SOURCE[] = "kernel.c", CHILD_IMAGE[] = "kernel.so";

/* A folder and a process group. Both go when it is closed, or when this process dies. */
struct workspace {
    char folder[PATH_MAX];
    int lock;      /* on the folder, for as long as it is in use */
    int lifeline;  /* a pipe, whose end wakes the watcher */
    pid_t watcher; /* which leads the group */
};

/* Its input ends when this process does, however that comes about. A signal on the parent's death
 * would reach the compiler's driver, but not the passes that it has started. */
static const char WATCHER[] = "trap '' HUP INT TERM; read -r _; kill -TERM 0; "
                              "command -p rm -rf \"$TMPDIR\"; kill -KILL 0";

/* The child gets none of MPI's variables, nor any that would change the code that it makes. */
static void choose_environment(const char *scratch_setting, const char *chosen[8])
{
    static const char *const kept[] = {"PATH=", "LD_LIBRARY_PATH=", "LIBRARY_PATH=", "HOME="};
    unsigned count = 0;
    chosen[count++] = "LC_ALL=C";
    chosen[count++] = scratch_setting;
    for (size_t i = 0; i < COUNT_OF(kept); i++)
        for (char **setting = environ; *setting; setting++)
            if (strncmp(*setting, kept[i], strlen(kept[i])) == 0) {
                chosen[count++] = *setting;
                break;
            }
    chosen[count] = NULL;
}

/* -1 is /dev/null. */
static int redirect(posix_spawn_file_actions_t *actions, int from, int to)
{
    return from < 0 ? posix_spawn_file_actions_addopen(actions, to, "/dev/null", O_RDWR, 0)
                    : posix_spawn_file_actions_adddup2(actions, from, to);
}

/* In the watcher's process group, or else in one of its own. */
static int spawn(const char *const *command, const struct workspace *workspace, int input,
                 int output, pid_t *child)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    int failure = posix_spawn_file_actions_init(&actions);
    if (failure)
        return failure;
    failure = posix_spawnattr_init(&attributes);
    if (!failure) {
        const char *environment[8];
        char scratch_setting[sizeof "TMPDIR=" + PATH_MAX];
        (void)snprintf(scratch_setting, sizeof scratch_setting, "TMPDIR=%s",
                       workspace ? workspace->folder : "/");
        choose_environment(scratch_setting, environment);
        sigset_t none, all;
        sigemptyset(&none);
        sigfillset(&all);
        if (redirect(&actions, input, STDIN_FILENO) || redirect(&actions, output, STDOUT_FILENO) ||
            redirect(&actions, output, STDERR_FILENO) ||
            posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1) ||
            posix_spawnattr_setpgroup(&attributes, workspace ? workspace->watcher : 0) ||
            posix_spawnattr_setsigmask(&attributes, &none) ||
            posix_spawnattr_setsigdefault(&attributes, &all) ||
            posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK |
                                                      POSIX_SPAWN_SETSIGDEF))
            failure = ENOMEM;
        else
            failure = posix_spawnp(child, command[0], &actions, &attributes, (char *const *)command,
                                   (char *const *)environment);
        posix_spawnattr_destroy(&attributes);
    }
    posix_spawn_file_actions_destroy(&actions);
    return failure;
}

/* Says whether the output ended before the compilation had to stop. */
static bool collect_output(int pipe_end, const struct compilation *compilation, struct text *output)
{
    while (!compilation_must_stop(compilation)) {
        struct pollfd readable = {.fd = pipe_end, .events = POLLIN};
        if (poll(&readable, 1, POLL_MS) <= 0)
            continue;
        char block[4096];
        ssize_t size = read(pipe_end, block, sizeof block);
        if (size == 0 || (size < 0 && errno != EINTR))
            return true;
        if (size > 0 && output->size < MAX_OUTPUT_BYTES)
            text_append(output, block, (size_t)size);
    }
    return false;
}

static gpuq_status run(const char *name, const char *const *command,
                       const struct workspace *workspace, const struct compilation *compilation,
                       struct text *output, gpuq_error *err)
{
    int pipe_ends[2];
    if (pipe2(pipe_ends, O_CLOEXEC) != 0)
        return error_errno(err, GPUQ_ERR_COMPILE, errno, "cannot run %s", name);
    pid_t child = 0;
    int failure = spawn(command, workspace, -1, pipe_ends[1], &child);
    close(pipe_ends[1]);
    bool finished = !failure && collect_output(pipe_ends[0], compilation, output);
    close(pipe_ends[0]);
    if (failure)
        return error_errno(err, GPUQ_ERR_COMPILE, failure, "cannot run %s", name);

    if (!finished)
        (void)killpg(workspace ? workspace->watcher : child, SIGKILL);
    int ending;
    while (waitpid(child, &ending, 0) < 0)
        if (errno != EINTR)
            return error_errno(err, GPUQ_ERR_COMPILE, errno, "cannot wait for %s", name);
    if (!finished)
        return error_set(err, GPUQ_ERR_LIMIT, "%s did not finish in time", name);
    if (!WIFEXITED(ending) || WEXITSTATUS(ending) != 0)
        return compilation_failure(name, output->data, err);
    return GPUQ_OK;
}

gpuq_status child_ask(const char *const *command, const struct compilation *compilation,
                      struct text *output, gpuq_error *err)
{
    return run(command[0], command, NULL, compilation, output, err);
}

/* ---- Workspaces ---- */

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static void remove_folder(const char *folder)
{
    (void)nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS); /* litter fails nothing */
}

static int open_folder(const char *folder)
{
    return open(folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
}

/* Those whose watchers were killed together with their daemons. A folder is made sticky once it is
 * locked, so one that another daemon has only just made is spared. */
static void remove_abandoned(const char *parent)
{
    char pattern[PATH_MAX];
    glob_t folders = {0};
    (void)snprintf(pattern, sizeof pattern, "%s/" FOLDER_PREFIX "??????", parent);
    (void)glob(pattern, GLOB_NOSORT, NULL, &folders);
    for (size_t i = 0; i < folders.gl_pathc; i++) {
        int folder = open_folder(folders.gl_pathv[i]);
        if (folder < 0)
            continue;
        struct stat status;
        if (fstat(folder, &status) == 0 && status.st_uid == geteuid() && status.st_mode & S_ISVTX &&
            flock(folder, LOCK_EX | LOCK_NB) == 0)
            remove_folder(folders.gl_pathv[i]);
        close(folder);
    }
    globfree(&folders);
}

static bool has_room(const char *parent)
{
    struct statvfs disk;
    return access(parent, W_OK) == 0 && statvfs(parent, &disk) == 0 &&
           disk.f_bavail * disk.f_frsize >= ENOUGH_ROOM_BYTES;
}

static gpuq_status make_folder(struct workspace *workspace, gpuq_error *err)
{
    const char *parent = temporary_directory();
    if (!has_room(parent) && has_room("/dev/shm"))
        parent = "/dev/shm";
    static atomic_flag has_swept = ATOMIC_FLAG_INIT;
    if (!atomic_flag_test_and_set(&has_swept))
        remove_abandoned(parent);

    (void)snprintf(workspace->folder, sizeof workspace->folder, "%s/" FOLDER_PREFIX "XXXXXX",
                   parent);
    if (!mkdtemp(workspace->folder)) {
        workspace->folder[0] = '\0';
        return error_errno(err, GPUQ_ERR_COMPILE, errno, "cannot make a folder in %s to compile in",
                           parent);
    }
    workspace->lock = open_folder(workspace->folder);
    if (workspace->lock >= 0 && flock(workspace->lock, LOCK_EX | LOCK_NB) == 0)
        (void)fchmod(workspace->lock, S_ISVTX | S_IRWXU); /* without it, it is only never swept */
    return GPUQ_OK;
}

/* Close it even after a failure. */
static gpuq_status workspace_open(struct workspace *workspace, gpuq_error *err)
{
    *workspace = (struct workspace){.lock = -1, .lifeline = -1};
    TRY(make_folder(workspace, err));
    int pipe_ends[2];
    if (pipe2(pipe_ends, O_CLOEXEC) != 0)
        return error_errno(err, GPUQ_ERR_COMPILE, errno, "cannot run /bin/sh");
    workspace->lifeline = pipe_ends[1];
    pid_t watcher = 0;
    int failure = spawn((const char *[]){"/bin/sh", "-c", WATCHER, NULL}, workspace, pipe_ends[0],
                        -1, &watcher);
    close(pipe_ends[0]);
    if (failure)
        return error_errno(err, GPUQ_ERR_COMPILE, failure, "cannot run /bin/sh");
    workspace->watcher = watcher;
    return GPUQ_OK;
}

static void workspace_close(struct workspace *workspace)
{
    if (workspace->watcher && killpg(workspace->watcher, SIGKILL) == 0)
        (void)TEMP_FAILURE_RETRY(waitpid(workspace->watcher, NULL, 0));
    if (workspace->folder[0])
        remove_folder(workspace->folder);
    if (workspace->lifeline >= 0)
        close(workspace->lifeline);
    if (workspace->lock >= 0)
        close(workspace->lock);
}

static gpuq_status compile_in(const struct workspace *workspace, const char *name,
                              const char *const *command, const struct compilation *compilation,
                              struct text *image, gpuq_error *err)
{
    char source[PATH_MAX + sizeof CHILD_SOURCE], object[PATH_MAX + sizeof CHILD_IMAGE];
    (void)snprintf(source, sizeof source, "%s/%s", workspace->folder, CHILD_SOURCE);
    (void)snprintf(object, sizeof object, "%s/%s", workspace->folder, CHILD_IMAGE);
    TRY(file_replace(source, compilation->source->data, compilation->source->size, err));

    const char *words[MAX_WORDS] = {0}, **next = words;
    for (; *command; command++)
        *next++ = *command == CHILD_SOURCE ? source : *command == CHILD_IMAGE ? object : *command;
    assert(next > words && next + compilation->flags->count < words + MAX_WORDS);
    memcpy(next, compilation->flags->list, compilation->flags->count * sizeof *next);
    struct text output = {0};
    gpuq_status status = run(name, words, workspace, compilation, &output, err);
    text_free(&output);
    if (status == GPUQ_OK && small_file_read(object, image, err) != GPUQ_OK)
        return error_set(err, GPUQ_ERR_COMPILE, "%s left no kernel: %s", name, err->message);
    return status;
}

gpuq_status child_compile(const char *name, const char *const *command,
                          const struct compilation *compilation, struct text *image,
                          gpuq_error *err)
{
    struct workspace workspace;
    gpuq_status status = workspace_open(&workspace, err);
    if (status == GPUQ_OK)
        status = compile_in(&workspace, name, command, compilation, image, err);
    workspace_close(&workspace);
    return status;
}

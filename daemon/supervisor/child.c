#include "daemon/supervisor/child.h"

#include "proto/common/path.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>
#include <utlist.h>

#define TMPDIR_IS "TMPDIR="

enum {
    LONGEST_LINE = 4096,
    READ_BYTES = 64 << 10, /* all that a pipe holds */
    WALK_DESCRIPTORS = 16
};

gpuq_status children_open(struct children *children, gpuq_error *err)
{
    (void)prctl(PR_SET_CHILD_SUBREAPER, 1); /* or init reaps them */
    children->epoll = epoll_create1(EPOLL_CLOEXEC);
    return children->epoll >= 0 ? GPUQ_OK
                                : error_errno(err, GPUQ_ERR_IO, errno, "cannot make an epoll");
}

gpuq_status children_watch(const struct children *children, int fd, gpuq_error *err)
{
    if (epoll_ctl(children->epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN}) !=
        0)
        return error_errno(err, GPUQ_ERR_IO, errno, "cannot watch a descriptor");
    return GPUQ_OK;
}

void children_reap(struct children *children)
{
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        struct child *child;
        LL_SEARCH_SCALAR(children->running, child, pid, pid);
        if (child) {
            child->has_exited = true;
            child->wait_status = status;
        }
    }
}

/* ---- Its TMPDIR ---- */

/* It can do without. The lock keeps systemd-tmpfiles from ageing the directory away. */
static void make_scratch(struct child *child)
{
    char *path;
    if (asprintf(&path, "%s/gpuqd.XXXXXX", temporary_directory()) < 0)
        return;
    if (!mkdtemp(path) || (child->scratch_fd = open(path, O_RDONLY | O_CLOEXEC)) < 0) {
        free(path);
        return;
    }
    (void)flock(child->scratch_fd, LOCK_SH | LOCK_NB);
    child->scratch = path;
}

static int remove_content(const char *path, const struct stat *file, int kind, struct FTW *place)
{
    (void)file;
    if (place->level > 0)
        (void)(kind == FTW_DP ? rmdir(path) : unlink(path));
    return 0;
}

static void drop_scratch(struct child *child)
{
    if (!child->scratch)
        return;
    (void)close(child->scratch_fd);
    free(child->scratch);
    child->scratch = NULL;
}

/* Once it has been deleted, its name may be another's. */
static bool has_scratch(struct child *child)
{
    struct stat held;
    if (child->scratch && (fstat(child->scratch_fd, &held) != 0 || held.st_nlink == 0))
        drop_scratch(child);
    return child->scratch != NULL;
}

static gpuq_status start_in_scratch(struct child *child, struct process_launch *launch,
                                    gpuq_error *err)
{
    if (!has_scratch(child))
        make_scratch(child);
    if (!child->scratch)
        return process_start(launch, &child->pid, err);
    char setting[PATH_MAX + sizeof TMPDIR_IS];
    (void)snprintf(setting, sizeof setting, TMPDIR_IS "%s", child->scratch);
    struct text variables = {0}; /* pointers */
    for (char **variable = environ; *variable; variable++)
        if (strncmp(*variable, TMPDIR_IS, strlen(TMPDIR_IS)) != 0)
            text_append(&variables, variable, sizeof *variable);
    const char *last[] = {setting, NULL};
    text_append(&variables, last, sizeof last);
    launch->environment = (char *const *)variables.data;
    gpuq_status status = text_check(&variables, "an environment", err);
    if (status == GPUQ_OK)
        status = process_start(launch, &child->pid, err);
    launch->environment = NULL;
    text_free(&variables);
    return status;
}

/* ---- Its life ---- */

gpuq_status child_start(struct children *children, struct child *child,
                        struct process_launch *launch, gpuq_error *err)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_errno(err, GPUQ_ERR_IO, errno, "cannot make a pipe");
    (void)fcntl(ends[0], F_SETFL, O_NONBLOCK); /* cannot fail on a new pipe */
    memcpy(launch->descriptors, (int[]){-1, ends[1], ends[1]}, 3 * sizeof(int));
    launch->descriptor_count = 3;
    gpuq_status status = children_watch(children, ends[0], err);
    if (status == GPUQ_OK)
        status = start_in_scratch(child, launch, err);
    (void)close(ends[1]);
    if (status != GPUQ_OK) {
        (void)close(ends[0]);
        child->pid = 0;
        return status;
    }
    child->output = ends[0];
    child->has_exited = false;
    LL_PREPEND(children->running, child);
    return GPUQ_OK;
}

static void close_output(struct child *child)
{
    if (child->output >= 0)
        (void)close(child->output);
    child->output = -1;
}

void child_read(struct child *child, void (*take)(void *context, const char *line), void *context)
{
    if (!child->pid || child->output < 0)
        return;
    char bytes[READ_BYTES];
    ssize_t size = read(child->output, bytes, sizeof bytes);
    if (size == 0) {
        close_output(child);
        bytes[size++] = '\n';
    }
    struct text *line = &child->partial_line;
    for (ssize_t i = 0; i < size; i++) {
        if (bytes[i] != '\n' && bytes[i] != '\r' && line->size < LONGEST_LINE)
            text_append(line, &bytes[i], 1);
        if (bytes[i] == '\n' && line->size) {
            take(context, line->data);
            text_free(line);
        }
    }
}

struct killing {
    pid_t session;
    const char *name;
    unsigned count;
};

static void kill_member(const struct process_info *process, void *context)
{
    struct killing *killing = context;
    if (process->session == killing->session &&
        (!killing->name || strcmp(process->name, killing->name) == 0))
        killing->count += kill(process->pid, SIGKILL) == 0;
}

unsigned child_kill(const struct child *child, const char *name)
{
    struct killing killing = {child->pid, name, 0};
    if (child->pid)
        process_for_each(kill_member, &killing);
    return killing.count;
}

void child_forget(struct children *children, struct child *child)
{
    if (!child->pid)
        return;
    LL_DELETE(children->running, child);
    child->pid = 0;
    close_output(child);
    text_free(&child->partial_line);
    if (has_scratch(child))
        (void)nftw(child->scratch, remove_content, WALK_DESCRIPTORS,
                   FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

void child_free(struct children *children, struct child *child)
{
    (void)child_kill(child, NULL);
    child_forget(children, child);
    if (has_scratch(child))
        (void)rmdir(child->scratch);
    drop_scratch(child);
}

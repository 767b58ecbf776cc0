/* The path is followed here, a name at a time and by descriptors, so no link can be swapped in
 * behind a check. The kernel's own walk would tell what exists: /secret/../data/x opens only if
 * /secret does. Here, outside the data directories, a name that a later .. undoes is never looked
 * at, and every failure is the same. */
#include "daemon/store/data_dirs.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
    MAX_LINKS = 40 /* as in Linux */
};

struct path_walk {
    struct data_dirs dirs;
    const char *asked;
    int fd;
    char place[PATH_MAX];    /* where `fd` is, without links; "" at the root */
    char rest[2 * PATH_MAX]; /* what remains, from `next` on */
    const char *next;
    unsigned links;
};

static bool is_at_or_below(const char *path, const char *dir)
{
    size_t length = strlen(dir);
    while (length > 0 && dir[length - 1] == '/')
        length--;
    return strncmp(path, dir, length) == 0 && (path[length] == '/' || path[length] == '\0');
}

static bool meets(const char *path, const char *dir, bool may_lie_above)
{
    return is_at_or_below(path, dir) || (may_lie_above && is_at_or_below(dir, path));
}

/* Asks the file system about as few of the directories as it can, since any may be hung. */
static bool meets_data_dir(const struct path_walk *w, const char *path, bool may_lie_above)
{
    enum {
        AS_WRITTEN,
        THOSE_ASKED_FOR,
        THE_OTHERS
    };
    for (int pass = AS_WRITTEN; pass <= THE_OTHERS; pass++)
        for (const char *dir = w->dirs.first; dir < w->dirs.end; dir += strlen(dir) + 1) {
            char real[PATH_MAX];
            if (pass == AS_WRITTEN ? meets(path, dir, may_lie_above)
                                   : is_at_or_below(w->asked, dir) == (pass == THOSE_ASKED_FOR) &&
                                         realpath(dir, real) && meets(path, real, may_lie_above))
                return true;
        }
    return false;
}

/* A name in a data directory, or on the way to one. */
static bool is_no_secret(const struct path_walk *w, const char *name, size_t length)
{
    char path[sizeof w->place + NAME_MAX + 1];
    (void)snprintf(path, sizeof path, "%s/%.*s", w->place, (int)length, name);
    return meets_data_dir(w, path, true);
}

static size_t next_name(const char **at)
{
    *at += strspn(*at, "/");
    return strcspn(*at, "/");
}

/* 1 for a name, 0 for . and -1 for .. */
static int descent(const char *name, size_t length)
{
    return strncmp(name, "..", length) != 0 ? 1 : 1 - (int)length;
}

/* What follows the .. that undoes the first name, or NULL. */
static const char *after_undoing(const char *at)
{
    int depth = 0;
    for (size_t length; (length = next_name(&at)) > 0; at += length)
        if ((depth += descent(at, length)) == 0)
            return at + length;
    return NULL;
}

static int move_to(struct path_walk *w, int fd)
{
    if (fd < 0)
        return errno;
    if (w->fd >= 0)
        close(w->fd);
    w->fd = fd;
    return 0;
}

/* Puts a path before what remains. */
static int divert(struct path_walk *w, const char *path)
{
    size_t length = strlen(path), left = strlen(w->next) + 1;
    if (length + left > sizeof w->rest)
        return ENAMETOOLONG;
    memmove(w->rest + length, w->next, left);
    memcpy(w->rest, path, length);
    w->next = w->rest;
    if (path[0] != '/')
        return 0;
    w->place[0] = '\0';
    return move_to(w, open("/", O_PATH | O_CLOEXEC));
}

/* From the root again: a directory's own .. changes if it is moved. */
static int go_up(struct path_walk *w)
{
    char parent[PATH_MAX];
    const char *slash = strrchr(w->place, '/');
    (void)snprintf(parent, sizeof parent, "%.*s/", slash ? (int)(slash - w->place) : 0, w->place);
    return divert(w, parent);
}

static int follow_link(struct path_walk *w, const char *target)
{
    /* Links in /proc would tell which processes exist, and what the daemon has open. */
    struct statfs system;
    if (fstatfs(w->fd, &system) == 0 && system.f_type == PROC_SUPER_MAGIC)
        return OUTSIDE_DATA_DIRS;
    return ++w->links > MAX_LINKS ? ELOOP : divert(w, target);
}

static int go_down(struct path_walk *w, const char *start, size_t length)
{
    char name[NAME_MAX + 1], target[PATH_MAX];
    size_t used = strlen(w->place);
    if (length > NAME_MAX || used + length + 2 > sizeof w->place)
        return ENAMETOOLONG;
    (void)snprintf(name, sizeof name, "%.*s", (int)length, start);
    ssize_t size = readlinkat(w->fd, name, target, sizeof target - 1);
    if (size >= 0) {
        target[size] = '\0';
        return follow_link(w, target);
    }
    /* O_DIRECTORY also has an automounter mount it. */
    int flags = O_PATH | O_NOFOLLOW | O_CLOEXEC | (*w->next ? O_DIRECTORY : 0);
    int reason = move_to(w, openat(w->fd, name, flags));
    if (reason == 0)
        (void)snprintf(w->place + used, sizeof w->place - used, "/%s", name);
    return reason;
}

static int take_name(struct path_walk *w, size_t length)
{
    const char *name = w->next;
    w->next += length;
    if (descent(name, length) <= 0)
        return descent(name, length) < 0 ? go_up(w) : 0;
    const char *after = after_undoing(name);
    if (!after || is_no_secret(w, name, length))
        return go_down(w, name, length);
    w->next = after;
    return 0;
}

int data_dirs_find(struct data_dirs dirs, const char *path, int *handle)
{
    struct path_walk w = {.dirs = dirs, .asked = path, .fd = -1, .next = ""};
    int reason = divert(&w, path);
    for (size_t length; reason == 0 && (length = next_name(&w.next)) > 0;)
        reason = take_name(&w, length);
    if (!meets_data_dir(&w, w.place, false))
        reason = OUTSIDE_DATA_DIRS;
    if (reason == 0)
        *handle = w.fd;
    else if (w.fd >= 0)
        close(w.fd);
    return reason;
}

gpuq_status data_dirs_explain(int reason, gpuq_error *err)
{
    if (reason == OUTSIDE_DATA_DIRS)
        return error_set(err, GPUQ_ERR_FORBIDDEN,
                         "it is not below any of the daemon's data_dirs, once links are resolved");
    return error_errno(err, GPUQ_ERR_IO, reason, "cannot open");
}

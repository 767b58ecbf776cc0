/* The commands that a supervisor runs. Each has a session of its own, by which all that it has
 * started on this host can be found and killed, and a TMPDIR of its own, since a killed mpirun
 * leaves its files behind and two that run at once race for their common directory. */
#ifndef GPUQ_SUPERVISOR_CHILD_H
#define GPUQ_SUPERVISOR_CHILD_H

#include "proto/common/process.h"

/* Start from {0}. It may run one command after another. */
struct child {
    pid_t pid; /* also its session; 0 while it runs none */
    bool has_exited;
    int wait_status;
    int output; /* a pipe, or -1 after its end */
    struct text partial_line;
    char *scratch;
    int scratch_fd;
    struct child *next;
};

struct children {
    int epoll; /* readable when there is something to read from any of them */
    struct child *running;
};

/* Also makes this process the parent of its descendants' orphans. */
gpuq_status children_open(struct children *children, gpuq_error *err);

/* The epoll descriptor follows `fd` too, until that is closed. */
gpuq_status children_watch(const struct children *children, int fd, gpuq_error *err);
void children_reap(struct children *children);

gpuq_status child_start(struct children *children, struct child *child,
                        struct process_launch *launch, gpuq_error *err);

/* Offers each line that has come on its standard output or error, without blocking. */
void child_read(struct child *child, void (*take)(void *context, const char *line), void *context);

/* Sends SIGKILL to the processes of its session that have this name, or with NULL to all. Returns
 * how many there were. */
unsigned child_kill(const struct child *child, const char *name);

/* Makes it ready for another command. */
void child_forget(struct children *children, struct child *child);
void child_free(struct children *children, struct child *child);

#endif

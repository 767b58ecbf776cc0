/* Running a compiler, so that nothing of it outlasts its compile or this process. */
#ifndef GPUQ_JIT_CHILD_H
#define GPUQ_JIT_CHILD_H

#include "daemon/jit/compiler.h"

#include <limits.h>
#include <sys/types.h>

/* A folder and a process group. Both go when it is closed, or when this process dies. */
struct workspace {
    char folder[PATH_MAX];
    int lock;      /* on the folder, for as long as it is in use */
    int lifeline;  /* a pipe, whose end wakes the watcher */
    pid_t watcher; /* which leads the group */
};

/* Close it even after a failure. */
gpuq_status workspace_open(struct workspace *workspace, gpuq_error *err);
void workspace_close(struct workspace *workspace);

/* Appends what the command prints. `workspace` is NULL for one that is over at once. Fails with
 * GPUQ_ERR_LIMIT if the compilation has to stop. */
gpuq_status child_run(const char *const *command, const struct workspace *workspace,
                      const struct compilation *compilation, struct text *output, gpuq_error *err);

#endif

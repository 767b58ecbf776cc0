/* What starting a personal daemon and a private one share. */
#ifndef GPUQ_LIB_DAEMON_PLAN_H
#define GPUQ_LIB_DAEMON_PLAN_H

#include "proto/common/process.h"

struct daemon_plan {
    gpuq_daemon_options options;
    char *program;      /* gpuqd's path */
    char **environment; /* the caller's, less what ties it to an MPI or batch job */
    uint64_t deadline_ns;
};

/* Free the plan only if this succeeds. */
gpuq_status daemon_plan_read(const gpuq_daemon_options *given, struct daemon_plan *out,
                             gpuq_error *err);
void daemon_plan_free(struct daemon_plan *plan);

/* Adds gpuqd and its options to the command. */
void daemon_plan_add_words(const struct daemon_plan *plan, struct process_launch *launch);

/* It is sealed at a fixed size, so that a long life cannot fill the memory. */
gpuq_status daemon_open_memory_log(int *log, gpuq_error *err);

/* Adds to the message, as further lines, the reason for a failure from a daemon's output, which
 * is cut up, or from its log. */
void daemon_quote(char *text, gpuq_error *err);
void daemon_quote_log(int log, off_t from, gpuq_error *err);

#endif

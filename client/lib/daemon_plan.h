/* What starting a personal daemon and a private one share. */
#ifndef GPUQ_LIB_DAEMON_PLAN_H
#define GPUQ_LIB_DAEMON_PLAN_H

#include "client/lib/process.h"

struct daemon_plan {
    gpuq_daemon_options options;
    char *program; /* gpuqd's path; free it */
    uint64_t deadline_ns;
};

gpuq_status daemon_plan_read(const gpuq_daemon_options *given, struct daemon_plan *out,
                             gpuq_error *err);

/* Starts the command with mpirun and its options. */
void daemon_plan_add_launcher(const char *mpirun, const char *ranks, struct process_launch *launch);

/* Adds gpuqd and its options to the command. */
void daemon_plan_add_words(const struct daemon_plan *plan, struct process_launch *launch);

#endif

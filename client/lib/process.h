/* Starting gpuqd and its launcher, and watching processes. */
#ifndef GPUQ_LIB_PROCESS_H
#define GPUQ_LIB_PROCESS_H

#include "proto/common/text.h"

#include <sys/types.h>

enum {
    PROCESS_MAX_WORDS = 32,
    PROCESS_MAX_DESCRIPTORS = 5,
    PROCESS_NAME_CHARS = 64
};

struct process_launch {
    const char *words[PROCESS_MAX_WORDS]; /* the first is the program's path */
    size_t word_count;
    /* What the child has as its descriptors 0, 1 and so on; -1 is /dev/null. It gets no others. */
    int descriptors[PROCESS_MAX_DESCRIPTORS];
    int descriptor_count;
};

/* The absolute path of an executable: `name` itself if it has a slash; else `name` beside the
 * running program, or on PATH. Free *out. */
gpuq_status process_find(const char *name, char **out, gpuq_error *err);

/* Adds an option and its value, unless that is NULL. */
void launch_option(struct process_launch *launch, const char *option, const char *value);

/* In a session of its own, so that the terminal's signals pass it by, and with Open MPI's settings
 * for a quick start on one host where the user has none. */
gpuq_status process_start(const struct process_launch *launch, pid_t *out, gpuq_error *err);

/* Appends what comes from `fd` until its end. False on failure or at the deadline. */
bool process_read_to_end(int fd, uint64_t deadline_ns, struct text *out);

/* Runs a command that has no descriptors set, and appends what it prints, with `errors` also on
 * standard error. */
gpuq_status process_capture(struct process_launch *launch, bool errors, uint64_t deadline_ns,
                            struct text *out, gpuq_error *err);

/* False if there is no such process or it is a zombie, which is reaped if it is our child. */
bool process_inspect(pid_t pid, char name[PROCESS_NAME_CHARS], pid_t *parent);

/* Whether `pid` is a running gpuqd. `parent` may be NULL. */
bool process_is_daemon(pid_t pid, pid_t *parent);

/* Waits for any process to end; false if it still runs at the deadline. */
bool process_await(pid_t pid, uint64_t deadline_ns);

/* Ends our own child: with SIGTERM, and after some seconds with SIGKILL. */
void process_end(pid_t pid);

/* Adds to the message, as further lines, the reason for a failure from a daemon's output, which
 * is cut up, or from its log. */
void process_quote(char *text, gpuq_error *err);
void process_quote_log(int log, off_t from, gpuq_error *err);

#endif

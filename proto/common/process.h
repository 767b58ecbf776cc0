/* Starting gpuqd and its launcher, and watching processes. */
#ifndef GPUQ_PROTO_COMMON_PROCESS_H
#define GPUQ_PROTO_COMMON_PROCESS_H

#include "proto/common/text.h"

#include <sys/types.h>

enum {
    PROCESS_MAX_WORDS = 256,
    PROCESS_MAX_DESCRIPTORS = 5,
    PROCESS_NAME_CHARS = 64
};

struct process_launch {
    const char *words[PROCESS_MAX_WORDS]; /* the first is the program's path */
    size_t word_count;
    /* What the child has as its descriptors 0, 1 and so on; -1 is /dev/null. It gets no others. */
    int descriptors[PROCESS_MAX_DESCRIPTORS];
    int descriptor_count;
    char *const *environment; /* NULL: this process's */
};

/* The absolute path of an executable: `name` itself if it has a slash; else `name` beside the
 * running program, or on PATH. Free *out. */
gpuq_status process_find(const char *name, char **out, gpuq_error *err);

/* process_start refuses a command that has outgrown its room. */
void launch_word(struct process_launch *launch, const char *word);

/* Adds an option and its value, unless that is NULL. */
void launch_option(struct process_launch *launch, const char *option, const char *value);

/* In a session of its own, so that the terminal's signals pass it by. */
gpuq_status process_start(const struct process_launch *launch, pid_t *out, gpuq_error *err);

/* Appends what comes from `fd` until its end. False on failure or at the deadline. */
bool process_read_to_end(int fd, uint64_t deadline_ns, struct text *out);

/* Runs a command that has no descriptors set, and appends what it prints, with `errors` also on
 * standard error. */
gpuq_status process_capture(struct process_launch *launch, bool errors, uint64_t deadline_ns,
                            struct text *out, gpuq_error *err);

struct process_info {
    pid_t pid, parent, session;
    char name[PROCESS_NAME_CHARS];
};

/* False if there is no such process, or it is a zombie. */
bool process_inspect(pid_t pid, struct process_info *out);

/* Offers each process that runs on this host. */
void process_for_each(void (*visit)(const struct process_info *process, void *context),
                      void *context);

/* Whether `pid` is a running gpuqd. `parent` may be NULL. */
bool process_is_daemon(pid_t pid, pid_t *parent);

/* Waits for any process to end, and reaps it if it is our child. False if it still runs at the
 * deadline. */
bool process_await(pid_t pid, uint64_t deadline_ns);

/* Ends our own child: with SIGTERM, and after some seconds with SIGKILL. */
void process_end(pid_t pid);

#endif

/* A compiler behind one table. */
#ifndef GPUQ_JIT_COMPILER_H
#define GPUQ_JIT_COMPILER_H

#include "daemon/jit/jit.h"

#include <stdatomic.h>

struct flags {
    const char *list[16];
    unsigned count;
    char storage[4][32]; /* for those that hold a number */
};

struct compilation {
    const struct target *target;
    const struct text *source;
    const struct flags *flags;
    uint64_t deadline_ns;
    const atomic_bool *abandoned;
};

struct compiler {
    char version[256];
    void (*choose_flags)(const struct compiler *compiler, const struct jit_request *request,
                         struct flags *flags);
    /* Appends to `image`. Fails with GPUQ_ERR_LIMIT at the deadline, or once abandoned. */
    gpuq_status (*compile)(const struct compiler *compiler, const struct compilation *compilation,
                           struct text *image, gpuq_error *err);
    void (*close)(struct compiler *compiler);
};

/* These fail as jit_open does. */
gpuq_status compiler_open(const struct jit_options *options, const struct target_list *targets,
                          struct compiler **out, gpuq_error *err);
gpuq_status cc_open(const char *program, struct compiler **out, gpuq_error *err);
gpuq_status nvrtc_open(const char *library, const struct target_list *targets,
                       struct compiler **out, gpuq_error *err);

void nvrtc_serve_as_child(int argc, char **argv);

void flags_add(struct flags *flags, const char *flag);

/* These must be the first flags, as each takes the storage of its position. */
void flags_add_number(struct flags *flags, const char *prefix, unsigned number);

bool compilation_must_stop(const struct compilation *compilation);

/* Describes a failed compile by the first error in the compiler's output. */
gpuq_status compilation_failure(const char *compiler, const char *output, gpuq_error *err);

#endif

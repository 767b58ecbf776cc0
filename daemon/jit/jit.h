/* From a kernel file and generated code to an image that workers can load. */
#ifndef GPUQ_JIT_JIT_H
#define GPUQ_JIT_JIT_H

#include "daemon/backend/device.h"
#include "proto/common/text.h"

#include <stdatomic.h>

struct jit_options {
    const char *cache_dir; /* made if missing; NULL: no cache on disk */
    uint64_t cache_bytes;  /* the most that it holds */
    const char *compiler;  /* for the CPU back end; NULL: "cc" */
    const char *nvrtc;     /* the library's name or path; NULL: look for it */
    uint64_t compile_ns;   /* a compile that takes longer is refused */
};

struct jit;

enum {
    MAX_TARGETS = 8
};

/* What a pool needs images for. Start from {0}. */
struct target_list {
    struct target items[MAX_TARGETS];
    unsigned count;
};

/* Each kind of GPU gets its own image. CPUs share the one that all can run, and so agree. */
gpuq_status target_list_add(struct target_list *list, struct target target, gpuq_error *err);

/* Fails with GPUQ_ERR_UNSUPPORTED if the compiler that the targets need is absent, and with another
 * status if it cannot serve them. */
gpuq_status jit_open(const struct jit_options *options, const struct target_list *targets,
                     struct jit **out, gpuq_error *err);
void jit_close(struct jit *jit);

/* A program that compiles for CUDA calls this first. In a process that was started for a compile,
 * it does that and exits. */
void jit_serve_as_child(int argc, char **argv);

struct jit_request {
    const char *file;
    const char *generated;
    bool is_interpreter; /* which has no time limit, and is cached apart */
    unsigned team;
    struct target target;
    const atomic_bool *abandoned; /* once set, the build fails as soon as it can */
};

/* Blocks; any thread may call it. Fills an empty `image`, from the disk cache if it can. */
gpuq_status jit_build(struct jit *jit, const struct jit_request *request, struct text *image,
                      gpuq_error *err);

/* How often a compiler has run. */
uint64_t jit_compiles(const struct jit *jit);

#endif

/* The code that jobs have asked for: its program, its compile, and its module on the workers. */
#ifndef GPUQ_ENGINE_KERNEL_CACHE_H
#define GPUQ_ENGINE_KERNEL_CACHE_H

#include "daemon/engine/compile_queue.h"

#include <uthash.h>

struct cached_kernel {
    struct text key; /* the team, then the file and the code, each with a NUL */
    UT_hash_handle hh;
    struct cached_kernel *prev, *next; /* in the order of use */
    uint64_t serial;                   /* never reused */
    unsigned holders;
    uint64_t jobs; /* that have held it */

    uint32_t interpreter; /* or NO_MODULE, if it must be compiled */
    bool has_formula;
    struct kernel_program program; /* dropped once the compiled form has taken over */

    uint32_t module; /* or NO_MODULE */
    bool is_loaded, is_loading;
    bool stays_interpreted; /* its compile has failed */
    struct compile compile;
};

/* One job's use of an entry. */
struct kernel_hold {
    struct cached_kernel *entry;
    struct claim claim; /* its job is NULL until the job wants the compiled form */
    uint64_t steps, interpreted_ns;
    struct kernel *kernels; /* by their literals */
    struct kernel_hold *next;
};

struct kernel {
    struct kernel_hold *hold;
    UT_hash_handle hh;
    unsigned parameter_count, literal_count;
    double literals[];
};

gpuq_status kernel_cache_create(struct engine *engine, struct kernel_cache **out, gpuq_error *err);
void kernel_cache_destroy(struct kernel_cache *cache);

/* Gives the workers the entry's images, unless another job does so meanwhile. */
gpuq_status kernel_cache_load(struct job *job, struct cached_kernel *entry, gpuq_error *err);

/* Takes a job's whole list. */
void kernel_holds_release(struct job *job, bool was_cancelled);

#endif

/* A worker's device behind one table. One thread uses it, and every call has finished its work when
 * it returns. Sizes and bounds are checked above this layer. */
#ifndef GPUQ_BACKEND_BACKEND_H
#define GPUQ_BACKEND_BACKEND_H

#include "daemon/backend/device.h"
#include "daemon/device/frame.cuh"
#include "proto/common/error.h"

struct backend_options {
    unsigned local_index;   /* which of its host's GPUs, modulo their number */
    unsigned local_workers; /* those that share this host's memory and cores */
    unsigned threads;       /* 0: an equal share of the cores */
    size_t max_words;
    size_t max_input_bytes; /* of `input`, and of `tile_input` */
    uint64_t stall_ns;      /* a kernel that takes longer has hung */
};

struct kernel_image {
    const void *data; /* of an interpreter for the CPU, which is built in: the name of its file */
    size_t size;
    struct target target;
    bool is_interpreter;
};

/* One launch. The back end points frame's words, inputs, parameters and program at its own copies,
 * and provides the workspace. */
struct tile_batch {
    struct frame frame; /* its pointers are to host memory, but for buffers and tables */
    const void *args;   /* readable for FRAME_MAX_ARGS_BYTES */
    size_t parameter_count;
    size_t program_size;
    uint64_t program_serial; /* the same for the same program alone */
    size_t input_size;
    size_t tile_input_size; /* of all its tiles */
    size_t scratch_bytes;

    /* The tiles that get done are the first so many, and at least one. */
    uint64_t time_ns; /* after which no more are begun */
    double tile_cost;
    uint64_t max_team_tiles;
    u64 *tiles_done;
};

struct backend {
    const struct backend_ops *ops;
    bool is_crowded;  /* its owner says that the host has no cores to spare for spinning */
    bool is_poisoned; /* nothing more will work in this process */
};

struct backend_ops {
    bool memory_is_host;
    size_t spare_bytes; /* how much freed memory is worth keeping for reuse */

    void (*close)(struct backend *backend);
    gpuq_status (*describe)(struct backend *backend, struct device_info *info, gpuq_error *err);

    /* *out is the back end's own module. */
    gpuq_status (*load)(struct backend *backend, const struct kernel_image *image, void **out,
                        gpuq_error *err);
    void (*unload)(struct backend *backend, void *module);

    /* Adds to frame.words, which the caller has zeroed. frame.tile_output is in staging memory. */
    gpuq_status (*run)(struct backend *backend, void *module, const struct tile_batch *batch,
                       gpuq_error *err);

    /* Fails with GPUQ_ERR_NOMEM where there is no room. */
    gpuq_status (*allocate)(struct backend *backend, size_t size, void **out, gpuq_error *err);
    void (*release)(struct backend *backend, void *memory, size_t size);

    /* Host memory that the device reaches quickly. */
    gpuq_status (*allocate_staging)(struct backend *backend, size_t size, void **out,
                                    gpuq_error *err);
    void (*release_staging)(struct backend *backend, void *memory);

    /* Either end may be on the host. */
    gpuq_status (*copy)(struct backend *backend, void *to, const void *from, size_t size,
                        gpuq_error *err);
    gpuq_status (*zero)(struct backend *backend, void *memory, size_t size, gpuq_error *err);
};

/* `kind` is not BACKEND_AUTO. Fails with GPUQ_ERR_UNSUPPORTED where the CUDA driver, a GPU or the
 * back end itself is absent, and with another status where they are there but do not work. */
gpuq_status backend_open(enum backend_kind kind, const struct backend_options *options,
                         struct backend **out, gpuq_error *err);
void backend_close(struct backend *backend);

#endif

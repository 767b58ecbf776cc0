/* What the head broadcasts to start a step, and the words that end it.
 *
 * A step is: the broadcast; data from the head to single workers; the work; the allreduce; and data
 * from single workers to the head, which after a failure is a gpuq_error from each. Every rank
 * takes part in all of it, whatever fails, using memory that it set aside at the start. */
#ifndef GPUQ_ENGINE_COMMAND_H
#define GPUQ_ENGINE_COMMAND_H

#include "daemon/engine/pool.h"

enum operation {
    OP_STOP,
    OP_PING,
    OP_DESCRIBE, /* back: a device_info */
    OP_ALLOCATE, /* payload: each worker's size */
    OP_RELEASE,  /* payload: buffer ids */
    OP_ZERO,
    OP_WRITE, /* to `worker`: the data */
    OP_READ,  /* back from `worker`: the data */
    OP_COPY,
    OP_LOAD, /* payload: the image */
    OP_UNLOAD,
    OP_LAUNCH, /* to each: its tiles' input; back: its own words, then its tiles' output */
    OP_CALL,   /* payload: the request; back: the reply */
};

struct wire_place {
    uint32_t buffer, worker;
    uint64_t offset;
};

struct tile_run {
    uint64_t first, end, base;
};

/* Its payload: a tile_run for each worker, the args, the parameters, the ids of the buffers and
 * then of the tables, and the input; each padded to 8 bytes. */
struct wire_launch {
    uint32_t kernel;
    uint32_t args_size, parameter_count, buffer_count, table_count, input_size;
    uint32_t tile_input_size, tile_output_size, scratch_bytes;
    uint32_t word_count; /* those that are not summed go back from each worker */
};

struct command {
    uint32_t operation;
    uint32_t summed_words;
    uint64_t payload_size;
    union {
        uint32_t id; /* of a buffer, kernel or task */
        struct {
            uint32_t kernel, arch;
        } load;
        struct {
            struct wire_place to, from;
            uint64_t size;
        } move;
        struct wire_launch launch;
    };
    char payload[];
};

enum {
    COMMAND_FIRST_BYTES = 256, /* Open MPI sends this much without waiting for the receiver */
    COMMAND_MAX_BYTES = 32 << 20,
    STAGING_BYTES = 8 << 20, /* the most that goes to or from one worker in a step */
    MAX_KERNELS = 4096,
    USUAL_CUDA_TEAM = 256,
};

/* The allreduce: these, and then the command's summed words. */
enum {
    WORD_FAILED,
    WORD_POISONED,
    WORD_BUSY_NS,
    WORD_WIDTH,
    STATUS_WORDS
};

static inline size_t padded_size(size_t size)
{
    return (size + 7) / 8 * 8;
}

#endif

/* What the head sends to start a step, and the words that end it.
 *
 * A step on all workers is: the broadcast of the command and of its bulk data; the work; the
 * allreduce; and the gather of the answers, which after a failure are errors. Every rank takes part
 * in all of it, whatever fails, using memory that it set aside at the start.
 *
 * A step on one worker has the same parts, as messages between it and the head: the command, the
 * bulk data, a report of the words, and the answer. The head serves other jobs meanwhile. */
#ifndef GPUQ_ENGINE_COMMAND_H
#define GPUQ_ENGINE_COMMAND_H

#include "daemon/engine/pool.h"

enum operation {
    OP_STOP,
    OP_PING,
    OP_DESCRIBE, /* answer: a device_info */
    OP_ALLOCATE, /* payload: a size for all, or each worker's */
    OP_ZERO,     /* these four have wire_moves as their payload */
    OP_WRITE,    /* from the bulk data */
    OP_READ,     /* into the answers */
    OP_COPY,
    OP_LOAD,   /* payload: a kernel_image's data, which replaces any kernel of that id */
    OP_LAUNCH, /* answer: the tiles' output */
    OP_CALL,   /* payload: the request; answer: the reply */
};

/* The head's end of a move has an offset alone. */
struct wire_place {
    uint32_t buffer, worker;
    uint64_t offset;
};

struct wire_move {
    struct wire_place to, from;
    uint64_t size;
};

struct wire_load {
    uint32_t kernel;
    struct target target;
    bool is_interpreter;
};

/* Its payload: the program, the tile_starts if it has any, the args, the parameters, the ids of the
 * buffers and then of the tables, the input, and the input of the tiles from `first_tile` on; each
 * padded to 8 bytes. A program travels with every step, which costs less than interpreting it once.
 */
struct wire_launch {
    uint64_t first_tile, end_tile; /* of all the workers in the step */
    uint64_t shard_tiles, max_team_tiles;
    uint64_t time_ns;
    double tile_cost;
    uint64_t program_serial, thread_reals;
    uint32_t kernel, program_size;
    uint32_t args_size, parameter_count, buffer_count, table_count, input_size;
    uint32_t tile_input_size, tile_output_size, scratch_bytes;
    uint32_t word_count;
    uint32_t cursor; /* under this number, each worker remembers how far it has come */
    bool has_starts, is_resumed, is_per_worker;
};

/* After the payload come the ids of the buffers that are to be released first. */
struct command {
    uint8_t operation;
    bool is_for_all, has_answers;
    uint32_t summed_words, maximal_words;
    uint32_t payload_size, release_count, bulk_size;
    union {
        uint32_t id; /* of a buffer or task */
        struct wire_load load;
        struct wire_launch launch;
    };
    _Alignas(16) char payload[];
};

enum {
    COMMAND_MAX_BYTES = 32 << 20,
    STAGING_BYTES = 8 << 20, /* the most bulk data of a step, and about the most of its answers */
    MAX_PROGRAM_BYTES = 16 << 20,
    MAX_KERNELS = 4096,
    USUAL_CUDA_TEAM = 256,
};

/* The words of a step: these, which are summed, and then the command's own. */
enum {
    WORD_FAILED,
    WORD_BUSY_NS,
    WORD_AMOUNT,        /* of a launch, the tiles done; of a ping, the free bytes */
    WORD_ANSWER_OFFSET, /* these two mean something only in one worker's words */
    WORD_ANSWER_SIZE,
    STATUS_WORDS
};

static inline size_t padded_size(size_t size)
{
    return (size + 7) / 8 * 8;
}

static inline const uint32_t *command_releases(const struct command *command)
{
    return (const uint32_t *)(command->payload + padded_size(command->payload_size));
}

static inline size_t command_size(const void *bytes)
{
    const struct command *command = bytes;
    return sizeof *command + padded_size(command->payload_size) +
           command->release_count * sizeof(uint32_t);
}

static inline size_t command_word_count(const struct command *command)
{
    return STATUS_WORDS + (size_t)command->summed_words + command->maximal_words;
}

#endif

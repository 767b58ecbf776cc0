#include "daemon/engine/buffers.h"

#include "daemon/engine/scheduler.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

uint32_t buffer_id(const struct buffer *buffer)
{
    return buffer ? buffer->id : 0;
}

void pool_free(struct buffer *buffer)
{
    if (!buffer)
        return;
    struct buffer_list *list = &buffer->engine->buffers;
    if (buffer->holder == NO_WORKER) {
        LL_PREPEND(list->unused, buffer);
        return;
    }
    LL_PREPEND(list->freed, buffer);
    list->freed_count++;
}

void buffers_add_releases(struct step *step)
{
    struct buffer_list *list = &step->engine->buffers;
    struct command *command = step->command;
    if (command_size(command) + RELEASES_PER_STEP * sizeof(uint32_t) > COMMAND_MAX_BYTES)
        return;
    uint32_t *ids = (uint32_t *)command_releases(command);
    struct buffer **link = &list->freed;
    for (int seen = 0; *link && seen < RELEASES_PER_STEP; seen++) {
        struct buffer *buffer = *link;
        if (!command->is_for_all && buffer->holder != step->worker) {
            link = &buffer->next;
            continue;
        }
        *link = buffer->next;
        list->freed_count--;
        LL_PREPEND(list->unused, buffer);
        ids[command->release_count++] = buffer->id;
    }
}

gpuq_status buffers_flush(struct job *job, gpuq_error *err)
{
    /* Other jobs may free more all the while. */
    size_t freed = job_engine(job)->buffers.freed_count;
    for (size_t done = 0; done < freed; done += RELEASES_PER_STEP) {
        struct step step;
        TRY(step_begin(job, POOL_ALL_WORKERS, OP_PING, &step, err));
        TRY(step_run(&step, err));
    }
    return GPUQ_OK;
}

static void free_list(struct buffer *list)
{
    struct buffer *buffer, *next;
    LL_FOREACH_SAFE (list, buffer, next)
        free(buffer);
}

void buffers_close(struct engine *engine)
{
    free_list(engine->buffers.freed);
    free_list(engine->buffers.unused);
}

/* `worker` may be POOL_ALL_WORKERS. One that has its block already keeps it. */
static gpuq_status try_allocating(struct job *job, const struct buffer *buffer, unsigned worker,
                                  gpuq_error *err)
{
    struct step step;
    TRY(step_begin(job, worker, OP_ALLOCATE, &step, err));
    step.command->id = buffer->id;
    struct worker_range range = workers_named(step.engine, worker);
    bool is_even = true;
    for (unsigned w = range.first; w < range.end; w++)
        is_even &= buffer->on[w].size == buffer->on[range.first].size;
    for (unsigned w = range.first; w < (is_even ? range.first + 1 : range.end); w++)
        step_append(&step, &buffer->on[w].size, sizeof buffer->on[w].size);
    return step_run(&step, err);
}

static gpuq_status allocate_blocks(struct job *job, const struct buffer *buffer, unsigned worker,
                                   gpuq_error *err)
{
    gpuq_status status = try_allocating(job, buffer, worker, err);
    if (status != GPUQ_ERR_NOMEM || !buffer->engine->buffers.freed)
        return status;
    TRY(buffers_flush(job, err));
    return try_allocating(job, buffer, worker, err);
}

/* It has no holder yet. */
static gpuq_status new_buffer(struct engine *engine, struct buffer **out, gpuq_error *err)
{
    struct buffer *buffer = engine->buffers.unused;
    size_t parts_size = engine->pool.workers * sizeof *buffer->on;
    if (buffer)
        engine->buffers.unused = buffer->next;
    else if ((buffer = malloc(sizeof *buffer + parts_size)))
        buffer->id = ++engine->buffers.last_id;
    else
        return error_no_memory(err, "a buffer");
    *buffer = (struct buffer){.engine = engine, .id = buffer->id, .holder = NO_WORKER};
    memset(buffer->on, 0, parts_size);
    *out = buffer;
    return GPUQ_OK;
}

static void add_holders(struct buffer *buffer, unsigned worker, uint64_t size)
{
    struct worker_range range = workers_named(buffer->engine, worker);
    for (unsigned w = range.first; w < range.end; w++) {
        buffer->on[w].size = size;
        buffer->holder = buffer->holder == NO_WORKER || buffer->holder == w ? w : POOL_ALL_WORKERS;
    }
}

/* Takes a new buffer whose holders are set. */
static gpuq_status allocate(struct job *job, struct buffer *buffer, struct buffer **out,
                            gpuq_error *err)
{
    gpuq_status status = allocate_blocks(job, buffer, buffer->holder, err);
    if (status == GPUQ_OK)
        *out = buffer;
    else
        pool_free(buffer); /* some workers may have their part */
    return status;
}

gpuq_status pool_alloc(struct job *job, const uint64_t *sizes, struct buffer **out, gpuq_error *err)
{
    struct buffer *buffer;
    TRY(new_buffer(job_engine(job), &buffer, err));
    for (unsigned worker = 0; worker < pool_of(job)->workers; worker++)
        if (sizes[worker])
            add_holders(buffer, worker, sizes[worker]);
    if (buffer->holder == NO_WORKER)
        add_holders(buffer, 0, 0);
    return allocate(job, buffer, out, err);
}

gpuq_status pool_alloc_on(struct job *job, unsigned holder, uint64_t size, struct buffer **out,
                          gpuq_error *err)
{
    struct buffer *buffer;
    TRY(new_buffer(job_engine(job), &buffer, err));
    add_holders(buffer, holder, size);
    return allocate(job, buffer, out, err);
}

gpuq_status pool_spread(struct job *job, struct buffer *buffer, gpuq_error *err)
{
    if (buffer->holder != POOL_ALL_WORKERS)
        add_holders(buffer, POOL_ALL_WORKERS, buffer->on[buffer->holder].size);
    return allocate_blocks(job, buffer, buffer->holder, err);
}

gpuq_status pool_mirror(struct job *job, const void *data, uint64_t size, struct buffer **out,
                        gpuq_error *err)
{
    TRY(new_buffer(job_engine(job), out, err));
    (*out)->mirrored = data;
    (*out)->mirrored_size = size;
    return GPUQ_OK;
}

void pool_mirror_changed(struct buffer *mirror)
{
    for (unsigned worker = 0; worker < mirror->engine->pool.workers; worker++)
        mirror->on[worker].is_current = false;
}

/* Several jobs may be here at once, and do each other no harm. */
gpuq_status buffers_fill_mirror(struct job *job, struct buffer *buffer, unsigned worker,
                                gpuq_error *err)
{
    struct worker_range range = workers_named(buffer->engine, worker);
    while (range.first < range.end && buffer->on[range.first].is_current)
        range.first++;
    if (range.first == range.end)
        return GPUQ_OK;
    add_holders(buffer, worker, buffer->mirrored_size);
    TRY(allocate_blocks(job, buffer, worker, err));
    TRY(pool_scatter(job, &(struct pool_move){{buffer, worker, 0}, .size = buffer->mirrored_size},
                     1, buffer->mirrored, err));
    for (unsigned w = range.first; w < range.end; w++)
        buffer->on[w].is_current = true;
    return GPUQ_OK;
}

#include "daemon/engine/buffers.h"

#include "daemon/engine/scheduler.h"

#include <stdlib.h>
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

/* A worker that has its block already keeps it. */
static gpuq_status try_allocating(struct job *job, const struct buffer *buffer, gpuq_error *err)
{
    unsigned workers = pool_of(job)->workers, listed = 1;
    const uint64_t *sizes = buffer->sizes;
    if (buffer->holder != POOL_ALL_WORKERS)
        sizes += buffer->holder;
    for (unsigned worker = 1; buffer->holder == POOL_ALL_WORKERS && worker < workers; worker++)
        listed = sizes[worker] != sizes[0] ? workers : listed;
    struct step step;
    TRY(step_begin(job, buffer->holder, OP_ALLOCATE, &step, err));
    step.command->id = buffer->id;
    step_append(&step, sizes, listed * sizeof *sizes);
    return step_run(&step, err);
}

static gpuq_status allocate_blocks(struct job *job, const struct buffer *buffer, gpuq_error *err)
{
    gpuq_status status = try_allocating(job, buffer, err);
    if (status != GPUQ_ERR_NOMEM || !buffer->engine->buffers.freed)
        return status;
    TRY(buffers_flush(job, err));
    return try_allocating(job, buffer, err);
}

static gpuq_status new_buffer(struct engine *engine, struct buffer **out, gpuq_error *err)
{
    struct buffer *buffer = engine->buffers.unused;
    if (buffer)
        engine->buffers.unused = buffer->next;
    else if ((buffer = malloc(sizeof *buffer + engine->pool.workers * sizeof *buffer->sizes)))
        buffer->id = ++engine->buffers.last_id;
    else
        return error_no_memory(err, "a buffer");
    *buffer = (struct buffer){.engine = engine, .id = buffer->id};
    *out = buffer;
    return GPUQ_OK;
}

/* Takes a new buffer whose sizes are set. */
static gpuq_status allocate(struct job *job, struct buffer *buffer, struct buffer **out,
                            gpuq_error *err)
{
    unsigned holders = 0;
    buffer->holder = 0;
    for (unsigned worker = 0; worker < pool_of(job)->workers; worker++)
        if (buffer->sizes[worker])
            buffer->holder = holders++ ? POOL_ALL_WORKERS : worker;
    gpuq_status status = allocate_blocks(job, buffer, err);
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
        buffer->sizes[worker] = sizes[worker];
    return allocate(job, buffer, out, err);
}

static void set_holder(struct buffer *buffer, unsigned holder, uint64_t size)
{
    buffer->holder = holder;
    for (unsigned worker = 0; worker < buffer->engine->pool.workers; worker++)
        buffer->sizes[worker] = holder == worker || holder == POOL_ALL_WORKERS ? size : 0;
}

gpuq_status pool_alloc_on(struct job *job, unsigned holder, uint64_t size, struct buffer **out,
                          gpuq_error *err)
{
    struct buffer *buffer;
    TRY(new_buffer(job_engine(job), &buffer, err));
    set_holder(buffer, holder, size);
    return allocate(job, buffer, out, err);
}

gpuq_status pool_alloc_each(struct job *job, uint64_t size, struct buffer **out, gpuq_error *err)
{
    return pool_alloc_on(job, POOL_ALL_WORKERS, size, out, err);
}

gpuq_status pool_spread(struct job *job, struct buffer *buffer, gpuq_error *err)
{
    if (buffer->holder == POOL_ALL_WORKERS || pool_of(job)->workers == 1)
        return GPUQ_OK;
    set_holder(buffer, POOL_ALL_WORKERS, buffer->sizes[buffer->holder]);
    return allocate_blocks(job, buffer, err);
}

gpuq_status pool_mirror(struct job *job, const void *data, uint64_t size, struct buffer **out,
                        gpuq_error *err)
{
    TRY(new_buffer(job_engine(job), out, err));
    (*out)->mirror.data = data;
    (*out)->mirror.size = size;
    (*out)->holder = (*out)->mirror.current_on = NO_WORKER;
    return GPUQ_OK;
}

void pool_mirror_changed(struct buffer *mirror)
{
    mirror->mirror.current_on = NO_WORKER;
}

/* Several jobs may be here at once. Their steps do no harm to each other, and the holders only
 * ever become more. */
gpuq_status buffers_fill_mirror(struct job *job, struct buffer *buffer, unsigned worker,
                                gpuq_error *err)
{
    if (buffer->mirror.current_on == worker || buffer->mirror.current_on == POOL_ALL_WORKERS)
        return GPUQ_OK;
    bool is_sole = buffer->holder == NO_WORKER || buffer->holder == worker;
    unsigned holder = is_sole ? worker : POOL_ALL_WORKERS;
    set_holder(buffer, holder, buffer->mirror.size);
    TRY(allocate_blocks(job, buffer, err));
    TRY(pool_scatter(job, &(struct pool_move){{buffer, holder, 0}, .size = buffer->mirror.size}, 1,
                     buffer->mirror.data, err));
    if (buffer->mirror.current_on != POOL_ALL_WORKERS)
        buffer->mirror.current_on = holder;
    return GPUQ_OK;
}

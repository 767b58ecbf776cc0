/* The Chunks that follow a request. Each goes to the job in the memory that it was decoded into,
 * and counts against its connection's read-ahead until it comes back. */
#include "daemon/server/call.h"

#include <inttypes.h>
#include <stdlib.h>

gpuq_status upload_feed(struct call *call, struct decoded *chunk, gpuq_error *err)
{
    if (!call->expects_chunks)
        return error_set(err, GPUQ_ERR_PROTOCOL, "request %" PRIu64 " expects no Chunk now",
                         call->request_id);
    struct parcel *parcel = malloc(sizeof *parcel);
    if (!parcel)
        return error_no_memory(err, "an upload");
    *parcel = (struct parcel){.kind = PARCEL_CHUNK, .call = call, .chunk = *chunk};
    call->expects_chunks = !chunk->request->chunk->last;
    call->connection->upload_bytes += chunk->bytes;
    call->connection->got_chunk = true;
    *chunk = (struct decoded){0};
    mailbox_post(&call->chunks, &parcel->letter);
    job_wake(call->job);
    return GPUQ_OK;
}

void upload_discard(struct parcel *chunk)
{
    chunk->call->connection->upload_bytes -= chunk->chunk.bytes;
    decoded_free(&chunk->chunk);
    free(chunk);
}

static void discard_list(struct letter *chunks)
{
    for (struct letter *next; chunks; chunks = next) {
        next = chunks->next;
        upload_discard((struct parcel *)chunks);
    }
}

void upload_discard_rest(struct call *call)
{
    if (call->chunk_in_use)
        upload_discard(call->chunk_in_use);
    discard_list(call->taken_chunks);
    discard_list(mailbox_take(&call->chunks));
}

static gpuq_status take_chunk(struct call *call, struct job *job, gpuq_error *err)
{
    while (!call->taken_chunks && !(call->taken_chunks = mailbox_take(&call->chunks))) {
        call->connection->starved_jobs++;
        gpuq_status status = job_wait(job, err);
        call->connection->starved_jobs--;
        TRY(status);
    }
    call->chunk_in_use = (struct parcel *)call->taken_chunks;
    call->taken_chunks = call->taken_chunks->next;
    return GPUQ_OK;
}

static gpuq_status next_piece(void *context, struct job *job, const void **data, size_t *size,
                              gpuq_error *err)
{
    struct call *call = context;
    *data = NULL;
    *size = 0;
    while (*size == 0) {
        if (call->chunk_in_use)
            loop_post(&call->connection->server->loop, &call->chunk_in_use->letter);
        call->chunk_in_use = NULL;
        if (call->upload_has_ended)
            break;
        TRY(take_chunk(call, job, err));
        const Gpuq__Wire__Chunk *chunk = call->chunk_in_use->chunk.request->chunk;
        *data = chunk->data.data;
        *size = chunk->data.len;
        call->upload_has_ended = chunk->last;
    }
    return GPUQ_OK;
}

struct upload upload_of(struct call *call)
{
    return (struct upload){.context = call, .next = next_piece};
}

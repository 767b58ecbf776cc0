/* Arrays to and from clients. */
#include "daemon/engine/head_memory.h"
#include "daemon/store/restore.h"
#include "daemon/store/shards.h"
#include "proto/common/file_io.h"
#include "proto/frame.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

static gpuq_status receive(struct job *job, const struct upload *upload, const struct array *array,
                           gpuq_error *err)
{
    uint64_t total = array_bytes(array), received = 0;
    for (;;) {
        const void *data;
        size_t size;
        TRY(upload->next(upload->context, job, &data, &size, err));
        if (size == 0)
            break;
        if (size > total - received)
            return error_set(err, GPUQ_ERR_INVALID,
                             "the upload has more than the %" PRIu64 " bytes of its shape", total);
        TRY(array_write(job, array, received, data, size, err));
        received += size;
        job_progress(job, &(struct progress){(double)received / (double)total, NAN, NAN, 0});
    }
    if (received < total)
        return error_set(err, GPUQ_ERR_INVALID,
                         "the upload ended after %" PRIu64 " of the %" PRIu64 " bytes of its shape",
                         received, total);
    return GPUQ_OK;
}

gpuq_status store_put(struct store *store, struct job *job, const struct put_request *request,
                      struct array_listing *listing, gpuq_error *err)
{
    const struct destination *to = &request->to;
    struct array form;
    TRY(array_form(request->dtype, request->dims, request->shape, &form, err));
    const struct array *array;
    TRY(store_allocate(store, job, to, &form, request->allowance_bytes, &array, err));

    const struct array_listing expected = {
        .name = to->name,
        .owner = job_caller(job)->user,
        .source = "",
        .problem = "",
        .dtype = form.dtype,
        .dims = form.dims,
        .shape = form.shape,
        .lifetime = to->lifetime,
        .shared = to->shared,
    };
    request->on_room(request->upload.context, &expected);
    gpuq_status status = receive(job, &request->upload, array, err);
    if (status == GPUQ_OK)
        status = store_publish(store, job, to, array, listing, err);
    array_release(array);
    return status;
}

static gpuq_status send_elements(struct job *job, const struct array *array, void *piece,
                                 const struct download *download, gpuq_error *err)
{
    uint64_t total = array_bytes(array);
    for (uint64_t sent = 0, size; sent < total; sent += size) {
        size = smaller(total - sent, FRAME_CHUNK_BYTES);
        TRY(array_read(job, array, sent, piece, size, err));
        TRY(download->send(download->context, job, piece, size, sent + size == total, err));
        job_progress(job, &(struct progress){(double)(sent + size) / (double)total, NAN, NAN, 0});
    }
    return GPUQ_OK;
}

static gpuq_status send_entry(struct job *job, const struct entry *entry,
                              const struct download *download, gpuq_error *err)
{
    size_t size = smaller(array_bytes(entry->array), FRAME_CHUNK_BYTES);
    TRY(head_memory_take(job, size, err));
    void *piece = malloc(size + 1);
    if (!piece)
        return error_no_memory(err, "sending an array");
    struct array_listing listing = entry_listing(entry);
    download->begin(download->context, &listing);
    gpuq_status status = send_elements(job, entry->array, piece, download, err);
    free(piece);
    return status;
}

gpuq_status store_get(struct store *store, struct job *job, const char *name,
                      const struct download *download, gpuq_error *err)
{
    struct entry *entry;
    TRY(restore_find(store, job, name, &entry, err));
    entry->holds++;
    gpuq_status status = send_entry(job, entry, download, err);
    entry_release(entry);
    return status;
}

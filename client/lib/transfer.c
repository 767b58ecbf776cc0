/* Arrays to and from the client, a chunk at a time. */
#include "client/lib/arrays.h"
#include "client/lib/options.h"
#include "client/lib/request.h"
#include "client/lib/result.h"
#include "proto/formats/dtype.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* ---- put ---- */

struct put_job {
    gpuq_job job;
    gpuq_put_options options; /* of whose pointers only the elements' are used */
    uint64_t bytes, sent;
    void *buffer; /* for the caller's `read` */
    bool admitted;
};

static gpuq_status take_admission(gpuq_job *job, const wire_reply *reply, gpuq_error *err)
{
    (void)err;
    struct put_job *put = (struct put_job *)job;
    if (reply->body_case == REPLY(ARRAY) && !put->admitted && !job->cancelled) {
        put->admitted = true;
        job_set_uploading(job, true);
    }
    return GPUQ_OK;
}

static gpuq_status read_piece(struct put_job *put, size_t capacity, size_t *size, gpuq_error *err)
{
    if (!put->buffer && !(put->buffer = malloc(FRAME_CHUNK_BYTES)))
        return error_no_memory(err, "an upload");
    TRY(put->options.read(put->options.read_context, put->buffer, capacity, size, err));
    if (*size == 0 || *size > capacity)
        return error_set(err, GPUQ_ERR_INVALID,
                         "the data ran out after %" PRIu64 " of the array's %" PRIu64 " bytes",
                         put->sent, put->bytes);
    return GPUQ_OK;
}

static gpuq_status next_piece(gpuq_job *job, size_t most, const void **data, size_t *size,
                              gpuq_error *err)
{
    struct put_job *put = (struct put_job *)job;
    job_report_transfer(job, put->sent, put->bytes);
    size_t wanted = put->bytes - put->sent < most ? (size_t)(put->bytes - put->sent) : most;
    if (!wanted || job->cancelled)
        return GPUQ_OK;
    if (put->options.data) {
        *data = (const char *)put->options.data + put->sent;
        *size = wanted;
    } else {
        TRY(read_piece(put, wanted, size, err));
        *data = put->buffer;
    }
    put->sent += *size;
    return GPUQ_OK;
}

static void release_put(gpuq_job *job)
{
    free(((struct put_job *)job)->buffer);
}

static const struct client_job_kind put_kind = {
    .size = sizeof(struct put_job),
    .last_reply = REPLY(ARRAY),
    .changes = true,
    .take_part = take_admission,
    .next_piece = next_piece,
    .release = release_put,
};

static gpuq_status check_put(const gpuq_put_options *options, uint64_t *bytes, gpuq_error *err)
{
    TRY(request_check_list(options->shape, options->dims, "shape", err));
    uint64_t elements;
    TRY(dtype_count_elements(options->dtype, options->dims, options->shape, &elements, err));
    *bytes = elements * dtype_size(options->dtype);
    if (*bytes && !options->data && !options->read)
        return error_set(err, GPUQ_ERR_INVALID, "a put needs `data` or `read`");
    return GPUQ_OK;
}

gpuq_status gpuq_put_submit(gpuq_client *client, const gpuq_put_options *given, gpuq_job **out,
                            gpuq_error *err)
{
    gpuq_put_options options;
    TRY(options_read(&options, sizeof options, given, err));
    if (options.dtype == GPUQ_DTYPE_DEFAULT)
        options.dtype = GPUQ_FLOAT64;
    uint64_t bytes;
    TRY(check_put(&options, &bytes, err));

    Gpuq__Wire__Destination to = arrays_destination(options.name, options.lifetime, options.shared);
    Gpuq__Wire__Put body = GPUQ__WIRE__PUT__INIT;
    body.to = &to;
    body.dtype = (Gpuq__Wire__Dtype)options.dtype;
    body.n_shape = options.dims;
    body.shape = (uint64_t *)options.shape;
    wire_request request = WIRE_REQUEST(PUT, .put = &body);

    struct put_job *put = job_create(client, &put_kind, JOB_SETTING(options));
    if (put) {
        put->options = options;
        put->bytes = bytes;
    }
    return job_submit((gpuq_job *)put, &request, result_create(0), out, err);
}

gpuq_status gpuq_put_wait(gpuq_job *job, gpuq_array **out, gpuq_error *err)
{
    return arrays_wait(job, &put_kind, out, err);
}

gpuq_status gpuq_put(gpuq_client *client, const gpuq_put_options *options, gpuq_array **out,
                     gpuq_error *err)
{
    gpuq_job *job;
    TRY(gpuq_put_submit(client, options, &job, err));
    return gpuq_put_wait(job, out, err);
}

/* ---- get ---- */

struct get_job {
    gpuq_job job;
    const gpuq_get_options *options;
    gpuq_array *array; /* the result, once the daemon has described it */
    char *memory;      /* where the elements go, unless to the caller's `write` */
    uint64_t received;
};

static gpuq_status copy_description(const Gpuq__Wire__ArrayInfo *info, gpuq_array **out,
                                    gpuq_error *err)
{
    gpuq_array *array = *out = result_create(sizeof *array);
    if (array)
        arrays_copy_description(array, info, array);
    return result_check(array, err);
}

static gpuq_status begin_download(struct get_job *get, const Gpuq__Wire__ArrayInfo *info,
                                  gpuq_error *err)
{
    const gpuq_get_options *options = get->options;
    if (get->job.unrepeatable && info->catalogue_version > get->job.catalogue_version)
        return error_set(err, GPUQ_ERR_BUSY, "the array %s changed while the connection was lost",
                         info->name);
    get->job.unrepeatable = true; /* the caller's callbacks cannot be wound back */
    TRY(copy_description(info, &get->array, err));
    gpuq_array *array = get->array;
    if (!options->write && options->buffer) {
        if (array->bytes > options->capacity_bytes)
            return error_set(err, GPUQ_ERR_LIMIT,
                             "the array %s has %" PRIu64 " bytes, and the buffer holds %zu",
                             array->name, array->bytes, options->capacity_bytes);
        get->memory = options->buffer;
    } else if (!options->write) {
        get->memory = array->data = result_allocate(array, array->bytes, 1);
        TRY(result_check(array, err));
    }
    return options->begin ? options->begin(options->write_context, array, err) : GPUQ_OK;
}

static gpuq_status take_download(gpuq_job *job, const wire_reply *reply, gpuq_error *err)
{
    struct get_job *get = (struct get_job *)job;
    if (reply->body_case == REPLY(ARRAY) && !get->array)
        return begin_download(get, reply->array, err);
    if (reply->body_case != REPLY(CHUNK) || !reply->chunk->data.len)
        return GPUQ_OK;

    ProtobufCBinaryData piece = reply->chunk->data;
    if (!get->array || piece.len > get->array->bytes - get->received)
        return error_set(err, GPUQ_ERR_PROTOCOL, "the daemon sent more than the array holds");
    if (get->memory)
        memcpy(get->memory + get->received, piece.data, piece.len);
    else
        TRY(get->options->write(get->options->write_context, piece.data, piece.len, err));
    get->received += piece.len;
    job_report_transfer(job, get->received, get->array->bytes);
    return GPUQ_OK;
}

static void release_get(gpuq_job *job)
{
    gpuq_free(((struct get_job *)job)->array);
}

static const struct client_job_kind get_kind = {
    .size = sizeof(struct get_job),
    .last_reply = REPLY(DONE),
    .take_part = take_download,
    .release = release_get,
};

gpuq_status gpuq_get(gpuq_client *client, const gpuq_get_options *given, gpuq_array **out,
                     gpuq_error *err)
{
    gpuq_get_options options;
    TRY(options_read(&options, sizeof options, given, err));
    Gpuq__Wire__ArrayName body = GPUQ__WIRE__ARRAY_NAME__INIT;
    body.name = request_string(options.name);
    wire_request request = WIRE_REQUEST(GET, .get = &body);

    struct get_job *get = job_create(client, &get_kind, JOB_SETTING(options));
    if (get)
        get->options = &options;
    gpuq_job *job;
    TRY(job_submit((gpuq_job *)get, &request, result_create(0), &job, err));
    TRY(job_wait(job, &get_kind, err));

    get = (struct get_job *)job;
    gpuq_array *array = get->array;
    get->array = NULL;
    gpuq_status status = GPUQ_OK;
    if (array && get->received == array->bytes)
        array->seconds = job->reply->seconds;
    else
        status = error_set(err, GPUQ_ERR_PROTOCOL, "the daemon sent only part of the array");
    return job_finish(job, status, array, out, err);
}

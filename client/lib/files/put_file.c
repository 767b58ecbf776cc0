#include "client/lib/files/file.h"
#include "client/lib/options.h"
#include "proto/common/file_io.h"

#include <stdlib.h>
#include <string.h>

enum {
    BATCH_BYTES = 1 << 26 /* Fortran order is turned a batch at a time: the longer, the faster */
};

struct sender {
    gpuq_file *file;
    size_t index;
    const struct element_layout *layout;
    uint64_t next; /* element */
    char *batch;
    size_t batch_size, batch_sent;
};

static gpuq_status read_next(struct sender *s, void *to, size_t capacity, size_t *size,
                             gpuq_error *err)
{
    size_t element_size = dtype_size(s->layout->dtype);
    size_t count = smaller(capacity / element_size, s->layout->count - s->next);
    TRY(gpuq_file_read(s->file, s->index, s->next, count, to, err));
    s->next += count;
    *size = count * element_size;
    return GPUQ_OK;
}

static gpuq_status supply(void *context, void *buffer, size_t capacity, size_t *size,
                          gpuq_error *err)
{
    struct sender *s = context;
    if (s->batch_sent == s->batch_size) {
        bool fortran_order = s->layout->fortran_order;
        if (!fortran_order && capacity >= sizeof(uint64_t))
            return read_next(s, buffer, capacity, size, err);
        size_t batch_capacity = fortran_order ? BATCH_BYTES : sizeof(uint64_t);
        if (!s->batch && !(s->batch = malloc(batch_capacity)))
            return error_no_memory(err, "reordering an array");
        s->batch_sent = 0;
        TRY(read_next(s, s->batch, batch_capacity, &s->batch_size, err));
    }
    *size = smaller(capacity, s->batch_size - s->batch_sent);
    memcpy(buffer, s->batch + s->batch_sent, *size);
    s->batch_sent += *size;
    return GPUQ_OK;
}

gpuq_status gpuq_put_file(gpuq_client *client, const gpuq_put_options *options, gpuq_file *file,
                          size_t index, gpuq_array **out, gpuq_error *err)
{
    gpuq_put_options put;
    TRY(options_read(&put, sizeof put, options, err));
    struct open_file *open = (struct open_file *)file;
    TRY(gpuq_file_read(file, index, 0, 0, NULL, err)); /* for the index and any problem */
    const struct file_array *array = &open->arrays[index];
    struct sender sender = {.file = file, .index = index, .layout = &array->layout};

    put.size = sizeof put;
    put.name = put.name ? put.name : array->shown.name;
    put.dtype = array->layout.dtype;
    put.dims = array->layout.dims;
    put.shape = array->layout.shape;
    put.data = NULL;
    put.read = supply;
    put.read_context = &sender;
    gpuq_status status = gpuq_put(client, &put, out, err);
    free(sender.batch);
    return status;
}

#include "client/lib/files/output.h"
#include "client/lib/options.h"
#include "proto/common/file_io.h"
#include "proto/formats/npy.h"

#include <inttypes.h>
#include <string.h>

enum {
    MAX_TEXT_COLUMNS = 1 << 24
};

struct receiver {
    struct output output;
    gpuq_dtype dtype;
    uint64_t columns, column;
    char element[sizeof(uint64_t)]; /* a piece may end inside one */
    size_t element_size;
};

/* x1, x2...: in a formula, x[2] means x2. */
static gpuq_status write_headings(struct receiver *r, const gpuq_array *array, gpuq_error *err)
{
    r->columns = array->dims > 1 ? array->shape[array->dims - 1] : 1;
    if (r->columns > MAX_TEXT_COLUMNS)
        return error_set(err, GPUQ_ERR_LIMIT, "%" PRIu64 " columns are too many for text: use .npy",
                         r->columns);
    struct text name = {0};
    gpuq_status status = GPUQ_OK;
    for (uint64_t i = 1; status == GPUQ_OK && i <= r->columns; i++) {
        name.size = 0;
        text_add(&name, array->name);
        if (array->dims > 1)
            text_printf(&name, "%" PRIu64, i);
        status = text_check(&name, "a heading", err);
        if (status == GPUQ_OK) {
            output_heading(&r->output, name.data, i == r->columns);
            status = output_drain(&r->output, err);
        }
    }
    text_free(&name);
    return status;
}

static gpuq_status begin(void *context, const gpuq_array *array, gpuq_error *err)
{
    struct receiver *r = context;
    r->dtype = array->dtype;
    if (!dtype_is_known(r->dtype))
        return error_set(err, GPUQ_ERR_UNSUPPORTED, "the array has a dtype that libgpuq lacks");
    if (r->output.format == GPUQ_FORMAT_NPY)
        npy_append_header(&r->output.pending, array->dtype, array->dims, array->shape);
    return output_is_text(&r->output) ? write_headings(r, array, err) : GPUQ_OK;
}

static gpuq_status receive(void *context, const void *data, size_t size, gpuq_error *err)
{
    struct receiver *r = context;
    if (!output_is_text(&r->output))
        return output_write(&r->output, data, size, err);
    for (size_t at = 0, part; at < size; at += part) {
        part = smaller(size - at, dtype_size(r->dtype) - r->element_size);
        memcpy(r->element + r->element_size, (const char *)data + at, part);
        r->element_size = (r->element_size + part) % dtype_size(r->dtype);
        if (r->element_size > 0)
            break;
        char text[GPUQ_NUMBER_CHARS];
        r->column = r->column + 1 < r->columns ? r->column + 1 : 0;
        output_number(&r->output, gpuq_format_element(r->dtype, r->element, text), r->column == 0);
        TRY(output_drain(&r->output, err));
    }
    return GPUQ_OK;
}

gpuq_status gpuq_get_file(gpuq_client *client, const gpuq_get_options *options, const char *path,
                          gpuq_format format, gpuq_array **out, gpuq_error *err)
{
    gpuq_get_options get;
    TRY(options_read(&get, sizeof get, options, err));
    struct receiver receiver = {0};
    get.size = sizeof get;
    get.begin = begin;
    get.write = receive;
    get.write_context = &receiver;

    gpuq_array *array = NULL;
    gpuq_status status = output_open(&receiver.output, path, format, err);
    if (status == GPUQ_OK)
        status = gpuq_get(client, &get, &array, err);
    status = output_close(&receiver.output, status, err);
    if (status == GPUQ_OK && out)
        *out = array;
    else
        gpuq_free(array);
    return status;
}

#include "proto/formats/element_file.h"

#include "proto/common/file_io.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    WINDOW_BYTES = 1 << 18,
    SKIP_BYTES = 1 << 12 /* a shorter gap costs less to read than to skip */
};

gpuq_status element_file_refuse_foreign(const void *prefix, size_t size, gpuq_error *err)
{
    static const struct {
        const char *start, *what;
    } kinds[] = {
        {"PK\3\4", "a zip archive, such as .npz or .xlsx: extract the .npy, or export a CSV"},
        {"\x1f\x8b", "compressed with gzip: pipe it through zcat, and read '-'"},
        {"\x28\xb5\x2f\xfd", "compressed with zstd: pipe it through zstdcat, and read '-'"},
        {"\3757zXZ", "compressed with xz: pipe it through xzcat, and read '-'"},
        {"\x89HDF", "an HDF5 file: save the data set as .npy"},
        {"PAR1\x15", "a Parquet file: send it with `python -m gpuq put FILE`"},
        {"ARROW1", "an Arrow file: send it with `python -m gpuq put FILE`"},
        {"\xd0\xcf\x11\xe0", "an .xls workbook: export a CSV"},
        {"\x80\2", "a pickle, which gpuq never reads: use numpy.save"},
        {"\x80\3", "a pickle, which gpuq never reads: use numpy.save"},
        {"\x80\4", "a pickle, which gpuq never reads: use numpy.save"},
        {"\x80\5", "a pickle, which gpuq never reads: use numpy.save"},
    };
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        size_t length = strlen(kinds[i].start);
        if (size >= length && memcmp(prefix, kinds[i].start, length) == 0)
            return error_set(err, GPUQ_ERR_UNSUPPORTED, "it is %s", kinds[i].what);
    }
    return GPUQ_OK;
}

gpuq_status element_file_read_header(int fd, uint64_t offset, const void *prefix,
                                     size_t prefix_size, gpuq_dtype dtype,
                                     struct element_layout *layout, gpuq_error *err)
{
    size_t size;
    TRY(npy_header_size(prefix, prefix_size, &size, err));
    char *header = malloc(size);
    if (!header)
        return error_no_memory(err, "a .npy header");
    memcpy(header, prefix, prefix_size);
    gpuq_status status = file_read(fd, offset, header + prefix_size, size - prefix_size, err);
    if (status == GPUQ_OK)
        status = npy_parse(header, size, layout, err);
    free(header);
    if (status == GPUQ_OK && dtype != GPUQ_DTYPE_DEFAULT && dtype != layout->dtype)
        return error_set(err, GPUQ_ERR_INVALID,
                         "it is a .npy file of %s, not %s: leave the dtype out, and convert with "
                         "eval",
                         dtype_name(layout->dtype), dtype_name(dtype));
    return status;
}

static gpuq_status describe_raw(uint64_t file_size, gpuq_dtype dtype, struct element_layout *layout,
                                gpuq_error *err)
{
    size_t size = dtype_size(dtype);
    if (size == 0)
        return error_set(err, GPUQ_ERR_INVALID,
                         "it is not a .npy file: if it is raw binary, give its dtype (--dtype)");
    if (file_size % size != 0)
        return error_set(err, GPUQ_ERR_INVALID,
                         "its %" PRIu64 " bytes are not a whole number of %s values", file_size,
                         dtype_name(dtype));
    uint64_t count = file_size / size;
    *layout = (struct element_layout){.dtype = dtype, .dims = 1, .shape = {count}, .count = count};
    return GPUQ_OK;
}

gpuq_status element_file_describe(int fd, uint64_t file_size, gpuq_dtype dtype,
                                  struct element_layout *layout, gpuq_error *err)
{
    char prefix[NPY_PREFIX_BYTES];
    size_t got;
    TRY(file_read_some(fd, 0, prefix, sizeof prefix, &got, err));
    if (!npy_has_magic(prefix, got)) {
        if (dtype == GPUQ_DTYPE_DEFAULT)
            TRY(element_file_refuse_foreign(prefix, got, err));
        return describe_raw(file_size, dtype, layout, err);
    }
    TRY(element_file_read_header(fd, got, prefix, got, dtype, layout, err));
    uint64_t needed = layout->offset + layout->count * dtype_size(layout->dtype);
    if (file_size < needed)
        return error_set(err, GPUQ_ERR_INVALID,
                         "the file is cut short: its header calls for %" PRIu64
                         " bytes, and it has %" PRIu64,
                         needed, file_size);
    return GPUQ_OK;
}

/* ---- Fortran order ----
 *
 * A run of C-order indices is a few boxes, each with the leading indices fixed, a range on one
 * axis, and the later axes whole. In the file a box is evenly spaced runs along that axis, so it is
 * read front to back through a window, and each element is put in its place. */

struct reorder {
    int fd;
    const struct element_layout *layout;
    size_t size;
    uint64_t c_stride[GPUQ_MAX_ARRAY_DIMS], file_stride[GPUQ_MAX_ARRAY_DIMS];
    char *window;
    uint64_t window_first, window_end; /* in elements of the file */
};

/* Copies `length` elements along `axis`, from element `at` of the file on. Nothing beyond `last`
 * is worth reading ahead. */
static gpuq_status copy_run(struct reorder *r, unsigned axis, uint64_t at, uint64_t length,
                            uint64_t last, char *to, gpuq_error *err)
{
    uint64_t step = r->file_stride[axis];
    size_t size = r->size;
    for (uint64_t i = 0; i < length; i++, at += step, to += r->c_stride[axis] * size) {
        if (at < r->window_first || at >= r->window_end) {
            uint64_t count = step * size > SKIP_BYTES ? 1 : last + 1 - at;
            count = smaller(count, WINDOW_BYTES / size);
            TRY(file_read(r->fd, r->layout->offset + at * size, r->window, count * size, err));
            r->window_first = at;
            r->window_end = at + count;
        }
        const char *from = r->window + (at - r->window_first) * size;
        if (size == sizeof(double)) /* the usual size, copied without a call */
            memcpy(to, from, sizeof(double));
        else
            memcpy(to, from, size);
    }
    return GPUQ_OK;
}

static gpuq_status copy_box(struct reorder *r, unsigned axis, uint64_t at, uint64_t length,
                            char *to, gpuq_error *err)
{
    const uint64_t *shape = r->layout->shape;
    uint64_t run_span = (length - 1) * r->file_stride[axis];
    uint64_t run_step = shape[axis] * r->file_stride[axis];
    bool runs_are_close = (run_step - run_span) * r->size <= SKIP_BYTES;
    uint64_t runs = r->c_stride[axis];
    uint64_t box_last = at + (runs - 1) * run_step + run_span;

    uint64_t index[GPUQ_MAX_ARRAY_DIMS] = {0};
    uint64_t place = 0;
    for (uint64_t run = 0; run < runs; run++, at += run_step) {
        TRY(copy_run(r, axis, at, length, runs_are_close ? box_last : at + run_span,
                     to + place * r->size, err));
        for (unsigned k = axis + 1; k < r->layout->dims; k++) {
            place += r->c_stride[k];
            if (++index[k] < shape[k])
                break;
            place -= shape[k] * r->c_stride[k];
            index[k] = 0;
        }
    }
    return GPUQ_OK;
}

static gpuq_status copy_boxes(struct reorder *r, uint64_t first, uint64_t count, char *to,
                              gpuq_error *err)
{
    const uint64_t *shape = r->layout->shape;
    while (count > 0) {
        unsigned axis = 0;
        while (axis + 1 < r->layout->dims &&
               (r->c_stride[axis] > count || first % r->c_stride[axis] != 0))
            axis++;
        uint64_t at = 0, index = 0;
        for (unsigned k = 0; k <= axis; k++) {
            index = first / r->c_stride[k] % shape[k];
            at += index * r->file_stride[k];
        }
        uint64_t length = smaller(count / r->c_stride[axis], shape[axis] - index);
        TRY(copy_box(r, axis, at, length, to, err));
        uint64_t copied = length * r->c_stride[axis];
        first += copied;
        count -= copied;
        to += copied * r->size;
    }
    return GPUQ_OK;
}

static gpuq_status read_reordered(int fd, const struct element_layout *layout, uint64_t first,
                                  size_t count, void *elements, gpuq_error *err)
{
    struct reorder r = {.fd = fd, .layout = layout, .size = dtype_size(layout->dtype)};
    uint64_t before = 1;
    for (unsigned k = 0; k < layout->dims; k++) {
        r.file_stride[k] = before;
        before *= layout->shape[k];
        r.c_stride[k] = layout->count / before;
    }
    r.window = malloc(WINDOW_BYTES);
    if (!r.window)
        return error_no_memory(err, "reordering an array");
    gpuq_status status = copy_boxes(&r, first, count, elements, err);
    free(r.window);
    return status;
}

gpuq_status element_file_read(int fd, const struct element_layout *layout, uint64_t first,
                              size_t count, void *elements, gpuq_error *err)
{
    size_t size = dtype_size(layout->dtype);
    if (layout->fortran_order && layout->dims > 1)
        TRY(read_reordered(fd, layout, first, count, elements, err));
    else
        TRY(file_read(fd, layout->offset + first * size, elements, count * size, err));
    if (layout->big_endian)
        dtype_swap_bytes(layout->dtype, elements, count);
    return GPUQ_OK;
}

/* Opening a file of any kind, and reading its arrays. */
#include "client/lib/files/file.h"

#include "client/lib/files/spool.h"
#include "client/lib/files/table.h"
#include "client/lib/options.h"
#include "client/lib/result.h"
#include "proto/common/file_io.h"
#include "proto/common/path.h"
#include "proto/formats/element_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    GLANCE_BYTES = 512,
    LEAST_TEXT_BYTES = 16
};

const char *file_text(struct open_file *file, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) < 0)
        text = NULL;
    va_end(arguments);
    return result_adopt(file, text, free) ? text : "";
}

void file_note(struct open_file *file, const char *note)
{
    if (file->shown.note_count < FILE_MAX_NOTES)
        file->notes[file->shown.note_count++] = note;
    else
        file->notes[FILE_MAX_NOTES - 1] = "and more of the kind";
}

gpuq_status file_add_arrays(struct open_file *file, size_t count, gpuq_error *err)
{
    file->arrays = result_allocate(file, count, sizeof *file->arrays);
    const gpuq_array **shown = result_allocate(file, count, sizeof *shown);
    if (!file->arrays || !shown)
        return error_no_memory(err, "a file's arrays");
    for (size_t i = 0; i < count; i++) {
        file->arrays[i].shown =
            (gpuq_array){.name = "", .owner = "", .source = file->label, .problem = ""};
        shown[i] = &file->arrays[i].shown;
    }
    file->shown.arrays = shown;
    file->shown.count = count;
    return GPUQ_OK;
}

void file_take_descriptor(struct open_file *file, int fd)
{
    if (file->fd >= 0)
        close(file->fd);
    file->fd = fd;
    file->is_pipe = false;
}

/* ---- Opening ---- */

static gpuq_status add_only_array(struct open_file *file, const char *path,
                                  const struct element_layout *layout, gpuq_error *err)
{
    TRY(file_add_arrays(file, 1, err));
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    const char *dot = strrchr(name, '.');
    size_t length = dot && dot > name ? (size_t)(dot - name) : strlen(name);
    if (strcmp(path, "-") != 0)
        file->arrays->shown.name = file_text(file, "%.*s", (int)length, name);
    file->arrays->layout = *layout;
    return GPUQ_OK;
}

static bool has_table_options(const gpuq_file_options *options)
{
    return options->header || options->delimiter || options->decimal || options->comment ||
           options->skip_lines || options->max_rows;
}

static bool looks_like_text(const char *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if ((bytes[i] < ' ' || bytes[i] > '~') && (bytes[i] < '\t' || bytes[i] > '\r'))
            return false;
    return size >= LEAST_TEXT_BYTES && memchr(bytes, '\n', size);
}

static gpuq_status choose_table(const gpuq_file_options *options, const char *start, size_t size,
                                bool *is_table, gpuq_error *err)
{
    const char *path = options->path;
    *is_table = false;
    if (npy_has_magic(start, size))
        return GPUQ_OK;
    *is_table = !options->dtype || has_table_options(options) || path_names_table(path);
    if (*is_table)
        TRY(element_file_refuse_foreign(start, size, err));
    if (*is_table && path_ends_in(path, ".npy"))
        return npy_header_size(start, size, &size, err);
    if (!*is_table && dtype_size(options->dtype) > 1 && looks_like_text(start, size) &&
        !path_ends_in(path, ".raw") && !path_ends_in(path, ".bin"))
        return error_set(err, GPUQ_ERR_INVALID,
                         "--dtype means raw binary, but this looks like text: for a table, give "
                         "--delimiter too; for raw binary, end its name in .raw");
    return GPUQ_OK;
}

static gpuq_status open_seekable(struct open_file *file, const gpuq_file_options *options,
                                 gpuq_error *err)
{
    char start[GLANCE_BYTES];
    size_t size;
    TRY(file_read_some(file->fd, 0, start, sizeof start, &size, err));
    TRY(choose_table(options, start, size, &file->shown.is_table, err));
    if (file->shown.is_table) {
        if (size >= 2 && (!memcmp(start, "\xff\xfe", 2) || !memcmp(start, "\xfe\xff", 2))) {
            int spool;
            TRY(spool_utf16(file->fd, &spool, err));
            file_take_descriptor(file, spool);
        }
        return table_read(file, options, err);
    }

    struct stat found;
    if (fstat(file->fd, &found) != 0)
        return error_errno(err, GPUQ_ERR_IO, errno, "cannot read");
    uint64_t file_size = (uint64_t)found.st_size;
    struct element_layout layout;
    TRY(element_file_describe(file->fd, file_size, options->dtype, &layout, err));
    uint64_t extra = file_size - layout.offset - layout.count * dtype_size(layout.dtype);
    if (extra > 0)
        file_note(file, file_text(file, "ignored %" PRIu64 " bytes after the array", extra));
    return add_only_array(file, options->path, &layout, err);
}

/* Only a .npy file in C order tells its size first and then comes in the order that it is sent. */
static gpuq_status open_pipe(struct open_file *file, const gpuq_file_options *options,
                             gpuq_error *err)
{
    char start[NPY_PREFIX_BYTES];
    size_t size;
    int spool;
    TRY(file_read_some(file->fd, FILE_HERE, start, sizeof start, &size, err));
    if (!npy_has_magic(start, size)) {
        TRY(spool_pipe(file->fd, start, size, &spool, err));
        file_take_descriptor(file, spool);
        return open_seekable(file, options, err);
    }
    struct element_layout layout;
    TRY(element_file_read_header(file->fd, FILE_HERE, start, size, options->dtype, &layout, err));
    layout.offset = 0;
    if (layout.fortran_order) {
        TRY(spool_pipe(file->fd, start, 0, &spool, err));
        file_take_descriptor(file, spool);
    }
    return add_only_array(file, options->path, &layout, err);
}

static gpuq_status open_any(struct open_file *file, const gpuq_file_options *options,
                            gpuq_error *err)
{
    file->fd = strcmp(options->path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                               : open(options->path, O_RDONLY | O_CLOEXEC);
    struct stat found;
    if (file->fd < 0 || fstat(file->fd, &found) != 0)
        return error_errno(err, GPUQ_ERR_IO, errno, "cannot open");
    /* A file of size 0 may be one that the kernel makes up as it is read. */
    file->is_pipe =
        !S_ISREG(found.st_mode) || found.st_size == 0 || lseek(file->fd, 0, SEEK_CUR) != 0;
    return file->is_pipe ? open_pipe(file, options, err) : open_seekable(file, options, err);
}

static void close_file(void *file)
{
    file_take_descriptor(file, -1);
}

gpuq_status gpuq_file_open(const gpuq_file_options *options, gpuq_file **out, gpuq_error *err)
{
    gpuq_file_options known;
    TRY(options_read(&known, sizeof known, options, err));
    TRY(options_check_reserved(known.reserved, err));
    if (!known.path || !out)
        return error_set(err, GPUQ_ERR_INVALID, "opening a file takes a path and a place for it");
    if (known.dtype && !dtype_is_known(known.dtype))
        return error_set(err, GPUQ_ERR_INVALID, "%d is not a dtype", (int)known.dtype);
    struct open_file *file = result_create(sizeof *file);
    if (!file)
        return error_no_memory(err, "a file");
    file->fd = -1;
    file->shown.notes = file->notes;
    file->label = file_text(file, "%s", strcmp(known.path, "-") ? known.path : "standard input");
    result_adopt(file, file, close_file);

    gpuq_status status = result_check(file, err);
    if (status == GPUQ_OK)
        status = open_any(file, &known, err);
    if (status == GPUQ_OK)
        status = result_check(file, err);
    if (status != GPUQ_OK) {
        error_prefix(err, "%s: ", file->label);
        gpuq_free(file);
        return status;
    }
    for (struct file_array *array = file->arrays; array < file->arrays + file->shown.count;
         array++) {
        array->shown.dtype = array->layout.dtype;
        array->shown.shape = array->layout.shape;
        array->shown.dims = array->layout.dims;
        array->shown.elements = array->layout.count;
        array->shown.bytes = array->layout.count * dtype_size(array->layout.dtype);
    }
    *out = &file->shown;
    return GPUQ_OK;
}

/* ---- Reading ---- */

gpuq_status gpuq_file_find(const gpuq_file *file, const char *name, size_t *index, gpuq_error *err)
{
    const struct open_file *open = (const struct open_file *)file;
    for (int by_alias = 0; by_alias < 2; by_alias++)
        for (size_t i = 0; i < file->count; i++) {
            const char *known = by_alias ? open->arrays[i].alias : file->arrays[i]->name;
            if (known && strcmp(known, name) == 0) {
                *index = i;
                return GPUQ_OK;
            }
        }
    struct text names = {0};
    for (size_t i = 0; err && i < file->count && names.size < sizeof err->message; i++)
        text_printf(&names, "%s'%s'", i ? ", " : "", file->arrays[i]->name);
    error_describe(err, GPUQ_ERR_NOT_FOUND, 0, "%s has no column '%s', only %s", open->label, name,
                   names.data && !names.failed ? names.data : "others");
    text_free(&names);
    return GPUQ_ERR_NOT_FOUND;
}

static gpuq_status read_piped(struct open_file *file, const struct element_layout *layout,
                              uint64_t first, size_t count, void *elements, gpuq_error *err)
{
    if (first != file->piped)
        return error_set(err, GPUQ_ERR_INVALID, "a pipe can be read only once, from start to end");
    file->piped += count;
    TRY(file_read(file->fd, FILE_HERE, elements, count * dtype_size(layout->dtype), err));
    if (layout->big_endian)
        dtype_swap_bytes(layout->dtype, elements, count);
    return GPUQ_OK;
}

gpuq_status gpuq_file_read(gpuq_file *file, size_t index, uint64_t first, size_t count,
                           void *elements, gpuq_error *err)
{
    struct open_file *open = (struct open_file *)file;
    if (index >= file->count)
        return error_set(err, GPUQ_ERR_INVALID, "%s has no array number %zu", open->label, index);
    const struct file_array *array = &open->arrays[index];
    const struct element_layout *layout = &array->layout;
    gpuq_status status;
    if (array->shown.problem[0])
        status = error_set(err, GPUQ_ERR_INVALID, "%s", array->shown.problem);
    else if (first > layout->count || count > layout->count - first)
        status = error_set(err, GPUQ_ERR_INVALID, "it has only %" PRIu64 " values", layout->count);
    else if (count == 0)
        status = GPUQ_OK;
    else if (open->is_pipe)
        status = read_piped(open, layout, first, count, elements, err);
    else
        status = element_file_read(open->fd, layout, first, count, elements, err);
    if (status != GPUQ_OK)
        error_prefix(err, "%s: ", open->label);
    return status;
}

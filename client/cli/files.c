/* Opening files as the options say: for `put`, --file and @FILE. */
#include "client/cli/files.h"

#include "proto/common/text.h"

#include <stdlib.h>
#include <string.h>

/* ---- Options ---- */

/* One character, or a word for one. */
static gpuq_status option_character(const struct cli *cli, enum option_id id, uint32_t *out,
                                    gpuq_error *err)
{
    static const struct {
        const char *word;
        uint32_t character;
    } words[] = {{"tab", '\t'},
                 {"\\t", '\t'},
                 {"space", ' '},
                 {"comma", ','},
                 {"point", '.'},
                 {"semicolon", ';'},
                 {"none", GPUQ_NO_COMMENTS}};
    const char *value = option_value(cli, id);
    if (!value)
        return GPUQ_OK;
    *out = strlen(value) == 1 ? (unsigned char)value[0] : 0;
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strcmp(value, words[i].word) == 0)
            *out = words[i].character;
    if (!*out)
        return error_set(err, GPUQ_ERR_INVALID, "--%s takes one character, not '%s'",
                         option_specs[id].name, value);
    return GPUQ_OK;
}

gpuq_status files_open(const struct cli *cli, const char *path, bool use_dtype, gpuq_file **out,
                       gpuq_error *err)
{
    gpuq_file_options options = GPUQ_FILE_OPTIONS(.path = path);
    const char *dtype = option_value(cli, OPTION_DTYPE), *header = option_value(cli, OPTION_HEADER);
    if (dtype && use_dtype)
        TRY(gpuq_dtype_parse(dtype, &options.dtype, err));
    if (header)
        options.header = strcmp(header, "yes") == 0 ? GPUQ_HEADER_YES : GPUQ_HEADER_NO;
    TRY(option_character(cli, OPTION_DELIMITER, &options.delimiter, err));
    TRY(option_character(cli, OPTION_DECIMAL, &options.decimal, err));
    TRY(option_character(cli, OPTION_COMMENT, &options.comment, err));
    TRY(option_whole(cli, OPTION_SKIP_LINES, 0, &options.skip_lines, err));
    TRY(option_whole(cli, OPTION_ROWS, 1, &options.max_rows, err));
    TRY(gpuq_file_open(&options, out, err));
    for (size_t i = 0; i < (*out)->note_count; i++)
        cli_note(cli, "%s: %s", (*out)->arrays[0]->source, (*out)->notes[i]);
    return GPUQ_OK;
}

/* ---- Choosing a column ---- */

static gpuq_status find_column(const gpuq_file *file, const char *column, size_t *index,
                               gpuq_error *err)
{
    if (gpuq_file_find(file, column, index, err) == GPUQ_OK)
        return GPUQ_OK;
    uint64_t number;
    if (parse_count(column + (column[0] == 'c'), "--column", &number, NULL) != GPUQ_OK ||
        number < 1 || number > file->count)
        return GPUQ_ERR_NOT_FOUND;
    *index = number - 1;
    return GPUQ_OK;
}

gpuq_status files_choose(const struct cli *cli, const gpuq_file *file, const char *name,
                         size_t *index, gpuq_error *err)
{
    const char *column = option_value(cli, OPTION_COLUMN);
    if (column && file->is_table)
        return find_column(file, column, index, err);

    struct text names = {0};
    size_t numeric = 0;
    for (size_t i = 0; i < file->count; i++)
        if (file->arrays[i]->dtype) {
            text_printf(&names, "%s%s", numeric++ ? ", " : "", file->arrays[i]->name);
            *index = i;
        }
    gpuq_status status = text_check(&names, "a file's columns", err);
    if (status == GPUQ_OK && numeric != 1 && gpuq_file_find(file, name, index, NULL) != GPUQ_OK)
        status = error_set(err, GPUQ_ERR_INVALID,
                           "choose with --column which of the %zu numeric columns of %s is to be "
                           "'%s': %s",
                           numeric, file->arrays[0]->source, name, names.data);
    text_free(&names);
    return status;
}

/* ---- @FILE ---- */

static gpuq_status read_as_doubles(struct cli *cli, gpuq_file *file, size_t index,
                                   const double **values, size_t *count, gpuq_error *err)
{
    const gpuq_array *array = file->arrays[index];
    double *doubles = cli_allocate(cli, array->elements + 1, sizeof *doubles);
    if (!doubles)
        return error_no_memory(err, array->source);
    TRY(gpuq_file_read(file, index, 0, array->elements, doubles, err));
    /* In place, from the end, as no element is wider than a double. */
    size_t size = gpuq_dtype_bytes(array->dtype);
    for (size_t i = array->elements; i-- > 0;)
        doubles[i] = gpuq_element_value(array->dtype, (const char *)doubles + i * size);
    *values = doubles;
    *count = array->elements;
    return GPUQ_OK;
}

gpuq_status files_read_numbers(struct cli *cli, const char *name, const char *path,
                               const double **values, size_t *count, gpuq_error *err)
{
    gpuq_file *file;
    TRY(files_open(cli, path, true, &file, err));
    size_t index = 0;
    gpuq_status status = files_choose(cli, file, name, &index, err);
    if (status == GPUQ_OK)
        status = read_as_doubles(cli, file, index, values, count, err);
    gpuq_free(file);
    return status;
}

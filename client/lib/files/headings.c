#include "client/lib/files/headings.h"

#include "proto/common/utf8.h"

#include <iconv.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_HEADING_BYTES = 1000
};

/* What is not UTF-8 comes from Windows, as a rule. If that fails too, the text stays as it is. */
static void from_windows(char *text, size_t capacity)
{
    char converted[3 * MAX_HEADING_BYTES + 1];
    iconv_t converter = iconv_open("UTF-8", "CP1252");
    if ((intptr_t)converter == -1)
        return;
    char *in = text, *out = converted;
    size_t left = strlen(text) + 1, room = capacity;
    if (iconv(converter, &in, &left, &out, &room) != (size_t)-1)
        memcpy(text, converted, capacity - room);
    iconv_close(converter);
}

static bool is_blank(const char *at)
{
    return (unsigned char)*at <= ' ' || *at == '\x7f';
}

const char *headings_tidy(struct open_file *file, const char *cell, size_t max_bytes)
{
    char text[3 * MAX_HEADING_BYTES + 1] = "";
    strncat(text, cell, MAX_HEADING_BYTES);
    if (!utf8_is_valid(cell))
        from_windows(text, sizeof text);
    size_t length = 0;
    for (const char *at = text; *at && length < max_bytes; at++) {
        bool is_no_break_space = strncmp(at, "\xc2\xa0", 2) == 0;
        at += is_no_break_space;
        if (is_no_break_space || is_blank(at)) {
            if (length > 0)
                text[length++] = ' ';
        } else {
            text[length++] = (char)(*at == '`' ? '\'' : *at);
        }
    }
    while (length > 0 && text[length - 1] == ' ')
        length--;
    text[length] = '\0';
    return file_text(file, "%s", utf8_mend(text));
}

/* NumPy writes its header as a comment. So does anyone who writes a remark there, so the words
 * become second names, and c1, c2... stay. */
static gpuq_status take_aliases(struct open_file *file, const char *comment, char delimiter,
                                gpuq_error *err)
{
    char *words = strdup(comment);
    if (!words)
        return error_no_memory(err, "a header");
    const char separators[] = {delimiter, delimiter == ' ' ? '\t' : '\0', '\0'};
    size_t count = 0;
    char *rest;
    for (char *word = strtok_r(words, separators, &rest); word;
         word = strtok_r(NULL, separators, &rest), count++)
        if (count < file->shown.count)
            file->arrays[count].alias = headings_tidy(file, word, MAX_HEADING_BYTES);
    for (size_t i = 0; count != file->shown.count && i < file->shown.count; i++)
        file->arrays[i].alias = NULL;
    free(words);
    return GPUQ_OK;
}

static int by_name(const void *left, const void *right)
{
    return strcmp((*(gpuq_array *const *)left)->name, (*(gpuq_array *const *)right)->name);
}

/* A name that several columns share means none of them. Each gets its number, until all differ. */
static gpuq_status part_namesakes(struct open_file *file, gpuq_error *err)
{
    size_t count = file->shown.count;
    struct file_array **sorted = calloc(count, sizeof *sorted);
    if (!sorted)
        return error_no_memory(err, "a header");
    for (size_t i = 0; i < count; i++)
        sorted[i] = &file->arrays[i];
    for (bool renamed = true; renamed;) {
        renamed = false;
        qsort(sorted, count, sizeof *sorted, by_name);
        for (size_t first = 0, end; first < count; first = end) {
            const char *name = sorted[first]->shown.name;
            for (end = first + 1; end < count && strcmp(sorted[end]->shown.name, name) == 0;)
                end++;
            if (end - first == 1 || !name[0])
                continue;
            for (size_t i = first; i < end; i++)
                sorted[i]->shown.name =
                    file_text(file, "%s_%td", name, sorted[i] - file->arrays + 1);
            file_note(file,
                      file_text(file,
                                "%zu columns are headed '%s', so each has its number, as in '%s'",
                                end - first, name, sorted[first]->shown.name));
            renamed = true;
        }
    }
    free(sorted);
    return GPUQ_OK;
}

static gpuq_status read_row(struct rows *rows, const struct table_plan *plan, uint64_t line,
                            struct row *row, gpuq_error *err)
{
    *row = (struct row){0};
    rows_start(rows, plan->dialect, line);
    return line ? rows_next(rows, row, err) : GPUQ_OK;
}

gpuq_status headings_read(struct open_file *file, struct rows *rows, const struct table_plan *plan,
                          gpuq_error *err)
{
    TRY(file_add_arrays(file, plan->columns, err));
    struct row row;
    TRY(read_row(rows, plan, plan->header_line, &row, err));
    for (size_t i = 0; i < plan->columns; i++) {
        const char *name =
            i < row.count ? headings_tidy(file, row.cells[i], MAX_HEADING_BYTES) : "";
        file->arrays[i].shown.name = name[0] ? name : file_text(file, "c%zu", i + 1);
    }
    TRY(read_row(rows, plan, plan->alias_line, &row, err));
    for (size_t i = 0; i < plan->columns && i < row.count; i++)
        file->arrays[i].alias = headings_tidy(file, row.cells[i], MAX_HEADING_BYTES);
    if (row.comment)
        TRY(take_aliases(file, row.comment, plan->dialect.delimiter, err));
    return part_namesakes(file, err);
}

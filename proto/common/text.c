#include "proto/common/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    FIRST_CAPACITY = 512,
    USUAL_LINE = 128
};

char *text_reserve(struct text *text, size_t size)
{
    if (text->failed || size > SIZE_MAX / 4 - text->size) {
        text->failed = true;
        return NULL;
    }
    size_t needed = text->size + size + 1;
    if (needed > text->capacity) {
        size_t capacity = text->capacity ? 2 * text->capacity : FIRST_CAPACITY;
        if (capacity < needed)
            capacity = needed;
        char *data = realloc(text->data, capacity);
        if (!data) {
            text->failed = true;
            return NULL;
        }
        data[text->size] = '\0';
        text->data = data;
        text->capacity = capacity;
    }
    return text->data + text->size;
}

void text_append(struct text *text, const void *bytes, size_t size)
{
    char *end = text_reserve(text, size);
    if (!end)
        return;
    if (size)
        memcpy(end, bytes, size);
    end[size] = '\0';
    text->size += size;
}

void text_add(struct text *text, const char *string)
{
    text_append(text, string, strlen(string));
}

void text_printf(struct text *text, const char *format, ...)
{
    size_t room = USUAL_LINE;
    for (char *end = text_reserve(text, room); end; end = text_reserve(text, room)) {
        va_list arguments;
        va_start(arguments, format);
        int length = vsnprintf(end, room + 1, format, arguments);
        va_end(arguments);
        if (length < 0) {
            text->failed = true;
            return;
        }
        if ((size_t)length <= room) {
            text->size += (size_t)length;
            return;
        }
        room = (size_t)length;
    }
}

gpuq_status text_check(const struct text *text, const char *what, gpuq_error *err)
{
    return text->failed ? error_no_memory(err, what) : GPUQ_OK;
}

void text_free(struct text *text)
{
    free(text->data);
    *text = (struct text){0};
}

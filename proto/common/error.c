#include "proto/common/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Protobuf strings must be valid UTF-8, so a full message may not end inside a character. */
static void drop_cut_character(gpuq_error *err)
{
    size_t end = strlen(err->message);
    if (end + 1 < sizeof err->message)
        return;
    while (end > 0 && ((unsigned char)err->message[end - 1] & 0xc0) == 0x80)
        end--;
    if (end > 0 && (unsigned char)err->message[end - 1] >= 0xc0)
        end--;
    err->message[end] = '\0';
}

static void append(gpuq_error *err, const char *text)
{
    size_t used = strlen(err->message), added = strnlen(text, sizeof err->message - 1 - used);
    memcpy(err->message + used, text, added);
    err->message[used + added] = '\0';
}

void error_describe(gpuq_error *err, gpuq_status status, int errnum, const char *format, ...)
{
    if (!err)
        return;
    gpuq_error described = {.status = status}; /* the arguments may point into *err */
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(described.message, sizeof described.message, format, arguments);
    va_end(arguments);
    if (errnum) {
        char reason[128];
        append(&described, ": ");
        append(&described, strerror_r(errnum, reason, sizeof reason));
    }
    drop_cut_character(&described);
    *err = described;
}

void error_prefix(gpuq_error *err, const char *format, ...)
{
    if (!err)
        return;
    gpuq_error longer = {.status = err->status};
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(longer.message, sizeof longer.message, format, arguments);
    va_end(arguments);
    append(&longer, err->message);
    drop_cut_character(&longer);
    *err = longer;
}

#include "proto/common/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    MESSAGE_BYTES = 1200,
    ESCAPE_BYTES = 4,
    PREFIX_BYTES = 64,
    LINE_BYTES = PREFIX_BYTES + ESCAPE_BYTES * MESSAGE_BYTES + 1,
};

static _Atomic enum log_level threshold = LOG_LEVEL_INFO;

void log_set_level(enum log_level most_detailed)
{
    threshold = most_detailed;
}

static size_t write_prefix(char *line, enum log_level level)
{
    static const char *const words[] = {"error", "warning", "info"};
    time_t now = time(NULL);
    struct tm utc;
    size_t size = gmtime_r(&now, &utc) ? strftime(line, PREFIX_BYTES, "%FT%TZ ", &utc) : 0;
    return size + (size_t)snprintf(line + size, PREFIX_BYTES - size, "gpuqd %s: ", words[level]);
}

/* A log that fails has nowhere to say so. */
static void write_lines(const char *lines, size_t size)
{
    while (size) {
        ssize_t written = write(STDERR_FILENO, lines, size);
        if (written < 0 && errno != EINTR)
            return;
        if (written > 0) {
            lines += written;
            size -= (size_t)written;
        }
    }
}

static size_t write_escaped(char *line, const char *message)
{
    size_t size = 0;
    for (size_t i = 0; message[i] && i < MESSAGE_BYTES; i++) {
        unsigned char byte = (unsigned char)message[i];
        if (byte < ' ' || byte >= 0x7f || byte == '\\')
            size += (size_t)snprintf(line + size, ESCAPE_BYTES + 1, "\\x%02x", byte);
        else
            line[size++] = (char)byte;
    }
    return size;
}

void log_lines(enum log_level level, const char *messages, size_t size)
{
    if (level > threshold)
        return;
    char prefix[PREFIX_BYTES], lines[8 * LINE_BYTES];
    size_t prefix_size = write_prefix(prefix, level), filled = 0;
    for (const char *message = messages; message < messages + size;
         message += strlen(message) + 1) {
        if (filled + LINE_BYTES > sizeof lines) {
            write_lines(lines, filled);
            filled = 0;
        }
        memcpy(lines + filled, prefix, prefix_size);
        filled += prefix_size + write_escaped(lines + filled + prefix_size, message);
        lines[filled++] = '\n';
    }
    write_lines(lines, filled);
}

void log_line(enum log_level level, const char *format, ...)
{
    char message[MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    log_lines(level, message, strlen(message) + 1);
}

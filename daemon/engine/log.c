#include "daemon/engine/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

enum {
    MESSAGE_BYTES = 1200,
    ESCAPE_BYTES = 4,
    PREFIX_BYTES = 64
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

void log_line(enum log_level level, const char *format, ...)
{
    if (level > threshold)
        return;
    char message[MESSAGE_BYTES];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);

    char line[PREFIX_BYTES + ESCAPE_BYTES * MESSAGE_BYTES + 1];
    size_t size = write_prefix(line, level);
    for (const unsigned char *at = (const unsigned char *)message; *at; at++) {
        if (*at < ' ' || *at >= 0x7f || *at == '\\')
            size += (size_t)snprintf(line + size, ESCAPE_BYTES + 1, "\\x%02x", *at);
        else
            line[size++] = (char)*at;
    }
    line[size++] = '\n';

    /* One write, so that lines do not interleave. A log that fails has nowhere to say so. */
    while (write(STDERR_FILENO, line, size) < 0 && errno == EINTR)
        ;
}

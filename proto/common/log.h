/* The daemon's log: one line an event, on standard error, from any thread. Control characters are
 * escaped, so a client's text cannot forge a line. */
#ifndef GPUQ_PROTO_COMMON_LOG_H
#define GPUQ_PROTO_COMMON_LOG_H

#include "proto/common/error.h"

enum log_level {
    LOG_LEVEL_ERROR,
    LOG_LEVEL_WARNING,
    LOG_LEVEL_INFO
};

void log_set_level(enum log_level most_detailed);
PRINTF_LIKE(2, 3) void log_line(enum log_level level, const char *format, ...);

/* A line for each of the NUL-terminated messages that fill `size` bytes, in few writes. */
void log_lines(enum log_level level, const char *messages, size_t size);

#define log_error(...) log_line(LOG_LEVEL_ERROR, __VA_ARGS__)
#define log_warning(...) log_line(LOG_LEVEL_WARNING, __VA_ARGS__)
#define log_info(...) log_line(LOG_LEVEL_INFO, __VA_ARGS__)

#endif

/* The server's lines in the log, such as each job's. They are gathered on the loop's thread and
 * written from another a moment later, so that a slow log delays no reply. */
#ifndef GPUQ_SERVER_JOURNAL_H
#define GPUQ_SERVER_JOURNAL_H

#include "proto/common/text.h"

#include <uv.h>

struct journal {
    bool is_wanted; /* the log's level takes these lines */
    uv_timer_t timer;
    uv_work_t work;
    bool is_flushing;
    struct text gathered, in_flight; /* messages, each with its NUL */
    uint64_t dropped;
};

void journal_open(struct journal *journal, uv_loop_t *loop);

/* After the loop has closed. Writes what is left. */
void journal_close(struct journal *journal);

PRINTF_LIKE(2, 3) void journal_line(struct journal *journal, const char *format, ...);

#endif

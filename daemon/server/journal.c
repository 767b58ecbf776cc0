#include "daemon/server/journal.h"

#include "proto/common/log.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
    GATHER_MS = 50,
    MAX_LINE_BYTES = 512,
    MAX_GATHERED_BYTES = 8 << 20
};

static void write_in_flight(uv_work_t *work)
{
    const struct journal *journal = work->data;
    log_lines(LOG_LEVEL_INFO, journal->in_flight.data, journal->in_flight.size);
}

static void schedule_flush(struct journal *journal);

static void on_flushed(uv_work_t *work, int result)
{
    (void)result;
    struct journal *journal = work->data;
    text_free(&journal->in_flight);
    journal->is_flushing = false;
    if (journal->gathered.size)
        schedule_flush(journal);
}

static void on_timer(uv_timer_t *timer)
{
    struct journal *journal = timer->data;
    journal->in_flight = journal->gathered;
    journal->gathered = (struct text){0};
    uint64_t dropped = journal->dropped;
    journal->dropped = 0;
    if (dropped)
        journal_line(journal, "%" PRIu64 " lines were dropped, as the log was too slow", dropped);
    uv_queue_work(timer->loop, &journal->work, write_in_flight, on_flushed);
}

static void schedule_flush(struct journal *journal)
{
    if (!journal->is_flushing)
        journal->is_flushing = uv_timer_start(&journal->timer, on_timer, GATHER_MS, 0) == 0;
}

void journal_open(struct journal *journal, uv_loop_t *loop)
{
    uv_timer_init(loop, &journal->timer);
    journal->timer.data = journal->work.data = journal;
}

void journal_close(struct journal *journal)
{
    log_lines(LOG_LEVEL_INFO, journal->gathered.data, journal->gathered.size);
    text_free(&journal->gathered);
}

void journal_line(struct journal *journal, const char *format, ...)
{
    if (!journal->is_wanted)
        return;
    struct text *gathered = &journal->gathered;
    char *line =
        gathered->size < MAX_GATHERED_BYTES ? text_reserve(gathered, MAX_LINE_BYTES) : NULL;
    if (line) {
        va_list arguments;
        va_start(arguments, format);
        (void)vsnprintf(line, MAX_LINE_BYTES, format, arguments);
        va_end(arguments);
        gathered->size += strlen(line) + 1;
    } else {
        journal->dropped++;
    }
    schedule_flush(journal);
}

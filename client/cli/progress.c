/* The progress bar. */
#include "client/cli/cli.h"
#include "client/cli/terminal.h"
#include "proto/common/clock.h"
#include "proto/common/text.h"
#include "proto/formats/dtype.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define FIRST_DRAW_NS (200 * NS_PER_MS) /* quick work shows no bar at all */
#define REDRAW_NS (100 * NS_PER_MS)
#define ERASE_LINE "\r\033[K"

enum {
    WIDTH = 20,
    PERCENT_WIDTH = 8 /* with the brackets and spaces */
};

static uint64_t next_draw_ns;
static bool is_drawn;

static void describe(const gpuq_progress *progress, struct text *out)
{
    text_add(out, "");
    if (progress->bytes_total)
        text_printf(out, "%s of %s  ", size_text(progress->bytes_done).text,
                    size_text(progress->bytes_total).text);
    if (!isnan(progress->value))
        text_printf(out, "%.12g ", progress->value);
    if (!isnan(progress->value) && !isnan(progress->error))
        text_printf(out, "+/- %.2g ", progress->error);
    if (progress->evaluations)
        text_printf(out, " %.3g evaluations", (double)progress->evaluations);
}

static bool on_progress(void *context, const gpuq_progress *progress)
{
    (void)context;
    if (clock_now_ns() < next_draw_ns)
        return true;
    next_draw_ns = clock_now_ns() + REDRAW_NS;
    is_drawn = true;

    int room = terminal_width(STDERR_FILENO) - 1;
    struct text line = {0}, details = {0};
    text_add(&line, ERASE_LINE);
    if (progress->fraction >= 0 && room >= WIDTH + PERCENT_WIDTH) {
        struct bar bar = terminal_bar(progress->fraction, WIDTH);
        text_printf(&line, "[%s%*s] %3.0f%% ", bar.text, WIDTH - bar.width, "",
                    floor(100 * fmin(progress->fraction, 1)));
        room -= WIDTH + PERCENT_WIDTH;
    }
    describe(progress, &details);
    if (!line.failed && !details.failed)
        fprintf(stderr, "%s%.*s", line.data, room, details.data);
    text_free(&line);
    text_free(&details);
    return true;
}

gpuq_progress_fn *cli_progress(const struct cli *cli)
{
    if (option_value(cli, OPTION_QUIET) || !isatty(STDERR_FILENO))
        return NULL;
    next_draw_ns = clock_now_ns() + FIRST_DRAW_NS;
    return on_progress;
}

void cli_progress_clear(void)
{
    if (is_drawn)
        fputs(ERASE_LINE, stderr);
    is_drawn = false;
}

#include "client/cli/terminal.h"

#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

enum {
    USUAL_WIDTH = 80,
    EIGHTHS = 8,
    PLOT_ROWS = 12,
    PLOT_COLUMNS = 60,
    LABEL_WIDTH = 13
};

int terminal_width(int fd)
{
    struct winsize size;
    if (!isatty(fd))
        return 0;
    return ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : USUAL_WIDTH;
}

static bool shows_unicode(void)
{
    static const char *const variables[] = {"LC_ALL", "LC_CTYPE", "LANG"};
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++) {
        const char *locale = getenv(variables[i]);
        if (locale && *locale)
            return strcasestr(locale, "utf-8") || strcasestr(locale, "utf8");
    }
    return false;
}

struct bar terminal_bar(double fraction, int width)
{
    static const char *const blocks[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█"};
    struct bar bar = {"", 0};
    double columns = fmin(fmax(fraction, 0), 1) * fmin(width, BAR_MAX_WIDTH);
    bool unicode = shows_unicode();
    char *end = bar.text;
    for (int left = (int)ceil(columns * EIGHTHS); left > 0; left -= EIGHTHS, bar.width++)
        end = stpcpy(end, unicode ? blocks[left < EIGHTHS ? left : EIGHTHS] : "#");
    return bar;
}

struct span {
    double least, most;
};

static void widen(struct span *span, double value)
{
    *span = (struct span){fmin(span->least, value), fmax(span->most, value)};
}

/* Halves keep the differences finite. */
static int place(struct span span, double value, int cells)
{
    double length = span.most / 2 - span.least / 2;
    return length > 0 ? (int)lround((value / 2 - span.least / 2) / length * (cells - 1))
                      : cells / 2;
}

void terminal_plot(const char *x_name, const double *x, const double *y, size_t count)
{
    struct span across = {INFINITY, -INFINITY}, up = across;
    for (size_t i = 0; i < count; i++) {
        if (isfinite(x[i]) && isfinite(y[i])) {
            widen(&across, x[i]);
            widen(&up, y[i]);
        }
    }
    int columns = (int)fmin(PLOT_COLUMNS, terminal_width(STDOUT_FILENO) - LABEL_WIDTH - 3);
    if (across.least >= across.most || columns < 3 * LABEL_WIDTH)
        return;

    char grid[PLOT_ROWS][PLOT_COLUMNS];
    memset(grid, ' ', sizeof grid);
    for (size_t i = 0; i < count; i++) {
        if (isfinite(x[i]) && isfinite(y[i]))
            grid[place(up, y[i], PLOT_ROWS)][place(across, x[i], columns)] = '*';
    }
    putchar('\n');
    for (int row = PLOT_ROWS - 1; row >= 0; row--) {
        if (row == 0 || row == PLOT_ROWS - 1)
            printf("%*.6g |%.*s\n", LABEL_WIDTH, row ? up.most : up.least, columns, grid[row]);
        else
            printf("%*s |%.*s\n", LABEL_WIDTH, "", columns, grid[row]);
    }
    memset(grid[0], '-', sizeof grid[0]);
    int middle = columns - 2 * LABEL_WIDTH, name = (int)fmin((double)strlen(x_name), middle);
    printf("%*s +%.*s\n", LABEL_WIDTH, "", columns, grid[0]);
    printf("%*s  %-*.6g%*.*s%*.6g\n", LABEL_WIDTH, "", LABEL_WIDTH, across.least,
           (middle + name) / 2, name, x_name, LABEL_WIDTH + middle - (middle + name) / 2,
           across.most);
}

/* What is drawn on a terminal: bars and a small plot. */
#ifndef GPUQ_CLI_TERMINAL_H
#define GPUQ_CLI_TERMINAL_H

#include <stddef.h>

enum {
    BAR_MAX_WIDTH = 40
};

/* The columns of the terminal at `fd`; 0 if it is none. */
int terminal_width(int fd);

struct bar {
    char text[3 * BAR_MAX_WIDTH + 1];
    int width; /* in columns */
};

/* `fraction` of `width` columns, in block characters where the locale is UTF-8. */
struct bar terminal_bar(double fraction, int width);

/* Plots the finite points on standard output; nothing if there are fewer than two. */
void terminal_plot(const char *x_name, const double *x, const double *y, size_t count);

#endif

/* What the benchmark's programs share. Each prints one JSON object, or exits with a message. */
#ifndef GPUQ_BENCH_TIMING_H
#define GPUQ_BENCH_TIMING_H

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

static inline __attribute__((noreturn)) void fail(const char *what, const char *why)
{
    (void)fprintf(stderr, "%s: %s\n", what, why);
    exit(1);
}

static inline void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count ? count : 1, size);
    if (!memory)
        fail("calloc", "out of memory");
    return memory;
}

static inline double now_seconds(void)
{
    struct timespec now;
    if (clock_gettime(CLOCK_MONOTONIC, &now) != 0)
        fail("clock_gettime", "no clock");
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static inline int ascending(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* Sorts `times`. */
static inline double percentile(double *times, size_t count, size_t percent)
{
    qsort(times, count, sizeof *times, ascending);
    return times[count * percent / 100];
}

#endif

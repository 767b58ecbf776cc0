/* The monotonic clock. */
#ifndef GPUQ_PROTO_COMMON_CLOCK_H
#define GPUQ_PROTO_COMMON_CLOCK_H

#include <stdint.h>
#include <time.h>

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_S UINT64_C(1000000000)

static inline uint64_t clock_now_ns(void)
{
    struct timespec now = {0};
    (void)clock_gettime(CLOCK_MONOTONIC, &now); /* cannot fail with these arguments */
    return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

static inline struct timespec clock_timespec(uint64_t ns)
{
    return (struct timespec){.tv_sec = (time_t)(ns / NS_PER_S), .tv_nsec = (long)(ns % NS_PER_S)};
}

/* A signal may end the sleep early. */
static inline void clock_sleep_ns(uint64_t ns)
{
    struct timespec length = clock_timespec(ns);
    (void)nanosleep(&length, NULL);
}

#endif

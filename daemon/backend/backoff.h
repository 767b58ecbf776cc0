/* Waiting for something that can only be polled: spin at first, then nap for a fixed share of the
 * time waited so far. A short wait ends at once, and a long one costs almost no processor time. */
#ifndef GPUQ_BACKEND_BACKOFF_H
#define GPUQ_BACKEND_BACKOFF_H

#include "proto/common/clock.h"

#include <sched.h>
#include <stdbool.h>

struct backoff {
    uint64_t spin_ns;
    bool yields; /* others may need this core while it spins */
    unsigned nap_divisor;
    uint64_t max_nap_ns;

    uint64_t waited_ns;
    uint64_t last_ns;
};

/* Call it after each poll that finds nothing. Returns how long to nap, or 0 to poll again. */
static inline uint64_t backoff_pass(struct backoff *backoff)
{
    /* A long gap means that this process was suspended, which is no fault of what it waits for. */
    const uint64_t max_gap_ns = 250 * NS_PER_MS;
    uint64_t now = clock_now_ns(), gap_ns = backoff->last_ns ? now - backoff->last_ns : 0;
    backoff->waited_ns += gap_ns < max_gap_ns ? gap_ns : max_gap_ns;
    backoff->last_ns = now;

    if (backoff->waited_ns < backoff->spin_ns) {
        if (backoff->yields)
            (void)sched_yield();
        return 0;
    }
    uint64_t nap_ns = backoff->waited_ns / backoff->nap_divisor;
    return nap_ns < backoff->max_nap_ns ? nap_ns : backoff->max_nap_ns;
}

#endif

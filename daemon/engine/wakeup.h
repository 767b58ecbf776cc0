/* Wakes a sleeping rank on the same host. MPI can only be polled, so without this an idle rank must
 * choose between waking often and answering late. A wakeup is only ever a hint. */
#ifndef GPUQ_ENGINE_WAKEUP_H
#define GPUQ_ENGINE_WAKEUP_H

#include <stdbool.h>
#include <stdint.h>

struct wakeup {
    int socket;
    uint64_t name; /* 0 if it could not be made */
};

struct wakeup wakeup_open(void);
void wakeup_close(struct wakeup *wakeup);

/* Says whether a socket of that name is within reach. */
bool wakeup_send(const struct wakeup *own, uint64_t name);

/* Sleeps for this long at most, and says whether it was woken. */
bool wakeup_wait(const struct wakeup *wakeup, uint64_t ns);

#endif

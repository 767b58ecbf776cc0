/* Wakes a sleeping rank on the same host. MPI can only be polled, so without this an idle rank must
 * choose between waking often and answering late. Ringing is only ever a hint. */
#ifndef GPUQ_ENGINE_BELL_H
#define GPUQ_ENGINE_BELL_H

#include <stdbool.h>
#include <stdint.h>

struct bell {
    int socket;
    uint64_t name; /* 0 if it could not be made */
};

struct bell bell_open(void);
void bell_close(struct bell *bell);

/* Says whether a bell of that name is within reach. */
bool bell_ring(const struct bell *own, uint64_t name);

/* Sleeps for this long at most, and says whether it rang. */
bool bell_wait(const struct bell *bell, uint64_t ns);

#endif

/* Signs of life between the head and each other rank, ten times in a timeout.
 *
 * The main thread sends them while it waits in MPI, and a thread of their own while it does
 * anything else, so a long step is no silence. Silence is counted in this rank's own beats: a pool
 * that is suspended as a whole goes on afterwards. */
#ifndef GPUQ_ENGINE_HEARTBEAT_H
#define GPUQ_ENGINE_HEARTBEAT_H

#include "proto/common/error.h"

#include <stdbool.h>

/* comm.c's tags follow it. */
enum {
    TAG_HEARTBEAT = 1
};

struct heartbeat;

gpuq_status heartbeat_start(unsigned rank, unsigned size, uint64_t timeout_ns,
                            struct heartbeat **out, gpuq_error *err);

/* The main thread brackets its use of MPI with these. They take NULL. */
void heartbeat_lock(struct heartbeat *heartbeat);
void heartbeat_unlock(struct heartbeat *heartbeat);

/* ---- With the lock held ---- */

/* Beats if that is due. Returns the MPI error, if a beat has had one. */
int heartbeat_attend(struct heartbeat *heartbeat, uint64_t now_ns);

/* The timeout, if a rank has been silent for so long; or else 0. The other ranks give the head
 * twice as long, so that it gives up first and says why. */
uint64_t heartbeat_expired_ns(const struct heartbeat *heartbeat);

bool heartbeat_is_overdue(const struct heartbeat *heartbeat, unsigned rank);

/* By its last beat: whether it was at work, and not waiting for another rank. */
bool heartbeat_was_working(const struct heartbeat *heartbeat, unsigned rank);

/* ---- Stopping ---- */

/* Collective. Ends the thread, takes in every beat that is still on its way, and frees it. */
void heartbeat_stop(struct heartbeat *heartbeat);

#endif

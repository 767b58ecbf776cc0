/* The server's event loop, and the way into it from the engine's thread.
 *
 * Waking a thread costs as much as a whole small job. So where the head has cores to spare the loop
 * spins for a moment after each event, and whoever posts to it wakes it only if it is asleep. */
#ifndef GPUQ_SERVER_LOOP_H
#define GPUQ_SERVER_LOOP_H

#include "daemon/server/mailbox.h"
#include "proto/common/error.h"

#include <uv.h>

struct loop {
    uv_loop_t uv;
    uv_async_t wakeup;
    struct mailbox mailbox;
    atomic_bool asleep;
    bool may_spin;
    uint64_t active_ns; /* when there was last a request or a reply */
};

gpuq_status loop_open(struct loop *loop, bool may_spin, gpuq_error *err);

/* Closes the handles that remain, with no callback, and waits for work in libuv's threads. */
void loop_close(struct loop *loop);

/* Any thread may call it. */
void loop_post(struct loop *loop, struct letter *letter);

/* Runs the callbacks of one round of events, and returns what has been posted, if anything. */
struct letter *loop_turn(struct loop *loop, bool expects_letters);

/* Describes a result of libuv's, if it is a failure. */
gpuq_status loop_check(int result, const char *what, gpuq_error *err);

#endif

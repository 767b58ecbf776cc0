#include "daemon/server/loop.h"

#include "proto/common/clock.h"
#include "proto/common/log.h"

#define SPIN_FOR_REQUEST_NS (400 * NS_PER_US)
#define SPIN_FOR_REPLY_NS (5 * NS_PER_MS) /* beyond this, a wake-up adds under 1% */
#define SOCKET_POLL_GAP_NS (4 * NS_PER_US)

gpuq_status loop_check(int result, const char *what, gpuq_error *err)
{
    if (result < 0)
        return error_set(err, GPUQ_ERR_IO, "cannot %s: %s", what, uv_strerror(result));
    return GPUQ_OK;
}

gpuq_status loop_open(struct loop *loop, bool may_spin, gpuq_error *err)
{
    loop->may_spin = may_spin;
    TRY(loop_check(uv_loop_init(&loop->uv), "make an event loop", err));
    int result = uv_async_init(&loop->uv, &loop->wakeup, NULL);
    if (result < 0)
        loop_close(loop);
    return loop_check(result, "make an event loop", err);
}

static void close_handle(uv_handle_t *handle, void *unused)
{
    (void)unused;
    if (!uv_is_closing(handle))
        uv_close(handle, NULL);
}

void loop_close(struct loop *loop)
{
    uv_walk(&loop->uv, close_handle, NULL);
    uv_run(&loop->uv, UV_RUN_DEFAULT);
    if (uv_loop_close(&loop->uv) != 0)
        log_error("the event loop did not close cleanly");
}

void loop_post(struct loop *loop, struct letter *letter)
{
    mailbox_post(&loop->mailbox, letter);
    if (loop->asleep && atomic_exchange(&loop->asleep, false))
        uv_async_send(&loop->wakeup);
}

/* A letter that comes during a system call waits for its end, so most of the spin makes none. */
static bool watch_mailbox(struct loop *loop, uint64_t until_ns)
{
    while (mailbox_is_empty(&loop->mailbox))
        if (clock_now_ns() >= until_ns)
            return false;
    return true;
}

struct letter *loop_turn(struct loop *loop, bool expects_letters)
{
    uint64_t spin_ns = expects_letters ? SPIN_FOR_REPLY_NS : SPIN_FOR_REQUEST_NS;
    if (loop->may_spin && clock_now_ns() - loop->active_ns < spin_ns) {
        uv_run(&loop->uv, UV_RUN_NOWAIT);
        if (!watch_mailbox(loop, expects_letters ? clock_now_ns() + SOCKET_POLL_GAP_NS : 0))
            return NULL;
    } else {
        /* Either a poster sees `asleep`, or this sees its letter. */
        loop->asleep = true;
        uv_run(&loop->uv, mailbox_is_empty(&loop->mailbox) ? UV_RUN_ONCE : UV_RUN_NOWAIT);
        loop->asleep = false;
    }
    struct letter *letters = mailbox_take(&loop->mailbox);
    if (letters)
        loop->active_ns = clock_now_ns();
    return letters;
}

#include "daemon/server/notify.h"

#include "proto/common/clock.h"
#include "proto/common/log.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <systemd/sd-daemon.h>

#define LONGEST_GAP_NS (5 * NS_PER_S)

enum {
    SIGNS_PER_PERIOD = 4
};

static void check(int result)
{
    if (result >= 0)
        return;
    errno = -result;
    log_warning("cannot notify systemd: %m");
}

void notifier_open(struct service_notifier *notifier, bool is_enabled)
{
    *notifier = (struct service_notifier){.is_enabled = is_enabled && getenv("NOTIFY_SOCKET"),
                                          .gap_ns = LONGEST_GAP_NS};
    /* sd_watchdog_enabled would say no, where WATCHDOG_PID is that of mpirun. */
    const char *period = getenv("WATCHDOG_USEC");
    uint64_t period_us = period ? strtoull(period, NULL, 10) : 0;
    if (period_us && period_us / SIGNS_PER_PERIOD < LONGEST_GAP_NS / NS_PER_US)
        notifier->gap_ns = period_us / SIGNS_PER_PERIOD * NS_PER_US;
}

void notifier_ready(struct service_notifier *notifier, const char *address)
{
    notifier->is_ready = true;
    if (notifier->is_enabled)
        check(sd_notifyf(0, "READY=1\nSTATUS=Serving on %s", address));
}

void notifier_status(const struct service_notifier *notifier, const char *status)
{
    if (notifier->is_enabled)
        check(sd_notifyf(0, "STATUS=%.*s", (int)strcspn(status, "\n"), status));
}

void notifier_stopping(const struct service_notifier *notifier)
{
    if (notifier->is_enabled)
        check(sd_notify(0, "STOPPING=1\nSTATUS=Draining"));
}

void notifier_heard(struct service_notifier *notifier, uint64_t heard_ns)
{
    if (!notifier->is_enabled || heard_ns <= notifier->heard_ns + notifier->gap_ns)
        return;
    notifier->heard_ns = heard_ns;
    /* A first compile may take longer than any fixed time for the start. */
    check(sd_notify(0, notifier->is_ready ? "WATCHDOG=1" : "EXTEND_TIMEOUT_USEC=60000000"));
}

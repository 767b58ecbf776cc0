/* Telling systemd how the daemon is. All of it does nothing where systemd is not listening. */
#ifndef GPUQ_SERVER_NOTIFY_H
#define GPUQ_SERVER_NOTIFY_H

#include <stdbool.h>
#include <stdint.h>

struct service_notifier {
    bool is_enabled, is_ready;
    uint64_t gap_ns;   /* the least time between two signs of life */
    uint64_t heard_ns; /* that of the last one */
};

void notifier_open(struct service_notifier *notifier, bool is_enabled);
void notifier_ready(struct service_notifier *notifier, const char *address);

/* Sets the line that `systemctl status` shows. */
void notifier_status(const struct service_notifier *notifier, const char *status);
void notifier_stopping(const struct service_notifier *notifier);

/* Feeds the watchdog, or extends the start's time, only if the ranks have been heard from anew. */
void notifier_heard(struct service_notifier *notifier, uint64_t heard_ns);

#endif

/* The descriptor for a caller's event loop: an epoll set of the socket and a timer. */
#ifndef GPUQ_LIB_NOTIFIER_H
#define GPUQ_LIB_NOTIFIER_H

#include "proto/common/error.h"

enum notifier_alarm {
    ALARM_OFF,
    ALARM_SOON, /* for deadlines, probes and reconnecting */
    ALARM_NOW
};

struct notifier {
    int epoll, timer;
    int socket; /* the one in the set, or -1 */
    bool watches_output;
    enum notifier_alarm alarm;
    uint64_t alarm_ns;
};

#define NOTIFIER_UNUSED ((struct notifier){.epoll = -1, .timer = -1, .socket = -1})

gpuq_status notifier_open(struct notifier *notifier, gpuq_error *err);
void notifier_close(struct notifier *notifier);
bool notifier_is_used(const struct notifier *notifier);

/* Makes a system call only for what has changed. `socket` may be -1. */
void notifier_update(struct notifier *notifier, int socket, bool output, enum notifier_alarm alarm);

/* The timers have been seen to: the next update sets an alarm that has rung anew. */
void notifier_acknowledge(struct notifier *notifier);

/* Call it before closing the socket. */
void notifier_forget_socket(struct notifier *notifier);

#endif

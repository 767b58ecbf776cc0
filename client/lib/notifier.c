#include "client/lib/notifier.h"

#include "proto/common/clock.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#define SOON_NS (100 * NS_PER_MS)

gpuq_status notifier_open(struct notifier *notifier, gpuq_error *err)
{
    notifier->epoll = epoll_create1(EPOLL_CLOEXEC);
    if (notifier->epoll >= 0)
        notifier->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    if (notifier->timer >= 0 && epoll_ctl(notifier->epoll, EPOLL_CTL_ADD, notifier->timer,
                                          &(struct epoll_event){.events = EPOLLIN}) == 0)
        return GPUQ_OK;
    int cause = errno;
    notifier_close(notifier);
    return error_errno(err, GPUQ_ERR_IO, cause, "cannot make a descriptor to poll");
}

void notifier_close(struct notifier *notifier)
{
    if (notifier->epoll >= 0)
        (void)close(notifier->epoll);
    if (notifier->timer >= 0)
        (void)close(notifier->timer);
    *notifier = NOTIFIER_UNUSED;
}

bool notifier_is_used(const struct notifier *notifier)
{
    return notifier->epoll >= 0;
}

void notifier_update(struct notifier *notifier, int socket, bool output, enum notifier_alarm alarm)
{
    /* Should a change fail, the alarm still rings while jobs are in flight, and it is tried again.
     */
    if (socket >= 0 && (socket != notifier->socket || output != notifier->watches_output) &&
        epoll_ctl(notifier->epoll, socket == notifier->socket ? EPOLL_CTL_MOD : EPOLL_CTL_ADD,
                  socket,
                  &(struct epoll_event){.events = output ? EPOLLIN | EPOLLOUT : EPOLLIN}) == 0) {
        notifier->socket = socket;
        notifier->watches_output = output;
    }
    if (alarm == notifier->alarm && (alarm != ALARM_SOON || notifier->alarm_ns))
        return;
    notifier->alarm = alarm;
    notifier->alarm_ns = alarm == ALARM_SOON ? clock_now_ns() + SOON_NS : alarm == ALARM_NOW;
    struct itimerspec when = {.it_value = clock_timespec(notifier->alarm_ns)};
    (void)timerfd_settime(notifier->timer, TFD_TIMER_ABSTIME, &when, NULL); /* cannot fail */
}

void notifier_acknowledge(struct notifier *notifier)
{
    if (notifier->alarm == ALARM_SOON && clock_now_ns() >= notifier->alarm_ns)
        notifier->alarm_ns = 0;
}

void notifier_forget_socket(struct notifier *notifier)
{
    if (notifier->socket >= 0)
        (void)epoll_ctl(notifier->epoll, EPOLL_CTL_DEL, notifier->socket, NULL);
    notifier->socket = -1;
}

#include "daemon/server/signals.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

static int bell = -1;
static atomic_uint wishes;

static void on_signal(int number)
{
    int saved = errno;
    wishes |= number == SIGUSR1   ? SIGNAL_DRAIN
              : number == SIGUSR2 ? SIGNAL_RELOAD
                                  : SIGNAL_TERMINATE;
    (void)eventfd_write(bell, 1); /* fails only if it is already readable */
    errno = saved;
}

gpuq_status signals_catch(gpuq_error *err)
{
    /* A write to a closed pipe, or beyond `ulimit -f`, is to fail like any other. */
    static const struct {
        int number;
        void (*handler)(int number);
    } signals[] = {{SIGUSR1, on_signal}, {SIGUSR2, on_signal}, {SIGTERM, on_signal},
                   {SIGINT, on_signal},  {SIGPIPE, SIG_IGN},   {SIGXFSZ, SIG_IGN}};
    bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (bell < 0)
        return error_errno(err, GPUQ_ERR_IO, errno, "cannot make a descriptor for signals");
    for (size_t i = 0; i < COUNT_OF(signals); i++) {
        struct sigaction action = {.sa_handler = signals[i].handler, .sa_flags = SA_RESTART};
        if (sigaction(signals[i].number, &action, NULL) != 0)
            return error_errno(err, GPUQ_ERR_IO, errno, "cannot catch signal %d",
                               signals[i].number);
    }
    return GPUQ_OK;
}

int signals_fd(void)
{
    return bell;
}

unsigned signals_take(void)
{
    eventfd_t rings;
    (void)eventfd_read(bell, &rings); /* fails only if it has not rung */
    return atomic_exchange(&wishes, 0);
}

#include "daemon/server/signals.h"

#include <errno.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <unistd.h>

/* With no wish, a write to a closed pipe or beyond `ulimit -f` just fails like any other. */
static const struct {
    int number;
    unsigned wish;
} signals[] = {
    {SIGUSR1, SIGNAL_DRAIN},
    {SIGUSR2, SIGNAL_RELOAD},
    {SIGTERM, SIGNAL_TERMINATE},
    {SIGINT, SIGNAL_TERMINATE},
    {SIGHUP, SIGNAL_TERMINATE | SIGNAL_TEARDOWN},
    {SIGPIPE, 0},
    {SIGXFSZ, 0},
};

static int descriptor = -1;
static pid_t launcher;

/* Runs only on a thread that a library or a debugger started before main(), and so has the signal
 * unblocked. Blocks it there, and sends it again. */
static void on_stray_signal(int number, siginfo_t *info, void *interrupted)
{
    (void)info;
    int saved = errno;
    sigaddset(&((ucontext_t *)interrupted)->uc_sigmask, number);
    (void)kill(getpid(), number); /* a process may always signal itself */
    errno = saved;
}

static bool is_under_nohup(void)
{
    struct sigaction action;
    return sigaction(SIGHUP, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

gpuq_status signals_catch(gpuq_error *err)
{
    launcher = getppid();
    sigset_t set;
    sigemptyset(&set);
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        if (signals[i].number != SIGHUP || !is_under_nohup())
            sigaddset(&set, signals[i].number);
    if (sigprocmask(SIG_BLOCK, &set, NULL) != 0 ||
        (descriptor = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK)) < 0)
        return error_errno(err, GPUQ_ERR_IO, errno, "cannot catch signals");
    struct sigaction stray = {.sa_sigaction = on_stray_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        if (sigismember(&set, signals[i].number) && sigaction(signals[i].number, &stray, NULL) != 0)
            return error_errno(err, GPUQ_ERR_IO, errno, "cannot catch signals");
    return GPUQ_OK;
}

int signals_fd(void)
{
    return descriptor;
}

unsigned signals_take(void)
{
    unsigned wishes = 0;
    struct signalfd_siginfo caught;
    while (read(descriptor, &caught, sizeof caught) == sizeof caught) {
        for (size_t i = 0; i < COUNT_OF(signals); i++)
            if (signals[i].number == (int)caught.ssi_signo)
                wishes |= signals[i].wish;
        /* A stray signal comes again from this process, and has lost its sender. */
        pid_t sender = (pid_t)caught.ssi_pid;
        if (caught.ssi_signo == SIGTERM && (sender == launcher || sender == getpid()))
            wishes |= SIGNAL_TEARDOWN;
    }
    return wishes;
}

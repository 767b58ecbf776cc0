#include "client/cli/slow_start.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

enum {
    USUAL_START_S = 4
};

static void on_alarm(int signal_number)
{
    static const char note[] = "The daemon is still starting. Its first start on a GPU builds the "
                               "interpreters, which can take minutes on a few cores.\n";
    int saved = errno;
    (void)signal_number;
    (void)!write(STDERR_FILENO, note, sizeof note - 1);
    errno = saved;
}

void slow_start_watch(const struct cli *cli)
{
    const struct sigaction action = {.sa_handler = on_alarm, .sa_flags = SA_RESTART};
    if (!option_value(cli, OPTION_QUIET) && isatty(STDERR_FILENO) &&
        sigaction(SIGALRM, &action, NULL) == 0)
        alarm(USUAL_START_S);
}

void slow_start_end(void)
{
    alarm(0);
}

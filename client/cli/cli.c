#include "client/cli/cli.h"

#include "client/cli/slow_start.h"
#include "client/cli/values.h"
#include "proto/common/clock.h"
#include "proto/common/file_io.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    LONGEST_SILENCE_MS = 30000,
    LONGEST_FIRST_WAIT_MS = 10000, /* the address may simply be wrong */
    SHORTEST_TIMEOUT_MS = 1000
};

struct cli_scratch {
    struct cli_scratch *next;
    void *memory;
};

static gpuq_client *_Atomic interruptible;

/* The signal's action is the default again by now, so raising it ends the program. */
static void on_interrupt(int signal_number)
{
    gpuq_client *client = interruptible;
    if (!client || !gpuq_interrupt(client))
        (void)raise(signal_number);
}

/* A second Ctrl-C ends the program at once. A shell's background job goes on ignoring it. */
static gpuq_status catch_interrupt(gpuq_client *client, gpuq_error *err)
{
    interruptible = client;
    struct sigaction before, action = {.sa_handler = on_interrupt, .sa_flags = (int)SA_RESETHAND};
    if (sigaction(SIGINT, NULL, &before) != 0 ||
        (before.sa_handler != SIG_IGN && sigaction(SIGINT, &action, NULL) != 0))
        return error_errno(err, GPUQ_ERR_INTERNAL, errno, "cannot catch Ctrl-C");
    return GPUQ_OK;
}

uint64_t cli_timeout_ms(const struct cli *cli)
{
    if (!cli->deadline_ns)
        return 0;
    uint64_t now = clock_now_ns();
    return cli->deadline_ns > now ? (cli->deadline_ns - now + NS_PER_MS - 1) / NS_PER_MS : 1;
}

gpuq_status cli_connect_options(const struct cli *cli, gpuq_connect_options *out, gpuq_error *err)
{
    /* A tiny --timeout is meant for the job, and should not make a sound daemon look dead. */
    uint64_t timeout_ms = cli_timeout_ms(cli);
    if (timeout_ms && timeout_ms < SHORTEST_TIMEOUT_MS)
        timeout_ms = SHORTEST_TIMEOUT_MS;
    *out = (gpuq_connect_options)
        GPUQ_CONNECT_OPTIONS(.address = option_value(cli, OPTION_SERVER),
                             .contact_file = option_value(cli, OPTION_CONTACT),
                             .certificate_file = option_value(cli, OPTION_CERTIFICATE),
                             .timeout_ms = timeout_ms, .reconnect_ms = timeout_ms);
    if (timeout_ms && timeout_ms < LONGEST_SILENCE_MS && !(cli->command->options & TAKES(PARAM)))
        out->silence_ms = timeout_ms; /* status and the like carry no timeout of their own */
    TRY(option_ms(cli, OPTION_RECONNECT, &out->reconnect_ms, err));
    if (!option_value(cli, OPTION_RECONNECT))
        out->wait_ms = smaller(cli_timeout_ms(cli), LONGEST_FIRST_WAIT_MS);
    else if (out->reconnect_ms)
        out->wait_ms = smaller(out->reconnect_ms, timeout_ms ? timeout_ms : UINT64_MAX);
    else
        out->reconnect_ms = GPUQ_NO_RECONNECT;
    return GPUQ_OK;
}

static gpuq_status connect_local(struct cli *cli, gpuq_error *err)
{
    if (option_value(cli, OPTION_SERVER) || option_value(cli, OPTION_CONTACT))
        return error_set(err, GPUQ_ERR_INVALID,
                         "--local starts a daemon, so it cannot go with --%s",
                         option_value(cli, OPTION_SERVER) ? "server" : "contact");
    gpuq_daemon_options options =
        GPUQ_DAEMON_OPTIONS(.backend = option_value(cli, OPTION_BACKEND),
                            .config_file = option_value(cli, OPTION_CONFIG));
    uint64_t start = clock_now_ns();
    slow_start_watch(cli);
    gpuq_status status = gpuq_connect_private(&options, &cli->client, err);
    slow_start_end();
    TRY(status);
    if (cli->deadline_ns)
        cli->deadline_ns += clock_now_ns() - start; /* --timeout means the same as without it */
    return GPUQ_OK;
}

static gpuq_status connect_running(struct cli *cli, gpuq_error *err)
{
    if (option_value(cli, OPTION_BACKEND) || option_value(cli, OPTION_CONFIG))
        return error_set(err, GPUQ_ERR_INVALID, "--%s goes with --local or `gpuq up`",
                         option_value(cli, OPTION_BACKEND) ? "backend" : "config");
    gpuq_connect_options options;
    TRY(cli_connect_options(cli, &options, err));
    return gpuq_connect(&options, &cli->client, err);
}

gpuq_status cli_connect(struct cli *cli, gpuq_error *err)
{
    if (cli->client)
        return GPUQ_OK;
    TRY(option_value(cli, OPTION_LOCAL) ? connect_local(cli, err) : connect_running(cli, err));
    return catch_interrupt(cli->client, err);
}

void *cli_allocate(struct cli *cli, size_t count, size_t size)
{
    struct cli_scratch *scratch = malloc(sizeof *scratch);
    if (!scratch)
        return NULL;
    *scratch =
        (struct cli_scratch){.next = cli->scratch, .memory = calloc(count ? count : 1, size)};
    cli->scratch = scratch;
    return scratch->memory;
}

void cli_note(const struct cli *cli, const char *format, ...)
{
    if (option_value(cli, OPTION_QUIET))
        return;
    cli_progress_clear();
    if (fflush(stdout) != 0) /* keeps the order where both go to one file; main() reports it */
        return;
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
}

void cli_end(struct cli *cli)
{
    interruptible = NULL;
    gpuq_close(cli->client);
    for (struct cli_scratch *scratch = cli->scratch, *next; scratch; scratch = next) {
        next = scratch->next;
        free(scratch->memory);
        free(scratch);
    }
    *cli = (struct cli){0};
}

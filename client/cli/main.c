#include "client/cli/cli.h"
#include "client/cli/json.h"
#include "client/cli/values.h"
#include "proto/common/clock.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

static int exit_code_of(gpuq_status status)
{
    switch (status) {
    case GPUQ_ERR_INVALID:
    case GPUQ_ERR_FORMULA:
    case GPUQ_ERR_LIMIT:
    case GPUQ_ERR_NOT_FOUND:
    case GPUQ_ERR_FORBIDDEN:
    case GPUQ_ERR_UNSUPPORTED:
        return EXIT_WRONG_REQUEST;
    case GPUQ_ERR_UNREACHABLE:
    case GPUQ_ERR_AUTH:
        return EXIT_NO_DAEMON;
    case GPUQ_ERR_BUSY:
    case GPUQ_ERR_CANCELLED:
    case GPUQ_ERR_TIMEOUT:
        return EXIT_TRY_AGAIN;
    default:
        return EXIT_FAILED;
    }
}

static gpuq_status run(struct cli *cli, int argc, char **argv, gpuq_error *err)
{
    TRY(options_parse(cli, argc, argv, err));
    uint64_t timeout_ms = 0;
    TRY(option_ms(cli, OPTION_TIMEOUT, &timeout_ms, err));
    if (timeout_ms)
        cli->deadline_ns = clock_now_ns() + timeout_ms * NS_PER_MS;
    return cli->command->run(cli, err);
}

static void report(const struct cli *cli, gpuq_status status, const char *message)
{
    cli_progress_clear();
    fprintf(stderr, "gpuq: %s\n", message);
    if (!cli->json)
        return;
    json_open_object(NULL);
    json_put_string("status", gpuq_status_name(status));
    json_put_string("message", message);
    json_close_object();
}

int main(int argc, char **argv)
{
    struct cli cli = {0};
    gpuq_error err = {0};
    gpuq_status status = run(&cli, argc, argv, &err);
    if (status != GPUQ_OK)
        report(&cli, status, err.message);
    int exit_code = status == GPUQ_OK ? cli.exit_code : exit_code_of(status);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        fprintf(stderr, "gpuq: cannot write to standard output: %s\n", strerror(errno));
        exit_code = EXIT_FAILED;
    }
    cli_end(&cli);
    return exit_code;
}

/* `up` and `down`. */
#include "client/cli/answer.h"
#include "client/cli/json.h"
#include "client/cli/slow_start.h"
#include "client/cli/status.h"
#include "client/cli/values.h"

#include <stdio.h>
#include <string.h>

static gpuq_status connect_personal(struct cli *cli, gpuq_error *err)
{
    gpuq_connect_options options;
    TRY(cli_connect_options(cli, &options, err));
    options.personal = 1;
    options.wait_ms = 0;
    return gpuq_connect(&options, &cli->client, err);
}

static bool is_as_asked(const gpuq_pool *pool, const gpuq_daemon_options *asked)
{
    bool any_backend = !asked->backend || strcmp(asked->backend, "auto") == 0;
    return !asked->config_file && (!asked->workers || asked->workers == pool->workers) &&
           (any_backend || strcmp(asked->backend, pool->backend) == 0);
}

static gpuq_status announce(const struct cli *cli, const gpuq_pool *pool, bool was_running)
{
    if (cli->json) {
        status_put_json(pool);
        return GPUQ_OK;
    }
    printf("gpuqd is %s at %s: %s, %zu worker%s\n", was_running ? "already up" : "up",
           pool->address, pool->backend, pool->workers, plural_ending(pool->workers));
    if (*pool->backend_reason)
        cli_note(cli, "It uses the CPU: %s", pool->backend_reason);
    return GPUQ_OK;
}

static gpuq_status run_up(struct cli *cli, gpuq_error *err)
{
    uint64_t workers = 0;
    TRY(option_whole(cli, OPTION_WORKERS, 1, &workers, err));
    gpuq_daemon_options options =
        GPUQ_DAEMON_OPTIONS(.backend = option_value(cli, OPTION_BACKEND),
                            .config_file = option_value(cli, OPTION_CONFIG), .workers = workers,
                            .timeout_ms = cli_timeout_ms(cli));
    slow_start_watch(cli);
    gpuq_status status = gpuq_daemon_start(&options, &cli->client, err);
    slow_start_end();
    bool was_running = status == GPUQ_ERR_BUSY;
    TRY(was_running ? connect_personal(cli, err) : status);

    gpuq_pool *pool;
    TRY(gpuq_pool_status(cli->client, &pool, err));
    if (was_running && pool->draining)
        status = error_set(err, GPUQ_ERR_BUSY, "the daemon at %s is still stopping", pool->address);
    else if (was_running && !is_as_asked(pool, &options))
        status =
            error_set(err, GPUQ_ERR_INVALID,
                      "a daemon is already up at %s (%s, %zu worker%s); `gpuq down` stops it",
                      pool->address, pool->backend, pool->workers, plural_ending(pool->workers));
    else
        status = announce(cli, pool, was_running);
    gpuq_free(pool);
    return status;
}

static gpuq_status run_down(struct cli *cli, gpuq_error *err)
{
    gpuq_status status = connect_personal(cli, err);
    bool is_personal = !option_value(cli, OPTION_SERVER) && !option_value(cli, OPTION_CONTACT);
    if (status == GPUQ_OK)
        TRY(gpuq_daemon_stop(cli->client, err));
    /* It may be waiting for its workers, or have lost its contact file. */
    else if (status != GPUQ_ERR_UNREACHABLE || !is_personal ||
             gpuq_daemon_stop(NULL, NULL) != GPUQ_OK)
        return status;
    if (cli->json) {
        json_open_object(NULL);
        json_put_string("status", "stopped");
        json_close_object();
    }
    return GPUQ_OK;
}

const struct cli_command command_up = {
    .name = "up",
    .arguments = "",
    .summary = "start a personal daemon",
    .description = "Starts gpuqd on a free port of this host, and returns once it answers. It "
                   "starts again by itself if it loses a worker. Its arrays, contact.yaml and "
                   "gpuqd.log are in $GPUQ_HOME, where later "
                   "commands find it. If such a daemon is up already, nothing changes.",
    .examples = "gpuq up\ngpuq up --workers 4 --backend cpu\ngpuq up --config gpuqd.yaml",
    .options = TAKES(WORKERS) | TAKES(BACKEND) | TAKES(CONFIG) | TAKES(TIMEOUT),
    .run = run_up,
};

const struct cli_command command_down = {
    .name = "down",
    .arguments = "",
    .summary = "stop your personal daemon",
    .description = "Has the daemon finish its jobs and stop, and returns when none of its "
                   "processes is left on this host. Stored arrays come back at the next start.\n"
                   "It stops the daemon of $GPUQ_HOME. Any other must be named with --server or "
                   "--contact, and takes an admin's token.",
    .examples = "gpuq down",
    .options = TAKES_RUNNING_DAEMON,
    .run = run_down,
};

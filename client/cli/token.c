#include "client/cli/cli.h"
#include "client/cli/json.h"
#include "client/cli/table.h"

#include <stdio.h>
#include <string.h>

static void put_fields(const gpuq_token *token)
{
    json_put_string("user", token->user);
    json_put_bool("admin", token->admin);
    if (token->secret)
        json_put_string("token", token->secret);
}

static gpuq_status show_all(const struct cli *cli, const gpuq_token_list *list, gpuq_error *err)
{
    if (cli->json) {
        json_open_object(NULL);
        json_put_string("file", list->file);
        json_open_list("tokens");
        for (size_t i = 0; i < list->count; i++) {
            json_open_object(NULL);
            put_fields(list->tokens[i]);
            json_close_object();
        }
        json_close_list();
        json_close_object();
        return GPUQ_OK;
    }
    if (!list->count) {
        cli_note(cli, "no tokens in %s", list->file);
        return GPUQ_OK;
    }
    struct printed_table table = {.columns = 2};
    table_headings(&table, (const char *[]){"user", "role"});
    for (size_t i = 0; i < list->count; i++) {
        table_cell(&table, "%s", list->tokens[i]->user);
        table_cell(&table, "%s", list->tokens[i]->admin ? "admin" : "user");
    }
    return table_print(&table, err);
}

static void show_change(const struct cli *cli, const gpuq_token_list *list)
{
    const gpuq_token *token = list->count ? list->tokens[0] : NULL;
    if (cli->json) {
        json_open_object(NULL);
        if (token)
            put_fields(token);
        json_put_string("file", list->file);
        json_put_bool("signalled", list->signalled);
        json_close_object();
        return;
    }
    if (token && token->secret) {
        puts(token->secret);
        cli_note(cli, "It cannot be shown again. Its user puts it in $GPUQ_HOME/token.");
    }
    if (!list->signalled)
        cli_note(cli,
                 "%s is changed, but no running daemon was told: use `systemctl reload gpuq`, or "
                 "send it SIGUSR2.",
                 list->file);
}

static gpuq_status run(struct cli *cli, gpuq_error *err)
{
    const char *action = cli->arguments[0], *file = option_value(cli, OPTION_TOKEN_FILE);
    const char *user = cli->argument_count > 1 ? cli->arguments[1] : NULL;
    bool admin = option_value(cli, OPTION_ADMIN) != NULL;
    gpuq_token_list *list;
    if (user && strcmp(action, "add") == 0)
        TRY(gpuq_token_add(file, user, admin, &list, err));
    else if (user && !admin && strcmp(action, "revoke") == 0)
        TRY(gpuq_token_revoke(file, user, &list, err));
    else if (!user && !admin && strcmp(action, "list") == 0)
        TRY(gpuq_list_tokens(file, &list, err));
    else
        return error_set(err, GPUQ_ERR_INVALID,
                         "usage: gpuq token add USER [--admin] | revoke USER | list");

    gpuq_status status = GPUQ_OK;
    if (user)
        show_change(cli, list);
    else
        status = show_all(cli, list, err);
    gpuq_free(list);
    return status;
}

const struct cli_command command_token = {
    .name = "token",
    .arguments = "add USER | revoke USER | list",
    .summary = "add, revoke or list users' tokens",
    .description =
        "Works on the daemon's token file, on its host: by default $GPUQ_HOME/tokens. `add` prints "
        "a new random token, once; the file keeps only its hash. `revoke` also ends the user's "
        "connections.\n"
        "The daemon whose contact.yaml lies beside the file is told to read it again.",
    .examples = "gpuq token add alice > alice.token\n"
                "gpuq token list\n"
                "gpuq token revoke alice\n"
                "sudo gpuq token add ops --admin --token-file /var/lib/gpuq/tokens",
    .options = TAKES(ADMIN) | TAKES(TOKEN_FILE),
    .min_arguments = 1,
    .max_arguments = 2,
    .run = run,
};

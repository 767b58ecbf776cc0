/* The commands for arrays that exist: get, ls and rm. */
#include "client/cli/array_report.h"
#include "client/cli/files.h"
#include "client/cli/json.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* ---- get ---- */

static void put_elements(const gpuq_array *array)
{
    bool is_float = array->dtype >= GPUQ_FLOAT16 && array->dtype <= GPUQ_FLOAT64;
    json_open_list("value");
    const char *element = array->data;
    for (uint64_t i = 0; i < array->elements; i++, element += gpuq_dtype_bytes(array->dtype)) {
        char digits[GPUQ_NUMBER_CHARS];
        if (is_float)
            json_put_double(NULL, gpuq_element_value(array->dtype, element));
        else
            json_put_digits(NULL, gpuq_format_element(array->dtype, element, digits));
    }
    json_close_list();
}

/* As in `gpuq get x | head`. The library raises no signal, but a filter should end by it. */
static void end_if_reader_has_gone(void)
{
    struct pollfd out = {.fd = STDOUT_FILENO};
    if (poll(&out, 1, 0) == 1 && out.revents & POLLERR)
        (void)raise(SIGPIPE);
}

static gpuq_status run_get(struct cli *cli, gpuq_error *err)
{
    const char *path = option_value(cli, OPTION_OUTPUT);
    bool to_file = path && strcmp(path, "-") != 0;
    gpuq_format format = to_file ? GPUQ_FORMAT_BY_NAME : path ? GPUQ_FORMAT_NPY : GPUQ_FORMAT_CSV;
    TRY(files_check_output(cli, err));
    TRY(cli_connect(cli, err));
    gpuq_get_options options =
        GPUQ_GET_OPTIONS(.name = cli->arguments[0], .timeout_ms = cli_timeout_ms(cli),
                         .on_progress = path ? cli_progress(cli) : NULL);
    gpuq_array *array = NULL;
    gpuq_status status = cli->json && !path ? gpuq_get(cli->client, &options, &array, err)
                                            : gpuq_get_file(cli->client, &options,
                                                            path ? path : "-", format, &array, err);
    cli_progress_clear();
    if (status == GPUQ_ERR_IO)
        end_if_reader_has_gone();
    if (status == GPUQ_OK && cli->json) {
        json_open_object(NULL);
        array_json_fields(array);
        if (!path)
            put_elements(array);
        json_put_double("seconds", array->seconds);
        json_close_object();
    }
    gpuq_free(array);
    return status;
}

const struct cli_command command_get = {
    .name = "get",
    .arguments = "NAME",
    .summary = "fetch an array",
    .description = "-o writes it to a .npy, .csv, .tsv or .raw file, which is replaced only once "
                   "the array has arrived whole; '-o -' writes .npy to standard output. Without "
                   "-o, it is printed as CSV. Another user's shared array is USER.NAME.",
    .examples = "gpuq get x -o copy.npy\n"
                "gpuq get alice.prices | head",
    .options = TAKES_DAEMON | TAKES(OUTPUT),
    .min_arguments = 1,
    .max_arguments = 1,
    .run = run_get,
};

/* ---- ls ---- */

static gpuq_status run_ls(struct cli *cli, gpuq_error *err)
{
    TRY(cli_connect(cli, err));
    const gpuq_list_options options = GPUQ_LIST_OPTIONS(.user = option_value(cli, OPTION_USER),
                                                        .timeout_ms = cli_timeout_ms(cli));
    gpuq_array_list *list;
    TRY(gpuq_list_arrays_with(cli->client, &options, &list, err));
    gpuq_status status = arrays_report(cli, list->arrays, list->count, err);
    gpuq_free(list);
    return status;
}

const struct cli_command command_ls = {
    .name = "ls",
    .arguments = "",
    .summary = "list the arrays",
    .description = "Shows your arrays and those that others share; an admin sees all. The last "
                   "column says what is amiss with one, such as a damaged file.",
    .examples = "gpuq ls\n"
                "gpuq ls --user john.doe --json",
    .options = TAKES_DAEMON | TAKES(USER),
    .run = run_ls,
};

/* ---- rm ---- */

static gpuq_status remove_named(struct cli *cli, const char *name, gpuq_array_list **removed,
                                gpuq_error *err)
{
    const gpuq_remove_options options =
        GPUQ_REMOVE_OPTIONS(.user = option_value(cli, OPTION_USER), .name = name, .all = !name,
                            .timeout_ms = cli_timeout_ms(cli));
    return gpuq_remove_with(cli->client, &options, removed, err);
}

static gpuq_status run_rm(struct cli *cli, gpuq_error *err)
{
    bool all = option_value(cli, OPTION_ALL);
    if (all == (cli->argument_count > 0))
        return error_set(err, GPUQ_ERR_INVALID, "usage: gpuq rm NAME..., or gpuq rm --all");
    TRY(cli_connect(cli, err));
    for (size_t i = 0; i < cli->argument_count; i++) {
        gpuq_status status = remove_named(cli, cli->arguments[i], NULL, err);
        if (status != GPUQ_OK && i > 0)
            error_prefix(err,
                         "the arrays before '%s' were removed, but not it: ", cli->arguments[i]);
        TRY(status);
    }
    gpuq_array_list *removed = NULL;
    if (all)
        TRY(remove_named(cli, NULL, &removed, err));
    size_t count = removed ? removed->count : cli->argument_count;
    if (cli->json) {
        json_open_object(NULL);
        json_open_list("removed");
        for (size_t i = 0; i < count; i++)
            json_put_string(NULL, removed ? removed->arrays[i]->name : cli->arguments[i]);
        json_close_list();
        json_close_object();
    } else if (all) {
        printf("removed %zu array%s\n", count, count == 1 ? "" : "s");
    }
    gpuq_free(removed);
    return GPUQ_OK;
}

const struct cli_command command_rm = {
    .name = "rm",
    .arguments = "[NAME...]",
    .summary = "remove arrays",
    .description = "Removes them from memory and from the daemon's disk. A job that is using one "
                   "still sees it whole. The file of a loaded array is left alone. An admin may "
                   "remove another user's.",
    .examples = "gpuq rm x y\n"
                "gpuq rm --user john.doe --all",
    .options = TAKES_DAEMON | TAKES(USER) | TAKES(ALL),
    .max_arguments = SIZE_MAX,
    .run = run_rm,
};

/* The commands that make arrays: put, load and eval. */
#include "client/cli/answer.h"
#include "client/cli/array_report.h"
#include "client/cli/files.h"
#include "client/cli/parameters.h"
#include "proto/common/path.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define TAKES_DESTINATION (TAKES_DAEMON | TAKES(NO_PERSIST) | TAKES(SHARE))

static gpuq_lifetime lifetime_of(const struct cli *cli)
{
    return option_value(cli, OPTION_NO_PERSIST) ? GPUQ_IN_MEMORY : GPUQ_STORED;
}

static uint32_t is_shared(const struct cli *cli)
{
    return option_value(cli, OPTION_SHARE) != NULL;
}

static gpuq_status option_dtype(const struct cli *cli, gpuq_dtype *dtype, gpuq_error *err)
{
    const char *name = option_value(cli, OPTION_DTYPE);
    return name ? gpuq_dtype_parse(name, dtype, err) : GPUQ_OK;
}

/* A table's column of errors or eccentricities is often headed e. */
static void note_if_hidden(const struct cli *cli, const char *name)
{
    static const char *const constants[] = {"pi", "e", "inf", "nan"};
    for (size_t i = 0; i < COUNT_OF(constants); i++)
        if (strcmp(name, constants[i]) == 0)
            cli_note(cli, "in a formula, %s is the constant: write `%s` for this array", name,
                     name);
}

/* Frees the arrays too. */
static gpuq_status finish(struct cli *cli, gpuq_status status, gpuq_array **made, size_t count,
                          gpuq_error *err)
{
    cli_progress_clear();
    if (status == GPUQ_OK)
        status = arrays_report(cli, (const gpuq_array *const *)made, count, err);
    for (size_t i = 0; status == GPUQ_OK && i < count; i++)
        note_if_hidden(cli, made[i]->name);
    if (status == GPUQ_OK && option_value(cli, OPTION_LOCAL))
        cli_note(cli, "with --local, an array goes when the command ends: `gpuq up` starts a "
                      "daemon that keeps it");
    for (size_t i = 0; i < count; i++)
        gpuq_free(made[i]);
    return status;
}

/* ---- put ---- */

/* Narrows the run of arrays to send, and finds any fault before the first is sent. */
static gpuq_status choose_arrays(const struct cli *cli, gpuq_file *file, const char *name,
                                 size_t *first, size_t *end, gpuq_error *err)
{
    bool has_column = option_value(cli, OPTION_COLUMN) != NULL;
    if (has_column && !file->is_table)
        return error_set(err, GPUQ_ERR_INVALID, "--column is for tables, and %s is not one",
                         file->arrays[0]->source);
    if (!name && !file->arrays[0]->name[0])
        return error_set(err, GPUQ_ERR_INVALID, "name the array, as in: gpuq put x -");
    if (name || has_column) {
        TRY(files_choose(cli, file, name, first, err));
        *end = *first + 1;
    }
    for (size_t i = *first; i < *end; i++)
        if (file->arrays[i]->dtype || *end == *first + 1)
            TRY(gpuq_file_read(file, i, 0, 0, NULL, err));
    return GPUQ_OK;
}

static gpuq_status put_arrays(struct cli *cli, gpuq_file *file, const char *name, gpuq_error *err)
{
    size_t first = 0, end = file->count, count = 0;
    TRY(choose_arrays(cli, file, name, &first, &end, err));
    gpuq_array **made = cli_allocate(cli, file->count, sizeof *made);
    if (!made)
        return error_no_memory(err, "the arrays");
    gpuq_status status = cli_connect(cli, err);
    for (size_t i = first; status == GPUQ_OK && i < end; i++) {
        if (!file->arrays[i]->dtype) {
            cli_note(cli, "%s: left out the text column '%s'", file->arrays[i]->source,
                     file->arrays[i]->name);
            continue;
        }
        gpuq_put_options options =
            GPUQ_PUT_OPTIONS(.name = name, .lifetime = lifetime_of(cli), .shared = is_shared(cli),
                             .timeout_ms = cli_timeout_ms(cli), .on_progress = cli_progress(cli));
        status = gpuq_put_file(cli->client, &options, file, i, &made[count], err);
        if (status == GPUQ_OK)
            count++;
        else if (count > 0)
            error_prefix(err, "the numeric columns before '%s' were put, but not it: ",
                         file->arrays[i]->name);
    }
    return finish(cli, status, made, count, err);
}

static gpuq_status run_put(struct cli *cli, gpuq_error *err)
{
    /* As from `gpuq put *.npy`, which would keep the second file under the name of the first. */
    const char *first = cli->arguments[0];
    if (cli->argument_count > 1 && strchr(first, '.') && access(first, F_OK) == 0 &&
        strcmp(first, cli->arguments[1]) != 0)
        return error_set(err, GPUQ_ERR_INVALID,
                         "'%s' is a file, where the name belongs; usage: gpuq put [NAME] FILE",
                         first);
    gpuq_file *file;
    TRY(files_open(cli, cli->arguments[cli->argument_count - 1], true, &file, err));
    gpuq_status status =
        put_arrays(cli, file, cli->argument_count > 1 ? cli->arguments[0] : NULL, err);
    gpuq_free(file);
    return status;
}

const struct cli_command command_put = {
    .name = "put",
    .arguments = "[NAME] FILE",
    .summary = "send an array to the daemon, to stay",
    .description =
        "FILE is .npy, raw binary (with --dtype), or a table: CSV, TSV or columns split by spaces. "
        "'-' is standard input. The array replaces any of that name, and outlives the daemon.\n"
        "With NAME, a table gives one column: --column, or its only numeric one. Without, each "
        "numeric column becomes an array named by its header.",
    .examples = "gpuq put x a.npy\n"
                "gpuq put trades.csv\n"
                "gpuq put p trades.csv --column price --share\n"
                "zcat samples.gz | gpuq put s - --dtype float32 --no-persist",
    .options = TAKES_DESTINATION | TAKES_FILE_FORMAT,
    .min_arguments = 1,
    .max_arguments = 2,
    .run = run_put,
};

/* ---- load ---- */

static gpuq_status run_load(struct cli *cli, gpuq_error *err)
{
    const char *given = cli->arguments[1];
    /* With a --dtype, the workers would take its characters for numbers. */
    if (path_names_table(given))
        return error_set(err, GPUQ_ERR_INVALID,
                         "%s: `load` reads .npy and raw binary; for a table, use `gpuq put`",
                         given);
    char here[PATH_MAX] = "";
    if (given[0] != '/' && !getcwd(here, sizeof here))
        return error_errno(err, GPUQ_ERR_IO, errno, "cannot find the current directory");
    size_t size = strlen(here) + strlen(given) + 2;
    char *path = cli_allocate(cli, size, 1);
    if (!path)
        return error_no_memory(err, "a path");
    (void)snprintf(path, size, "%s%s%s", here, here[0] ? "/" : "", given);

    gpuq_load_options options =
        GPUQ_LOAD_OPTIONS(.name = cli->arguments[0], .lifetime = lifetime_of(cli),
                          .shared = is_shared(cli), .path = path, .on_progress = cli_progress(cli));
    TRY(option_dtype(cli, &options.dtype, err));
    TRY(cli_connect(cli, err));
    options.timeout_ms = cli_timeout_ms(cli);
    gpuq_array *made = NULL;
    return finish(cli, gpuq_load(cli->client, &options, &made, err), &made, 1, err);
}

const struct cli_command command_load = {
    .name = "load",
    .arguments = "NAME PATH",
    .summary = "have the workers read an array from a shared file system",
    .description =
        "Each worker reads its own part of a .npy file, or of a raw one with --dtype. PATH must be "
        "below one of the daemon's data_dirs.\n"
        "The daemon remembers the path, not the values, and reads the file again when it starts. "
        "If the file has changed, `gpuq ls` says so.",
    .examples = "gpuq load x /data/run7/x.npy\n"
                "gpuq load counts /data/counts.bin --dtype uint16",
    .options = TAKES_DESTINATION | TAKES(DTYPE),
    .min_arguments = 2,
    .max_arguments = 2,
    .run = run_load,
};

/* ---- eval ---- */

static gpuq_status run_eval(struct cli *cli, gpuq_error *err)
{
    struct formulas_and_ranges asked;
    TRY(parse_formulas_and_ranges(cli, 1, &asked, err));
    if (asked.formula_count > 1 || asked.range_count > 1)
        return error_set(err, GPUQ_ERR_INVALID, "eval takes one formula, and one range at most");
    gpuq_eval_options options =
        GPUQ_EVAL_OPTIONS(.name = cli->arguments[0], .lifetime = lifetime_of(cli),
                          .shared = is_shared(cli), .formula = asked.formulas[0],
                          .range = asked.range_count ? asked.ranges : NULL, .allow_missed = 1,
                          .on_progress = cli_progress(cli));
    struct known_parameters known;
    TRY(parse_parameters(cli, &known, err));
    SET_PARAMETERS(options, known);
    TRY(answer_inner_rtol(cli, &options.rtol, err));
    TRY(option_dtype(cli, &options.dtype, err));
    TRY(cli_connect(cli, err));
    TRY(files_attach(cli, &asked, err));
    options.timeout_ms = cli_timeout_ms(cli);
    gpuq_array *made = NULL;
    return finish(cli, gpuq_eval(cli->client, &options, &made, err), &made, 1, err);
}

const struct cli_command command_eval = {
    .name = "eval",
    .arguments = "NAME EXPR [VAR=LO:HI]",
    .summary = "make an array from a formula",
    .description = "The formula is computed for each element of the arrays that it names, or for "
                   "each value of a range that includes both ends. The array is float64, or int64 "
                   "for a formula over integers, unless --dtype says otherwise.\n"
                   "If an integral inside the formula misses --rtol, the array has the best values "
                   "and the exit code is 3.",
    .examples = "gpuq eval t 'i/1000' i=0:999999\n"
                "gpuq eval y 'a*sin(t)' --param a=2 --dtype float32",
    .options = TAKES_DESTINATION | TAKES_FILE_FORMAT | TAKES(RTOL) | TAKES(FILE) | TAKES(PARAM) |
               TAKES(FORMULA_FILE),
    .min_arguments = 1,
    .max_arguments = 3,
    .run = run_eval,
};

#include "client/cli/sweep.h"

#include "client/cli/files.h"
#include "client/cli/json.h"
#include "client/cli/table.h"
#include "client/cli/terminal.h"
#include "client/cli/values.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <unistd.h>

enum {
    SHOWN_ROWS = 21
};

/* Far above the daemon's own limit; this only spares allocating for a number that is absurd. */
#define MOST_ITEMS UINT64_C(1000000000)

bool outcome_is_met(gpuq_outcome outcome)
{
    return outcome == GPUQ_CONVERGED || outcome == GPUQ_FIXED;
}

static gpuq_status parse_run(struct cli *cli, char *first, struct known_parameters known,
                             gpuq_sweep *sweep, size_t *items, gpuq_error *err)
{
    char *last = first ? cut_at(first, ':') : NULL, *count = last ? cut_at(last, ':') : NULL;
    if (!count)
        return error_set(err, GPUQ_ERR_INVALID, "--sweep %s: write NAME=LO:HI:COUNT or NAME=@FILE",
                         sweep->name);
    TRY(parse_constant(cli, first, "--sweep", known, &sweep->first, err));
    TRY(parse_constant(cli, last, "--sweep", known, &sweep->last, err));
    if (!isfinite(sweep->first) || !isfinite(sweep->last))
        return error_set(err, GPUQ_ERR_INVALID, "--sweep %s: both ends must be finite",
                         sweep->name);
    uint64_t whole;
    TRY(parse_count(count, "--sweep", &whole, err));
    if (whole > MOST_ITEMS)
        return error_set(err, GPUQ_ERR_LIMIT, "--sweep %s: %" PRIu64 " items are too many",
                         sweep->name, whole);
    *items = whole;
    return GPUQ_OK;
}

static gpuq_status parse_one(struct cli *cli, char *text, struct known_parameters known,
                             gpuq_sweep *sweep, size_t *items, gpuq_error *err)
{
    sweep->name = text;
    char *values = cut_at(text, '=');
    if (values && *values == '@')
        TRY(files_read_numbers(cli, sweep->name, values + 1, &sweep->values, items, err));
    else
        TRY(parse_run(cli, values, known, sweep, items, err));
    return *items ? GPUQ_OK : error_set(err, GPUQ_ERR_INVALID, "--sweep %s has no items", text);
}

gpuq_status sweep_parse(struct cli *cli, gpuq_integrate_options *options, gpuq_error *err)
{
    size_t count = option_count(cli, OPTION_SWEEP);
    if (!count)
        return GPUQ_OK;
    gpuq_sweep *sweeps = cli_allocate(cli, count, sizeof *sweeps);
    if (!sweeps)
        return error_no_memory(err, "the sweep");
    struct known_parameters known = {options->parameters, options->parameter_count};
    for (size_t i = 0; i < count; i++) {
        size_t items;
        TRY(parse_one(cli, option_nth(cli, OPTION_SWEEP, i), known, &sweeps[i], &items, err));
        if (i && items != options->items)
            return error_set(err, GPUQ_ERR_INVALID,
                             "sweeps pair up item by item, but %s has %zu and %s has %zu",
                             sweeps[0].name, options->items, sweeps[i].name, items);
        options->items = items;
    }
    options->sweeps = sweeps;
    options->sweep_count = count;
    options->item_values = cli_allocate(cli, options->items, sizeof(double));
    options->item_errors = cli_allocate(cli, options->items, sizeof(double));
    options->item_outcomes = cli_allocate(cli, options->items, sizeof(uint8_t));
    if (!options->item_values || !options->item_errors || !options->item_outcomes)
        return error_set(err, GPUQ_ERR_LIMIT, "the results of %zu items do not fit in memory",
                         options->items);
    return GPUQ_OK;
}

static const double *swept_values(struct cli *cli, const gpuq_sweep *sweep, size_t items)
{
    if (sweep->values)
        return sweep->values;
    double *values = cli_allocate(cli, items, sizeof *values);
    for (size_t i = 0; values && i < items; i++)
        values[i] = gpuq_sweep_value(sweep, i, items);
    return values;
}

gpuq_status sweep_gather(struct cli *cli, const gpuq_integrate_options *options,
                         const gpuq_integral *integral, struct sweep_rows *out, gpuq_error *err)
{
    size_t swept = options->sweep_count, count = swept ? options->items : 1;
    const char **names = cli_allocate(cli, swept + SWEEP_RESULT_COLUMNS, sizeof *names);
    const double **columns = cli_allocate(cli, swept + SWEEP_RESULT_COLUMNS, sizeof *columns);
    double *met = cli_allocate(cli, count, sizeof *met);
    if (!names || !columns || !met)
        return error_no_memory(err, "the sweep's results");
    for (size_t i = 0; i < swept; i++) {
        names[i] = options->sweeps[i].name;
        columns[i] = swept_values(cli, &options->sweeps[i], count);
        if (!columns[i])
            return error_no_memory(err, "the sweep's results");
    }
    for (size_t i = 0; i < count; i++)
        met[i] = outcome_is_met(swept ? options->item_outcomes[i] : integral->outcome);
    names[swept] = "value";
    columns[swept] = swept ? options->item_values : &integral->value;
    names[swept + 1] = "error";
    columns[swept + 1] = swept ? options->item_errors : &integral->error;
    names[swept + 2] = "converged";
    columns[swept + 2] = met;
    *out = (struct sweep_rows){swept, count, names, columns, options->item_outcomes};
    return GPUQ_OK;
}

void sweep_put_json(const struct sweep_rows *rows)
{
    json_open_object("sweep");
    for (size_t i = 0; i < rows->swept; i++)
        json_put_doubles(rows->names[i], rows->columns[i], rows->count);
    json_close_object();
    json_put_doubles("value", rows->columns[rows->swept], rows->count);
    json_open_list("error");
    for (size_t row = 0; row < rows->count; row++) {
        if (rows->outcomes[row] == GPUQ_FIXED)
            json_put_null(NULL);
        else
            json_put_double(NULL, rows->columns[rows->swept + 1][row]);
    }
    json_close_list();
    json_open_list("statuses");
    for (size_t row = 0; row < rows->count; row++)
        json_put_string(NULL, gpuq_outcome_name(rows->outcomes[row]));
    json_close_list();
}

static void print_all(const struct sweep_rows *rows)
{
    size_t numbers = rows->swept + 2;
    for (size_t column = 0; column < numbers; column++)
        printf("%s\t", rows->names[column]);
    puts("status");
    for (size_t row = 0; row < rows->count; row++) {
        char text[GPUQ_NUMBER_CHARS];
        for (size_t column = 0; column < numbers; column++)
            printf("%s\t", gpuq_format_double(rows->columns[column][row], text));
        puts(gpuq_outcome_name(rows->outcomes[row]));
    }
}

gpuq_status sweep_print(const struct sweep_rows *rows, gpuq_error *err)
{
    if (!isatty(STDOUT_FILENO)) {
        print_all(rows);
        return GPUQ_OK;
    }
    struct printed_table table = {.columns = rows->swept + SWEEP_RESULT_COLUMNS};
    for (size_t column = 0; column + 1 < table.columns; column++)
        table_cell(&table, "%s", rows->names[column]);
    table_cell(&table, "status");
    size_t shown = rows->count < SHOWN_ROWS ? rows->count : SHOWN_ROWS;
    for (size_t i = 0; i < shown; i++) {
        size_t row = i ? i * (rows->count - 1) / (shown - 1) : 0;
        for (size_t column = 0; column <= rows->swept; column++)
            table_double(&table, rows->columns[column][row]);
        table_cell(&table, "%.2g", rows->columns[rows->swept + 1][row]);
        table_cell(&table, "%s", gpuq_outcome_name(rows->outcomes[row]));
    }
    TRY(table_print(&table, err));
    if (shown < rows->count)
        printf("(%zu of %zu rows; -o FILE or a pipe gets them all)\n", shown, rows->count);
    terminal_plot(rows->names[0], rows->columns[0], rows->columns[rows->swept], rows->count);
    return GPUQ_OK;
}

#include "client/cli/integral_table.h"

#include "client/cli/answer.h"
#include "client/cli/files.h"
#include "client/cli/table.h"
#include "client/cli/terminal.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    SHOWN_ROWS = 21,      /* of a sweep that is too long to show */
    MOST_WHOLE_ROWS = 64, /* of a grid or of vectors, which a sample would make hard to read */
    CELL_CHARS = 2 * GPUQ_NUMBER_CHARS + 1
};

/* All the columns but the status, for which there is room. */
struct integral_table {
    struct cli *cli;
    const gpuq_integral *integral;
    size_t rows, count;
    size_t value_column; /* from here on, values and errors take turns */
    gpuq_column *columns;
    const double **imags;
    bool lacks_memory;
};

static void *allocate(struct integral_table *table, size_t count, size_t size)
{
    void *memory = cli_allocate(table->cli, count, size);
    table->lacks_memory |= !memory;
    return memory;
}

static void add_swept(struct integral_table *table, const gpuq_integrate_options *options,
                      size_t sweep)
{
    double *values = allocate(table, table->rows, sizeof *values);
    for (size_t item = 0, row = 0; values && item < table->integral->items; item++) {
        double value = gpuq_item_parameter(options, sweep, item);
        for (size_t i = 0; i < table->integral->components; i++)
            values[row++] = value;
    }
    table->columns[table->count++] =
        (gpuq_column){.name = options->sweeps[sweep].name, .reals = values};
}

static void add_components(struct integral_table *table)
{
    int64_t *numbers = allocate(table, table->rows, sizeof *numbers);
    for (size_t row = 0; numbers && row < table->rows; row++)
        numbers[row] = (int64_t)(row % table->integral->components);
    table->columns[table->count++] = (gpuq_column){.name = "component", .integers = numbers};
}

static const double *every_other(struct integral_table *table, const double *from)
{
    double *values = allocate(table, table->rows, sizeof *values);
    for (size_t row = 0; values && row < table->rows; row++)
        values[row] = from[2 * row];
    return values;
}

static void add_estimates(struct integral_table *table, const gpuq_estimates *estimates,
                          const char *value_name, const char *error_name)
{
    const double *reals = estimates->values;
    if (table->integral->is_complex) {
        reals = every_other(table, estimates->values);
        table->imags[table->count] = every_other(table, estimates->values + 1);
    }
    table->columns[table->count++] = (gpuq_column){.name = value_name, .reals = reals};
    table->columns[table->count++] = (gpuq_column){.name = error_name, .reals = estimates->errors};
}

static const char *grad_heading(struct integral_table *table, const gpuq_estimates *grad,
                                const char *ending)
{
    size_t size = sizeof "grad_" + strlen(grad->parameter) + strlen(ending);
    char *heading = allocate(table, size, 1);
    if (heading)
        (void)snprintf(heading, size, "grad_%s%s", grad->parameter, ending);
    return heading;
}

static gpuq_status gather(struct cli *cli, const gpuq_integrate_options *options,
                          const gpuq_integral *integral, struct integral_table *table,
                          gpuq_error *err)
{
    size_t value_column = options->sweep_count + integral->is_vector;
    size_t room = value_column + 2 * (1 + integral->grad_count) + 1;
    *table = (struct integral_table){.cli = cli,
                                     .integral = integral,
                                     .rows = integral->items * integral->components,
                                     .value_column = value_column,
                                     .columns = cli_allocate(cli, room, sizeof *table->columns),
                                     .imags = cli_allocate(cli, room, sizeof *table->imags)};
    if (!table->columns || !table->imags)
        return error_no_memory(err, "the results");
    for (size_t i = 0; i < options->sweep_count; i++)
        add_swept(table, options, i);
    if (integral->is_vector)
        add_components(table);
    add_estimates(table, integral->estimates, "value", "error");
    for (size_t i = 0; i < integral->grad_count; i++) {
        const gpuq_estimates *grad = integral->grads[i];
        add_estimates(table, grad, grad_heading(table, grad, ""),
                      grad_heading(table, grad, "_error"));
    }
    return table->lacks_memory ? error_no_memory(err, "the results") : GPUQ_OK;
}

static gpuq_outcome outcome_of(const struct integral_table *table, size_t row)
{
    return table->integral->outcomes[row / table->integral->components];
}

gpuq_status integral_save(struct cli *cli, const gpuq_integrate_options *options,
                          const gpuq_integral *integral, gpuq_error *err)
{
    struct integral_table table;
    TRY(gather(cli, options, integral, &table, err));
    int64_t *met = cli_allocate(cli, table.rows, sizeof *met);
    if (!met)
        return error_no_memory(err, "the results");
    for (size_t row = 0; row < table.rows; row++)
        met[row] = outcome_is_met(outcome_of(&table, row));
    table.columns[table.count++] = (gpuq_column){.name = "converged", .integers = met};
    const uint64_t one_row = 1;
    gpuq_table_options saved =
        GPUQ_TABLE_OPTIONS(.dims = integral->dims ? (uint32_t)integral->dims : 1,
                           .shape = integral->dims ? integral->shape : &one_row,
                           .columns = table.columns, .column_count = table.count,
                           .imags = table.imags);
    return files_save_table(cli, saved, err);
}

static const char *cell_text(const struct integral_table *table, size_t column, size_t row,
                             char text[CELL_CHARS])
{
    if (table->columns[column].integers)
        return gpuq_format_element(GPUQ_INT64, &table->columns[column].integers[row], text);
    gpuq_format_double(table->columns[column].reals[row], text);
    if (table->imags[column]) {
        char imag[GPUQ_NUMBER_CHARS];
        gpuq_format_double(table->imags[column][row], imag);
        size_t used = strlen(text);
        (void)snprintf(text + used, CELL_CHARS - used, "%s%sj", *imag == '-' ? "" : "+", imag);
    }
    return text;
}

static void print_values(const struct integral_table *table)
{
    char text[CELL_CHARS];
    for (size_t row = 0; row < table->rows; row++)
        puts(cell_text(table, table->value_column, row, text));
    for (size_t i = 0; i < table->integral->grad_count; i++)
        printf("d/d%s: %s\n", table->integral->grads[i]->parameter,
               cell_text(table, table->value_column + 2 * (1 + i), 0, text));
}

static void print_all(const struct integral_table *table)
{
    for (size_t column = 0; column < table->count; column++)
        printf("%s\t", table->columns[column].name);
    puts("status");
    for (size_t row = 0; row < table->rows; row++) {
        char text[CELL_CHARS];
        for (size_t column = 0; column < table->count; column++)
            printf("%s\t", cell_text(table, column, row, text));
        puts(gpuq_outcome_name(outcome_of(table, row)));
    }
}

static gpuq_status print_sample(const struct integral_table *table, size_t shown, gpuq_error *err)
{
    struct printed_table printed = {.columns = table->count + 1};
    for (size_t column = 0; column < table->count; column++)
        table_cell(&printed, "%s", table->columns[column].name);
    table_cell(&printed, "status");
    for (size_t i = 0; i < shown; i++) {
        size_t row = i ? i * (table->rows - 1) / (shown - 1) : 0;
        for (size_t column = 0; column < table->count; column++) {
            char text[CELL_CHARS];
            if (column > table->value_column && (column - table->value_column) % 2)
                table_cell(&printed, "%.2g", table->columns[column].reals[row]);
            else
                table_cell(&printed, "%s", cell_text(table, column, row, text));
        }
        table_cell(&printed, "%s", gpuq_outcome_name(outcome_of(table, row)));
    }
    TRY(table_print(&printed, err));
    if (shown < table->rows)
        printf("(%zu of %zu rows; -o FILE or a pipe gets them all)\n", shown, table->rows);
    return GPUQ_OK;
}

gpuq_status integral_print(struct cli *cli, const gpuq_integrate_options *options,
                           const gpuq_integral *integral, gpuq_error *err)
{
    struct integral_table table;
    TRY(gather(cli, options, integral, &table, err));
    if (!options->sweep_count && !(integral->is_vector && integral->grad_count)) {
        print_values(&table);
        return GPUQ_OK;
    }
    if (!isatty(STDOUT_FILENO)) {
        print_all(&table);
        return GPUQ_OK;
    }
    bool is_curve = integral->dims == 1 && !integral->is_vector;
    size_t most_rows = is_curve ? SHOWN_ROWS : MOST_WHOLE_ROWS;
    TRY(print_sample(&table, table.rows <= most_rows ? table.rows : SHOWN_ROWS, err));
    if (is_curve && !integral->is_complex)
        terminal_plot(table.columns[0].name, table.columns[0].reals,
                      table.columns[table.value_column].reals, table.rows);
    return GPUQ_OK;
}

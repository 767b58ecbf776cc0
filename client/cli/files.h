/* The files that commands read and write: --file, @FILE and -o. */
#ifndef GPUQ_CLI_FILES_H
#define GPUQ_CLI_FILES_H

#include "client/cli/values.h"

/* For a command that reads files. */
#define TAKES_FILE_FORMAT                                                                          \
    (TAKES(DTYPE) | TAKES(COLUMN) | TAKES(DELIMITER) | TAKES(DECIMAL) | TAKES(HEADER) |            \
     TAKES(COMMENT) | TAKES(SKIP_LINES) | TAKES(ROWS))

/* Opens it as the options say, and prints its notes. With `use_dtype`, --dtype is the file's. */
gpuq_status files_open(const struct cli *cli, const char *path, bool use_dtype, gpuq_file **out,
                       gpuq_error *err);

/* The one array that is to be called `name`: --column, else the only numeric one, else the one that
 * has that name. */
gpuq_status files_choose(const struct cli *cli, const gpuq_file *file, const char *name,
                         size_t *index, gpuq_error *err);

/* Sends every --file to the daemon, for this connection alone. A column that cannot be read is a
 * failure only if the formulas use it. Call it after cli_connect(). */
gpuq_status files_attach(struct cli *cli, const struct formulas_and_ranges *asked, gpuq_error *err);

/* Reads the numbers of NAME=@FILE into scratch memory. */
gpuq_status files_read_numbers(struct cli *cli, const char *name, const char *path,
                               const double **values, size_t *count, gpuq_error *err);

/* Refuses a -o that cannot be written, before any work is done. */
gpuq_status files_check_output(const struct cli *cli, gpuq_error *err);

/* Writes a table to -o, which sets its path and format. */
gpuq_status files_save_table(const struct cli *cli, gpuq_table_options table, gpuq_error *err);

/* Writes the results of `reduce` to -o. */
gpuq_status files_save_reduction(const struct cli *cli, const char *const *formulas,
                                 const gpuq_reduction *reduction, gpuq_error *err);

#endif

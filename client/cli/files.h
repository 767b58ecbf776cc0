/* The files that commands read and write: --file, @FILE and -o. */
#ifndef GPUQ_CLI_FILES_H
#define GPUQ_CLI_FILES_H

#include "client/cli/cli.h"

/* Sends every --file to the daemon, for this connection alone. Call it after cli_connect(). */
gpuq_status files_attach(struct cli *cli, gpuq_error *err);

/* Reads the numbers of NAME=@FILE into scratch memory. */
gpuq_status files_read_numbers(struct cli *cli, const char *name, const char *path,
                               const double **values, size_t *count, gpuq_error *err);

/* Refuses a -o that cannot be written, before any work is done. */
gpuq_status files_check_output(const struct cli *cli, gpuq_error *err);

/* Writes columns of equal length to -o. */
gpuq_status files_save_table(const struct cli *cli, const char *const *names,
                             const double *const *columns, size_t column_count, size_t rows,
                             gpuq_error *err);

/* Writes the results of `reduce` to -o. */
gpuq_status files_save_reduction(const struct cli *cli, const char *const *formulas,
                                 const gpuq_reduction *reduction, gpuq_error *err);

#endif

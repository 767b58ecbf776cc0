/* The names of a table's columns. */
#ifndef GPUQ_FILES_HEADINGS_H
#define GPUQ_FILES_HEADINGS_H

#include "client/lib/files/file.h"
#include "client/lib/files/plan.h"

/* Gives the file an array for each column, with a name of its own that the daemon accepts. */
gpuq_status headings_read(struct open_file *file, struct rows *rows, const struct table_plan *plan,
                          gpuq_error *err);

/* A cell as UTF-8 on one line, of `max_bytes` at most. It lasts as long as the file. */
const char *headings_tidy(struct open_file *file, const char *cell, size_t max_bytes);

#endif

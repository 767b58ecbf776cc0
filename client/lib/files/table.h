/* Reading CSV, TSV and columns split by spaces. docs/arrays.md gives the rules. */
#ifndef GPUQ_FILES_TABLE_H
#define GPUQ_FILES_TABLE_H

#include "client/lib/files/file.h"

/* Reads the UTF-8 text behind the file's descriptor, which must be able to seek, and replaces that
 * with a spool of the columns. */
gpuq_status table_read(struct open_file *file, const gpuq_file_options *options, gpuq_error *err);

#endif

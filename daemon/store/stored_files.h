/* Finding out what the files in the store's directory hold, whether or not they all answer. */
#ifndef GPUQ_STORE_STORED_FILES_H
#define GPUQ_STORE_STORED_FILES_H

#include "daemon/store/array_file.h"
#include "daemon/store/pipeline.h"

/* Start from zeros and a name. Free the header afterwards. */
struct stored_file {
    struct file_name name;
    struct file_stamp stamp; /* if it is given, and still right, the header is not read */
    bool has_answered, is_unchanged;
    struct array_header header;
    gpuq_error fault; /* as in array_file.h */
};

/* Passes over a file that is leased or stuck, and all that remain once the budget is spent. */
gpuq_status stored_files_examine(const struct store *store, struct job *job,
                                 struct stored_file *files, size_t count, struct polling *polling,
                                 gpuq_error *err);

#endif

/* Entries for the files that a start finds. No file stops the others, or is deleted for being
 * unreadable: it is listed with its problem. */
#ifndef GPUQ_STORE_FOUND_ENTRY_H
#define GPUQ_STORE_FOUND_ENTRY_H

#include "daemon/store/stored_files.h"

/* These two may rename the file. Call them before the store is open, or in a changer's turn. */

/* Puts an entry without an array in the catalogue. *out is not held, and is NULL if the name is
 * another file's. */
gpuq_status found_entry_add(struct store *store, struct job *job, struct stored_file *file,
                            struct entry **out, gpuq_error *err);

/* Notes why an array did not come back: a failure of its own file, or else any other. */
void found_entry_blame_file(struct store *store, struct job *job, struct entry *entry,
                            gpuq_error *fault);

void found_entry_set_problem(struct entry *entry, const gpuq_error *problem);

#endif

/* The directory of stored arrays: its file names, and changing it safely. Functions that take no
 * job block, and belong in job_offload. */
#ifndef GPUQ_STORE_DIRECTORY_H
#define GPUQ_STORE_DIRECTORY_H

#include "daemon/engine/job.h"

#include <limits.h>

#define SUFFIX_ARRAY ".array"
#define SUFFIX_DAMAGED ".damaged"
#define SUFFIX_TEMPORARY ".partial"

/* Makes it if it is missing. */
gpuq_status directory_open(const char *path, int *directory, gpuq_error *err);

/* Refuses a file that the disk has no room for. */
gpuq_status directory_check_room(struct job *job, int directory, uint64_t bytes, gpuq_error *err);

/* A file that is already gone is no failure. */
gpuq_status directory_remove(int directory, const char *file, gpuq_error *err);
gpuq_status directory_flush(int directory, gpuq_error *err);

/* OWNER.NAME.array, with all but letters, digits, _ and - as %XX. A long one is cut, and ends in a
 * hash. Free it; NULL if memory is short. */
char *directory_file_name(const char *owner, const char *name);

/* What a file with either suffix is called once it is set aside. */
struct file_name {
    char text[NAME_MAX + 8];
};

struct file_name directory_damaged_name(const char *file);

/* Undoes directory_file_name as far as it can, for a file that cannot say what it holds. */
struct file_label {
    char owner[256], name[256];
};

struct file_label directory_label(const char *file);

bool directory_has_suffix(const char *file, const char *suffix);

/* A file that is being written, and counts for nothing until it is renamed. */
struct temporary {
    int directory;
    int fd; /* -1 once it is renamed, or if it was never made */
    char name[32];
};

/* `number` tells it from the others. Call temporary_end afterwards, also on failure. */
gpuq_status temporary_create(struct job *job, int directory, uint64_t number, struct temporary *out,
                             gpuq_error *err);

/* Flushes and closes it, and puts it in the place of `file`. The directory is not yet flushed. */
gpuq_status temporary_rename(struct temporary *temporary, const char *file, gpuq_error *err);

/* Gives way only to remove a file that was not renamed. */
void temporary_end(struct job *job, struct temporary *temporary);

#endif

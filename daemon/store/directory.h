/* The directory of stored arrays: its file names, and changing it safely. Functions that take no
 * job block, and belong on another thread.
 *
 * Each use opens it anew by its path, as the next start will: it may have been replaced or deleted
 * meanwhile. */
#ifndef GPUQ_STORE_DIRECTORY_H
#define GPUQ_STORE_DIRECTORY_H

#include "daemon/engine/job.h"

#include <limits.h>
#include <sys/types.h>

#define SUFFIX_ARRAY ".array"
#define SUFFIX_DAMAGED ".damaged"
#define SUFFIX_TEMPORARY ".partial"

/* Plain data, for threads to copy. */
struct directory {
    char path[PATH_MAX];
    dev_t parent_device; /* of the state directory, which this daemon has locked */
    ino_t parent_inode;
};

/* *parent is a descriptor of the state directory. While it is open, no other takes its inode. */
gpuq_status directory_locate(const char *path, struct directory *out, int *parent, gpuq_error *err);

/* One that is missing is made, or else is GPUQ_ERR_NOT_FOUND. */
gpuq_status directory_open(const struct directory *directory, bool makes, int *fd, gpuq_error *err);

/* Fails unless the path still leads to what was opened. */
gpuq_status directory_check_in_place(const struct directory *directory, int fd, gpuq_error *err);

/* Refuses a file that cannot be written, or that the disk has no room for. */
gpuq_status directory_check_room(struct job *job, const struct directory *directory, uint64_t bytes,
                                 gpuq_error *err);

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
    int fd; /* -1 once it is renamed */
    char name[32];
};

#define NO_TEMPORARY ((struct temporary){.directory = -1, .fd = -1})

/* `number` tells it from the others. Call temporary_end afterwards, also on failure. */
gpuq_status temporary_create(const struct directory *directory, uint64_t number,
                             struct temporary *out, gpuq_error *err);

/* Flushes and closes it, and puts it in the place of `file`. The directory is not yet flushed. */
gpuq_status temporary_rename(struct temporary *temporary, const char *file, gpuq_error *err);

/* Removes the file if it was not renamed. It may be called again. */
void temporary_end(struct temporary *temporary);

#endif

/* What the ending of a file's name says, in either case, and where temporary files go. */
#ifndef GPUQ_PROTO_COMMON_PATH_H
#define GPUQ_PROTO_COMMON_PATH_H

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

static inline bool path_ends_in(const char *path, const char *suffix)
{
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, suffix) == 0;
}

static inline bool path_names_table(const char *path)
{
    return path_ends_in(path, ".csv") || path_ends_in(path, ".tsv") || path_ends_in(path, ".txt");
}

static inline const char *temporary_directory(void)
{
    const char *directory = secure_getenv("TMPDIR");
    return directory && *directory ? directory : "/tmp";
}

#endif

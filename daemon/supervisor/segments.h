/* The ranks' files in /dev/shm, which only a living mpirun clears away. */
#ifndef GPUQ_SUPERVISOR_SEGMENTS_H
#define GPUQ_SUPERVISOR_SEGMENTS_H

#include "proto/common/text.h"

#include <sys/types.h>

/* Appends their paths, each with its NUL. The head maps the segment of every rank on its host. */
void segments_note(pid_t head, struct text *paths);

/* Also frees the paths. */
void segments_remove(struct text *paths);

#endif

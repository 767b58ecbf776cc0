/* Giving arrays their names, for the jobs in this folder. */
#ifndef GPUQ_STORE_CHANGE_H
#define GPUQ_STORE_CHANGE_H

#include "daemon/store/catalogue.h"

/* The file that a loaded array came from. It is stored in place of the elements. */
struct origin {
    const char *path;
    struct file_stamp stamp;
};

/* Whether the caller may put an array there. */
gpuq_status change_check(struct store *store, const struct job *job, const struct destination *to,
                         gpuq_error *err);

/* store_allocate without the check for room on disk, and store_publish, with an origin or NULL. */
gpuq_status change_allocate(struct store *store, struct job *job, const struct destination *to,
                            const struct array *form, const struct origin *origin,
                            uint64_t allowance_bytes, const struct array **out, gpuq_error *err);
gpuq_status change_publish(struct store *store, struct job *job, const struct destination *to,
                           const struct array *array, const struct origin *origin,
                           struct array_listing *listing, gpuq_error *err);

/* A job's place among those that change names, on disk and in the catalogue, one at a time. */
struct changer {
    struct job *job;
    struct changer *prev, *next;
};

/* Call change_end_turn afterwards, also on failure. */
gpuq_status change_await_turn(struct store *store, struct changer *changer, gpuq_error *err);
void change_end_turn(struct store *store, struct changer *changer);

#endif

/* The catalogue of named arrays. Only jobs use it, so it needs no lock. */
#ifndef GPUQ_STORE_STORE_H
#define GPUQ_STORE_STORE_H

#include "daemon/jobs/request.h"
#include "daemon/store/array.h"

struct store_options {
    const char *directory; /* made if missing; NULL: nothing is stored on disk */
    const char *const *data_dirs;
    size_t data_dir_count;
};

/* Touches no worker. Strings must outlive the store. Destroy it after the engine has run. */
gpuq_status store_create(const struct store_options *options, struct store **out, gpuq_error *err);
void store_destroy(struct store *store);

/* Brings the stored arrays back. The daemon runs this as its first job. */
gpuq_status store_restore(struct store *store, struct job *job, gpuq_error *err);

/* Drops the arrays of a connection that has closed and has no job left. On the engine's thread. */
void store_forget_connection(struct store *store, uint64_t connection);

/* See Welcome in the protocol. Any thread may call it. */
uint64_t store_version(const struct store *store);

struct array_query {
    const char *name; /* the caller's own, or user.name */
    bool connection_only;
    uint64_t if_unchanged_since;
};

/* Holds the array for the caller. Never gives way. */
gpuq_status store_find(struct store *store, const struct job *job, const struct array_query *query,
                       const struct array **out, gpuq_error *err);

/* Offers the name of every array that the caller may read. */
void store_offer_names(const struct store *store, const struct job *job,
                       void (*offer)(void *to, const char *name), void *to);

struct destination {
    const char *name;
    gpuq_lifetime lifetime;
    bool shared;
};

/* Valid until the job gives way. */
struct array_listing {
    const char *name, *owner, *source, *problem;
    gpuq_dtype dtype;
    unsigned dims;
    const uint64_t *shape;
    gpuq_lifetime lifetime;
    bool shared;
    uint64_t version;
};

/* Checks the destination and the limits, and allocates an array, held for the caller to fill. Only
 * the dtype, dims and shape of `form` are read. */
gpuq_status store_allocate(struct store *store, struct job *job, const struct destination *to,
                           const struct array *form, const struct job_limits *limits,
                           const struct array **out, gpuq_error *err);

/* Writes a filled array to disk, if its lifetime calls for that, and then gives it its name. */
gpuq_status store_publish(struct store *store, struct job *job, const struct destination *to,
                          const struct array *array, struct array_listing *listing,
                          gpuq_error *err);

#endif

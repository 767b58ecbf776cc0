/* The catalogue of named arrays. Only jobs use it, so it needs no lock. */
#ifndef GPUQ_STORE_STORE_H
#define GPUQ_STORE_STORE_H

#include "daemon/store/array.h"

struct store;

struct store_options {
    const char *directory; /* made if missing; NULL: nothing is stored on disk */
    const char *const *data_dirs;
    size_t data_dir_count;
};

/* For engine_options.tasks, on every rank: {STORE_WORKER_TASKS, NULL} */
extern const struct worker_task store_inspect_task, store_read_task;
#define STORE_WORKER_TASKS &store_inspect_task, &store_read_task

/* On the head alone. Touches no worker. Strings must outlive the store. Destroy it between
 * engine_run and engine_close. */
gpuq_status store_create(const struct store_options *options, struct store **out, gpuq_error *err);
void store_destroy(struct store *store);

/* Brings the stored arrays back. The daemon runs this as its first job, and starts no other that
 * uses the store until it has ended. An array that cannot come back is listed with its problem. */
gpuq_status store_restore(struct store *store, struct job *job, gpuq_error *err);

/* Drops the arrays of a connection that has closed and has no job left. On the engine's thread. */
void store_forget_connection(struct store *store, uint64_t connection);

/* ---- From any thread, without blocking ---- */

/* See Welcome in the protocol. */
uint64_t store_version(const struct store *store);

/* Whether a restart may lose an array. Ask every few seconds: the files of stored and loaded arrays
 * are checked in the background, and only while someone asks. */
bool store_holds_unsaved(struct store *store);

struct array_usage {
    const char *user; /* it lasts as long as the store */
    uint64_t bytes;   /* of the workers' memory */
    uint64_t arrays;
};

/* Visits each user who has had an array since the start. */
void store_visit_usage(const struct store *store,
                       void (*visit)(void *to, const struct array_usage *usage), void *to);

struct disk_space {
    uint64_t free_bytes, total_bytes;
};

/* Of the disk that keeps the arrays; zeros if there is none, or it cannot tell. */
struct disk_space store_disk_space(const struct store *store);

/* ---- For jobs ---- */

struct array_query {
    const char *name; /* the caller's own, or user.name */
    bool connection_only;
    uint64_t if_unchanged_since;
};

/* Holds the array for the caller. Never gives way. Only GPUQ_ERR_NOT_FOUND means that the name is
 * unknown: show any other failure as it is. */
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

/* Valid until the job gives way. No string is NULL. */
struct array_listing {
    const char *name, *owner, *source, *problem;
    gpuq_dtype dtype;
    unsigned dims;
    const uint64_t *shape;
    gpuq_lifetime lifetime;
    bool shared;
    uint64_t version;
};

/* Checks the destination and the allowance, and allocates an array, held for the caller to fill.
 * Only the dtype, dims and shape of `form` are read. */
gpuq_status store_allocate(struct store *store, struct job *job, const struct destination *to,
                           const struct array *form, uint64_t allowance_bytes,
                           const struct array **out, gpuq_error *err);

/* Writes a filled array to disk, if its lifetime calls for that, and then gives it its name. */
gpuq_status store_publish(struct store *store, struct job *job, const struct destination *to,
                          const struct array *array, struct array_listing *listing,
                          gpuq_error *err);

/* ---- The jobs of the requests of the same names ---- */

struct put_request {
    struct destination to;
    gpuq_dtype dtype; /* this and the shape are checked here */
    size_t dims;
    const uint64_t *shape;
    uint64_t allowance_bytes; /* for all the user's arrays; 0: no limit */
    struct upload upload;
    /* Called with the upload's context once there is room, before the first piece is taken. */
    void (*on_room)(void *context, const struct array_listing *listing);
};

gpuq_status store_put(struct store *store, struct job *job, const struct put_request *request,
                      struct array_listing *listing, gpuq_error *err);

struct load_request {
    struct destination to;
    const char *path;
    gpuq_dtype dtype;         /* of a raw file */
    uint64_t allowance_bytes; /* for all the user's arrays; 0: no limit */
};

gpuq_status store_load(struct store *store, struct job *job, const struct load_request *request,
                       struct array_listing *listing, gpuq_error *err);

/* An array on its way to a client. */
struct download {
    void *context;
    void (*begin)(void *context, const struct array_listing *listing);
    /* Copies 1 to FRAME_CHUNK_BYTES bytes, and sleeps while the client is behind. */
    gpuq_status (*send)(void *context, struct job *job, const void *data, size_t size, bool last,
                        gpuq_error *err);
};

gpuq_status store_get(struct store *store, struct job *job, const char *name,
                      const struct download *download, gpuq_error *err);

gpuq_status store_remove(struct store *store, struct job *job, const char *name, gpuq_error *err);

/* Offers what the caller may read, by owner and name. A listing is valid during its offer alone,
 * which must not give way. */
gpuq_status store_list(struct store *store, struct job *job,
                       void (*offer)(void *to, const struct array_listing *listing), void *to,
                       gpuq_error *err);

#endif

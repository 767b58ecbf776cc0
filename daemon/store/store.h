/* The catalogue of named arrays. Only jobs change it, so it needs no lock. */
#ifndef GPUQ_STORE_STORE_H
#define GPUQ_STORE_STORE_H

#include "daemon/store/array.h"

struct engine;
struct store;

struct store_options {
    const char *directory; /* made if missing; NULL: nothing is stored on disk */
    const char *const *data_dirs;
    size_t data_dir_count;
};

/* For engine_options.tasks, on every rank: {STORE_WORKER_TASKS, NULL} */
extern const struct worker_task store_inspect_task, store_read_task, store_check_task,
    store_drop_task;
#define STORE_WORKER_TASKS                                                                         \
    &store_inspect_task, &store_read_task, &store_check_task, &store_drop_task

/* On the head alone. Touches no worker and no file. Strings must outlive the store. Destroy it
 * between engine_run and engine_close. */
gpuq_status store_create(const struct store_options *options, struct store **out, gpuq_error *err);
void store_destroy(struct store *store);

/* Learns the names of the stored arrays and sets their memory aside; the elements then return in
 * the background. The daemon starts no other job that uses the store until this has ended. An array
 * that cannot come back is listed with its problem. */
gpuq_status store_open(struct store *store, struct engine *engine, struct job *job,
                       gpuq_error *err);

/* Drops the arrays of a connection that has closed and has no job left. */
gpuq_status store_forget_connection(struct store *store, struct job *job, uint64_t connection,
                                    gpuq_error *err);

/* ---- From any thread, without blocking ---- */

/* See Welcome in the protocol. */
uint64_t store_version(const struct store *store);

/* Whether a restart may lose an array. Ask every second or so: the files of stored and loaded
 * arrays are checked in the background, and only while someone asks. */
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

/* Holds the array for the caller. Gives way only to wait for one that is returning. Only
 * GPUQ_ERR_NOT_FOUND means that the name is unknown: show any other failure as it is. */
gpuq_status store_find(struct store *store, struct job *job, const struct array_query *query,
                       const struct array **out, gpuq_error *err);

/* Offers the name of every array that the caller may read. It gives way, and stops early if the job
 * should end. */
void store_offer_names(struct store *store, struct job *job,
                       void (*offer)(void *to, const char *name), void *to);

struct destination {
    const char *name;
    gpuq_lifetime lifetime;
    bool shared;
};

/* Valid until the job gives way. No string is NULL. In a list, each owner's is one string, which
 * lasts as long as the store. */
struct array_listing {
    const char *name, *owner, *source, *problem;
    gpuq_dtype dtype;
    unsigned dims;
    const uint64_t *shape;
    gpuq_lifetime lifetime;
    bool shared;
    uint64_t version;
    bool is_returning;
    bool is_unsaved; /* a restart may lose it */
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

/* With a `user`, the name is that of a resident array of theirs, taken whole. */
gpuq_status store_remove(struct store *store, struct job *job, const char *user, const char *name,
                         gpuq_error *err);

/* Takes listings by owner and name, a page at a time. */
struct listing_sink {
    void *context;
    /* The listing is valid during the call alone, which must not give way. */
    void (*offer)(void *context, const struct array_listing *listing);
    gpuq_status (*end_page)(void *context, struct job *job, gpuq_error *err); /* or NULL */
};

/* Offers what the caller may read; with a `user`, only that owner's. Files are checked if
 * `checks_files`, but those that do not answer are given only a few seconds in all. */
gpuq_status store_list(struct store *store, struct job *job, const char *user, bool checks_files,
                       const struct listing_sink *sink, gpuq_error *err);

/* Removes all of a user's resident arrays, and offers each that goes. */
gpuq_status store_remove_all(struct store *store, struct job *job, const char *user,
                             const struct listing_sink *sink, gpuq_error *err);

#endif

/* The store's insides: who has which array under which name. */
#ifndef GPUQ_STORE_CATALOGUE_H
#define GPUQ_STORE_CATALOGUE_H

#include "daemon/store/store.h"

#include <stdatomic.h>
#include <uthash.h>

enum {
    MAX_NAME_BYTES = 1024,
    MAX_ARRAYS_PER_USER = 1 << 16
};

/* Made with a user's first array, and kept until the store goes. */
struct account {
    UT_hash_handle hh;
    struct account *older;
    struct entry *entries;          /* by name; not those of connections */
    _Atomic uint64_t bytes, arrays; /* of all its arrays in memory, named or not */
    char user[];
};

/* What tells that a loaded file has changed. */
struct source_stamp {
    uint64_t size;
    uint64_t modified_ns;
};

/* A name and what it stands for. It does not change once it is in the catalogue. */
struct entry {
    UT_hash_handle hh;
    unsigned holds;
    struct account *owner;
    struct array form;         /* without shards */
    const struct array *array; /* held; NULL if there is a problem */
    gpuq_lifetime lifetime;
    bool shared;
    uint64_t version;
    char *source; /* the path of a loaded array, or NULL */
    struct source_stamp stamp;
    char *file; /* in the store's directory, or NULL */
    char *problem;
    gpuq_status problem_status;
    bool from_newer_version; /* its file is not ours to replace or remove */
    char name[];
};

struct connection_entries {
    UT_hash_handle hh;
    uint64_t connection;
    struct entry *entries;
};

struct store {
    struct store_options options;
    int directory; /* -1: none */
    struct disk_gauge *gauge;
    struct account *accounts;
    _Atomic(struct account *) newest_account; /* other threads follow `older` from here */
    _Atomic uint64_t unsaved;                 /* entries that are not on disk */
    struct connection_entries *connections;
    _Atomic uint64_t version;
    struct changer *changers; /* the job that is changing a name, then those that wait to */
    uint64_t temporaries;     /* numbers the files being written */
};

/* Held once, for the caller. NULL if memory is short. */
struct entry *entry_create(struct account *owner, const char *name);
void entry_release(struct entry *entry);
struct array_listing entry_listing(const struct entry *entry);
bool entry_is_readable(const struct entry *entry, const struct caller *caller);

/* Finds it, or makes it. */
gpuq_status catalogue_account(struct store *store, const char *user, struct account **out,
                              gpuq_error *err);

/* Where a name leads, whether or not anything is there. */
struct slot {
    struct account *owner; /* NULL for a caller who never had an array */
    const char *name;      /* without the owner's */
    uint64_t connection;   /* 0: among the owner's resident arrays */
};

struct slot catalogue_resident_slot(const struct store *store, const struct caller *caller,
                                    const char *name);

/* The slot of the connection's array of that name if there is one, or else the resident slot. */
struct slot catalogue_slot(const struct store *store, const struct caller *caller,
                           const char *name);

struct entry *catalogue_at(const struct store *store, struct slot slot);

/* An entry that the caller may read and whose array is in memory. Not held. */
gpuq_status catalogue_usable(const struct store *store, const struct caller *caller,
                             struct slot slot, struct entry **out, gpuq_error *err);

/* Replaces what is in the slot, and holds the entry. */
gpuq_status catalogue_put(struct store *store, struct slot slot, struct entry *entry,
                          gpuq_error *err);
void catalogue_drop(struct store *store, struct slot slot);

/* Visits every entry that the caller may read. */
void catalogue_visit(const struct store *store, const struct caller *caller,
                     void (*visit)(void *context, struct entry *entry), void *context);

void catalogue_clear(struct store *store);

#endif

/* The store's insides: who has which array under which name. */
#ifndef GPUQ_STORE_CATALOGUE_H
#define GPUQ_STORE_CATALOGUE_H

#include "daemon/store/directory.h"
#include "daemon/store/file_stamp.h"
#include "daemon/store/store.h"
#include "proto/common/text.h"

#include <stdatomic.h>
#include <uthash.h>

enum {
    MAX_NAME_BYTES = 1024,
    MAX_ARRAYS_PER_USER = 1 << 16,
    MAX_TEXT_BYTES_PER_USER = MAX_ARRAYS_PER_USER * MAX_NAME_BYTES,
    PAGE_ENTRIES = 128,
};

struct entry_table {
    struct entry *by_name;
    struct text in_order; /* pointers to the same entries */
};

/* Made with a user's first array, and kept until the store goes. */
struct account {
    UT_hash_handle hh;
    struct account *older;
    struct entry_table entries;     /* not those of connections */
    _Atomic uint64_t bytes, arrays; /* of all its arrays in memory, named or not */
    uint64_t absent_bytes;          /* of those that have no memory now, and may return */
    uint64_t text_bytes;            /* of its entries' names and sources */
    char user[];
};

/* A name and what it stands for. */
struct entry {
    UT_hash_handle hh;
    unsigned holds;
    struct account *owner;
    struct array form;         /* without shards */
    const struct array *array; /* held; NULL while it is returning, or has a problem */
    gpuq_lifetime lifetime;
    bool shared;
    uint64_t version;
    char *source; /* the path of a loaded array, or NULL */
    struct file_stamp stamp;
    char *file; /* in the store's directory, or NULL */
    struct file_stamp stored_stamp;
    bool is_outgoing; /* it is being replaced or removed, or has been */

    /* Of one that was found at the start. */
    struct restoration *restoration; /* while it is returning */
    bool may_return;                 /* its problem, if it has one, may pass */
    bool is_unread;                  /* only the name of its file is known */
    bool from_newer_version;         /* its file is not ours to replace or remove */
    uint64_t absent_bytes;           /* its part of the owner's */
    char *problem;
    gpuq_status problem_status;
    char name[];
};

struct connection_entries {
    UT_hash_handle hh;
    uint64_t connection;
    struct entry_table entries;
};

struct store {
    struct store_options options;
    struct directory directory; /* if the options give one */
    struct account *accounts;   /* in order */
    struct connection_entries *connections;
    struct changer *changers; /* the job that is changing a name, then those that wait to */
    uint64_t temporaries;     /* numbers the files being written */
    uint64_t errands;         /* numbers the work on loaded files */

    /* restore.c */
    struct restoration *queued, *under_way;
    size_t prompt_count;
    bool is_watched, has_stalled;

    /* Other threads read these. */
    _Atomic(struct engine *) engine;
    _Atomic(struct disk_gauge *) gauge;
    _Atomic(struct account *) newest_account; /* and follow `older` from here */
    _Atomic uint64_t version;
    _Atomic uint64_t saved, unsaved; /* entries with a file, and without */
    _Atomic uint64_t audited_ns;
    atomic_bool is_auditing, audit_found_risk;
};

/* Held once, for the caller. NULL if memory is short. */
struct entry *entry_create(struct account *owner, const char *name);
void entry_release(struct entry *entry);
struct array_listing entry_listing(const struct entry *entry);
uint64_t entry_text_bytes(const char *name, const char *source);
void entry_set_absent_bytes(struct entry *entry, uint64_t bytes);

/* NULL for a user who never had an array. */
struct account *catalogue_find_account(const struct store *store, const char *user);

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

/* An entry that the caller may read. Not held. */
gpuq_status catalogue_readable(const struct store *store, const struct caller *caller,
                               struct slot slot, struct entry **out, gpuq_error *err);

/* Replaces what is in the slot, and holds the entry. */
gpuq_status catalogue_put(struct store *store, struct slot slot, struct entry *entry,
                          gpuq_error *err);
void catalogue_drop(struct store *store, struct slot slot);

/* Held entries, all of one owner. */
struct entry_page {
    struct entry *entries[PAGE_ENTRIES];
    size_t count;
};

/* Offers the entries that the job's caller may read, by owner and name; with `user`, only that
 * owner's. `visit` may give way. A name that is there throughout is offered exactly once. */
gpuq_status catalogue_walk(struct store *store, struct job *job, const char *user,
                           gpuq_status (*visit)(void *context, struct entry_page *page,
                                                gpuq_error *err),
                           void *context, gpuq_error *err);

/* For a visit that may wait long: a held entry keeps its array in memory. */
void entry_page_release(struct entry_page *page);

void catalogue_clear(struct store *store);

#endif

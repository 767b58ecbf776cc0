/* The store's life, and looking names up. */
#include "daemon/store/directory.h"
#include "daemon/store/disk_gauge.h"
#include "daemon/store/pipeline.h"
#include "daemon/store/shards.h"
#include "daemon/store/source.h"
#include "proto/common/text.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

gpuq_status store_create(const struct store_options *options, struct store **out, gpuq_error *err)
{
    int directory = -1;
    if (options->directory)
        TRY(directory_open(options->directory, &directory, err));
    struct store *store = calloc(1, sizeof *store);
    if (!store) {
        if (directory >= 0)
            close(directory);
        return error_no_memory(err, "the store");
    }
    store->options = *options;
    store->directory = directory;
    *out = store;
    return directory >= 0 ? disk_gauge_start(directory, &store->gauge, err) : GPUQ_OK;
}

void store_destroy(struct store *store)
{
    if (!store)
        return;
    catalogue_clear(store);
    disk_gauge_stop(store->gauge);
    pipelines_settle();
    if (store->directory >= 0)
        close(store->directory);
    free(store);
}

uint64_t store_version(const struct store *store)
{
    return store->version;
}

gpuq_status store_find(struct store *store, const struct job *job, const struct array_query *query,
                       const struct array **out, gpuq_error *err)
{
    const struct caller *caller = job_caller(job);
    struct slot slot = query->connection_only
                           ? (struct slot){.name = query->name, .connection = caller->connection}
                           : catalogue_slot(store, caller, query->name);
    struct entry *entry;
    TRY(catalogue_usable(store, caller, slot, &entry, err));
    if (query->if_unchanged_since && entry->version > query->if_unchanged_since)
        return error_set(err, GPUQ_ERR_BUSY,
                         "the array '%s' has changed since the request was first made",
                         query->name);
    *out = array_hold(entry->array);
    return GPUQ_OK;
}

struct name_offer {
    const char *user;
    void (*offer)(void *to, const char *name);
    void *to;
};

static void offer_name(void *context, struct entry *entry)
{
    const struct name_offer *names = context;
    struct text name = {0};
    if (strcmp(entry->owner->user, names->user) != 0)
        text_printf(&name, "%s.", entry->owner->user);
    text_add(&name, entry->name);
    if (!name.failed)
        names->offer(names->to, name.data);
    text_free(&name);
}

void store_offer_names(const struct store *store, const struct job *job,
                       void (*offer)(void *to, const char *name), void *to)
{
    struct name_offer names = {job_caller(job)->user, offer, to};
    catalogue_visit(store, job_caller(job), offer_name, &names);
}

/* ---- Listing ---- */

static void hold_entry(void *context, struct entry *entry)
{
    struct text *held = context;
    text_append(held, &entry, sizeof entry);
    entry->holds += !held->failed;
}

static int by_owner_and_name(const void *left, const void *right)
{
    const struct entry *a = *(struct entry *const *)left, *b = *(struct entry *const *)right;
    int order = strcmp(a->owner->user, b->owner->user);
    return order ? order : strverscmp(a->name, b->name);
}

static gpuq_status list_entry(struct store *store, struct job *job, const struct entry *entry,
                              void (*offer)(void *to, const struct array_listing *listing),
                              void *to, gpuq_error *err)
{
    struct array_listing listing = entry_listing(entry);
    gpuq_error change;
    if (entry->source && entry->array && source_check(store, job, entry, &change) != GPUQ_OK) {
        error_prefix(&change, "it keeps the values that were loaded, but ");
        listing.problem = change.message;
    }
    TRY(job_pause(job, err));
    offer(to, &listing);
    return GPUQ_OK;
}

gpuq_status store_list(struct store *store, struct job *job,
                       void (*offer)(void *to, const struct array_listing *listing), void *to,
                       gpuq_error *err)
{
    /* Checking a loaded file gives way, so work from a snapshot. */
    struct text held = {0};
    catalogue_visit(store, job_caller(job), hold_entry, &held);
    struct entry **entries = (void *)held.data;
    size_t count = held.size / sizeof *entries;
    if (count > 0)
        qsort(entries, count, sizeof *entries, by_owner_and_name);

    gpuq_status status = text_check(&held, "the list of arrays", err);
    for (size_t i = 0; i < count; i++) {
        if (status == GPUQ_OK)
            status = list_entry(store, job, entries[i], offer, to, err);
        entry_release(entries[i]);
    }
    text_free(&held);
    return status;
}

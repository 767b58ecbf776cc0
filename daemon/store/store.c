/* The store's life, and looking names up. */
#include "daemon/store/disk_gauge.h"
#include "daemon/store/epoch.h"
#include "daemon/store/found_entry.h"
#include "daemon/store/restore.h"
#include "daemon/store/shards.h"
#include "proto/common/file_io.h"
#include "proto/common/log.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

gpuq_status store_create(const struct store_options *options, struct store **out, gpuq_error *err)
{
    struct store *store = calloc(1, sizeof *store);
    if (!store)
        return error_no_memory(err, "the store");
    store->options = *options;
    *out = store;
    return GPUQ_OK;
}

void store_destroy(struct store *store)
{
    if (!store)
        return;
    restore_close(store);
    catalogue_clear(store);
    disk_gauge_stop(store->gauge);
    pipelines_settle();
    free(store);
}

/* ---- Opening ---- */

struct scan {
    struct directory directory;
    int parent;
    struct dirent **files;
    int count;
    char path[];
};

static int is_of_an_array(const struct dirent *file)
{
    return directory_has_suffix(file->d_name, SUFFIX_ARRAY) ||
           directory_has_suffix(file->d_name, SUFFIX_DAMAGED);
}

static int is_temporary(const struct dirent *file)
{
    return directory_has_suffix(file->d_name, SUFFIX_TEMPORARY);
}

static void remove_temporaries(int fd)
{
    struct dirent **files = NULL;
    int count = scandirat(fd, ".", &files, is_temporary, NULL);
    for (int i = 0; i < count; i++) {
        gpuq_error left;
        if (directory_remove(fd, files[i]->d_name, &left) != GPUQ_OK)
            log_warning("%s", left.message);
        free(files[i]);
    }
    free(files);
}

static gpuq_status scan_directory(const struct file_piece *piece, gpuq_error *err)
{
    struct scan *scan = piece->state;
    TRY(directory_locate(scan->path, &scan->directory, &scan->parent, err));
    int fd;
    gpuq_status status = directory_open(&scan->directory, false, &fd, err);
    if (status != GPUQ_OK)
        return status == GPUQ_ERR_NOT_FOUND ? GPUQ_OK : status;
    remove_temporaries(fd);
    scan->count = scandirat(fd, ".", &scan->files, is_of_an_array, alphasort);
    if (scan->count < 0)
        status = error_errno(err, GPUQ_ERR_IO, errno, "cannot list the stored arrays");
    close(fd);
    return status;
}

static void release_scan(void *state)
{
    struct scan *scan = state;
    if (scan->parent >= 0)
        close(scan->parent);
    for (int i = 0; i < scan->count; i++)
        free(scan->files[i]);
    free(scan->files);
    free(scan);
}

static gpuq_status enter_files(struct store *store, struct job *job, struct dirent *const *names,
                               size_t count, gpuq_error *err)
{
    struct stored_file *files = calloc(count, sizeof *files);
    if (!files)
        return error_no_memory(err, "the catalogue");
    for (size_t i = 0; i < count; i++)
        (void)snprintf(files[i].name.text, sizeof files[i].name.text, "%s", names[i]->d_name);
    struct polling polling = ENDLESS_POLLING;
    gpuq_status status = stored_files_examine(store, job, files, count, &polling, err);
    for (size_t i = 0; i < count; i++) {
        struct entry *entry;
        if (status == GPUQ_OK)
            status = found_entry_add(store, job, &files[i], &entry, err);
        array_header_free(&files[i].header);
    }
    free(files);
    return status;
}

static gpuq_status take_scan(struct store *store, struct job *job, struct scan *scan,
                             gpuq_error *err)
{
    store->directory = scan->directory;
    int parent = scan->parent;
    scan->parent = -1;
    struct disk_gauge *gauge;
    TRY(disk_gauge_start(scan->path, parent, &gauge, err));
    store->gauge = gauge;
    for (size_t at = 0, count = (size_t)scan->count; at < count; at += PAGE_ENTRIES)
        TRY(enter_files(store, job, scan->files + at, smaller(count - at, PAGE_ENTRIES), err));
    return GPUQ_OK;
}

static gpuq_status learn_names(struct store *store, struct job *job, gpuq_error *err)
{
    static const struct pipeline_kind kind = {"scan", 1, {scan_directory}, release_scan};
    size_t size = strlen(store->options.directory) + 1;
    struct scan *scan = calloc(1, sizeof *scan + size);
    if (!scan)
        return error_no_memory(err, "the catalogue");
    scan->parent = -1;
    memcpy(scan->path, store->options.directory, size);
    const struct pipeline_order order = {.kind = &kind, .user = "", .state = scan, .pieces = 1};
    struct pipeline *pipeline;
    TRY(pipeline_start(&order, &pipeline, err));
    struct pipeline_news news;
    gpuq_status status = pipeline_await(job, pipeline, &news, err);
    if (status == GPUQ_OK)
        status = take_scan(store, job, scan, err);
    pipeline_end(pipeline);
    return status;
}

gpuq_status store_open(struct store *store, struct engine *engine, struct job *job, gpuq_error *err)
{
    store->engine = engine;
    if (store->options.directory)
        TRY(learn_names(store, job, err));
    TRY(restore_begin(store, job, err));
    return epoch_begin(store, job, err);
}

/* ---- Names ---- */

gpuq_status store_find(struct store *store, struct job *job, const struct array_query *query,
                       const struct array **out, gpuq_error *err)
{
    const struct caller *caller = job_caller(job);
    const struct slot passing = {.name = query->name, .connection = caller->connection};
    struct entry *entry;
    TRY(query->connection_only ? catalogue_readable(store, caller, passing, &entry, err)
                               : restore_find(store, job, query->name, &entry, err));
    if (query->if_unchanged_since && entry->version > query->if_unchanged_since)
        return error_set(err, GPUQ_ERR_BUSY,
                         "the array '%s' has changed since the request was first made",
                         query->name);
    *out = array_hold(entry->array);
    return GPUQ_OK;
}

struct name_offer {
    struct job *job;
    void (*offer)(void *to, const char *name);
    void *to;
    struct text name;
};

static gpuq_status offer_names(void *context, struct entry_page *page, gpuq_error *err)
{
    struct name_offer *names = context;
    for (size_t i = 0; i < page->count; i++) {
        const struct entry *entry = page->entries[i];
        names->name.size = 0;
        if (strcmp(entry->owner->user, job_caller(names->job)->user) != 0)
            text_printf(&names->name, "%s.", entry->owner->user);
        text_append(&names->name, entry->name, strlen(entry->name) + 1);
        TRY(text_check(&names->name, "a name", err));
        names->offer(names->to, names->name.data);
        TRY(job_pause(names->job, err));
    }
    return GPUQ_OK;
}

void store_offer_names(struct store *store, struct job *job,
                       void (*offer)(void *to, const char *name), void *to)
{
    struct name_offer names = {.job = job, .offer = offer, .to = to};
    gpuq_error ignored;
    (void)catalogue_walk(store, job, NULL, offer_names, &names, &ignored);
    text_free(&names.name);
}

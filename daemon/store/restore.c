/* Bringing the stored arrays back at the start. No file stops the others, or is deleted for being
 * unreadable: it is listed with its problem. */
#include "daemon/store/array_file.h"
#include "daemon/store/directory.h"
#include "daemon/store/offload.h"
#include "daemon/store/shards.h"
#include "daemon/store/source.h"
#include "proto/common/file_io.h"
#include "proto/common/log.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* ---- One file ---- */

struct stored {
    int directory;
    char file[NAME_MAX + 8];
    int fd;
    struct array_header header;
    const struct array *array;
    bool is_newer;
};

static gpuq_status open_stored(void *argument, gpuq_error *err)
{
    struct stored *s = argument;
    s->fd = openat(s->directory, s->file, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (s->fd < 0)
        return error_errno(err, GPUQ_ERR_IO, errno, "cannot open");
    TRY(array_file_read_header(s->fd, &s->header, err));

    char *proper = directory_file_name(s->header.owner, s->header.name);
    if (!proper)
        return error_no_memory(err, "a file's name");
    bool is_proper = strcmp(proper, s->file) == 0;
    free(proper);
    if (is_proper)
        return GPUQ_OK;
    error_describe(err, GPUQ_ERR_INVALID, 0, "it holds another array, '%s.%s'", s->header.owner,
                   s->header.name);
    array_header_free(&s->header);
    s->header = (struct array_header){0};
    return GPUQ_ERR_INVALID;
}

static gpuq_status set_aside(void *argument, gpuq_error *err)
{
    struct stored *s = argument;
    struct file_name aside = directory_damaged_name(s->file);
    if (renameat(s->directory, s->file, s->directory, aside.text) != 0)
        return error_errno(err, GPUQ_ERR_IO, errno, "cannot set %s aside", s->file);
    memcpy(s->file, aside.text, sizeof s->file);
    return directory_flush(s->directory, err);
}

static gpuq_status explain_file_fault(struct job *job, struct stored *s, gpuq_status status,
                                      gpuq_error *err)
{
    gpuq_error unmoved;
    s->is_newer = status == GPUQ_ERR_UNSUPPORTED;
    if (status == GPUQ_ERR_INVALID) {
        if (offload(job, set_aside, s, &unmoved) != GPUQ_OK)
            log_warning("%s", unmoved.message);
        error_prefix(err, "its file is damaged, and set aside as %s: ", s->file);
        return GPUQ_ERR_IO;
    }
    error_prefix(err, "its file %s is left as it is: ", s->file);
    return status;
}

static gpuq_status bring_back(struct store *store, struct job *job, struct stored *s,
                              gpuq_error *err)
{
    const struct array_header *header = &s->header;
    if (directory_has_suffix(s->file, SUFFIX_DAMAGED)) {
        (void)offload(job, open_stored, s, NULL); /* for its full name, if the header is sound */
        return error_set(err, GPUQ_ERR_IO, "its file is damaged, and set aside as %s", s->file);
    }
    gpuq_status status = offload(job, open_stored, s, err);
    if (status != GPUQ_OK)
        return explain_file_fault(job, s, status, err);

    struct account *owner;
    TRY(catalogue_account(store, header->owner, &owner, err));
    status = array_create(job, owner, &header->form, &s->array, err);
    if (status == GPUQ_OK && header->source)
        return source_reload(store, job, header->source, header->stamp, s->array, err);
    if (status == GPUQ_OK)
        status = array_file_read_elements(job, s->fd, header, s->array, err);
    return status == GPUQ_OK ? GPUQ_OK : explain_file_fault(job, s, status, err);
}

static gpuq_status enter(struct store *store, struct stored *s, gpuq_status outcome,
                         const gpuq_error *problem, gpuq_error *err)
{
    struct array_header *header = &s->header;
    struct file_label label = directory_label(s->file);
    bool is_named = header->owner && header->name;
    struct slot slot = {.name = is_named ? header->name : label.name};
    TRY(catalogue_account(store, is_named ? header->owner : label.owner, &slot.owner, err));
    if (outcome != GPUQ_OK && catalogue_at(store, slot)) {
        log_warning("%s is passed over, as another file holds the array %s.%s", s->file,
                    slot.owner->user, slot.name);
        return GPUQ_OK;
    }
    if (outcome != GPUQ_OK)
        log_warning("the array %s.%s cannot be used: %s", slot.owner->user, slot.name,
                    problem->message);

    struct entry *entry = entry_create(slot.owner, slot.name);
    if (!entry)
        return error_no_memory(err, "the catalogue");
    entry->form = header->form;
    entry->shared = header->shared;
    entry->version = header->version;
    entry->stamp = header->stamp;
    entry->source = header->source;
    header->source = NULL;
    entry->from_newer_version = s->is_newer;
    entry->file = strdup(s->file);
    entry->array = outcome == GPUQ_OK ? array_hold(s->array) : NULL;
    entry->problem = outcome == GPUQ_OK ? NULL : strdup(problem->message);
    entry->problem_status = outcome == GPUQ_ERR_NOMEM ? GPUQ_ERR_NOMEM : GPUQ_ERR_IO;
    if (entry->version > store->version)
        store->version = entry->version;

    gpuq_status status;
    if (entry->file && (entry->array || entry->problem))
        status = catalogue_put(store, slot, entry, err);
    else
        status = error_no_memory(err, "the catalogue");
    entry_release(entry);
    return status;
}

static gpuq_status restore_file(struct store *store, struct job *job, const char *file,
                                gpuq_error *err)
{
    struct stored s = {.directory = store->directory, .fd = -1};
    (void)snprintf(s.file, sizeof s.file, "%s", file);
    gpuq_error problem = {0};
    gpuq_status outcome = bring_back(store, job, &s, &problem);
    gpuq_status status = job_pause(job, err); /* a daemon that is stopping finds no fault */
    if (status == GPUQ_OK)
        status = enter(store, &s, outcome, &problem, err);
    array_release(s.array);
    array_header_free(&s.header);
    if (s.fd >= 0)
        close(s.fd);
    return status;
}

/* ---- The directory ---- */

struct scan {
    int directory;
    struct dirent **files;
    int count;
};

static gpuq_status scan_directory(void *argument, gpuq_error *err)
{
    struct scan *scan = argument;
    scan->count = scandirat(scan->directory, ".", &scan->files, NULL, alphasort);
    if (scan->count < 0)
        return error_errno(err, GPUQ_ERR_IO, errno, "cannot list the stored arrays");
    for (int i = 0; i < scan->count; i++) {
        const char *file = scan->files[i]->d_name;
        gpuq_error left;
        if (directory_has_suffix(file, SUFFIX_TEMPORARY) &&
            directory_remove(scan->directory, file, &left) != GPUQ_OK)
            log_warning("%s", left.message);
    }
    return GPUQ_OK;
}

static gpuq_status restore_files(struct store *store, struct job *job, gpuq_error *err)
{
    struct scan scan = {.directory = store->directory};
    gpuq_status status = offload(job, scan_directory, &scan, err);
    for (int i = 0; i < scan.count; i++) {
        const char *file = scan.files[i]->d_name;
        if (status == GPUQ_OK && (directory_has_suffix(file, SUFFIX_ARRAY) ||
                                  directory_has_suffix(file, SUFFIX_DAMAGED)))
            status = restore_file(store, job, file, err);
        free(scan.files[i]);
    }
    free(scan.files);
    return status;
}

/* ---- The epoch ----
 *
 * Arrays kept in memory alone use up versions and leave no trace. So each run counts from a new
 * epoch, the high part of a version: the time in seconds, but beyond any earlier run's. */

enum {
    EPOCH_SHIFT = 30
};

static const char epoch_file[] = "epoch";

struct epoch {
    uint64_t value;
    struct temporary temporary;
};

static gpuq_status advance_epoch(void *argument, gpuq_error *err)
{
    struct epoch *epoch = argument;
    char text[24] = "";
    int fd = openat(epoch->temporary.directory, epoch_file, O_RDONLY | O_CLOEXEC);
    if (fd >= 0) {
        size_t got;
        (void)file_read_some(fd, 0, text, sizeof text - 1, &got, NULL); /* else the clock serves */
        close(fd);
    }
    uint64_t last = strtoull(text, NULL, 10);
    if (last >= epoch->value && last < UINT64_MAX >> (EPOCH_SHIFT + 1))
        epoch->value = last + 1;

    (void)snprintf(text, sizeof text, "%" PRIu64 "\n", epoch->value);
    TRY(file_write(epoch->temporary.fd, 0, text, strlen(text), err));
    TRY(temporary_rename(&epoch->temporary, epoch_file, err));
    return directory_flush(epoch->temporary.directory, err);
}

static void begin_epoch(struct store *store, struct job *job)
{
    struct epoch epoch = {.value = (store->version >> EPOCH_SHIFT) + 1};
    time_t now = time(NULL);
    if (now > 0 && (uint64_t)now > epoch.value)
        epoch.value = (uint64_t)now;
    if (store->directory >= 0) {
        /* A full disk must not keep the daemon from starting: `rm` is how it gets room. */
        gpuq_error err;
        if (temporary_create(job, store->directory, store->temporaries++, &epoch.temporary, &err) !=
                GPUQ_OK ||
            offload(job, advance_epoch, &epoch, &err) != GPUQ_OK)
            log_warning("writing to %s: %s", store->options.directory, err.message);
        temporary_end(job, &epoch.temporary);
    }
    store->version = epoch.value << EPOCH_SHIFT;
}

gpuq_status store_restore(struct store *store, struct job *job, gpuq_error *err)
{
    if (store->directory >= 0)
        TRY(restore_files(store, job, err));
    begin_epoch(store, job);
    return GPUQ_OK;
}

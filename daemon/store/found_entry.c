#include "daemon/store/found_entry.h"

#include "daemon/store/offload.h"
#include "daemon/store/shards.h"
#include "proto/common/log.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void found_entry_set_problem(struct entry *entry, const gpuq_error *problem)
{
    if (!entry->problem)
        log_warning("the array %s.%s cannot be used: %s", entry->owner->user, entry->name,
                    problem->message);
    free(entry->problem);
    entry->problem = strdup(problem->message);
    entry->problem_status = problem->status == GPUQ_ERR_NOMEM ? GPUQ_ERR_NOMEM : GPUQ_ERR_IO;
    entry_set_absent_bytes(entry, entry->may_return ? array_footprint(&entry->form) : 0);
}

struct renaming {
    const struct directory *directory;
    const char *from, *to;
};

static gpuq_status rename_file(void *argument, gpuq_error *err)
{
    const struct renaming *renaming = argument;
    int fd;
    TRY(directory_open(renaming->directory, false, &fd, err));
    gpuq_status status =
        renameat(fd, renaming->from, fd, renaming->to) == 0
            ? directory_flush(fd, err)
            : error_errno(err, GPUQ_ERR_IO, errno, "cannot set %s aside", renaming->from);
    close(fd);
    return status;
}

static bool set_aside(struct store *store, struct job *job, struct entry *entry)
{
    char *aside = strdup(directory_damaged_name(entry->file).text);
    gpuq_error err = {.message = "out of memory for a file's name"};
    if (!aside ||
        offload(job, rename_file, &(struct renaming){&store->directory, entry->file, aside},
                &err) != GPUQ_OK) {
        log_warning("%s", err.message);
        free(aside);
        return false;
    }
    free(entry->file);
    entry->file = aside;
    return true;
}

void found_entry_blame_file(struct store *store, struct job *job, struct entry *entry,
                            gpuq_error *fault)
{
    bool is_damaged = fault->status == GPUQ_ERR_INVALID;
    if (is_damaged && set_aside(store, job, entry))
        error_prefix(fault, "its file is damaged, and set aside as %s: ", entry->file);
    else
        error_prefix(fault, "its file %s is %sleft as it is: ", entry->file,
                     is_damaged ? "damaged, and " : "");
    entry->from_newer_version = fault->status == GPUQ_ERR_UNSUPPORTED;
    entry->may_return = !is_damaged && !entry->from_newer_version;
    found_entry_set_problem(entry, fault);
}

static gpuq_status enter(struct store *store, struct slot slot, struct stored_file *file,
                         struct entry **out, gpuq_error *err)
{
    struct array_header *header = &file->header;
    struct entry *entry = entry_create(slot.owner, slot.name);
    if (!entry)
        return error_no_memory(err, "the catalogue");
    entry->form = header->form;
    entry->shared = header->shared;
    entry->version = header->version;
    entry->stamp = header->stamp;
    entry->source = header->source;
    header->source = NULL;
    entry->file = strdup(file->name.text);
    entry->stored_stamp = file->stamp;
    entry->is_unread = !file->has_answered || file->fault.status != GPUQ_OK;
    if (entry->version > store->version)
        store->version = entry->version;
    gpuq_status status = entry->file ? catalogue_put(store, slot, entry, err)
                                     : error_no_memory(err, "the catalogue");
    if (status == GPUQ_OK)
        *out = entry;
    entry_release(entry);
    return status;
}

gpuq_status found_entry_add(struct store *store, struct job *job, struct stored_file *file,
                            struct entry **out, gpuq_error *err)
{
    const struct array_header *header = &file->header;
    const char *file_name = file->name.text;
    struct file_label label = directory_label(file_name);
    bool is_named = header->owner && header->name;
    struct slot slot = {.name = is_named ? header->name : label.name};
    TRY(catalogue_account(store, is_named ? header->owner : label.owner, &slot.owner, err));
    bool is_aside = directory_has_suffix(file_name, SUFFIX_DAMAGED);
    bool is_sound = file->has_answered && file->fault.status == GPUQ_OK && !is_aside;
    const struct entry *holder = catalogue_at(store, slot);
    *out = NULL;
    if (holder && (!is_sound || holder->array || holder->restoration)) {
        log_warning("%s is passed over, as another file holds the array %s.%s", file_name,
                    slot.owner->user, slot.name);
        return GPUQ_OK;
    }
    TRY(enter(store, slot, file, out, err));
    if (is_aside) {
        error_describe(&file->fault, GPUQ_ERR_IO, 0, "its file is damaged, and set aside as %s",
                       file_name);
        found_entry_set_problem(*out, &file->fault);
    } else if (file->has_answered && !is_sound) {
        found_entry_blame_file(store, job, *out, &file->fault);
    } else {
        (*out)->may_return = true;
    }
    return GPUQ_OK;
}

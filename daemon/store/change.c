/* Making, replacing and removing arrays.
 *
 * The elements go to a temporary file while other jobs do the same. Jobs then take turns to change
 * a name, first on disk and then in the catalogue, so both see the changes in one order. */
#include "daemon/store/change.h"

#include "daemon/store/array_file.h"
#include "daemon/store/directory.h"
#include "daemon/store/offload.h"
#include "daemon/store/shards.h"
#include "proto/common/utf8.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

/* ---- What may be changed ---- */

static gpuq_status check_name(const char *name, gpuq_error *err)
{
    size_t length = strlen(name);
    if (length == 0)
        return error_set(err, GPUQ_ERR_INVALID, "an array needs a name");
    if (length > MAX_NAME_BYTES)
        return error_set(err, GPUQ_ERR_LIMIT, "an array's name has at most %d bytes, not %zu",
                         MAX_NAME_BYTES, length);
    bool is_plain = utf8_is_valid(name);
    for (size_t i = 0; i < length; i++)
        is_plain &= (unsigned char)name[i] >= ' ' && name[i] != '\x7f' && name[i] != '`';
    if (!is_plain)
        return error_set(err, GPUQ_ERR_INVALID,
                         "an array's name is UTF-8 text without control characters or backticks");
    return GPUQ_OK;
}

static gpuq_status check_slot(const struct store *store, const struct caller *caller,
                              struct slot slot, gpuq_error *err)
{
    if (slot.owner && !caller->admin && strcmp(slot.owner->user, caller->user) != 0)
        return error_set(err, GPUQ_ERR_FORBIDDEN, "only %s or an admin may change '%s.%s'",
                         slot.owner->user, slot.owner->user, slot.name);
    const struct entry *old = catalogue_at(store, slot);
    if (old && old->from_newer_version)
        return error_set(err, GPUQ_ERR_UNSUPPORTED, "the array '%s' cannot be changed: %s",
                         slot.name, old->problem);
    return GPUQ_OK;
}

static gpuq_status find_destination(struct store *store, const struct job *job,
                                    const struct destination *to, struct slot *slot,
                                    gpuq_error *err)
{
    const struct caller *caller = job_caller(job);
    TRY(check_name(to->name, err));
    if ((unsigned)to->lifetime > GPUQ_ON_CONNECTION)
        return error_set(err, GPUQ_ERR_INVALID, "%d is not a lifetime", (int)to->lifetime);
    if (to->lifetime == GPUQ_ON_CONNECTION && to->shared)
        return error_set(err, GPUQ_ERR_INVALID, "a connection's own array cannot be shared");

    struct account *own;
    TRY(catalogue_account(store, caller->user, &own, err));
    *slot = to->lifetime == GPUQ_ON_CONNECTION ? (struct slot){own, to->name, caller->connection}
                                               : catalogue_resident_slot(store, caller, to->name);
    return check_slot(store, caller, *slot, err);
}

gpuq_status change_check(struct store *store, const struct job *job, const struct destination *to,
                         gpuq_error *err)
{
    struct slot slot;
    return find_destination(store, job, to, &slot, err);
}

/* The array that is being replaced does not count, or a user near the limit could replace none. */
static gpuq_status check_allowance(const struct store *store, struct slot slot,
                                   const struct array *form, uint64_t limit, gpuq_error *err)
{
    const struct entry *old = catalogue_at(store, slot);
    if (!old && slot.owner->arrays >= MAX_ARRAYS_PER_USER)
        return error_set(err, GPUQ_ERR_LIMIT, "%s has %d arrays, the most that a user may have",
                         slot.owner->user, MAX_ARRAYS_PER_USER);
    uint64_t used = slot.owner->bytes;
    if (old && old->array && array_footprint(old->array) <= used)
        used -= array_footprint(old->array);
    uint64_t wanted = array_footprint(form);
    if (limit && (wanted > limit || used > limit - wanted))
        return error_set(err, GPUQ_ERR_LIMIT,
                         "the array needs %s, and %s already holds %s of the %s of memory that "
                         "each user may have",
                         size_text(wanted).text, slot.owner->user, size_text(used).text,
                         size_text(limit).text);
    return GPUQ_OK;
}

gpuq_status change_allocate(struct store *store, struct job *job, const struct destination *to,
                            const struct array *form, uint64_t allowance_bytes,
                            const struct array **out, gpuq_error *err)
{
    struct slot slot;
    TRY(find_destination(store, job, to, &slot, err));
    struct array checked;
    TRY(array_form(form->dtype, form->dims, form->shape, &checked, err));
    TRY(check_allowance(store, slot, &checked, allowance_bytes, err));
    return array_create(job, slot.owner, &checked, out, err);
}

static bool goes_to_disk(const struct store *store, const struct destination *to)
{
    return to->lifetime == GPUQ_STORED && store->directory >= 0;
}

gpuq_status store_allocate(struct store *store, struct job *job, const struct destination *to,
                           const struct array *form, uint64_t allowance_bytes,
                           const struct array **out, gpuq_error *err)
{
    const struct array *array;
    TRY(change_allocate(store, job, to, form, allowance_bytes, &array, err));
    gpuq_status status = goes_to_disk(store, to)
                             ? directory_check_room(job, store->directory, array_bytes(array), err)
                             : GPUQ_OK;
    if (status == GPUQ_OK)
        *out = array;
    else
        array_release(array);
    return status;
}

/* ---- Turns ---- */

struct changer {
    struct job *job;
    struct changer *prev, *next;
};

/* Call end_turn afterwards, also on failure. */
static gpuq_status wait_for_turn(struct store *store, struct changer *changer, gpuq_error *err)
{
    DL_APPEND(store->changers, changer);
    while (store->changers != changer)
        TRY(job_wait(changer->job, err));
    return GPUQ_OK;
}

static void end_turn(struct store *store, struct changer *changer)
{
    bool was_first = store->changers == changer;
    DL_DELETE(store->changers, changer);
    if (was_first && store->changers)
        job_wake(store->changers->job);
}

/* ---- One change ---- */

struct change {
    int directory;
    struct entry *entry;        /* NULL: a removal */
    struct temporary temporary; /* with the elements, if the entry has a file */
    const char *old_file;
    bool took_effect; /* on disk, even if it could not then be flushed */
};

static gpuq_status change_on_disk(void *argument, gpuq_error *err)
{
    struct change *change = argument;
    const char *new_file = change->entry ? change->entry->file : NULL;
    if (new_file) {
        TRY(array_file_write_header(change->temporary.fd, change->entry, err));
        TRY(temporary_rename(&change->temporary, new_file, err));
        change->took_effect = true;
    }
    if (change->old_file && !(new_file && strcmp(new_file, change->old_file) == 0)) {
        TRY(directory_remove(change->directory, change->old_file, err));
        change->took_effect = true;
    }
    /* One that lay beside a backup would bring the name back at the next start. */
    if (change->old_file)
        TRY(directory_remove(change->directory, directory_damaged_name(change->old_file).text,
                             err));
    return directory_flush(change->directory, err);
}

static gpuq_status change_in_turn(struct store *store, struct job *job, struct slot slot,
                                  struct change *change, gpuq_error *err)
{
    const struct entry *old = catalogue_at(store, slot);
    if (!old && !change->entry)
        return error_set(err, GPUQ_ERR_NOT_FOUND, "there is no array named '%s'", slot.name);
    uint64_t version = store->version + 1;
    if (change->entry)
        change->entry->version = version;

    gpuq_status status = GPUQ_OK;
    change->old_file = old ? old->file : NULL;
    if (change->old_file || (change->entry && change->entry->file)) {
        status = offload(job, change_on_disk, change, err);
        if (status != GPUQ_OK)
            error_prefix(err, change->took_effect
                                  ? "the change is made, but may not survive a power cut: "
                                  : "storing the change: ");
        if (!change->took_effect)
            return status;
    }
    store->version = version;
    if (change->entry)
        TRY(catalogue_put(store, slot, change->entry, err));
    else
        catalogue_drop(store, slot);
    return status;
}

static gpuq_status make_change(struct store *store, struct job *job, struct slot slot,
                               struct change *change, gpuq_error *err)
{
    struct changer changer = {.job = job};
    gpuq_status status = wait_for_turn(store, &changer, err);
    if (status == GPUQ_OK)
        status = change_in_turn(store, job, slot, change, err);
    end_turn(store, &changer);
    return status;
}

static gpuq_status publish_resident(struct store *store, struct job *job, struct slot slot,
                                    struct entry *entry, gpuq_error *err)
{
    struct change change = {.directory = store->directory, .entry = entry};
    if (!entry->file)
        return make_change(store, job, slot, &change, err);

    gpuq_status status =
        temporary_create(job, store->directory, store->temporaries++, &change.temporary, err);
    if (status == GPUQ_OK && !entry->source)
        status = array_file_write_elements(job, change.temporary.fd, entry, err);
    if (status == GPUQ_ERR_IO)
        error_prefix(err, "storing the array: ");
    if (status == GPUQ_OK)
        status = make_change(store, job, slot, &change, err);
    /* Once the entry is in the catalogue, this job must not give way: its listing would go. */
    temporary_end(job, &change.temporary);
    return status;
}

static struct entry *describe(const struct store *store, struct slot slot,
                              const struct destination *to, const struct array *array,
                              const struct origin *origin)
{
    struct entry *entry = entry_create(slot.owner, slot.name);
    if (!entry)
        return NULL;
    entry->array = array_hold(array);
    entry->form = *array;
    entry->form.shards = NULL;
    entry->shared = to->shared;
    entry->lifetime = slot.connection ? GPUQ_ON_CONNECTION : GPUQ_IN_MEMORY;
    bool is_whole = true;
    if (goes_to_disk(store, to)) {
        entry->lifetime = GPUQ_STORED;
        entry->file = directory_file_name(slot.owner->user, slot.name);
        is_whole &= entry->file != NULL;
    }
    if (origin) {
        entry->stamp = origin->stamp;
        entry->source = strdup(origin->path);
        is_whole &= entry->source != NULL;
    }
    if (is_whole)
        return entry;
    entry_release(entry);
    return NULL;
}

gpuq_status change_publish(struct store *store, struct job *job, const struct destination *to,
                           const struct array *array, const struct origin *origin,
                           struct array_listing *listing, gpuq_error *err)
{
    struct slot slot;
    TRY(find_destination(store, job, to, &slot, err));
    struct entry *entry = describe(store, slot, to, array, origin);
    if (!entry)
        return error_no_memory(err, "the catalogue");
    gpuq_status status = slot.connection ? catalogue_put(store, slot, entry, err)
                                         : publish_resident(store, job, slot, entry, err);
    if (status == GPUQ_OK)
        *listing = entry_listing(entry);
    entry_release(entry);
    return status;
}

gpuq_status store_publish(struct store *store, struct job *job, const struct destination *to,
                          const struct array *array, struct array_listing *listing, gpuq_error *err)
{
    return change_publish(store, job, to, array, NULL, listing, err);
}

gpuq_status store_remove(struct store *store, struct job *job, const char *name, gpuq_error *err)
{
    struct slot slot = catalogue_slot(store, job_caller(job), name);
    TRY(check_slot(store, job_caller(job), slot, err));
    if (slot.connection) {
        catalogue_drop(store, slot);
        return GPUQ_OK;
    }
    struct change change = {.directory = store->directory};
    return make_change(store, job, slot, &change, err);
}

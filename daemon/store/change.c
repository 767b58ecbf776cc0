/* Making, replacing and removing arrays.
 *
 * The elements go to a temporary file while other jobs do the same. Jobs then take turns to change
 * a name, first on disk and then in the catalogue, so both see the changes in one order. */
#include "daemon/store/change.h"

#include "daemon/store/array_file.h"
#include "daemon/store/offload.h"
#include "daemon/store/restore.h"
#include "daemon/store/shards.h"
#include "daemon/store/stored_elements.h"
#include "proto/common/utf8.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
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

static gpuq_status check_owner(const struct caller *caller, const char *owner, gpuq_error *err)
{
    if (!caller->admin && strcmp(owner, caller->user) != 0)
        return error_set(err, GPUQ_ERR_FORBIDDEN, "only %s or an admin may change the arrays of %s",
                         owner, owner);
    return GPUQ_OK;
}

static gpuq_status check_format(const struct entry *old, gpuq_error *err)
{
    if (old && old->from_newer_version)
        return error_set(err, GPUQ_ERR_UNSUPPORTED, "the array '%s' cannot be changed: %s",
                         old->name, entry_listing(old).problem);
    return GPUQ_OK;
}

static gpuq_status check_slot(const struct store *store, const struct caller *caller,
                              struct slot slot, gpuq_error *err)
{
    if (slot.owner)
        TRY(check_owner(caller, slot.owner->user, err));
    return check_format(catalogue_at(store, slot), err);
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

/* What a user's entries take of the head's memory. */
static gpuq_status check_catalogue(const struct entry *old, struct slot slot,
                                   const struct origin *origin, gpuq_error *err)
{
    if (!old && slot.owner->arrays >= MAX_ARRAYS_PER_USER)
        return error_set(err, GPUQ_ERR_LIMIT, "%s has %d arrays, the most that a user may have",
                         slot.owner->user, MAX_ARRAYS_PER_USER);
    uint64_t added = entry_text_bytes(slot.name, origin ? origin->path : NULL);
    uint64_t freed = old ? entry_text_bytes(old->name, old->source) : 0;
    if (added > freed && slot.owner->text_bytes + added - freed > MAX_TEXT_BYTES_PER_USER)
        return error_set(err, GPUQ_ERR_LIMIT,
                         "the names and paths of the arrays of %s may take %s, and no more",
                         slot.owner->user, size_text(MAX_TEXT_BYTES_PER_USER).text);
    return GPUQ_OK;
}

/* The array that is being replaced does not count, or a user near the limit could replace none. */
static gpuq_status check_allowance(const struct entry *old, struct slot slot,
                                   const struct array *form, uint64_t limit, gpuq_error *err)
{
    uint64_t used = slot.owner->bytes + slot.owner->absent_bytes;
    if (old && (old->array || old->may_return) && array_footprint(&old->form) <= used)
        used -= array_footprint(&old->form);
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
                            const struct array *form, const struct origin *origin,
                            uint64_t allowance_bytes, const struct array **out, gpuq_error *err)
{
    struct slot slot;
    TRY(find_destination(store, job, to, &slot, err));
    struct array checked;
    TRY(array_form(form->dtype, form->dims, form->shape, &checked, err));
    const struct entry *old = catalogue_at(store, slot);
    TRY(check_catalogue(old, slot, origin, err));
    TRY(check_allowance(old, slot, &checked, allowance_bytes, err));
    return array_create(job, slot.owner, &checked, out, err);
}

static bool goes_to_disk(const struct store *store, const struct destination *to)
{
    return to->lifetime == GPUQ_STORED && store->options.directory;
}

gpuq_status store_allocate(struct store *store, struct job *job, const struct destination *to,
                           const struct array *form, uint64_t allowance_bytes,
                           const struct array **out, gpuq_error *err)
{
    const struct array *array;
    TRY(change_allocate(store, job, to, form, NULL, allowance_bytes, &array, err));
    gpuq_status status = goes_to_disk(store, to)
                             ? directory_check_room(job, &store->directory, array_bytes(array), err)
                             : GPUQ_OK;
    if (status == GPUQ_OK)
        *out = array;
    else
        array_release(array);
    return status;
}

/* ---- Turns ---- */

gpuq_status change_await_turn(struct store *store, struct changer *changer, gpuq_error *err)
{
    DL_APPEND(store->changers, changer);
    while (store->changers != changer)
        TRY(job_wait(changer->job, err));
    return GPUQ_OK;
}

void change_end_turn(struct store *store, struct changer *changer)
{
    bool was_first = store->changers == changer;
    DL_DELETE(store->changers, changer);
    if (was_first && store->changers)
        job_wake(store->changers->job);
}

/* ---- On disk ---- */

/* Either one entry comes, perhaps in place of an old one, or several old ones go. */
struct change {
    const struct directory *directory;
    struct entry *entry;         /* or NULL */
    struct temporary *temporary; /* with the elements, if the entry has a file */
    struct entry **old;
    size_t old_count;
    size_t done; /* how many names changed on disk, even if it could not then be flushed */
};

static gpuq_status put_in_place(struct change *change, gpuq_error *err)
{
    struct stat file;
    TRY(array_file_write_header(change->temporary->fd, change->entry, err));
    if (fstat(change->temporary->fd, &file) != 0)
        return error_errno(err, GPUQ_ERR_IO, errno, "cannot write");
    change->entry->stored_stamp = file_stamp_of(&file);
    TRY(temporary_rename(change->temporary, change->entry->file, err));
    change->done = 1;
    return GPUQ_OK;
}

static gpuq_status change_files(struct change *change, int fd, gpuq_error *err)
{
    if (change->temporary)
        TRY(put_in_place(change, err));
    for (size_t i = 0; i < change->old_count; i++) {
        const char *file = change->old[i]->file;
        if (file && !(change->temporary && strcmp(change->entry->file, file) == 0))
            TRY(directory_remove(fd, file, err));
        change->done = i + 1;
        /* One that lay beside a backup would bring the name back at the next start. */
        if (file)
            TRY(directory_remove(fd, directory_damaged_name(file).text, err));
    }
    return directory_flush(fd, err);
}

/* A change counts only in the directory that the next start will open. */
static gpuq_status change_if_in_place(struct change *change, int fd, gpuq_error *err)
{
    TRY(directory_check_in_place(change->directory, fd, err));
    gpuq_status status = change_files(change, fd, err);
    if (directory_check_in_place(change->directory, fd, err) == GPUQ_OK)
        return status;
    change->done = 0;
    return GPUQ_ERR_IO;
}

static gpuq_status change_on_disk(void *argument, gpuq_error *err)
{
    struct change *change = argument;
    if (change->temporary)
        return change_if_in_place(change, change->temporary->directory, err);
    int fd;
    gpuq_status status = directory_open(change->directory, false, &fd, err);
    if (status == GPUQ_ERR_NOT_FOUND) {
        change->done = change->old_count;
        return GPUQ_OK;
    }
    TRY(status);
    status = change_if_in_place(change, fd, err);
    close(fd);
    return status;
}

/* A change on disk cannot be left half made, so a disk that hangs must be met before the turn,
 * where the job can still give up. One that writes a file has met it already. */
static gpuq_status await_disk(struct store *store, struct job *job, gpuq_error *err)
{
    gpuq_status status = directory_check_room(job, &store->directory, 0, err);
    return status == GPUQ_ERR_IO ? GPUQ_OK : status; /* the change will say what is wrong */
}

/* In the job's turn. The caller then changes the first `done` names in the catalogue. */
static gpuq_status store_change(struct store *store, struct job *job, struct change *change,
                                gpuq_error *err)
{
    change->directory = &store->directory;
    bool has_files = change->temporary != NULL;
    for (size_t i = 0; i < change->old_count; i++) {
        has_files |= change->old[i]->file != NULL;
        change->old[i]->is_outgoing = true;
    }
    gpuq_status status = GPUQ_OK;
    if (has_files)
        status = offload(job, change_on_disk, change, err);
    else
        change->done = change->entry ? 1 : change->old_count;
    if (status != GPUQ_OK)
        error_prefix(err, change->done > 0 && change->done >= change->old_count
                              ? "the change is made, but may not survive a power cut: "
                              : "storing the change: ");

    for (size_t i = 0; i < change->old_count; i++) {
        change->old[i]->is_outgoing = i < change->done;
        if (i < change->done)
            restore_abandon(store, change->old[i]);
    }
    store->version += change->done > 0;
    return status;
}

/* ---- One name ---- */

static gpuq_status change_in_turn(struct store *store, struct job *job, struct slot slot,
                                  struct change change, gpuq_error *err)
{
    struct entry *old = catalogue_at(store, slot);
    if (!old && !change.entry)
        return error_set(err, GPUQ_ERR_NOT_FOUND, "there is no array named '%s'", slot.name);
    TRY(check_format(old, err));
    if (change.entry)
        change.entry->version = store->version + 1;
    change.old = &old;
    change.old_count = old != NULL;
    gpuq_status status = store_change(store, job, &change, err);
    if (change.done && change.entry)
        TRY(catalogue_put(store, slot, change.entry, err));
    else if (change.done)
        catalogue_drop(store, slot);
    return status;
}

static gpuq_status make_change(struct store *store, struct job *job, struct slot slot,
                               struct change change, gpuq_error *err)
{
    const struct entry *old = catalogue_at(store, slot);
    if (old && old->file && !change.temporary)
        TRY(await_disk(store, job, err));
    struct changer changer = {.job = job};
    gpuq_status status = change_await_turn(store, &changer, err);
    if (status == GPUQ_OK)
        status = change_in_turn(store, job, slot, change, err);
    change_end_turn(store, &changer);
    return status;
}

/* Once the entry is in the catalogue, this job must not give way: its listing would go. */
static gpuq_status publish_resident(struct store *store, struct job *job, struct slot slot,
                                    struct entry *entry, gpuq_error *err)
{
    struct change change = {.entry = entry};
    if (!entry->file)
        return make_change(store, job, slot, change, err);

    struct pipeline *writer = NULL;
    gpuq_status status = stored_elements_write(store, job, entry, &writer, &change.temporary, err);
    if (status == GPUQ_ERR_IO)
        error_prefix(err, "storing the array: ");
    if (status == GPUQ_OK)
        status = make_change(store, job, slot, change, err);
    pipeline_end(writer);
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

gpuq_status store_remove(struct store *store, struct job *job, const char *user, const char *name,
                         gpuq_error *err)
{
    const struct caller *caller = job_caller(job);
    if (user)
        TRY(check_owner(caller, user, err));
    struct slot slot = user ? (struct slot){catalogue_find_account(store, user), name, 0}
                            : catalogue_slot(store, caller, name);
    TRY(check_slot(store, caller, slot, err));
    if (slot.connection) {
        catalogue_drop(store, slot);
        return GPUQ_OK;
    }
    return make_change(store, job, slot, (struct change){0}, err);
}

/* ---- All of a user's names, with one flush for each page ---- */

struct clearance {
    struct store *store;
    struct job *job;
    const struct listing_sink *sink;
    gpuq_error refusal; /* for an array that had to stay */
};

static gpuq_status clear_in_turn(struct clearance *c, const struct entry_page *page,
                                 gpuq_error *err)
{
    struct entry *old[PAGE_ENTRIES];
    struct change change = {.old = old};
    for (size_t i = 0; i < page->count; i++) {
        struct entry *entry = page->entries[i];
        if (entry->lifetime != GPUQ_ON_CONNECTION && !entry->is_outgoing &&
            check_format(entry, &c->refusal) == GPUQ_OK)
            old[change.old_count++] = entry;
    }
    gpuq_status status = store_change(c->store, c->job, &change, err);
    for (size_t i = 0; i < change.done; i++) {
        struct array_listing listing = entry_listing(old[i]);
        c->sink->offer(c->sink->context, &listing);
        catalogue_drop(c->store, (struct slot){old[i]->owner, old[i]->name, 0});
    }
    return status;
}

static gpuq_status clear_page(void *context, struct entry_page *page, gpuq_error *err)
{
    struct clearance *c = context;
    struct changer changer = {.job = c->job};
    gpuq_status status = change_await_turn(c->store, &changer, err);
    if (status == GPUQ_OK)
        status = clear_in_turn(c, page, err);
    change_end_turn(c->store, &changer);
    TRY(status);
    entry_page_release(page);
    return c->sink->end_page ? c->sink->end_page(c->sink->context, c->job, err) : GPUQ_OK;
}

gpuq_status store_remove_all(struct store *store, struct job *job, const char *user,
                             const struct listing_sink *sink, gpuq_error *err)
{
    TRY(check_owner(job_caller(job), user, err));
    if (store->options.directory)
        TRY(await_disk(store, job, err));
    struct clearance clearance = {.store = store, .job = job, .sink = sink};
    TRY(catalogue_walk(store, job, user, clear_page, &clearance, err));
    if (clearance.refusal.status != GPUQ_OK)
        return error_set(err, clearance.refusal.status, "the others are removed, but %s",
                         clearance.refusal.message);
    return GPUQ_OK;
}

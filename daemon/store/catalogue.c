#include "daemon/store/catalogue.h"

#include <stdlib.h>
#include <string.h>

struct entry *entry_create(struct account *owner, const char *name)
{
    size_t size = strlen(name) + 1;
    struct entry *entry = calloc(1, sizeof *entry + size);
    if (!entry)
        return NULL;
    entry->holds = 1;
    entry->owner = owner;
    memcpy(entry->name, name, size);
    return entry;
}

void entry_release(struct entry *entry)
{
    if (!entry || --entry->holds > 0)
        return;
    array_release(entry->array);
    free(entry->source);
    free(entry->file);
    free(entry->problem);
    free(entry);
}

struct array_listing entry_listing(const struct entry *entry)
{
    return (struct array_listing){
        .name = entry->name,
        .owner = entry->owner->user,
        .source = entry->source ? entry->source : "",
        .problem = entry->problem ? entry->problem : "",
        .dtype = entry->form.dtype,
        .dims = entry->form.dims,
        .shape = entry->form.shape,
        .lifetime = entry->lifetime,
        .shared = entry->shared,
        .version = entry->version,
    };
}

bool entry_is_readable(const struct entry *entry, const struct caller *caller)
{
    return entry->shared || caller->admin || strcmp(entry->owner->user, caller->user) == 0;
}

static struct account *find_account(const struct store *store, const char *user, size_t length)
{
    struct account *account;
    HASH_FIND(hh, store->accounts, user, length, account);
    return account;
}

gpuq_status catalogue_account(struct store *store, const char *user, struct account **out,
                              gpuq_error *err)
{
    size_t length = strlen(user);
    struct account *account = find_account(store, user, length);
    if (!account) {
        account = calloc(1, sizeof *account + length + 1);
        if (account) {
            memcpy(account->user, user, length + 1);
            HASH_ADD(hh, store->accounts, user, length, account);
        }
        if (!account || !account->hh.tbl) {
            free(account);
            return error_no_memory(err, "a user's arrays");
        }
        account->older = store->newest_account;
        store->newest_account = account;
    }
    *out = account;
    return GPUQ_OK;
}

static struct connection_entries *find_connection(const struct store *store, uint64_t connection)
{
    struct connection_entries *found;
    HASH_FIND(hh, store->connections, &connection, sizeof connection, found);
    return found;
}

/* NULL if there is no such table yet. */
static struct entry **table_of(const struct store *store, struct slot slot)
{
    if (slot.connection == 0)
        return slot.owner ? &slot.owner->entries : NULL;
    struct connection_entries *found = find_connection(store, slot.connection);
    return found ? &found->entries : NULL;
}

struct entry *catalogue_at(const struct store *store, struct slot slot)
{
    struct entry **table = table_of(store, slot);
    struct entry *entry = NULL;
    if (table)
        HASH_FIND_STR(*table, slot.name, entry);
    return entry;
}

/* Column headers such as Sepal.Length have dots too, so a dot divides a name only after a user who
 * has had arrays, and only if the caller has no array of the whole name. */
struct slot catalogue_resident_slot(const struct store *store, const struct caller *caller,
                                    const char *name)
{
    struct slot own = {find_account(store, caller->user, strlen(caller->user)), name, 0};
    if (catalogue_at(store, own))
        return own;
    struct slot slot = own;
    for (const char *dot = strchr(name, '.'); dot && dot[1]; dot = strchr(dot + 1, '.')) {
        struct account *owner = find_account(store, name, (size_t)(dot - name));
        if (!owner)
            continue;
        slot = (struct slot){owner, dot + 1, 0};
        if (catalogue_at(store, slot))
            break;
    }
    return slot;
}

struct slot catalogue_slot(const struct store *store, const struct caller *caller, const char *name)
{
    struct slot slot = {.name = name, .connection = caller->connection};
    return catalogue_at(store, slot) ? slot : catalogue_resident_slot(store, caller, name);
}

gpuq_status catalogue_usable(const struct store *store, const struct caller *caller,
                             struct slot slot, struct entry **out, gpuq_error *err)
{
    struct entry *entry = catalogue_at(store, slot);
    bool is_own = !slot.owner || strcmp(slot.owner->user, caller->user) == 0;
    /* The same answer whether another's private array exists or not. */
    if (!is_own && !caller->admin && !(entry && entry->shared))
        return error_set(err, GPUQ_ERR_FORBIDDEN, "%s shares no array named '%s'", slot.owner->user,
                         slot.name);
    if (!entry)
        return error_set(err, GPUQ_ERR_NOT_FOUND, "there is no array named '%s'", slot.name);
    if (!entry->array)
        return error_set(err, entry->problem_status, "the array '%s' cannot be used: %s", slot.name,
                         entry->problem);
    *out = entry;
    return GPUQ_OK;
}

static void add_connection(struct store *store, uint64_t connection)
{
    struct connection_entries *added = calloc(1, sizeof *added);
    if (!added)
        return;
    added->connection = connection;
    HASH_ADD(hh, store->connections, connection, sizeof connection, added);
    if (!added->hh.tbl)
        free(added);
}

static void drop_entry(struct store *store, struct entry **table, struct entry *entry)
{
    store->unsaved -= !entry->file;
    HASH_DEL(*table, entry);
    entry_release(entry);
}

gpuq_status catalogue_put(struct store *store, struct slot slot, struct entry *entry,
                          gpuq_error *err)
{
    if (!table_of(store, slot))
        add_connection(store, slot.connection);
    struct entry **table = table_of(store, slot);
    struct entry *old = catalogue_at(store, slot);
    if (table)
        HASH_ADD_KEYPTR(hh, *table, entry->name, strlen(entry->name), entry);
    if (!table || !entry->hh.tbl)
        return error_no_memory(err, "the catalogue");
    entry->holds++;
    store->unsaved += !entry->file;
    if (old)
        drop_entry(store, table, old);
    return GPUQ_OK;
}

void catalogue_drop(struct store *store, struct slot slot)
{
    struct entry *entry = catalogue_at(store, slot);
    if (entry)
        drop_entry(store, table_of(store, slot), entry);
}

void catalogue_visit(const struct store *store, const struct caller *caller,
                     void (*visit)(void *context, struct entry *entry), void *context)
{
    const struct connection_entries *own = find_connection(store, caller->connection);
    for (struct entry *entry = own ? own->entries : NULL; entry; entry = entry->hh.next)
        visit(context, entry);
    for (const struct account *account = store->accounts; account; account = account->hh.next)
        for (struct entry *entry = account->entries; entry; entry = entry->hh.next)
            if (entry_is_readable(entry, caller))
                visit(context, entry);
}

static void drop_entries(struct entry **table)
{
    struct entry *entry = *table;
    HASH_CLEAR(hh, *table);
    while (entry) {
        struct entry *next = entry->hh.next;
        entry_release(entry);
        entry = next;
    }
}

void store_forget_connection(struct store *store, uint64_t connection)
{
    struct connection_entries *found = find_connection(store, connection);
    if (!found)
        return;
    store->unsaved -= HASH_COUNT(found->entries);
    drop_entries(&found->entries);
    HASH_DEL(store->connections, found);
    free(found);
}

void catalogue_clear(struct store *store)
{
    while (store->connections)
        store_forget_connection(store, store->connections->connection);
    /* All entries first: an array may be charged to an account other than its entry's. */
    for (struct account *account = store->accounts; account; account = account->hh.next)
        drop_entries(&account->entries);
    struct account *account = store->accounts;
    HASH_CLEAR(hh, store->accounts);
    while (account) {
        struct account *next = account->hh.next;
        free(account);
        account = next;
    }
}

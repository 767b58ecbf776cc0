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
        .is_returning = entry->restoration != NULL,
        .is_unsaved = !entry->file,
    };
}

uint64_t entry_text_bytes(const char *name, const char *source)
{
    return strlen(name) + (source ? strlen(source) : 0);
}

void entry_set_absent_bytes(struct entry *entry, uint64_t bytes)
{
    entry->owner->absent_bytes += bytes - entry->absent_bytes;
    entry->absent_bytes = bytes;
}

/* ---- Accounts ---- */

static struct account *find_account(const struct store *store, const char *user, size_t length)
{
    struct account *account;
    HASH_FIND(hh, store->accounts, user, length, account);
    return account;
}

struct account *catalogue_find_account(const struct store *store, const char *user)
{
    return find_account(store, user, strlen(user));
}

static int by_user(const struct account *a, const struct account *b)
{
    return strcmp(a->user, b->user);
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
            HASH_ADD_INORDER(hh, store->accounts, user, length, account, by_user);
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

/* ---- Finding ---- */

static struct connection_entries *find_connection(const struct store *store, uint64_t connection)
{
    struct connection_entries *found;
    HASH_FIND(hh, store->connections, &connection, sizeof connection, found);
    return found;
}

/* NULL if there is no such table yet. */
static struct entry_table *table_of(const struct store *store, struct slot slot)
{
    if (slot.connection == 0)
        return slot.owner ? &slot.owner->entries : NULL;
    struct connection_entries *found = find_connection(store, slot.connection);
    return found ? &found->entries : NULL;
}

struct entry *catalogue_at(const struct store *store, struct slot slot)
{
    const struct entry_table *table = table_of(store, slot);
    struct entry *entry = NULL;
    if (table)
        HASH_FIND_STR(table->by_name, slot.name, entry);
    return entry;
}

/* Column headers such as Sepal.Length have dots too, so a dot divides a name only after a user who
 * has had arrays, and only if the caller has no array of the whole name. The longest such user
 * wins, so that john cannot make an array that passes for one of john.doe's. */
struct slot catalogue_resident_slot(const struct store *store, const struct caller *caller,
                                    const char *name)
{
    struct slot slot = {catalogue_find_account(store, caller->user), name, 0};
    if (catalogue_at(store, slot))
        return slot;
    for (const char *dot = strchr(name, '.'); dot && dot[1] && dot - name <= NAME_MAX;
         dot = strchr(dot + 1, '.')) {
        struct account *owner = find_account(store, name, (size_t)(dot - name));
        if (owner)
            slot = (struct slot){owner, dot + 1, 0};
    }
    return slot;
}

struct slot catalogue_slot(const struct store *store, const struct caller *caller, const char *name)
{
    struct slot slot = {.name = name, .connection = caller->connection};
    return catalogue_at(store, slot) ? slot : catalogue_resident_slot(store, caller, name);
}

gpuq_status catalogue_readable(const struct store *store, const struct caller *caller,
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
    *out = entry;
    return GPUQ_OK;
}

/* ---- Changing ---- */

static struct entry **ordered(const struct entry_table *table)
{
    return (void *)table->in_order.data;
}

static size_t count_of(const struct entry_table *table)
{
    return table ? table->in_order.size / sizeof(struct entry *) : 0;
}

static size_t first_after(const struct entry_table *table, const char *name)
{
    size_t low = 0, high = count_of(table);
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (strverscmp(ordered(table)[middle]->name, name) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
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

static void drop_at(struct store *store, struct entry_table *table, size_t at)
{
    struct entry **place = ordered(table) + at, *entry = *place;
    table->in_order.size -= sizeof *place;
    memmove(place, place + 1, (count_of(table) - at) * sizeof *place);
    HASH_DEL(table->by_name, entry);
    if (!table->by_name)
        text_free(&table->in_order);
    --*(entry->file ? &store->saved : &store->unsaved);
    entry->owner->text_bytes -= entry_text_bytes(entry->name, entry->source);
    entry_set_absent_bytes(entry, 0);
    entry->is_outgoing = true;
    entry_release(entry);
}

gpuq_status catalogue_put(struct store *store, struct slot slot, struct entry *entry,
                          gpuq_error *err)
{
    if (!table_of(store, slot))
        add_connection(store, slot.connection);
    struct entry_table *table = table_of(store, slot);
    bool replaces = catalogue_at(store, slot) != NULL;
    if (table && text_reserve(&table->in_order, sizeof entry))
        HASH_ADD_KEYPTR(hh, table->by_name, entry->name, strlen(entry->name), entry);
    else if (table)
        table->in_order.failed = false; /* the next may fit */
    if (!table || !entry->hh.tbl)
        return error_no_memory(err, "the catalogue");

    size_t at = first_after(table, entry->name);
    struct entry **place = ordered(table) + at;
    memmove(place + 1, place, (count_of(table) - at) * sizeof *place);
    *place = entry;
    table->in_order.size += sizeof *place;
    entry->holds++;
    ++*(entry->file ? &store->saved : &store->unsaved);
    entry->owner->text_bytes += entry_text_bytes(entry->name, entry->source);
    if (replaces)
        drop_at(store, table, at - 1);
    return GPUQ_OK;
}

void catalogue_drop(struct store *store, struct slot slot)
{
    struct entry_table *table = table_of(store, slot);
    if (catalogue_at(store, slot))
        drop_at(store, table, first_after(table, slot.name) - 1);
}

/* Returns whether there was one. */
static bool drop_last(struct store *store, struct entry_table *table)
{
    size_t count = count_of(table);
    if (count > 0)
        drop_at(store, table, count - 1);
    return count > 0;
}

static void free_connection(struct store *store, struct connection_entries *found)
{
    while (drop_last(store, &found->entries))
        ;
    text_free(&found->entries.in_order);
    free(found);
}

gpuq_status store_forget_connection(struct store *store, struct job *job, uint64_t connection,
                                    gpuq_error *err)
{
    struct connection_entries *found = find_connection(store, connection);
    if (!found)
        return GPUQ_OK;
    while (drop_last(store, &found->entries))
        TRY(job_pause(job, err));
    HASH_DEL(store->connections, found);
    free_connection(store, found);
    return GPUQ_OK;
}

void catalogue_clear(struct store *store)
{
    struct connection_entries *found = store->connections;
    HASH_CLEAR(hh, store->connections);
    for (struct connection_entries *next; found; found = next) {
        next = found->hh.next;
        free_connection(store, found);
    }
    /* All entries first: an array may be charged to an account other than its entry's. */
    for (struct account *account = store->accounts; account; account = account->hh.next)
        while (drop_last(store, &account->entries))
            ;
    HASH_CLEAR(hh, store->accounts);
    for (struct account *account = store->newest_account, *older; account; account = older) {
        older = account->older;
        text_free(&account->entries.in_order);
        free(account);
    }
}

/* ---- Walking, by the last name seen, so that the tables may change between pages ---- */

void entry_page_release(struct entry_page *page)
{
    while (page->count)
        entry_release(page->entries[--page->count]);
}

static struct entry *entry_or_null(const struct entry_table *table, size_t at)
{
    return at < count_of(table) ? ordered(table)[at] : NULL;
}

/* Merges an account's entries with those of the caller's connection. Returns the last name that it
 * passed, or NULL at the end. */
static const char *fill_page(const struct store *store, const struct caller *caller,
                             const struct account *account, const char *after,
                             struct entry_page *page)
{
    bool is_own = strcmp(account->user, caller->user) == 0;
    const struct entry_table *resident = &account->entries;
    const struct entry_table *passing =
        is_own ? table_of(store, (struct slot){.connection = caller->connection}) : NULL;
    size_t r = after ? first_after(resident, after) : 0,
           p = after ? first_after(passing, after) : 0;
    const char *last = NULL;
    for (unsigned seen = 0; seen < 32 * PAGE_ENTRIES && page->count + 2 <= PAGE_ENTRIES; seen++) {
        struct entry *a = entry_or_null(passing, p), *b = entry_or_null(resident, r);
        if (!a && !b)
            break;
        int order = !a ? 1 : !b ? -1 : strverscmp(a->name, b->name);
        last = (order <= 0 ? a : b)->name;
        if (order <= 0)
            page->entries[page->count++] = a;
        if (order >= 0 && (is_own || caller->admin || b->shared))
            page->entries[page->count++] = b;
        p += order <= 0;
        r += order >= 0;
    }
    for (size_t i = 0; i < page->count; i++)
        page->entries[i]->holds++;
    return last;
}

static gpuq_status walk_account(struct store *store, struct job *job, const struct account *account,
                                gpuq_status (*visit)(void *context, struct entry_page *page,
                                                     gpuq_error *err),
                                void *context, gpuq_error *err)
{
    struct text after = {0};
    struct entry_page page = {0};
    gpuq_status status = GPUQ_OK;
    for (const char *last; status == GPUQ_OK && (last = fill_page(store, job_caller(job), account,
                                                                  after.data, &page));) {
        after.size = 0;
        text_append(&after, last, strlen(last) + 1);
        status = text_check(&after, "the list of arrays", err);
        if (status == GPUQ_OK && page.count > 0)
            status = visit(context, &page, err);
        entry_page_release(&page);
        if (status == GPUQ_OK)
            status = job_pause(job, err);
    }
    text_free(&after);
    return status;
}

gpuq_status catalogue_walk(struct store *store, struct job *job, const char *user,
                           gpuq_status (*visit)(void *context, struct entry_page *page,
                                                gpuq_error *err),
                           void *context, gpuq_error *err)
{
    for (const struct account *account = store->accounts; account; account = account->hh.next)
        if (!user || strcmp(user, account->user) == 0)
            TRY(walk_account(store, job, account, visit, context, err));
    return GPUQ_OK;
}

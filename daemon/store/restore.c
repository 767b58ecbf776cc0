#include "daemon/store/restore.h"

#include "daemon/store/background.h"
#include "daemon/store/change.h"
#include "daemon/store/found_entry.h"
#include "daemon/store/source.h"
#include "daemon/store/stored_elements.h"

#include <stdio.h>
#include <stdlib.h>
#include <utlist.h>

/* What returns within about a tenth of a second. */
enum {
    PROMPT_ARRAYS = 256,
    PROMPT_BYTES = 64 << 20
};

#define WATCH_NS (100 * NS_PER_MS)
#define YIELD_NS (10 * NS_PER_MS)

struct restore_waiter {
    struct job *job;
    bool is_released;
    struct restore_waiter *prev, *next;
};

/* In the store's `queued`, or with a job in its `under_way`. */
struct restoration {
    struct store *store;
    struct entry *entry;        /* held */
    const struct array *shards; /* held, and seen by no formula until they are checked; or NULL */
    struct job *job;
    struct restore_waiter *waiters;
    uint64_t moved_ns;
    bool is_prompt;
    struct restoration *prev, *next;
};

static gpuq_status enqueue(struct store *store, struct entry *entry, gpuq_error *err)
{
    struct restoration *r = malloc(sizeof *r);
    if (!r)
        return error_no_memory(err, "restoring an array");
    *r = (struct restoration){.store = store, .entry = entry};
    entry->holds++;
    entry->restoration = r;
    DL_APPEND(store->queued, r);
    return GPUQ_OK;
}

static void release_waiters(struct restoration *r)
{
    for (struct restore_waiter *waiter = r->waiters; waiter; waiter = waiter->next) {
        waiter->is_released = true;
        job_wake(waiter->job);
    }
    r->waiters = NULL;
    r->store->prompt_count -= r->is_prompt;
    r->is_prompt = false;
}

/* The entry is no longer returning. A job that is under way keeps the rest until it ends. */
static void detach(struct restoration *r)
{
    r->entry->restoration = NULL;
    release_waiters(r);
}

static void destroy(struct restoration *r)
{
    array_release(r->shards);
    entry_release(r->entry);
    free(r);
}

void restore_abandon(struct store *store, struct entry *entry)
{
    struct restoration *r = entry->restoration;
    if (!r)
        return;
    detach(r);
    if (r->job) {
        job_cancel(r->job);
    } else {
        DL_DELETE(store->queued, r);
        destroy(r);
    }
}

void restore_close(struct store *store)
{
    while (store->queued)
        restore_abandon(store, store->queued->entry);
}

static bool is_moving(const struct restoration *r)
{
    return clock_now_ns() - r->moved_ns < STUCK_NS;
}

static bool any_is_moving(const struct store *store, bool wanted_only)
{
    for (const struct restoration *r = store->under_way; r; r = r->next)
        if (is_moving(r) && (r->waiters || !wanted_only))
            return true;
    return false;
}

/* ---- One array's job ---- */

static gpuq_status give_way_to_wanted(void *context, struct job *job, gpuq_error *err)
{
    struct restoration *r = context;
    for (;;) {
        r->moved_ns = clock_now_ns();
        if (r->waiters || !any_is_moving(r->store, true))
            return GPUQ_OK;
        TRY(job_sleep(job, YIELD_NS, err));
    }
}

static gpuq_status allocate(struct restoration *r, struct job *job, gpuq_error *err)
{
    entry_set_absent_bytes(r->entry, 0);
    return r->shards ? GPUQ_OK
                     : array_create(job, r->entry->owner, &r->entry->form, &r->shards, err);
}

static gpuq_status fill(struct restoration *r, struct job *job, gpuq_error *err)
{
    const struct fill_pace pace = {give_way_to_wanted, r};
    TRY(allocate(r, job, err));
    return r->entry->source ? source_reload(r->store, job, r->entry, r->shards, &pace, err)
                            : stored_elements_read(r->store, job, r->entry, r->shards, &pace, err);
}

static void note_failure(struct restoration *r, struct job *job, gpuq_error *fault)
{
    array_release(r->shards);
    r->shards = NULL;
    if (r->entry->source)
        found_entry_set_problem(r->entry, fault);
    else
        found_entry_blame_file(r->store, job, r->entry, fault);
}

/* The failure may come from a change to the name, so it counts only in a turn after that. */
static gpuq_status bring_back(struct restoration *r, struct job *job, gpuq_error *err)
{
    struct entry *entry = r->entry;
    gpuq_error fault;
    fault.status = fill(r, job, &fault);
    if (fault.status == GPUQ_OK) {
        entry->array = array_hold(r->shards);
        free(entry->problem);
        entry->problem = NULL;
        return GPUQ_OK;
    }
    struct changer changer = {.job = job};
    gpuq_status status = change_await_turn(r->store, &changer, err);
    if (status == GPUQ_OK && (status = job_pause(job, err)) == GPUQ_OK)
        note_failure(r, job, &fault);
    change_end_turn(r->store, &changer);
    return status;
}

static gpuq_status replace_entry(struct restoration *r, struct job *job, struct stored_file *file,
                                 gpuq_error *err)
{
    struct store *store = r->store;
    TRY(job_pause(job, err));
    catalogue_drop(store, (struct slot){r->entry->owner, r->entry->name, 0});
    struct entry *entry;
    TRY(found_entry_add(store, job, file, &entry, err));
    if (!entry || entry->problem)
        return GPUQ_OK;
    entry_set_absent_bytes(entry, array_footprint(&entry->form));
    return enqueue(store, entry, err);
}

/* For a file that the start could not read. What it holds then takes the entry's place. */
static gpuq_status read_header(struct restoration *r, struct job *job, gpuq_error *err)
{
    struct stored_file file = {0};
    struct polling polling = ENDLESS_POLLING, between = {0};
    for (;;) {
        file = (struct stored_file){0};
        (void)snprintf(file.name.text, sizeof file.name.text, "%s", r->entry->file);
        gpuq_status status = stored_files_examine(r->store, job, &file, 1, &polling, err);
        if (file.has_answered)
            break;
        TRY(status);
        TRY(polling_sleep(job, &between, err));
    }
    struct changer changer = {.job = job};
    gpuq_status status = change_await_turn(r->store, &changer, err);
    if (status == GPUQ_OK)
        status = replace_entry(r, job, &file, err);
    change_end_turn(r->store, &changer);
    array_header_free(&file.header);
    return status;
}

static gpuq_status run(struct job *job, void *context, gpuq_error *err)
{
    struct restoration *r = context;
    return r->entry->is_unread ? read_header(r, job, err) : bring_back(r, job, err);
}

/* ---- Which goes next ---- */

static void start_next(struct store *store);

static void on_done(void *context, gpuq_status status, const gpuq_error *err)
{
    struct restoration *r = context;
    struct store *store = r->store;
    job_destroy(r->job);
    r->job = NULL;
    DL_DELETE(store->under_way, r);
    bool is_attached = r->entry->restoration == r;
    if (is_attached && status == GPUQ_ERR_CANCELLED) {
        release_waiters(r); /* any that came too late to save it will start it again */
        entry_set_absent_bytes(r->entry, r->shards ? 0 : array_footprint(&r->entry->form));
        DL_APPEND(store->queued, r);
    } else {
        if (is_attached && status != GPUQ_OK && !r->entry->is_outgoing)
            found_entry_set_problem(r->entry, err);
        if (is_attached)
            detach(r);
        destroy(r);
    }
    start_next(store);
}

static gpuq_status watch(struct job *job, void *argument, gpuq_error *err)
{
    struct store *store = *(struct store **)argument;
    while (store->under_way || store->queued) {
        TRY(job_sleep(job, WATCH_NS, err));
        for (struct restoration *r = store->under_way; r; r = r->next) {
            store->has_stalled |= !is_moving(r);
            if (!r->waiters && !is_moving(r))
                job_cancel(r->job);
        }
        start_next(store);
    }
    store->is_watched = false;
    return GPUQ_OK;
}

static gpuq_status start(struct restoration *r, gpuq_error *err)
{
    struct store *store = r->store;
    if (!store->is_watched)
        TRY(background_run(store->engine, watch, &store, sizeof store, err));
    store->is_watched = true;
    const struct job_order order = {
        .caller = {.user = r->entry->owner->user}, .context = r, .run = run, .done = on_done};
    TRY(engine_submit(store->engine, &order, &r->job, err));
    r->moved_ns = clock_now_ns();
    DL_DELETE(store->queued, r);
    DL_APPEND(store->under_way, r);
    return GPUQ_OK;
}

static void start_next(struct store *store)
{
    gpuq_error ignored; /* the daemon is stopping, or else the watch tries again */
    if (store->queued && !any_is_moving(store, false))
        (void)start(store->queued, &ignored);
}

/* Files on other file systems come last, as they are the likeliest to block. */
static int by_urgency(const struct restoration *a, const struct restoration *b)
{
    int order =
        (a->entry->source || a->entry->is_unread) - (b->entry->source || b->entry->is_unread);
    uint64_t left = array_bytes(&a->entry->form), right = array_bytes(&b->entry->form);
    return order ? order : (left > right) - (left < right);
}

gpuq_status restore_begin(struct store *store, struct job *job, gpuq_error *err)
{
    for (struct account *account = store->accounts; account; account = account->hh.next)
        for (struct entry *entry = account->entries.by_name; entry; entry = entry->hh.next)
            if (entry->may_return && !entry->problem)
                TRY(enqueue(store, entry, err));
    DL_SORT(store->queued, by_urgency);

    uint64_t bytes = 0;
    struct restoration *r, *next;
    DL_FOREACH_SAFE (store->queued, r, next) {
        gpuq_error fault;
        if (r->entry->is_unread)
            continue;
        if ((fault.status = allocate(r, job, &fault)) != GPUQ_OK) {
            TRY(job_pause(job, err)); /* a daemon that is stopping finds no fault */
            note_failure(r, job, &fault);
            restore_abandon(store, r->entry);
            continue;
        }
        bytes += array_bytes(r->shards);
        r->is_prompt = bytes <= PROMPT_BYTES && store->prompt_count < PROMPT_ARRAYS;
        store->prompt_count += r->is_prompt;
    }
    return store->queued ? start(store->queued, err) : GPUQ_OK;
}

/* ---- Waiting ---- */

static gpuq_status await(struct store *store, struct job *job, struct entry *entry, gpuq_error *err)
{
    if (!entry->restoration)
        TRY(enqueue(store, entry, err));
    struct restoration *r = entry->restoration;
    if (!r->job)
        TRY(start(r, err));
    struct restore_waiter waiter = {.job = job};
    DL_APPEND(r->waiters, &waiter);
    gpuq_status status = GPUQ_OK;
    while (status == GPUQ_OK && !waiter.is_released)
        status = job_wait(job, err);
    if (!waiter.is_released)
        DL_DELETE(r->waiters, &waiter);
    return status;
}

gpuq_status restore_find(struct store *store, struct job *job, const char *name, struct entry **out,
                         gpuq_error *err)
{
    const struct caller *caller = job_caller(job);
    for (bool has_waited = false;; has_waited = true) {
        struct entry *entry;
        TRY(catalogue_readable(store, caller, catalogue_slot(store, caller, name), &entry, err));
        if (entry->array) {
            *out = entry;
            return GPUQ_OK;
        }
        if (!entry->restoration && (has_waited || !entry->may_return))
            return error_set(err, entry->problem ? entry->problem_status : GPUQ_ERR_NOMEM,
                             "the array '%s' cannot be used: %s", entry->name,
                             entry->problem ? entry->problem : "the daemon is out of memory");
        gpuq_status status = await(store, job, entry, err);
        if (status == GPUQ_ERR_TIMEOUT)
            error_prefix(err, "the array '%s' is still returning after a restart: ", name);
        TRY(status);
    }
}

/* Not while one is stuck, or a large one goes first. */
static bool prompt_ones_are_coming(const struct store *store)
{
    for (const struct restoration *r = store->under_way; r; r = r->next)
        if (!r->is_prompt)
            return false;
    return store->prompt_count > 0 && !store->has_stalled;
}

gpuq_status restore_await_prompt(const struct store *store, struct job *job, gpuq_error *err)
{
    for (struct polling polling = {0}; prompt_ones_are_coming(store);)
        TRY(polling_sleep(job, &polling, err));
    return GPUQ_OK;
}

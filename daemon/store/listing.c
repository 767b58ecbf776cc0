/* Listing arrays, and checking that the next start would find them as they are. */
#include "daemon/store/restore.h"
#include "daemon/store/source.h"
#include "daemon/store/stored_files.h"

#include <stdio.h>
#include <stdlib.h>

/* How long a whole list waits for files that are slow. */
#define WAIT_NS (2 * STUCK_NS)

struct lister {
    struct store *store;
    struct job *job;
    bool checks_files;
    const struct listing_sink *sink;
    struct polling polling;
};

/* Of one page's entries that are in memory, in order. */
struct page_findings {
    struct stored_file *stored;
    size_t stored_count;
    struct source_finding sources[PAGE_ENTRIES];
    size_t stored_at[PAGE_ENTRIES], source_at[PAGE_ENTRIES]; /* by entry; 0: none, else 1 more */
};

static gpuq_status check_page(struct lister *l, const struct entry_page *page,
                              struct page_findings *found, gpuq_error *err)
{
    const char *paths[PAGE_ENTRIES];
    size_t path_count = 0;
    for (size_t i = 0; i < page->count; i++) {
        const struct entry *entry = page->entries[i];
        if (entry->array && entry->source) {
            paths[path_count++] = entry->source;
            found->source_at[i] = path_count;
        }
        if (!entry->array || !entry->file)
            continue;
        if (!found->stored && !(found->stored = calloc(page->count, sizeof *found->stored)))
            return error_no_memory(err, "the list of arrays");
        struct stored_file *file = &found->stored[found->stored_count++];
        found->stored_at[i] = found->stored_count;
        (void)snprintf(file->name.text, sizeof file->name.text, "%s", entry->file);
        file->stamp = entry->stored_stamp;
    }
    TRY(stored_files_examine(l->store, l->job, found->stored, found->stored_count, &l->polling,
                             err));
    return source_check(l->store, l->job, page->entries[0]->owner->user, paths, path_count,
                        found->sources, &l->polling, err);
}

/* A copy from a backup will do, if it is of the same array. */
static gpuq_status judge_stored(struct entry *entry, const struct stored_file *file,
                                struct array_listing *listing, gpuq_error *problem)
{
    if (entry->is_outgoing || file->is_unchanged)
        return GPUQ_OK;
    if (!file->has_answered)
        return error_set(problem, GPUQ_ERR_IO, "its file %s does not answer", entry->file);
    if (file->fault.status == GPUQ_OK && file->header.version == entry->version) {
        entry->stored_stamp = file->stamp;
        return GPUQ_OK;
    }
    listing->lifetime = GPUQ_IN_MEMORY;
    return error_set(problem, GPUQ_ERR_IO, "it is no longer stored in %s: %s", entry->file,
                     file->fault.status == GPUQ_OK ? "that holds an array of another time"
                                                   : file->fault.message);
}

static void offer_entry(const struct lister *l, struct entry *entry,
                        const struct page_findings *found, size_t i)
{
    struct array_listing listing = entry_listing(entry);
    size_t stored = found->stored_at[i], source = found->source_at[i];
    gpuq_error problem;
    gpuq_status status =
        stored ? judge_stored(entry, &found->stored[stored - 1], &listing, &problem) : GPUQ_OK;
    if (status == GPUQ_OK && source &&
        (status = source_judge(entry, &found->sources[source - 1], &problem)) != GPUQ_OK)
        error_prefix(&problem, "it keeps the values that were loaded, but ");
    if (status != GPUQ_OK) {
        listing.problem = problem.message;
        listing.is_unsaved = true;
    }
    l->sink->offer(l->sink->context, &listing);
}

static gpuq_status list_page(void *context, struct entry_page *page, gpuq_error *err)
{
    struct lister *l = context;
    struct page_findings found = {0};
    gpuq_status status = l->checks_files ? check_page(l, page, &found, err) : GPUQ_OK;
    for (size_t i = 0; status == GPUQ_OK && i < page->count; i++)
        offer_entry(l, page->entries[i], &found, i);
    for (size_t i = 0; i < found.stored_count; i++)
        array_header_free(&found.stored[i].header);
    free(found.stored);
    TRY(status);
    entry_page_release(page);
    return l->sink->end_page ? l->sink->end_page(l->sink->context, l->job, err) : GPUQ_OK;
}

gpuq_status store_list(struct store *store, struct job *job, const char *user, bool checks_files,
                       const struct listing_sink *sink, gpuq_error *err)
{
    /* A list right after the start then tells what became of small arrays. */
    if (checks_files)
        TRY(restore_await_prompt(store, job, err));
    struct lister lister = {store, job, checks_files, sink, {.budget_ns = WAIT_NS}};
    return catalogue_walk(store, job, user, list_page, &lister, err);
}

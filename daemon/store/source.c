#include "daemon/store/source.h"

#include "daemon/store/background.h"
#include "daemon/store/change.h"
#include "daemon/store/data_dirs.h"
#include "daemon/store/source_tasks.h"
#include "proto/common/file_io.h"
#include "proto/common/log.h"

#include <math.h>
#include <stdlib.h>

/* ---- Errands: see source_tasks.h ---- */

struct errand_call {
    const struct worker_task *task;
    const char *purpose, *user; /* each purpose has its own threads for each user */
    const char *const *paths;
    struct errand_order order;
    struct polling *polling;      /* NULL: it waits as long as it takes */
    const struct fill_pace *pace; /* or NULL */
    char *replies;                /* each worker's latest; free them afterwards */
};

static void *reply_of(const struct errand_call *call, unsigned worker)
{
    return call->replies + worker * call->task->reply_size;
}

static gpuq_status make_request(const struct store *store, const struct errand_call *call,
                                struct text *request, gpuq_error *err)
{
    text_append(request, &call->order, sizeof call->order);
    for (unsigned w = 0; w < call->order.workers; w++)
        text_append(request, "", 1);
    text_printf(request, "%s ", call->purpose);
    text_append(request, call->user, strlen(call->user) + 1);
    for (uint32_t i = 0; i < call->order.path_count; i++)
        text_append(request, call->paths[i], strlen(call->paths[i]) + 1);
    for (size_t i = 0; i < store->options.data_dir_count; i++)
        text_append(request, store->options.data_dirs[i], strlen(store->options.data_dirs[i]) + 1);
    return text_check(request, "loading an array", err);
}

/* One step. Its replies lie after the latest ones. */
static gpuq_status ask_workers(struct job *job, struct errand_call *call, struct text *request,
                               struct errand_progress *total, gpuq_error *err)
{
    unsigned workers = call->order.workers;
    TRY(pool_call(job, call->task, request->data, request->size, reply_of(call, workers), err));
    *total = (struct errand_progress){.is_finished = true};
    for (unsigned w = 0; w < workers; w++) {
        struct errand_progress *progress = reply_of(call, w);
        if (!progress->is_finished)
            memcpy(progress, reply_of(call, workers + w), call->task->reply_size);
        request->data[sizeof call->order + w] = (char)progress->is_finished;
        total->done += progress->done;
        total->is_finished &= progress->is_finished;
    }
    return GPUQ_OK;
}

static gpuq_status follow(struct job *job, struct errand_call *call, struct text *request,
                          struct errand_progress *total, gpuq_error *err)
{
    struct polling endless = ENDLESS_POLLING;
    struct polling *polling = call->polling ? call->polling : &endless;
    uint64_t elements = call->order.view.layout.count;
    for (uint64_t done = 0; polling->budget_ns > 0; done = total->done) {
        TRY(ask_workers(job, call, request, total, err));
        if (total->is_finished)
            break;
        if (total->done == done) {
            TRY(polling_sleep(job, polling, err));
            continue;
        }
        polling->idle_ns = 0;
        if (call->pace)
            TRY(call->pace->before_part(call->pace->context, job, err));
        if (elements)
            job_progress(job,
                         &(struct progress){(double)total->done / (double)elements, NAN, NAN, 0});
    }
    return GPUQ_OK;
}

static gpuq_status drop_errand(struct job *job, void *id, gpuq_error *err)
{
    return pool_call(job, &store_drop_task, id, sizeof(uint64_t), NULL, err);
}

static gpuq_status run_errand(struct store *store, struct job *job, struct errand_call *call,
                              gpuq_error *err)
{
    call->order.id = ++store->errands;
    call->order.workers = pool_of(job)->workers;
    call->replies = calloc(2 * (size_t)call->order.workers, call->task->reply_size);
    if (!call->replies)
        return error_no_memory(err, "loading an array");
    struct text request = {0};
    struct errand_progress total = {0};
    gpuq_status status = make_request(store, call, &request, err);
    if (status == GPUQ_OK)
        status = follow(job, call, &request, &total, err);
    text_free(&request);

    /* In a job of its own, since one that is cancelled can take no step. */
    gpuq_error undropped;
    if (!total.is_finished && background_run(store->engine, drop_errand, &call->order.id,
                                             sizeof call->order.id, &undropped) == GPUQ_ERR_NOMEM)
        log_warning("the workers keep a file open: %s", undropped.message);
    if (status == GPUQ_ERR_TIMEOUT && !call->polling)
        error_prefix(err, "reading %s: ", call->paths[0]);
    return status;
}

/* ---- Loading ---- */

struct loading {
    struct store *store;
    struct job *job;
    const char *purpose, *path;
    const struct fill_pace *pace;
    struct source_view view;
    struct array form;
};

static struct errand_call call_for(const struct loading *l, const struct worker_task *task)
{
    return (struct errand_call){.task = task,
                                .purpose = l->purpose,
                                .user = job_caller(l->job)->user,
                                .paths = &l->path,
                                .order = {.path_count = 1, .view = l->view},
                                .pace = l->pace};
}

static gpuq_status agree(struct loading *l, const struct inspect_reply *replies, gpuq_error *err)
{
    const struct pool_info *pool = pool_of(l->job);
    l->view = replies[0].view;
    for (unsigned w = 0; w < pool->workers; w++) {
        const struct element_layout *layout = &replies[w].view.layout;
        struct array form;
        TRY(array_form(layout->dtype, layout->dims, layout->shape, &form, err));
        if (w == 0)
            l->form = form;
        if (!file_stamps_match(replies[w].view.stamp, l->view.stamp) ||
            !array_forms_match(&form, &l->form))
            return error_set(err, GPUQ_ERR_IO,
                             "ranks %u and %u see different files at %s: it must be on a shared "
                             "file system, and not be changing",
                             pool->first_worker_rank, pool->first_worker_rank + w, l->path);
    }
    return GPUQ_OK;
}

static gpuq_status inspect(struct loading *l, gpuq_dtype dtype, gpuq_error *err)
{
    if (l->store->options.data_dir_count == 0)
        return error_set(err, GPUQ_ERR_FORBIDDEN,
                         "this daemon loads no files, because its config has no data_dirs: send "
                         "the file with put");
    l->view.layout.dtype = dtype;
    struct errand_call call = call_for(l, &store_inspect_task);
    gpuq_status status = run_errand(l->store, l->job, &call, err);
    if (status == GPUQ_OK)
        status = agree(l, reply_of(&call, 0), err);
    free(call.replies);
    return status;
}

static gpuq_status fill(const struct loading *l, const struct array *array, gpuq_error *err)
{
    struct errand_call call = call_for(l, &store_read_task);
    call.order.buffer = buffer_id(array->shards);
    gpuq_status status = run_errand(l->store, l->job, &call, err);
    free(call.replies);
    return status;
}

gpuq_status store_load(struct store *store, struct job *job, const struct load_request *request,
                       struct array_listing *listing, gpuq_error *err)
{
    TRY(change_check(store, job, &request->to, err));
    if (request->path[0] != '/' || strlen(request->path) >= PATH_MAX)
        return error_set(err, GPUQ_ERR_INVALID,
                         "the path to load must be absolute, and shorter than %d bytes", PATH_MAX);
    struct loading loading = {.store = store, .job = job, .purpose = "load", .path = request->path};
    TRY(inspect(&loading, request->dtype, err));
    const struct origin origin = {request->path, loading.view.stamp};
    const struct array *array;
    TRY(change_allocate(store, job, &request->to, &loading.form, &origin, request->allowance_bytes,
                        &array, err));

    gpuq_status status = fill(&loading, array, err);
    if (status == GPUQ_OK)
        status = change_publish(store, job, &request->to, array, &origin, listing, err);
    array_release(array);
    return status;
}

/* ---- Files that were loaded before ---- */

static gpuq_status has_changed(const struct entry *entry, gpuq_error *err)
{
    return error_set(err, GPUQ_ERR_IO, "its file %s has changed: load it again", entry->source);
}

gpuq_status source_reload(struct store *store, struct job *job, const struct entry *entry,
                          const struct array *array, const struct fill_pace *pace, gpuq_error *err)
{
    struct loading loading = {
        .store = store, .job = job, .purpose = "reload", .path = entry->source, .pace = pace};
    gpuq_status status = inspect(&loading, array->dtype, err);
    if (status != GPUQ_OK && status != GPUQ_ERR_BUSY)
        error_prefix(err, "its file has changed or gone: ");
    TRY(status);
    if (!file_stamps_match(loading.view.stamp, entry->stamp) ||
        !array_forms_match(&loading.form, array))
        return has_changed(entry, err);
    return fill(&loading, array, err);
}

/* The first worker's, unless another found something else: then the worse of the two. */
static struct source_finding combine(const struct errand_call *call, size_t path)
{
    const struct check_reply *replies = reply_of(call, 0);
    struct source_finding finding = replies[0].findings[path];
    for (unsigned w = 1; w < call->order.workers && finding.has_answered && !finding.reason; w++) {
        const struct source_finding *other = &replies[w].findings[path];
        if (!other->has_answered || other->reason)
            finding = *other;
        else if (!file_stamps_match(other->stamp, finding.stamp))
            finding.stamp = (struct file_stamp){.size = UINT64_MAX};
    }
    return finding;
}

gpuq_status source_check(struct store *store, struct job *job, const char *owner,
                         const char *const *paths, size_t count, struct source_finding *findings,
                         struct polling *polling, gpuq_error *err)
{
    gpuq_status status = GPUQ_OK;
    for (size_t at = 0, done; status == GPUQ_OK && at < count && polling->budget_ns > 0;
         at += done) {
        struct errand_call call = {.task = &store_check_task,
                                   .purpose = "check",
                                   .user = owner,
                                   .paths = paths + at,
                                   .order.path_count = (uint32_t)(count - at),
                                   .polling = polling};
        polling->idle_ns = 0;
        status = run_errand(store, job, &call, err);
        done = status == GPUQ_OK ? count - at : 0;
        for (unsigned w = 0; done > 0 && w < call.order.workers; w++)
            done = smaller(done, ((struct errand_progress *)reply_of(&call, w))->done);
        for (size_t i = 0; i < done; i++)
            findings[at + i] = combine(&call, i);
        polling_credit(polling, done);
        free(call.replies);
    }
    return status == GPUQ_ERR_BUSY ? GPUQ_OK : status; /* the owner's threads are all stuck */
}

gpuq_status source_judge(const struct entry *entry, const struct source_finding *finding,
                         gpuq_error *err)
{
    if (!finding->has_answered)
        return error_set(err, GPUQ_ERR_IO,
                         "its file %s was not checked, as a file system does not answer",
                         entry->source);
    if (finding->reason != 0) {
        gpuq_status status = data_dirs_explain(finding->reason, err);
        error_prefix(err, "its file has changed or gone: %s: ", entry->source);
        return status;
    }
    return file_stamps_match(finding->stamp, entry->stamp) ? GPUQ_OK : has_changed(entry, err);
}

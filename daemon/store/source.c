#include "daemon/store/source.h"

#include "daemon/store/change.h"
#include "daemon/store/shards.h"
#include "daemon/store/source_tasks.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The counts start as zero. */
static gpuq_status make_request(const struct store *store, const struct source_order *order,
                                const char *path, struct text *request, gpuq_error *err)
{
    text_append(request, order, sizeof *order);
    for (unsigned w = 0; w < order->workers; w++)
        text_append(request, &(uint64_t){0}, sizeof(uint64_t));
    text_append(request, path, strlen(path) + 1);
    for (size_t i = 0; i < store->options.data_dir_count; i++)
        text_append(request, store->options.data_dirs[i], strlen(store->options.data_dirs[i]) + 1);
    return text_check(request, "loading an array", err);
}

static bool same_form(const struct element_layout *layout, gpuq_dtype dtype, unsigned dims,
                      const uint64_t *shape)
{
    return layout->dtype == dtype && layout->dims == dims &&
           memcmp(layout->shape, shape, dims * sizeof *shape) == 0;
}

static gpuq_status agree(const struct job *job, const char *path, const struct source_view *views,
                         gpuq_error *err)
{
    const struct pool_info *pool = pool_of(job);
    const struct element_layout *first = &views[0].layout;
    for (unsigned w = 1; w < pool->workers; w++)
        if (!source_stamps_match(views[w].stamp, views[0].stamp) ||
            !same_form(&views[w].layout, first->dtype, first->dims, first->shape))
            return error_set(err, GPUQ_ERR_IO,
                             "ranks %u and %u see different files at %s: it must be on a shared "
                             "file system, and not be changing",
                             pool->first_worker_rank, pool->first_worker_rank + w, path);
    return GPUQ_OK;
}

static gpuq_status inspect(const struct store *store, struct job *job, const char *path,
                           gpuq_dtype dtype, struct source_view *view, gpuq_error *err)
{
    if (store->options.data_dir_count == 0)
        return error_set(err, GPUQ_ERR_FORBIDDEN,
                         "this daemon loads no files, because its config has no data_dirs: send "
                         "the file with put");
    struct source_order order = {.view.layout.dtype = dtype, .workers = pool_of(job)->workers};
    struct source_view *views = calloc(order.workers, sizeof *views);
    if (!views)
        return error_no_memory(err, "loading an array");
    struct text request = {0};
    gpuq_status status = make_request(store, &order, path, &request, err);
    if (status == GPUQ_OK)
        status = pool_call(job, &store_inspect_task, request.data, request.size, views, err);
    if (status == GPUQ_OK)
        status = agree(job, path, views, err);
    *view = views[0];
    text_free(&request);
    free(views);
    return status;
}

static gpuq_status read_steps(struct job *job, const struct array *array, struct text *request,
                              uint64_t *counts, gpuq_error *err)
{
    unsigned workers = pool_of(job)->workers;
    for (uint64_t done = 0; done < array->count;) {
        TRY(pool_call(job, &store_read_task, request->data, request->size, counts, err));
        memcpy(request->data + sizeof(struct source_order), counts, workers * sizeof *counts);
        done = 0;
        for (unsigned w = 0; w < workers; w++)
            done += counts[w];
        job_progress(job, &(struct progress){(double)done / (double)array->count, NAN, NAN, 0});
    }
    return GPUQ_OK;
}

static gpuq_status fill(const struct store *store, struct job *job, const char *path,
                        const struct source_view *view, const struct array *array, gpuq_error *err)
{
    struct source_order order = {*view, buffer_id(array->shards), pool_of(job)->workers};
    uint64_t *counts = calloc(order.workers, sizeof *counts);
    if (!counts)
        return error_no_memory(err, "loading an array");
    struct text request = {0};
    gpuq_status status = make_request(store, &order, path, &request, err);
    if (status == GPUQ_OK)
        status = read_steps(job, array, &request, counts, err);
    text_free(&request);
    free(counts);
    return status;
}

gpuq_status store_load(struct store *store, struct job *job, const struct load_request *request,
                       struct array_listing *listing, gpuq_error *err)
{
    TRY(change_check(store, job, &request->to, err));
    if (request->path[0] != '/' || strlen(request->path) >= PATH_MAX)
        return error_set(err, GPUQ_ERR_INVALID,
                         "the path to load must be absolute, and shorter than %d bytes", PATH_MAX);
    struct source_view view;
    TRY(inspect(store, job, request->path, request->dtype, &view, err));
    struct array form;
    TRY(array_form(view.layout.dtype, view.layout.dims, view.layout.shape, &form, err));
    const struct array *array;
    TRY(change_allocate(store, job, &request->to, &form, request->allowance_bytes, &array, err));

    gpuq_status status = fill(store, job, request->path, &view, array, err);
    if (status == GPUQ_OK)
        status = change_publish(store, job, &request->to, array,
                                &(struct origin){request->path, view.stamp}, listing, err);
    array_release(array);
    return status;
}

static gpuq_status inspect_unchanged(const struct store *store, struct job *job, const char *path,
                                     struct source_stamp stamp, const struct array *form,
                                     struct source_view *view, gpuq_error *err)
{
    gpuq_status status = inspect(store, job, path, form->dtype, view, err);
    if (status != GPUQ_OK) {
        error_prefix(err, "its file has changed or gone: ");
        return status;
    }
    if (!source_stamps_match(view->stamp, stamp) ||
        !same_form(&view->layout, form->dtype, form->dims, form->shape))
        return error_set(err, GPUQ_ERR_IO, "its file %s has changed: load it again", path);
    return GPUQ_OK;
}

gpuq_status source_check(const struct store *store, struct job *job, const struct entry *entry,
                         gpuq_error *err)
{
    struct source_view view;
    return inspect_unchanged(store, job, entry->source, entry->stamp, &entry->form, &view, err);
}

gpuq_status source_reload(const struct store *store, struct job *job, const char *path,
                          struct source_stamp stamp, const struct array *array, gpuq_error *err)
{
    struct source_view view;
    TRY(inspect_unchanged(store, job, path, stamp, array, &view, err));
    return fill(store, job, path, &view, array, err);
}

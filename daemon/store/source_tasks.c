/* The workers' side of `load`. Only pipelines' threads touch the files. A step takes what they have
 * ready, and waits a moment for more only while they keep delivering. */
#include "daemon/store/source_tasks.h"

#include "daemon/store/data_dirs.h"
#include "proto/common/file_io.h"
#include "proto/formats/element_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <utlist.h>

enum {
    PIECE_BYTES = 1 << 21,
    FORTRAN_PIECE_ELEMENTS = 1 << 16 /* at worst, each is a read of its own */
};

#define STEP_NS (5 * NS_PER_MS)
#define MOMENT_NS NS_PER_MS

struct errand {
    /* Constant. */
    struct errand_order order;
    const char *user, *paths[PAGE_ENTRIES];
    struct data_dirs dirs;
    uint64_t first, count, piece_elements; /* of this worker's part */

    /* The steps'. */
    struct pipeline *pipeline;
    uint64_t done;
    bool is_delivering;
    struct errand *prev, *next;

    /* The thread's. */
    int fd;
    struct source_view view;
    struct source_finding findings[PAGE_ENTRIES];
    char texts[];
};

/* A process has one worker. */
static struct errand *errands;

/* ---- On the pipelines' threads ---- */

static gpuq_status read_stamp(int fd, struct file_stamp *stamp, gpuq_error *err)
{
    struct stat file;
    if (fstat(fd, &file) != 0)
        return error_errno(err, GPUQ_ERR_IO, errno, "cannot read");
    if (!S_ISREG(file.st_mode))
        return error_set(err, GPUQ_ERR_INVALID, "it is not a regular file");
    *stamp = file_stamp_of(&file);
    return GPUQ_OK;
}

struct handle_path {
    char text[32];
};

static struct handle_path path_of(int handle)
{
    struct handle_path path;
    (void)snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", handle);
    return path;
}

static gpuq_status open_source(const struct file_piece *piece, gpuq_error *err)
{
    struct errand *e = piece->state;
    int handle, reason = data_dirs_find(e->dirs, e->paths[0], &handle);
    if (reason != 0)
        return data_dirs_explain(reason, err);
    gpuq_status status = read_stamp(handle, &e->view.stamp, err);
    if (status == GPUQ_OK)
        status = piece_open_file(piece, AT_FDCWD, path_of(handle).text, &e->fd, err);
    close(handle);
    TRY(status);
    return read_stamp(e->fd, &e->view.stamp, err); /* whoever held a lease may have written */
}

static gpuq_status inspect_file(const struct file_piece *piece, gpuq_error *err)
{
    struct errand *e = piece->state;
    TRY(open_source(piece, err));
    return element_file_describe(e->fd, e->view.stamp.size, e->order.view.layout.dtype,
                                 &e->view.layout, err);
}

static size_t elements_in(const struct file_piece *piece)
{
    const struct errand *e = piece->state;
    return smaller(e->count - piece->index * e->piece_elements, e->piece_elements);
}

static gpuq_status read_piece(const struct file_piece *piece, gpuq_error *err)
{
    struct errand *e = piece->state;
    if (piece->index == 0)
        TRY(open_source(piece, err));
    gpuq_status status =
        element_file_read(e->fd, &e->order.view.layout, e->first + piece->index * e->piece_elements,
                          elements_in(piece), piece->data, err);
    TRY(read_stamp(e->fd, &e->view.stamp, err));
    if (!file_stamps_match(e->view.stamp, e->order.view.stamp))
        return error_set(err, GPUQ_ERR_IO, "it changed while it was being read");
    return status;
}

/* It opens nothing, and so breaks no lease. */
static gpuq_status check_file(const struct file_piece *piece, gpuq_error *err)
{
    (void)err;
    struct errand *e = piece->state;
    struct source_finding *finding = &e->findings[piece->index];
    int handle;
    finding->has_answered = piece_claim_file(piece, e->paths[piece->index]);
    if (!finding->has_answered ||
        (finding->reason = data_dirs_find(e->dirs, e->paths[piece->index], &handle)) != 0)
        return GPUQ_OK;
    struct stat file;
    if (fstat(handle, &file) == 0 && access(path_of(handle).text, R_OK) == 0)
        finding->stamp = file_stamp_of(&file);
    else
        finding->reason = errno;
    close(handle);
    return GPUQ_OK;
}

static void release(void *state)
{
    struct errand *e = state;
    if (e->fd >= 0)
        close(e->fd);
    free(e);
}

/* ---- In steps ---- */

struct errand_kind {
    struct pipeline_kind pipeline;
    void (*plan)(const struct worker *worker, struct errand *e, struct pipeline_order *order);
    /* Fills in the reply. */
    gpuq_status (*advance)(struct worker *worker, struct errand *e, void *reply, gpuq_error *err);
};

static struct errand *find_errand(uint64_t id)
{
    struct errand *e;
    DL_SEARCH_SCALAR(errands, e, order.id, id);
    return e;
}

static void drop(struct errand *e)
{
    DL_DELETE(errands, e);
    pipeline_end(e->pipeline);
}

static const char *take_text(const char **at)
{
    const char *text = *at;
    *at += strlen(text) + 1;
    return text;
}

static struct errand *unpack(const struct errand_order *order, const char *request, size_t size)
{
    size_t skipped = sizeof *order + order->workers;
    struct errand *e = calloc(1, sizeof *e + size - skipped);
    if (!e)
        return NULL;
    const char *at = memcpy(e->texts, request + skipped, size - skipped);
    e->order = *order;
    e->user = take_text(&at);
    for (uint32_t i = 0; i < order->path_count; i++)
        e->paths[i] = take_text(&at);
    e->dirs = (struct data_dirs){at, e->texts + size - skipped};
    e->is_delivering = true;
    e->fd = -1;
    return e;
}

/* Takes the errand over. It is left out of the list if its group has no room yet. */
static gpuq_status begin(const struct errand_kind *kind, const struct worker *worker,
                         struct errand *e, gpuq_error *err)
{
    if (!e)
        return error_no_memory(err, "reading");
    struct pipeline_order order = {.kind = &kind->pipeline, .user = e->user, .state = e};
    kind->plan(worker, e, &order);
    enum pipeline_room room = pipeline_room(&order);
    if (room != ROOM_FREE) {
        release(e);
        return room == ROOM_TAKEN
                   ? GPUQ_OK
                   : error_set(err, GPUQ_ERR_BUSY,
                               "too many earlier reads for this user are stuck on a file system "
                               "that does not answer");
    }
    TRY(pipeline_start(&order, &e->pipeline, err));
    DL_APPEND(errands, e);
    return GPUQ_OK;
}

static gpuq_status run_errand(const struct errand_kind *kind, struct worker *worker,
                              const char *request, size_t size, void *reply, gpuq_error *err)
{
    struct errand_order order;
    memcpy(&order, request, sizeof order);
    if (request[sizeof order + worker_index(worker)])
        return GPUQ_OK;
    if (!find_errand(order.id))
        TRY(begin(kind, worker, unpack(&order, request, size), err));
    struct errand *e = find_errand(order.id);
    if (!e)
        return GPUQ_OK;
    gpuq_status status = kind->advance(worker, e, reply, err);
    if (status != GPUQ_OK)
        error_prefix(err, "%s: ", e->paths[0]);
    if (status != GPUQ_OK || ((struct errand_progress *)reply)->is_finished)
        drop(e);
    return status;
}

static gpuq_status poll_errand(struct errand *e, struct pipeline_news *news, gpuq_error *err)
{
    TRY(pipeline_poll(e->pipeline, e->is_delivering ? MOMENT_NS : 0, news, err));
    e->is_delivering = news->has_piece;
    return GPUQ_OK;
}

static void plan_inspect(const struct worker *worker, struct errand *e,
                         struct pipeline_order *order)
{
    (void)worker;
    order->file = e->paths[0];
    order->pieces = 1;
}

static gpuq_status advance_inspect(struct worker *worker, struct errand *e, void *reply,
                                   gpuq_error *err)
{
    (void)worker;
    struct pipeline_news news;
    TRY(poll_errand(e, &news, err));
    if (news.is_finished)
        *(struct inspect_reply *)reply = (struct inspect_reply){{1, true}, e->view};
    return GPUQ_OK;
}

static void plan_read(const struct worker *worker, struct errand *e, struct pipeline_order *order)
{
    const struct element_layout *layout = &e->order.view.layout;
    unsigned index = worker_index(worker), workers = e->order.workers;
    uint64_t end = array_first_block(layout->count, index + 1, workers) * ARRAY_BLOCK;
    e->first = array_first_block(layout->count, index, workers) * ARRAY_BLOCK;
    e->count = smaller(end, layout->count) - smaller(e->first, layout->count);
    size_t size = dtype_size(layout->dtype);
    e->piece_elements = layout->fortran_order ? FORTRAN_PIECE_ELEMENTS : PIECE_BYTES / size;
    order->file = e->paths[0];
    order->pieces = (e->count + e->piece_elements - 1) / e->piece_elements;
    order->piece_bytes = smaller(e->count, e->piece_elements) * size;
}

static gpuq_status advance_read(struct worker *worker, struct errand *e, void *reply,
                                gpuq_error *err)
{
    size_t size = dtype_size(e->order.view.layout.dtype);
    struct pipeline_news news;
    for (uint64_t stop_ns = clock_now_ns() + STEP_NS; clock_now_ns() < stop_ns;) {
        TRY(poll_errand(e, &news, err));
        if (!news.has_piece)
            break;
        size_t count = elements_in(&news.piece);
        TRY(worker_write(worker, e->order.buffer, e->done * size, news.piece.data, count * size,
                         err));
        e->done += count;
        pipeline_pass(e->pipeline);
    }
    *(struct errand_progress *)reply = (struct errand_progress){e->done, e->done == e->count};
    return GPUQ_OK;
}

static void plan_check(const struct worker *worker, struct errand *e, struct pipeline_order *order)
{
    (void)worker;
    order->pieces = e->order.path_count;
}

static gpuq_status advance_check(struct worker *worker, struct errand *e, void *reply,
                                 gpuq_error *err)
{
    (void)worker;
    struct check_reply *check = reply;
    struct pipeline_news news;
    TRY(poll_errand(e, &news, err));
    memcpy(check->findings, e->findings, news.done * sizeof *e->findings);
    check->progress =
        (struct errand_progress){news.done + news.is_stuck, news.is_finished || news.is_stuck};
    return GPUQ_OK;
}

static gpuq_status run_inspect(struct worker *worker, const void *request, size_t size, void *reply,
                               gpuq_error *err)
{
    static const struct errand_kind kind = {
        {"load", 1, {inspect_file}, release}, plan_inspect, advance_inspect};
    return run_errand(&kind, worker, request, size, reply, err);
}

static gpuq_status run_read(struct worker *worker, const void *request, size_t size, void *reply,
                            gpuq_error *err)
{
    static const struct errand_kind kind = {
        {"load", 2, {read_piece, NULL}, release}, plan_read, advance_read};
    return run_errand(&kind, worker, request, size, reply, err);
}

static gpuq_status run_check(struct worker *worker, const void *request, size_t size, void *reply,
                             gpuq_error *err)
{
    static const struct errand_kind kind = {
        {"check", 1, {check_file}, release}, plan_check, advance_check};
    return run_errand(&kind, worker, request, size, reply, err);
}

static gpuq_status run_drop(struct worker *worker, const void *request, size_t size, void *reply,
                            gpuq_error *err)
{
    (void)worker, (void)reply, (void)err;
    uint64_t id = 0;
    memcpy(&id, request, smaller(size, sizeof id));
    struct errand *e = find_errand(id);
    if (e)
        drop(e);
    return GPUQ_OK;
}

const struct worker_task store_inspect_task = {run_inspect, sizeof(struct inspect_reply)};
const struct worker_task store_read_task = {run_read, sizeof(struct errand_progress)};
const struct worker_task store_check_task = {run_check, sizeof(struct check_reply)};
const struct worker_task store_drop_task = {run_drop, 0};

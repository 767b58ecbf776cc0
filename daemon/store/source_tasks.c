/* The workers' side of `load`. Each step opens and checks the file afresh, so a worker keeps
 * nothing between steps, and a cancelled job leaves nothing behind. */
#include "daemon/store/source_tasks.h"

#include "proto/common/clock.h"
#include "proto/common/file_io.h"
#include "proto/formats/element_file.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    STEP_MS = 10,
    PIECE_BYTES = 1 << 21,
    FORTRAN_PIECE_ELEMENTS = 1 << 16 /* at worst, each is a read of its own */
};

struct task {
    struct source_order order;
    uint64_t done;
    const char *path;
    const char *data_dirs, *end;
};

static struct task unpack(const struct worker *worker, const char *request, size_t size)
{
    struct task task = {.end = request + size};
    memcpy(&task.order, request, sizeof task.order);
    const char *counts = request + sizeof task.order;
    memcpy(&task.done, counts + worker_index(worker) * sizeof task.done, sizeof task.done);
    task.path = counts + task.order.workers * sizeof task.done;
    task.data_dirs = task.path + strlen(task.path) + 1;
    return task;
}

/* ---- Opening only what is below a data directory ---- */

/* `real_path` has no links, and may be the directory itself. */
static bool is_in_data_dir(const struct task *task, const char *real_path)
{
    for (const char *dir = task->data_dirs; dir < task->end; dir += strlen(dir) + 1) {
        char real_dir[PATH_MAX];
        if (!realpath(dir, real_dir))
            continue;
        size_t length = strcmp(real_dir, "/") == 0 ? 0 : strlen(real_dir);
        if (strncmp(real_path, real_dir, length) == 0 &&
            (real_path[length] == '/' || real_path[length] == '\0'))
            return true;
    }
    return false;
}

static gpuq_status outside(gpuq_error *err)
{
    return error_set(err, GPUQ_ERR_FORBIDDEN,
                     "it is not below any of the daemon's data_dirs, once links are resolved");
}

/* Tells why only within the data directories: what exists elsewhere is not the client's business.
 * The last part of the path that exists decides, and a link that leads nowhere counts as outside.
 */
static gpuq_status explain_unopened(const struct task *task, int reason, gpuq_error *err)
{
    char part[PATH_MAX], real_path[PATH_MAX];
    (void)snprintf(part, sizeof part, "%s", task->path);
    struct stat found;
    for (char *slash; lstat(part, &found) != 0 && (slash = strrchr(part, '/'));)
        *slash = '\0';
    if (!realpath(part[0] ? part : "/", real_path) || !is_in_data_dir(task, real_path))
        return outside(err);
    return error_errno(err, GPUQ_ERR_IO, reason, "cannot open");
}

static gpuq_status read_stamp(int fd, struct source_stamp *stamp, gpuq_error *err)
{
    struct stat file;
    if (fstat(fd, &file) != 0)
        return error_errno(err, GPUQ_ERR_IO, errno, "cannot read");
    if (!S_ISREG(file.st_mode))
        return error_set(err, GPUQ_ERR_INVALID, "it is not a regular file");
    stamp->size = (uint64_t)file.st_size;
    stamp->modified_ns = (uint64_t)file.st_mtim.tv_sec * NS_PER_S + (uint64_t)file.st_mtim.tv_nsec;
    return GPUQ_OK;
}

/* The kernel says where the handle really is, and the file is then opened through the handle. So no
 * link can be swapped between the check and the read, and no device or pipe is ever opened. */
static gpuq_status open_handle(const struct task *task, int handle, int *fd,
                               struct source_stamp *stamp, gpuq_error *err)
{
    char link[32], real_path[PATH_MAX];
    (void)snprintf(link, sizeof link, "/proc/self/fd/%d", handle);
    ssize_t length = readlink(link, real_path, sizeof real_path - 1);
    if (length < 0)
        return error_errno(err, GPUQ_ERR_IO, errno, "cannot find where it is through /proc");
    real_path[length] = '\0';
    if (!is_in_data_dir(task, real_path))
        return outside(err);
    TRY(read_stamp(handle, stamp, err));
    *fd = open(link, O_RDONLY | O_CLOEXEC);
    if (*fd < 0)
        return error_errno(err, GPUQ_ERR_IO, errno, "cannot open");
    return GPUQ_OK;
}

static gpuq_status open_source(const struct task *task, int *fd, struct source_stamp *stamp,
                               gpuq_error *err)
{
    int handle = open(task->path, O_PATH | O_CLOEXEC);
    if (handle < 0)
        return explain_unopened(task, errno, err);
    gpuq_status status = open_handle(task, handle, fd, stamp, err);
    close(handle);
    return status;
}

static gpuq_status end_task(const struct task *task, int fd, gpuq_status status, gpuq_error *err)
{
    if (fd >= 0)
        close(fd);
    if (status != GPUQ_OK)
        error_prefix(err, "%s: ", task->path);
    return status;
}

/* ---- The tasks ---- */

static gpuq_status run_inspect(struct worker *worker, const void *request, size_t request_size,
                               void *reply, gpuq_error *err)
{
    struct task task = unpack(worker, request, request_size);
    struct source_view view = {0};
    int fd = -1;
    gpuq_status status = open_source(&task, &fd, &view.stamp, err);
    if (status == GPUQ_OK)
        status = element_file_describe(fd, view.stamp.size, task.order.view.layout.dtype,
                                       &view.layout, err);
    memcpy(reply, &view, sizeof view);
    return end_task(&task, fd, status, err);
}

static gpuq_status read_pieces(struct worker *worker, struct task *task, int fd, void *piece,
                               gpuq_error *err)
{
    const struct element_layout *layout = &task->order.view.layout;
    unsigned index = worker_index(worker), workers = task->order.workers;
    uint64_t first = array_first_block(layout->count, index, workers) * ARRAY_BLOCK;
    uint64_t end = array_first_block(layout->count, index + 1, workers) * ARRAY_BLOCK;
    end = smaller(end, layout->count);
    size_t size = dtype_size(layout->dtype);
    size_t most = layout->fortran_order ? FORTRAN_PIECE_ELEMENTS : PIECE_BYTES / size;

    uint64_t stop_ns = clock_now_ns() + STEP_MS * NS_PER_MS;
    while (first + task->done < end) {
        size_t count = smaller(end - first - task->done, most);
        TRY(element_file_read(fd, layout, first + task->done, count, piece, err));
        TRY(worker_write(worker, task->order.buffer, task->done * size, piece, count * size, err));
        task->done += count;
        if (clock_now_ns() >= stop_ns)
            break;
    }
    return GPUQ_OK;
}

static gpuq_status read_unchanged(struct worker *worker, struct task *task, int fd, gpuq_error *err)
{
    void *piece = malloc(PIECE_BYTES);
    if (!piece)
        return error_no_memory(err, "reading");
    gpuq_status status = read_pieces(worker, task, fd, piece, err);
    free(piece);
    struct source_stamp stamp;
    TRY(read_stamp(fd, &stamp, err));
    if (!source_stamps_match(stamp, task->order.view.stamp))
        return error_set(err, GPUQ_ERR_IO, "it changed while it was being read");
    return status;
}

static gpuq_status run_read(struct worker *worker, const void *request, size_t request_size,
                            void *reply, gpuq_error *err)
{
    struct task task = unpack(worker, request, request_size);
    struct source_stamp stamp;
    int fd = -1;
    gpuq_status status = open_source(&task, &fd, &stamp, err);
    if (status == GPUQ_OK)
        status = read_unchanged(worker, &task, fd, err);
    memcpy(reply, &task.done, sizeof task.done);
    return end_task(&task, fd, status, err);
}

const struct worker_task store_inspect_task = {run_inspect, sizeof(struct source_view)};
const struct worker_task store_read_task = {run_read, sizeof(uint64_t)};

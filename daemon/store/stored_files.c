#include "daemon/store/stored_files.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct file_batch {
    struct directory directory;
    int fd;
    size_t count;
    struct stored_file files[];
};

static gpuq_status check_proper_name(struct stored_file *file, gpuq_error *err)
{
    struct array_header *header = &file->header;
    char *proper = directory_file_name(header->owner, header->name);
    if (!proper)
        return error_no_memory(err, "a file's name");
    bool is_proper = strcmp(proper, file->name.text) == 0;
    free(proper);
    if (is_proper)
        return GPUQ_OK;
    error_describe(err, GPUQ_ERR_INVALID, 0, "it holds another array, '%s.%s'", header->owner,
                   header->name);
    array_header_free(header);
    return GPUQ_ERR_INVALID;
}

static gpuq_status examine(struct file_batch *e, struct stored_file *file, gpuq_error *err)
{
    if (e->fd < 0)
        TRY(directory_open(&e->directory, false, &e->fd, err));
    struct stat found;
    if (fstatat(e->fd, file->name.text, &found, 0) != 0)
        return error_errno(err, GPUQ_ERR_IO, errno, "cannot open");
    if (!S_ISREG(found.st_mode))
        return error_set(err, GPUQ_ERR_IO, "it is not a regular file");
    file->is_unchanged = file->stamp.size && file_stamps_match(file->stamp, file_stamp_of(&found));
    file->stamp = file_stamp_of(&found);
    if (file->is_unchanged)
        return GPUQ_OK;

    int fd = openat(e->fd, file->name.text, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0) {
        file->has_answered = errno != EWOULDBLOCK;
        return error_errno(err, GPUQ_ERR_IO, errno, "cannot open");
    }
    gpuq_status status = array_file_read_header(fd, &file->header, err);
    close(fd);
    TRY(status);
    return check_proper_name(file, err);
}

static void release(void *state)
{
    struct file_batch *e = state;
    for (size_t i = 0; i < e->count; i++)
        array_header_free(&e->files[i].header);
    if (e->fd >= 0)
        close(e->fd);
    free(e);
}

static gpuq_status examine_piece(const struct file_piece *piece, gpuq_error *err)
{
    (void)err;
    struct file_batch *e = piece->state;
    struct stored_file *file = &e->files[piece->index];
    file->has_answered = piece_claim_file(piece, file->name.text);
    if (file->has_answered)
        file->fault.status = examine(e, file, &file->fault);
    return GPUQ_OK;
}

/* Goes as far as the first file that is stuck, and counts that in *passed. */
static gpuq_status examine_run(const struct store *store, struct job *job,
                               struct pipeline_order order, struct stored_file *files,
                               struct polling *polling, size_t *passed, gpuq_error *err)
{
    size_t size = order.pieces * sizeof *files;
    struct file_batch *e = order.state = malloc(sizeof *e + size);
    if (e) {
        *e = (struct file_batch){.directory = store->directory, .fd = -1, .count = order.pieces};
        memcpy(e->files, files, size);
    }
    struct pipeline *pipeline;
    TRY(pipeline_start(&order, &pipeline, err));
    struct pipeline_news news = {0};
    gpuq_status status = pipeline_follow(job, pipeline, polling, &news, err);
    for (size_t i = 0; e && i < news.done; i++) {
        files[i] = e->files[i];
        e->files[i].header = (struct array_header){0};
    }
    *passed += news.done + 1;
    pipeline_end(pipeline);
    return status;
}

gpuq_status stored_files_examine(const struct store *store, struct job *job,
                                 struct stored_file *files, size_t count, struct polling *polling,
                                 gpuq_error *err)
{
    static const struct pipeline_kind kind = {"examine", 1, {examine_piece}, release};
    for (size_t passed = 0; passed < count && polling->budget_ns > 0;) {
        const struct pipeline_order order = {
            .kind = &kind, .user = job_caller(job)->user, .pieces = count - passed};
        enum pipeline_room room = pipeline_room(&order);
        if (room == ROOM_STUCK)
            break;
        TRY(room == ROOM_FREE
                ? examine_run(store, job, order, files + passed, polling, &passed, err)
                : polling_sleep(job, polling, err));
    }
    return GPUQ_OK;
}

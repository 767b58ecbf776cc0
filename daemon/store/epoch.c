#include "daemon/store/epoch.h"

#include "daemon/store/pipeline.h"
#include "proto/common/file_io.h"
#include "proto/common/log.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    EPOCH_SHIFT = 30,
    EPOCH_CHARS = 24
};

static const char epoch_file[] = "epoch";

struct epoch {
    struct directory directory;
    uint64_t temporary_number;
    _Atomic uint64_t value;
};

/* 0 if it cannot be read: the clock then serves. */
static uint64_t read_last(const struct directory *directory)
{
    char text[EPOCH_CHARS] = "";
    int folder;
    if (directory_open(directory, false, &folder, NULL) != GPUQ_OK)
        return 0;
    int fd = openat(folder, epoch_file, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    close(folder);
    if (fd >= 0) {
        size_t got;
        (void)file_read_some(fd, 0, text, sizeof text - 1, &got, NULL);
        close(fd);
    }
    return strtoull(text, NULL, 10);
}

static gpuq_status write_epoch(struct epoch *epoch, struct temporary *temporary, gpuq_error *err)
{
    char text[EPOCH_CHARS];
    int length = snprintf(text, sizeof text, "%" PRIu64 "\n", (uint64_t)epoch->value);
    TRY(temporary_create(&epoch->directory, epoch->temporary_number, temporary, err));
    TRY(file_write(temporary->fd, 0, text, (size_t)length, err));
    TRY(temporary_rename(temporary, epoch_file, err));
    return directory_flush(temporary->directory, err);
}

static gpuq_status advance(const struct file_piece *piece, gpuq_error *err)
{
    struct epoch *epoch = piece->state;
    uint64_t last = read_last(&epoch->directory);
    if (last >= epoch->value && last < UINT64_MAX >> (EPOCH_SHIFT + 1))
        epoch->value = last + 1;
    struct temporary temporary;
    if (write_epoch(epoch, &temporary, err) != GPUQ_OK)
        log_warning("writing to %s: %s", epoch->directory.path, err->message);
    temporary_end(&temporary);
    return GPUQ_OK;
}

static gpuq_status advance_on_disk(struct store *store, struct job *job, uint64_t *value,
                                   gpuq_error *err)
{
    static const struct pipeline_kind kind = {"epoch", 1, {advance}, free};
    struct epoch *epoch = malloc(sizeof *epoch);
    if (!epoch)
        return error_no_memory(err, "the store");
    *epoch = (struct epoch){store->directory, store->temporaries++, *value};
    const struct pipeline_order order = {.kind = &kind, .user = "", .state = epoch, .pieces = 1};
    struct pipeline *pipeline;
    TRY(pipeline_start(&order, &pipeline, err));
    struct pipeline_news news;
    struct polling polling = ENDLESS_POLLING;
    gpuq_status status = pipeline_follow(job, pipeline, &polling, &news, err);
    *value = epoch->value;
    pipeline_end(pipeline);
    return status;
}

gpuq_status epoch_begin(struct store *store, struct job *job, gpuq_error *err)
{
    uint64_t value = (store->version >> EPOCH_SHIFT) + 1;
    time_t now = time(NULL);
    if (now > 0 && (uint64_t)now > value)
        value = (uint64_t)now;
    if (store->options.directory)
        TRY(advance_on_disk(store, job, &value, err));
    store->version = value << EPOCH_SHIFT;
    return GPUQ_OK;
}

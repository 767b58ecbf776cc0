#include "daemon/store/disk_gauge.h"

#include "daemon/store/pipeline.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

struct disk_gauge {
    struct pipeline *pipeline;
    int parent;
    _Atomic uint64_t free_bytes, total_bytes;
    char path[];
};

static struct disk_space space_in(const struct statvfs *disk)
{
    return (struct disk_space){.free_bytes = (uint64_t)disk->f_bavail * disk->f_frsize,
                               .total_bytes = (uint64_t)disk->f_blocks * disk->f_frsize};
}

struct disk_space disk_space_of(const char *path)
{
    struct statvfs disk;
    return statvfs(path, &disk) == 0 ? space_in(&disk) : (struct disk_space){0};
}

static gpuq_status measure(const struct file_piece *piece, gpuq_error *err)
{
    (void)err;
    struct disk_gauge *gauge = piece->state;
    struct disk_space space = disk_space_of(gauge->path);
    struct statvfs disk;
    if (space.total_bytes == 0 && fstatvfs(gauge->parent, &disk) == 0)
        space = space_in(&disk);
    gauge->free_bytes = space.free_bytes;
    gauge->total_bytes = space.total_bytes;
    (void)piece_sleep(piece, NS_PER_S / 2);
    return GPUQ_OK;
}

static void release(void *state)
{
    close(((struct disk_gauge *)state)->parent);
    free(state);
}

gpuq_status disk_gauge_start(const char *path, int parent, struct disk_gauge **out, gpuq_error *err)
{
    static const struct pipeline_kind kind = {"gauge", 1, {measure}, release};
    size_t size = strlen(path) + 1;
    struct disk_gauge *gauge = calloc(1, sizeof *gauge + size);
    if (!gauge) {
        close(parent);
        return error_no_memory(err, "the store");
    }
    gauge->parent = parent;
    memcpy(gauge->path, path, size);
    const struct pipeline_order order = {
        .kind = &kind, .user = "", .state = gauge, .pieces = UINT64_MAX};
    TRY(pipeline_start(&order, &gauge->pipeline, err));
    *out = gauge;
    return GPUQ_OK;
}

struct disk_space disk_gauge_read(const struct disk_gauge *gauge)
{
    return gauge ? (struct disk_space){gauge->free_bytes, gauge->total_bytes}
                 : (struct disk_space){0};
}

void disk_gauge_stop(struct disk_gauge *gauge)
{
    if (gauge)
        pipeline_end(gauge->pipeline);
}

#include "daemon/store/disk_gauge.h"

#include "daemon/store/pipeline.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <unistd.h>

struct disk_gauge {
    struct pipeline *pipeline;
    int fd;
    _Atomic uint64_t free_bytes, total_bytes;
};

struct disk_space disk_space_of(int fd)
{
    struct statvfs disk;
    if (fstatvfs(fd, &disk) != 0)
        return (struct disk_space){0};
    return (struct disk_space){.free_bytes = (uint64_t)disk.f_bavail * disk.f_frsize,
                               .total_bytes = (uint64_t)disk.f_blocks * disk.f_frsize};
}

static gpuq_status measure(const struct file_piece *piece, gpuq_error *err)
{
    (void)err;
    struct disk_gauge *gauge = piece->state;
    struct disk_space space = disk_space_of(gauge->fd);
    gauge->free_bytes = space.free_bytes;
    gauge->total_bytes = space.total_bytes;
    (void)piece_sleep(piece, NS_PER_S / 2);
    return GPUQ_OK;
}

static void release(void *state)
{
    close(((struct disk_gauge *)state)->fd);
    free(state);
}

gpuq_status disk_gauge_start(int directory, struct disk_gauge **out, gpuq_error *err)
{
    static const struct pipeline_kind kind = {"gauge", 1, {measure}, release};
    struct disk_gauge *gauge = calloc(1, sizeof *gauge);
    if (!gauge)
        return error_no_memory(err, "the store");
    gauge->fd = fcntl(directory, F_DUPFD_CLOEXEC, 0);
    if (gauge->fd < 0) {
        free(gauge);
        return error_errno(err, GPUQ_ERR_IO, errno, "cannot watch the state directory");
    }
    TRY(pipeline_start(&(struct pipeline_order){&kind, "", gauge, UINT64_MAX, 0}, &gauge->pipeline,
                       err));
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

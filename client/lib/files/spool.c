#include "client/lib/files/spool.h"

#include "proto/common/file_io.h"
#include "proto/common/path.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    PIECE_BYTES = 1 << 14
};

gpuq_status spool_create(int *spool, gpuq_error *err)
{
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/gpuq-XXXXXX", temporary_directory());
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0)
        return error_errno(err, GPUQ_ERR_IO, errno, "cannot make a temporary file in %s ($TMPDIR)",
                           temporary_directory());
    (void)unlink(path); /* at worst it stays behind */
    *spool = fd;
    return GPUQ_OK;
}

gpuq_status spool_write(int spool, uint64_t offset, const void *data, size_t size, gpuq_error *err)
{
    gpuq_status status = file_write(spool, offset, data, size, err);
    if (status != GPUQ_OK)
        error_prefix(err, "a temporary file in %s ($TMPDIR): ", temporary_directory());
    return status;
}

static gpuq_status keep_if_ok(gpuq_status status, int fd, int *spool)
{
    if (status == GPUQ_OK)
        *spool = fd;
    else
        close(fd);
    return status;
}

static gpuq_status copy_rest(int from, int to, gpuq_error *err)
{
    char piece[PIECE_BYTES];
    for (size_t size = sizeof piece; size == sizeof piece;) {
        TRY(file_read_some(from, FILE_HERE, piece, sizeof piece, &size, err));
        TRY(spool_write(to, FILE_HERE, piece, size, err));
    }
    return GPUQ_OK;
}

gpuq_status spool_pipe(int pipe, const void *prefix, size_t prefix_size, int *spool,
                       gpuq_error *err)
{
    int fd;
    TRY(spool_create(&fd, err));
    gpuq_status status = spool_write(fd, FILE_HERE, prefix, prefix_size, err);
    if (status == GPUQ_OK)
        status = copy_rest(pipe, fd, err);
    return keep_if_ok(status, fd, spool);
}

static gpuq_status convert_all(iconv_t converter, int from, int to, gpuq_error *err)
{
    char piece[PIECE_BYTES], converted[2 * PIECE_BYTES];
    for (uint64_t offset = 0;;) {
        size_t size;
        TRY(file_read_some(from, offset, piece, sizeof piece, &size, err));
        if (size == 0)
            return GPUQ_OK;
        char *in = piece, *out = converted;
        size_t left = size, room = sizeof converted;
        /* It stops before a character that is cut or wrong; the next round tells which. */
        (void)iconv(converter, &in, &left, &out, &room);
        if (left == size)
            return error_set(err, GPUQ_ERR_INVALID, "it starts as UTF-16 text, and then is not");
        TRY(spool_write(to, FILE_HERE, converted, sizeof converted - room, err));
        offset += size - left;
    }
}

gpuq_status spool_utf16(int fd, int *spool, gpuq_error *err)
{
    int to;
    TRY(spool_create(&to, err));
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return keep_if_ok(error_errno(err, GPUQ_ERR_UNSUPPORTED, errno, "cannot read UTF-16"), to,
                          spool);
    gpuq_status status = convert_all(converter, fd, to, err);
    iconv_close(converter);
    return keep_if_ok(status, to, spool);
}

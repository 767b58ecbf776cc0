#include "proto/common/small_file.h"

#include "proto/common/file_io.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_BYTES = 16 << 20,
    READ_BYTES = 4096
};

static gpuq_status read_to_end(int fd, const char *path, struct text *out, gpuq_error *err)
{
    for (;;) {
        char piece[READ_BYTES];
        ssize_t size = read(fd, piece, sizeof piece);
        if (size < 0 && errno == EINTR)
            continue;
        if (size < 0)
            return error_errno(err, GPUQ_ERR_IO, errno, "cannot read %s", path);
        text_append(out, piece, (size_t)size);
        if (size == 0 || out->failed)
            return text_check(out, path, err);
        if (out->size > MAX_BYTES)
            return error_set(err, GPUQ_ERR_LIMIT, "%s is longer than %d bytes", path, MAX_BYTES);
    }
}

gpuq_status small_file_read(const char *path, struct text *out, gpuq_error *err)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        gpuq_status status = errno == ENOENT ? GPUQ_ERR_NOT_FOUND : GPUQ_ERR_IO;
        return error_errno(err, status, errno, "cannot read %s", path);
    }
    gpuq_status status = read_to_end(fd, path, out, err);
    (void)close(fd);
    return status;
}

static bool fill(int fd, const char *path, const struct text *content, mode_t mode)
{
    if (file_write(fd, 0, content->data, content->size, NULL) != GPUQ_OK)
        return false;
    struct stat old;
    if (geteuid() == 0 && stat(path, &old) == 0 && fchown(fd, old.st_uid, old.st_gid) != 0)
        return false;
    return fchmod(fd, mode) == 0 && fsync(fd) == 0;
}

gpuq_status small_file_replace(const char *path, const struct text *content, mode_t mode,
                               gpuq_error *err)
{
    TRY(text_check(content, path, err));
    char *draft;
    if (asprintf(&draft, "%s.XXXXXX", path) < 0)
        return error_no_memory(err, path);

    gpuq_status status = GPUQ_OK;
    int fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0 || !fill(fd, path, content, mode) || rename(draft, path) != 0)
        status = error_errno(err, GPUQ_ERR_IO, errno, "cannot write %s", path);
    if (fd >= 0) {
        if (status != GPUQ_OK)
            (void)unlink(draft);
        (void)close(fd); /* fsync has reported any failure to write */
    }
    free(draft);
    return status;
}

gpuq_status small_file_make_directory(const char *path, gpuq_error *err)
{
    char *prefix = strdup(path);
    if (!prefix)
        return error_no_memory(err, path);
    gpuq_status status = GPUQ_OK;
    for (size_t end = 1, length = strlen(path); end <= length && status == GPUQ_OK; end++) {
        if (end < length && path[end] != '/')
            continue;
        prefix[end] = '\0';
        if (access(prefix, F_OK) != 0 && mkdir(prefix, S_IRWXU) != 0 && errno != EEXIST)
            status = error_errno(err, GPUQ_ERR_IO, errno, "cannot make the directory %s", prefix);
        prefix[end] = path[end];
    }
    free(prefix);
    return status;
}

#include "daemon/jit/files.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

gpuq_status file_read_all(const char *path, struct text *out, gpuq_error *err)
{
    FILE *file = fopen(path, "rbe");
    if (!file)
        return error_errno(err, GPUQ_ERR_IO, errno, "cannot open %s", path);
    char block[1 << 14];
    for (size_t size; (size = fread(block, 1, sizeof block, file)) > 0;)
        text_append(out, block, size);
    bool failed = ferror(file);
    if (fclose(file) != 0 || failed)
        return error_errno(err, GPUQ_ERR_IO, errno, "cannot read %s", path);
    return text_check(out, path, err);
}

static bool write_all(int descriptor, const char *data, size_t size)
{
    while (size) {
        ssize_t written = write(descriptor, data, size);
        if (written < 0 && errno != EINTR)
            return false;
        if (written > 0) {
            data += written;
            size -= (size_t)written;
        }
    }
    return true;
}

gpuq_status file_replace(const char *path, const void *data, size_t size, gpuq_error *err)
{
    char draft[PATH_MAX];
    if (snprintf(draft, sizeof draft, "%s.XXXXXX", path) >= (int)sizeof draft)
        return error_errno(err, GPUQ_ERR_IO, ENAMETOOLONG, "cannot write %s", path);
    int descriptor = mkostemp(draft, O_CLOEXEC);
    if (descriptor < 0)
        return error_errno(err, GPUQ_ERR_IO, errno, "cannot write %s", path);
    bool written = write_all(descriptor, data, size);
    if (close(descriptor) == 0 && written && rename(draft, path) == 0)
        return GPUQ_OK;
    int failure = errno;
    (void)unlink(draft);
    return error_errno(err, GPUQ_ERR_IO, failure, "cannot write %s", path);
}

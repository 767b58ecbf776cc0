#include "daemon/jit/files.h"

#include "proto/common/file_io.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

gpuq_status file_replace(const char *path, const void *data, size_t size, gpuq_error *err)
{
    char draft[PATH_MAX];
    if (snprintf(draft, sizeof draft, "%s.XXXXXX", path) >= (int)sizeof draft)
        return error_errno(err, GPUQ_ERR_IO, ENAMETOOLONG, "cannot write %s", path);
    int descriptor = mkostemp(draft, O_CLOEXEC);
    if (descriptor < 0)
        return error_errno(err, GPUQ_ERR_IO, errno, "cannot write %s", path);
    bool written = file_write(descriptor, FILE_HERE, data, size, NULL) == GPUQ_OK;
    if (close(descriptor) == 0 && written && rename(draft, path) == 0)
        return GPUQ_OK;
    int failure = errno;
    (void)unlink(draft);
    return error_errno(err, GPUQ_ERR_IO, failure, "cannot write %s", path);
}

#include "proto/common/file_io.h"

#include <errno.h>
#include <unistd.h>

gpuq_status file_read_some(int fd, uint64_t offset, void *data, size_t size, size_t *got,
                           gpuq_error *err)
{
    for (*got = 0; *got < size;) {
        char *to = (char *)data + *got;
        ssize_t count = offset == FILE_HERE ? read(fd, to, size - *got)
                                            : pread(fd, to, size - *got, (off_t)(offset + *got));
        if (count == 0)
            break;
        if (count > 0)
            *got += (size_t)count;
        else if (errno != EINTR)
            return error_errno(err, GPUQ_ERR_IO, errno, "cannot read");
    }
    return GPUQ_OK;
}

gpuq_status file_read(int fd, uint64_t offset, void *data, size_t size, gpuq_error *err)
{
    size_t got;
    TRY(file_read_some(fd, offset, data, size, &got, err));
    if (got < size)
        return error_set(err, GPUQ_ERR_INVALID, "the file is cut short");
    return GPUQ_OK;
}

gpuq_status file_write(int fd, uint64_t offset, const void *data, size_t size, gpuq_error *err)
{
    for (size_t done = 0; done < size;) {
        const char *from = (const char *)data + done;
        ssize_t count = offset == FILE_HERE ? write(fd, from, size - done)
                                            : pwrite(fd, from, size - done, (off_t)(offset + done));
        if (count >= 0)
            done += (size_t)count;
        else if (errno != EINTR)
            return error_errno(err, GPUQ_ERR_IO, errno, "cannot write");
    }
    return GPUQ_OK;
}

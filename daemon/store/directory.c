#include "daemon/store/directory.h"

#include "daemon/store/offload.h"
#include "proto/common/text.h"
#include "proto/common/utf8.h"
#include "proto/formats/dtype.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum {
    MAX_STEM_BYTES = 200,
    CUT_STEM_BYTES = 160,
    STEM_HASH_BYTES = 16
};

gpuq_status directory_flush(int directory, gpuq_error *err)
{
    if (fsync(directory) != 0)
        return error_errno(err, GPUQ_ERR_IO, errno, "cannot flush the directory");
    return GPUQ_OK;
}

static gpuq_status flush_parent(int directory, gpuq_error *err)
{
    int parent = openat(directory, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (parent < 0)
        return error_errno(err, GPUQ_ERR_IO, errno, "cannot open the state directory");
    gpuq_status status = directory_flush(parent, err);
    close(parent);
    return status;
}

gpuq_status directory_open(const char *path, int *directory, gpuq_error *err)
{
    bool is_new = mkdir(path, 0700) == 0;
    int fd = is_new || errno == EEXIST ? open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    if (fd < 0)
        return error_errno(err, GPUQ_ERR_IO, errno, "cannot keep arrays in %s", path);
    gpuq_status status = is_new ? flush_parent(fd, err) : GPUQ_OK;
    if (status == GPUQ_OK)
        *directory = fd;
    else
        close(fd);
    return status;
}

struct room {
    int directory;
    uint64_t bytes;
};

static gpuq_status check_room(void *argument, gpuq_error *err)
{
    const struct room *wanted = argument;
    struct statvfs disk;
    if (fstatvfs(wanted->directory, &disk) != 0 || disk.f_blocks == 0)
        return GPUQ_OK; /* some file systems cannot tell; the writes will */
    uint64_t available = (uint64_t)disk.f_bavail * disk.f_frsize;
    if (wanted->bytes > available)
        return error_set(err, GPUQ_ERR_IO,
                         "storing the array takes %s, and the daemon's disk has %s free: make "
                         "room, or keep it in memory alone (--no-persist)",
                         size_text(wanted->bytes).text, size_text(available).text);
    return GPUQ_OK;
}

gpuq_status directory_check_room(struct job *job, int directory, uint64_t bytes, gpuq_error *err)
{
    return offload(job, check_room, &(struct room){directory, bytes}, err);
}

gpuq_status directory_remove(int directory, const char *file, gpuq_error *err)
{
    if (unlinkat(directory, file, 0) != 0 && errno != ENOENT)
        return error_errno(err, GPUQ_ERR_IO, errno, "cannot remove %s", file);
    return GPUQ_OK;
}

/* ---- Names ---- */

static void add_escaped(struct text *stem, const char *name)
{
    static const char plain[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_-";
    for (; *name; name++)
        text_printf(stem, strchr(plain, *name) ? "%c" : "%%%02X", (unsigned char)*name);
}

char *directory_file_name(const char *owner, const char *name)
{
    struct text file = {0};
    add_escaped(&file, owner);
    text_add(&file, ".");
    add_escaped(&file, name);
    if (!file.failed && file.size > MAX_STEM_BYTES) {
        unsigned char hash[SHA256_DIGEST_LENGTH] = {0};
        file.failed = !SHA256((const unsigned char *)file.data, file.size, hash);
        file.size = CUT_STEM_BYTES;
        text_add(&file, "~");
        for (size_t i = 0; i < STEM_HASH_BYTES; i++)
            text_printf(&file, "%02x", hash[i]);
    }
    text_add(&file, SUFFIX_ARRAY);
    char *whole = file.failed ? NULL : strdup(file.data);
    text_free(&file);
    return whole;
}

struct file_name directory_damaged_name(const char *file)
{
    struct file_name name;
    (void)snprintf(name.text, sizeof name.text, "%.*s" SUFFIX_DAMAGED,
                   (int)(strrchr(file, '.') - file), file);
    return name;
}

/* Anyone may have dropped the file there, so what is not plain text becomes a question mark. */
static void unescape(const char *from, const char *end, char *to)
{
    size_t length = 0;
    while (from < end) {
        bool is_escape = *from == '%' && strspn(from + 1, "0123456789ABCDEF") >= 2;
        to[length++] = *from;
        if (is_escape)
            to[length - 1] = (char)strtol((char[]){from[1], from[2], '\0'}, NULL, 16);
        from += is_escape ? 3 : 1;
    }
    to[length] = '\0';
    for (size_t i = 0; i < length; i++)
        if ((unsigned char)to[i] < ' ')
            to[i] = '?';
    utf8_mend(to);
}

struct file_label directory_label(const char *file)
{
    const char *dot = strchr(file, '.'), *suffix = strrchr(file, '.');
    struct file_label label = {"unknown", ""};
    if (dot < suffix)
        unescape(file, dot, label.owner);
    unescape(dot < suffix ? dot + 1 : file, suffix, label.name);
    return label;
}

bool directory_has_suffix(const char *file, const char *suffix)
{
    const char *dot = strrchr(file, '.');
    return dot && dot != file && strcmp(dot, suffix) == 0;
}

/* ---- Temporary files ---- */

static gpuq_status open_temporary(void *argument, gpuq_error *err)
{
    struct temporary *temporary = argument;
    temporary->fd = openat(temporary->directory, temporary->name,
                           O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (temporary->fd < 0)
        return error_errno(err, GPUQ_ERR_IO, errno, "cannot make a file");
    return GPUQ_OK;
}

gpuq_status temporary_create(struct job *job, int directory, uint64_t number, struct temporary *out,
                             gpuq_error *err)
{
    *out = (struct temporary){.directory = directory, .fd = -1};
    (void)snprintf(out->name, sizeof out->name, "%" PRIu64 SUFFIX_TEMPORARY, number);
    return offload(job, open_temporary, out, err);
}

gpuq_status temporary_rename(struct temporary *temporary, const char *file, gpuq_error *err)
{
    if (fsync(temporary->fd) != 0)
        return error_errno(err, GPUQ_ERR_IO, errno, "cannot flush the file");
    if (renameat(temporary->directory, temporary->name, temporary->directory, file) != 0)
        return error_errno(err, GPUQ_ERR_IO, errno, "cannot rename the file to %s", file);
    close(temporary->fd); /* fsync has reported all that this could */
    temporary->fd = -1;
    return GPUQ_OK;
}

static void discard_temporary(void *argument)
{
    struct temporary *temporary = argument;
    /* If this fails, the next start removes the file. */
    (void)unlinkat(temporary->directory, temporary->name, 0);
    close(temporary->fd);
    temporary->fd = -1;
}

void temporary_end(struct job *job, struct temporary *temporary)
{
    if (temporary->fd >= 0)
        job_offload(job, discard_temporary, temporary);
}

#include "daemon/store/directory.h"

#include "daemon/store/disk_gauge.h"
#include "daemon/store/pipeline.h"
#include "proto/common/text.h"
#include "proto/common/utf8.h"
#include "proto/formats/dtype.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <openssl/sha.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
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

static gpuq_status open_parent(const char *path, int *fd, struct stat *found, gpuq_error *err)
{
    char copy[PATH_MAX];
    (void)snprintf(copy, sizeof copy, "%s", path);
    const char *parent = dirname(copy);
    *fd = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (*fd >= 0 && fstat(*fd, found) == 0)
        return GPUQ_OK;
    int reason = errno;
    if (*fd >= 0)
        close(*fd);
    return error_errno(err, GPUQ_ERR_IO, reason, "cannot open the state directory %s", parent);
}

gpuq_status directory_locate(const char *path, struct directory *out, int *parent, gpuq_error *err)
{
    if (strlen(path) >= sizeof out->path)
        return error_errno(err, GPUQ_ERR_IO, ENAMETOOLONG, "cannot keep arrays in %s", path);
    struct stat found;
    TRY(open_parent(path, parent, &found, err));
    *out = (struct directory){.parent_device = found.st_dev, .parent_inode = found.st_ino};
    memcpy(out->path, path, strlen(path));
    return GPUQ_OK;
}

static gpuq_status open_in_parent(const char *path, int parent, bool makes, int *fd,
                                  gpuq_error *err)
{
    *fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (*fd < 0 && errno == ENOENT && makes && (mkdir(path, 0700) == 0 || errno == EEXIST)) {
        TRY(directory_flush(parent, err));
        *fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    }
    if (*fd >= 0)
        return GPUQ_OK;
    gpuq_status status = errno == ENOENT && !makes ? GPUQ_ERR_NOT_FOUND : GPUQ_ERR_IO;
    return error_errno(err, status, errno, "cannot keep arrays in %s", path);
}

gpuq_status directory_open(const struct directory *directory, bool makes, int *fd, gpuq_error *err)
{
    int parent;
    struct stat found;
    *fd = -1;
    TRY(open_parent(directory->path, &parent, &found, err));
    /* The lock stayed with the old one, so another daemon may be using this. */
    gpuq_status status =
        found.st_dev == directory->parent_device && found.st_ino == directory->parent_inode
            ? open_in_parent(directory->path, parent, makes, fd, err)
            : error_set(err, GPUQ_ERR_IO,
                        "the state directory was replaced while the daemon ran: restart it");
    close(parent);
    return status;
}

gpuq_status directory_check_in_place(const struct directory *directory, int fd, gpuq_error *err)
{
    struct stat opened, named;
    if (fstat(fd, &opened) != 0 || stat(directory->path, &named) != 0 ||
        opened.st_dev != named.st_dev || opened.st_ino != named.st_ino)
        return error_set(err, GPUQ_ERR_IO, "%s was replaced or deleted meanwhile: try again",
                         directory->path);
    return GPUQ_OK;
}

struct room {
    struct directory directory;
    uint64_t bytes;
};

static gpuq_status check_room(const struct file_piece *piece, gpuq_error *err)
{
    const struct room *wanted = piece->state;
    const char *path = wanted->directory.path;
    int fd;
    TRY(directory_open(&wanted->directory, true, &fd, err));
    close(fd);
    if (access(path, W_OK) != 0)
        return error_errno(err, GPUQ_ERR_IO, errno, "cannot keep arrays in %s", path);
    struct disk_space disk = disk_space_of(path);
    /* Some file systems cannot tell; the writes will. */
    if (disk.total_bytes > 0 && wanted->bytes > disk.free_bytes)
        return error_set(err, GPUQ_ERR_IO,
                         "storing the array takes %s, and the daemon's disk has %s free: make "
                         "room, or keep it in memory alone (--no-persist)",
                         size_text(wanted->bytes).text, size_text(disk.free_bytes).text);
    return GPUQ_OK;
}

gpuq_status directory_check_room(struct job *job, const struct directory *directory, uint64_t bytes,
                                 gpuq_error *err)
{
    static const struct pipeline_kind kind = {"room", 1, {check_room}, free};
    struct room *room = malloc(sizeof *room);
    if (room)
        *room = (struct room){*directory, bytes};
    const struct pipeline_order order = {
        .kind = &kind, .user = job_caller(job)->user, .state = room, .pieces = 1};
    struct pipeline *pipeline;
    TRY(pipeline_open(job, &order, &pipeline, err));
    struct pipeline_news news;
    gpuq_status status = pipeline_await(job, pipeline, &news, err);
    pipeline_end(pipeline);
    return status;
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

gpuq_status temporary_create(const struct directory *directory, uint64_t number,
                             struct temporary *out, gpuq_error *err)
{
    *out = NO_TEMPORARY;
    (void)snprintf(out->name, sizeof out->name, "%" PRIu64 SUFFIX_TEMPORARY, number);
    TRY(directory_open(directory, true, &out->directory, err));
    /* A backup that was copied in may have brought one of this name. */
    TRY(directory_remove(out->directory, out->name, err));
    out->fd = openat(out->directory, out->name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (out->fd < 0)
        return error_errno(err, GPUQ_ERR_IO, errno, "cannot make a file");
    return GPUQ_OK;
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

void temporary_end(struct temporary *temporary)
{
    if (temporary->fd >= 0) {
        /* If this fails, the next start removes the file. */
        (void)unlinkat(temporary->directory, temporary->name, 0);
        close(temporary->fd);
    }
    if (temporary->directory >= 0)
        close(temporary->directory);
    *temporary = NO_TEMPORARY;
}

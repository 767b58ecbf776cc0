#include "client/lib/files/output.h"

#include "client/lib/files/file.h"
#include "proto/common/clock.h"
#include "proto/common/file_io.h"
#include "proto/common/path.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    DRAIN_BYTES = 1 << 16
};

static gpuq_status choose_format(const char *path, gpuq_format *format, gpuq_error *err)
{
    static const struct {
        const char *suffix;
        gpuq_format format;
    } known[] = {{".npy", GPUQ_FORMAT_NPY},
                 {".csv", GPUQ_FORMAT_CSV},
                 {".tsv", GPUQ_FORMAT_TSV},
                 {".raw", GPUQ_FORMAT_RAW},
                 {".bin", GPUQ_FORMAT_RAW}};
    if (!path || (unsigned)*format > GPUQ_FORMAT_RAW)
        return error_set(err, GPUQ_ERR_INVALID, "writing a file takes a path and a known format");
    for (size_t i = 0; !*format && i < COUNT_OF(known); i++)
        if (path_ends_in(path, known[i].suffix))
            *format = known[i].format;
    if (!*format)
        return error_set(err, GPUQ_ERR_INVALID,
                         "cannot tell how to write %s: end its name in .npy, .csv, .tsv or .raw",
                         path);
    return GPUQ_OK;
}

static bool is_stream(const char *path)
{
    struct stat old;
    return strcmp(path, "-") == 0 ||
           (stat(path, &old) == 0 && !S_ISREG(old.st_mode) && !S_ISDIR(old.st_mode));
}

/* Beside the file that a link leads to, and with that file's mode. Sets errno on failure. */
static bool open_draft(struct output *out, const char *path)
{
    struct stat old;
    bool exists = stat(path, &old) == 0;
    if (exists && S_ISDIR(old.st_mode)) {
        errno = EISDIR;
        return false;
    }
    out->target = exists ? realpath(path, NULL) : strdup(path);
    if (!out->target || (exists && access(path, W_OK) != 0))
        return false;
    const char *slash = strrchr(out->target, '/');
    char *draft;
    if (asprintf(&draft, "%.*s.gpuq-%d-%" PRIx64, slash ? (int)(slash + 1 - out->target) : 0,
                 out->target, (int)gettid(), clock_now_ns()) < 0)
        return false;
    out->draft = draft;
    out->fd = open(draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, exists ? 0600 : 0666);
    if (out->fd >= 0 && exists)
        (void)fchmod(out->fd, old.st_mode & 0777); /* some file systems have no modes */
    return out->fd >= 0;
}

gpuq_status output_open(struct output *out, const char *path, gpuq_format format, gpuq_error *err)
{
    *out = (struct output){.label = path, .format = format, .fd = -1};
    TRY(choose_format(path, &out->format, err));
    if (strcmp(path, "-") == 0) {
        out->label = "standard output";
        out->fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    } else if (is_stream(path)) {
        out->fd = open(path, O_WRONLY | O_CLOEXEC);
    } else {
        open_draft(out, path);
    }
    if (out->fd < 0)
        return error_errno(err, GPUQ_ERR_IO, errno, "cannot write %s", out->label);
    return GPUQ_OK;
}

/* A reader that has gone is a failure to report, not a signal to raise. */
static gpuq_status write_quietly(int fd, const void *data, size_t size, gpuq_error *err)
{
    sigset_t broken_pipe, before;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);
    gpuq_status status = file_write(fd, FILE_HERE, data, size, err);
    if (status != GPUQ_OK && !sigismember(&before, SIGPIPE))
        sigtimedwait(&broken_pipe, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return status;
}

gpuq_status output_write(struct output *out, const void *data, size_t size, gpuq_error *err)
{
    TRY(text_check(&out->pending, out->label, err));
    gpuq_status status = write_quietly(out->fd, out->pending.data, out->pending.size, err);
    out->pending.size = 0;
    if (status == GPUQ_OK)
        status = write_quietly(out->fd, data, size, err);
    if (status != GPUQ_OK)
        error_prefix(err, "%s: ", out->label);
    return status;
}

gpuq_status output_drain(struct output *out, gpuq_error *err)
{
    return out->pending.size < DRAIN_BYTES ? GPUQ_OK : output_write(out, NULL, 0, err);
}

gpuq_status output_close(struct output *out, gpuq_status status, gpuq_error *err)
{
    if (status == GPUQ_OK)
        status = output_write(out, NULL, 0, err);
    if (status == GPUQ_OK && out->draft &&
        (fsync(out->fd) != 0 || rename(out->draft, out->target) != 0))
        status = error_errno(err, GPUQ_ERR_IO, errno, "cannot write %s", out->label);
    if (status != GPUQ_OK && out->draft && out->fd >= 0)
        (void)unlink(out->draft);
    if (out->fd >= 0)
        close(out->fd);
    free(out->target);
    free(out->draft);
    text_free(&out->pending);
    return status;
}

gpuq_status gpuq_check_output(const char *path, gpuq_format format, gpuq_error *err)
{
    TRY(choose_format(path, &format, err));
    if (is_stream(path))
        return GPUQ_OK; /* opening a named pipe would use up its reader */
    struct output out;
    gpuq_status status = output_open(&out, path, format, err);
    (void)output_close(&out, GPUQ_ERR_CANCELLED, NULL);
    return status;
}

void output_number(struct output *out, const char *number, bool ends_row)
{
    text_add(&out->pending, number);
    text_add(&out->pending, ends_row ? "\n" : out->format == GPUQ_FORMAT_TSV ? "\t" : ",");
}

/* A spreadsheet would run a name like =1+1, even in quotes; an apostrophe keeps it text. */
void output_heading(struct output *out, const char *name, bool ends_row)
{
    const char *start = name + strspn(name, " \t\r\n");
    const char *quote = strpbrk(name, ",;|\"# \t\r\n") ? "\"" : "";
    text_add(&out->pending, quote);
    if (*start && strchr("=+-@", *start))
        text_add(&out->pending, "'");
    for (; *name; name++)
        text_append(&out->pending, *name == '"' ? "\"\"" : name, *name == '"' ? 2 : 1);
    output_number(out, quote, ends_row);
}

#include "tests/standin/standin.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

/* In the folder from which the library was loaded, so that each host of a test can have its own. */
static int open_setting(const char *prefix, const char *name, int flags)
{
    static const char anchor = 0;
    static _Thread_local Dl_info library;
    if (!library.dli_fname && !dladdr(&anchor, &library))
        abort();
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%.*s/%s%s",
                   (int)(strrchr(library.dli_fname, '/') - library.dli_fname), library.dli_fname,
                   prefix, name);
    return open(path, flags | O_CLOEXEC);
}

static unsigned read_numbers(int file, long *numbers, unsigned most)
{
    char text[2048];
    ssize_t size = read(file, text, sizeof text - 1);
    text[size > 0 ? size : 0] = '\0';
    unsigned count = 0;
    for (char *at = text, *end; count < most; at = end) {
        long number = strtol(at, &end, 10);
        if (end == at)
            break;
        numbers[count++] = number;
    }
    return count;
}

unsigned setting_numbers(const char *name, long *numbers, unsigned most)
{
    int file = open_setting("", name, O_RDONLY);
    if (file < 0)
        return 0;
    unsigned count = read_numbers(file, numbers, most);
    close(file);
    return count;
}

long setting_number(const char *name)
{
    long number = 0;
    setting_numbers(name, &number, 1);
    return number;
}

unsigned setting_gpus(struct gpu_model gpus[MAX_GPUS])
{
    enum {
        FIELDS = sizeof *gpus / sizeof(long)
    };
    long numbers[MAX_GPUS * FIELDS];
    unsigned count = setting_numbers("gpus", numbers, MAX_GPUS * FIELDS) / FIELDS;
    memcpy(gpus, numbers, count * sizeof *gpus);
    return count;
}

/* The file holds the error, the GPU (-1: any), and how often to fail (-1: always). */
CUresult ordered_failure(const char *call, long gpu)
{
    int file = open_setting("fail-", call, O_RDWR);
    if (file < 0)
        return CUDA_SUCCESS;
    long order[3];
    bool is_due = flock(file, LOCK_EX) == 0 && read_numbers(file, order, 3) == 3 && order[2] &&
                  (order[1] < 0 || order[1] == gpu);
    if (is_due && order[2] > 0 &&
        (lseek(file, 0, SEEK_SET) != 0 ||
         dprintf(file, "%ld %ld %ld ", order[0], order[1], order[2] - 1) < 0))
        abort();
    close(file);
    return is_due ? (CUresult)order[0] : CUDA_SUCCESS;
}

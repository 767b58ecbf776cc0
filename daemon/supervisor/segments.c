#include "daemon/supervisor/segments.h"

#include "proto/common/small_file.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

void segments_note(pid_t head, struct text *paths)
{
    char path[64];
    (void)snprintf(path, sizeof path, "/proc/%ld/maps", (long)head);
    struct text maps = {0};
    char *rest = small_file_read(path, &maps, NULL) == GPUQ_OK ? maps.data : NULL;
    while (rest) {
        const char *file = strchr(strsep(&rest, "\n"), '/');
        if (file && fnmatch("/dev/shm/*_segment.*", file, FNM_PATHNAME) == 0)
            text_append(paths, file, strlen(file) + 1);
    }
    text_free(&maps);
}

void segments_remove(struct text *paths)
{
    for (size_t at = 0; at < paths->size; at += strlen(paths->data + at) + 1)
        (void)unlink(paths->data + at);
    text_free(paths);
}

#include "daemon/supervisor/gpu_record.h"

#include "proto/common/log.h"
#include "proto/common/small_file.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static struct text record_path(const struct roster *roster)
{
    struct text path = {0};
    text_printf(&path, "%s/gpus", roster->config->state_dir);
    return path;
}

/* The count holds only for the GPUs that the administrator meant the pool to see. */
static struct text record_of(unsigned gpus)
{
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    struct text record = {0};
    text_printf(&record, "%u\n", gpus);
    if (visible)
        text_printf(&record, "CUDA_VISIBLE_DEVICES=%s\n", visible);
    return record;
}

/* Returns whether there is a record. *gpus is 0 unless its count holds. */
static bool read_count(const struct text *path, unsigned *gpus)
{
    struct text found = {0};
    bool exists = !path->failed && small_file_read(path->data, &found, NULL) == GPUQ_OK;
    unsigned count = exists ? (unsigned)strtoul(found.data, NULL, 10) : 0;
    struct text expected = record_of(count);
    *gpus = exists && !expected.failed && strcmp(found.data, expected.data) == 0 ? count : 0;
    text_free(&expected);
    text_free(&found);
    return exists;
}

void gpu_record_read(struct roster *roster)
{
    struct text path = record_path(roster);
    roster->has_had_gpus = read_count(&path, &roster->hosts->most_gpus);
    text_free(&path);
}

void gpu_record_write(const struct roster *roster)
{
    struct text path = record_path(roster), record = record_of(roster->hosts->most_gpus);
    unsigned recorded;
    gpuq_error err;
    if (!path.failed && (!read_count(&path, &recorded) || recorded != roster->hosts->most_gpus) &&
        small_file_replace(path.data, &record, S_IRUSR | S_IWUSR, &err) != GPUQ_OK)
        log_warning("%s", err.message);
    text_free(&record);
    text_free(&path);
}

#include "daemon/backend/host.h"

#include <limits.h>
#include <link.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    LINE_BYTES = 512
};
#define CGROUP_ROOT "/sys/fs/cgroup"

/* Copies what follows `prefix` on the first line of a file that starts with it. */
static bool read_field(const char *path, const char *prefix, char rest[LINE_BYTES])
{
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    bool found = false;
    size_t length = strlen(prefix);
    while (!found && fgets(rest, LINE_BYTES, file))
        found = strncmp(rest, prefix, length) == 0;
    if (found) {
        memmove(rest, rest + length, strlen(rest + length) + 1);
        rest[strcspn(rest, "\n")] = '\0';
    }
    return fclose(file) == 0 && found;
}

/* Up to two numbers; one that is missing, or is "max", reads as 0. */
struct numbers {
    uint64_t first, second;
};

static struct numbers read_numbers(const char *directory, const char *name, const char *prefix)
{
    char path[PATH_MAX], rest[LINE_BYTES], *end;
    struct numbers numbers = {0};
    if (snprintf(path, sizeof path, "%s/%s", directory, name) < (int)sizeof path &&
        read_field(path, prefix, rest)) {
        numbers.first = strtoull(rest, &end, 10);
        numbers.second = strtoull(end, NULL, 10);
    }
    return numbers;
}

struct allowance {
    uint64_t cores, total_bytes, available_bytes;
};

static void lower_to(uint64_t *value, uint64_t limit)
{
    if (limit < *value)
        *value = limit;
}

static void apply_group(const char *group, struct allowance *allowance)
{
    struct numbers quota = read_numbers(group, "cpu.max", "");
    if (quota.first && quota.second)
        lower_to(&allowance->cores, (quota.first + quota.second - 1) / quota.second);

    uint64_t limit = read_numbers(group, "memory.max", "").first;
    if (!limit)
        return;
    /* The page cache gives way, so it does not count as used. */
    uint64_t used = read_numbers(group, "memory.stat", "anon ").first +
                    read_numbers(group, "memory.stat", "shmem ").first;
    lower_to(&allowance->total_bytes, limit);
    lower_to(&allowance->available_bytes, limit > used ? limit - used : 0);
}

/* The tightest limits of this process's control group (version 2) and those above it. */
static struct allowance group_allowance(void)
{
    struct allowance allowance = {UINT64_MAX, UINT64_MAX, UINT64_MAX};
    char own[LINE_BYTES], group[sizeof CGROUP_ROOT + LINE_BYTES];
    if (!read_field("/proc/self/cgroup", "0::", own))
        return allowance;
    (void)snprintf(group, sizeof group, CGROUP_ROOT "%s", own);
    while (strlen(group) >= strlen(CGROUP_ROOT)) {
        apply_group(group, &allowance);
        *strrchr(group, '/') = '\0';
    }
    return allowance;
}

unsigned host_cores(void)
{
    cpu_set_t allowed;
    long count = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                     ? CPU_COUNT(&allowed)
                     : sysconf(_SC_NPROCESSORS_ONLN);
    uint64_t cores = count > 0 ? (uint64_t)count : 1;
    lower_to(&cores, group_allowance().cores);
    return (unsigned)cores;
}

void host_memory(uint64_t *total_bytes, uint64_t *available_bytes)
{
    *total_bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    *available_bytes = 1024 * read_numbers("/proc", "meminfo", "MemAvailable:").first;
    if (!*available_bytes)
        *available_bytes = (uint64_t)sysconf(_SC_AVPHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    struct allowance allowance = group_allowance();
    lower_to(total_bytes, allowance.total_bytes);
    lower_to(available_bytes, allowance.available_bytes);
}

void host_processor_name(char *name, size_t size)
{
    char rest[LINE_BYTES];
    bool known = read_field("/proc/cpuinfo", "model name", rest);
    (void)snprintf(name, size, "%.*s", (int)size - 1, known ? rest + strspn(rest, "\t :") : "CPU");
}

static int has_in_path(struct dl_phdr_info *loaded, size_t size, void *library)
{
    (void)size;
    return strstr(loaded->dlpi_name, library) != NULL;
}

bool host_has_loaded(const char *library)
{
    return dl_iterate_phdr(has_in_path, (void *)library);
}

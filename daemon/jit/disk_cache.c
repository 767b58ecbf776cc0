#include "daemon/jit/disk_cache.h"

#include "daemon/jit/files.h"
#include "proto/common/clock.h"
#include "proto/common/log.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <openssl/sha.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define LONGEST_LOCK_NS (120 * NS_PER_S) /* its holder may have been suspended */
#define LOCK_POLL_NS (5 * NS_PER_MS)

enum {
    KEY_DIGITS = 2 * SHA256_DIGEST_LENGTH,
    NAME_BYTES = KEY_DIGITS + 32,
    SLACK_SHARE = 64
};

struct disk_cache disk_cache_open(const char *directory, const char *prefix, uint64_t max_bytes)
{
    return (struct disk_cache){
        .directory = max_bytes ? directory : NULL, .prefix = prefix, .max_bytes = max_bytes};
}

static gpuq_status prepare_directory(const char *directory, gpuq_error *err)
{
    struct stat status;
    errno = ENAMETOOLONG;
    if (strlen(directory) + NAME_BYTES >= PATH_MAX ||
        small_file_make_directory(directory, NULL) != GPUQ_OK || stat(directory, &status) != 0)
        return error_errno(err, GPUQ_ERR_IO, errno, "cannot make %s", directory);
    if (status.st_uid != geteuid() || status.st_mode & S_IWOTH)
        return error_set(err, GPUQ_ERR_IO, "another user can write to %s", directory);
    return GPUQ_OK;
}

/* At every use, since the directory may have been deleted, or replaced by somebody else's. */
static bool is_usable(struct disk_cache *cache)
{
    if (!cache->directory)
        return false;
    gpuq_error err;
    bool has_failed = prepare_directory(cache->directory, &err) != GPUQ_OK;
    if (!atomic_exchange(&cache->is_unusable, has_failed) && has_failed)
        log_warning("no kernels are cached on disk: %s", err.message);
    return !has_failed;
}

gpuq_status disk_cache_key(const struct text *identity, struct cache_key *key, gpuq_error *err)
{
    unsigned char digest[SHA256_DIGEST_LENGTH];
    if (!SHA256((const unsigned char *)identity->data, identity->size, digest))
        return error_set(err, GPUQ_ERR_INTERNAL, "OpenSSL cannot compute a SHA-256");
    for (size_t i = 0; i < sizeof digest; i++)
        (void)snprintf(key->hex + 2 * i, 3, "%02x", digest[i]);
    return GPUQ_OK;
}

static void entry_path(const struct disk_cache *cache, const struct cache_key *key,
                       const char *suffix, char path[PATH_MAX])
{
    (void)snprintf(path, PATH_MAX, "%s/%s%s.%s", cache->directory, cache->prefix, key->hex, suffix);
}

static bool is_sound(const struct text *entry)
{
    unsigned char digest[SHA256_DIGEST_LENGTH];
    if (entry->size <= sizeof digest)
        return false;
    size_t size = entry->size - sizeof digest;
    return SHA256((const unsigned char *)entry->data, size, digest) &&
           memcmp(digest, entry->data + size, sizeof digest) == 0;
}

bool disk_cache_find(struct disk_cache *cache, const struct cache_key *key, struct text *image)
{
    if (!is_usable(cache))
        return false;
    char path[PATH_MAX];
    entry_path(cache, key, "bin", path);
    bool found = small_file_read(path, image, NULL) == GPUQ_OK;
    if (found && is_sound(image)) {
        image->size -= SHA256_DIGEST_LENGTH;
        (void)utimensat(AT_FDCWD, path, NULL, 0); /* at worst it goes sooner */
        return true;
    }
    if (found)
        log_warning("%s is damaged, and will be compiled again", path);
    text_free(image);
    return false;
}

/* Each key has a byte of one empty file. */
int disk_cache_lock(struct disk_cache *cache, const struct cache_key *key,
                    const atomic_bool *abandoned)
{
    if (!is_usable(cache))
        return -1;
    char path[PATH_MAX], digits[8] = "";
    (void)snprintf(path, sizeof path, "%s/%slock", cache->directory, cache->prefix);
    memcpy(digits, key->hex, sizeof digits - 1);
    struct flock byte = {.l_type = F_WRLCK, .l_start = strtol(digits, NULL, 16), .l_len = 1};
    int lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    uint64_t end_ns = clock_now_ns() + LONGEST_LOCK_NS;
    while (lock >= 0 && fcntl(lock, F_OFD_SETLK, &byte) != 0 && errno == EAGAIN && !*abandoned &&
           clock_now_ns() < end_ns)
        clock_sleep_ns(LOCK_POLL_NS);
    return lock;
}

void disk_cache_unlock(int lock)
{
    if (lock >= 0)
        close(lock);
}

struct cached_file {
    struct timespec used;
    uint64_t size;
    char name[NAME_BYTES];
};

static int newest_first(const void *left, const void *right)
{
    struct timespec a = ((const struct cached_file *)left)->used;
    struct timespec b = ((const struct cached_file *)right)->used;
    if (a.tv_sec != b.tv_sec)
        return a.tv_sec > b.tv_sec ? -1 : 1;
    return (a.tv_nsec < b.tv_nsec) - (a.tv_nsec > b.tv_nsec);
}

/* Only the cache's own files, whatever else the directory holds. */
static void list_files(DIR *directory, const char *prefix, struct text *files)
{
    for (struct dirent *entry; (entry = readdir(directory));) {
        const char *name = entry->d_name;
        if (strncmp(name, prefix, strlen(prefix)) != 0)
            continue;
        const char *key = name + strlen(prefix);
        struct stat status;
        if (strspn(key, "0123456789abcdef") != KEY_DIGITS || strlen(name) >= NAME_BYTES ||
            (strncmp(key + KEY_DIGITS, ".bin", 4) != 0 &&
             strncmp(key + KEY_DIGITS, ".src", 4) != 0) ||
            fstatat(dirfd(directory), name, &status, 0) != 0)
            continue;
        struct cached_file file = {status.st_mtim, (uint64_t)status.st_size, ""};
        memcpy(file.name, name, strlen(name));
        text_append(files, &file, sizeof file);
    }
}

/* Listing a full cache takes longer than a compile, so this makes room for many. */
static void trim(struct disk_cache *cache)
{
    uint64_t slack_bytes = cache->max_bytes / SLACK_SHARE;
    cache->room_bytes = (int64_t)slack_bytes;
    DIR *directory = opendir(cache->directory);
    if (!directory) {
        log_warning("cannot list %s: %m", cache->directory);
        return;
    }
    struct text list = {0};
    list_files(directory, cache->prefix, &list);
    struct cached_file *files = (struct cached_file *)list.data;
    size_t count = list.size / sizeof *files;
    if (count)
        qsort(files, count, sizeof *files, newest_first);
    uint64_t total_bytes = 0;
    for (size_t i = 0; i < count; i++) {
        total_bytes += files[i].size;
        if (total_bytes > cache->max_bytes - slack_bytes &&
            unlinkat(dirfd(directory), files[i].name, 0) != 0 && errno != ENOENT)
            log_warning("cannot remove %s from %s: %m", files[i].name, cache->directory);
    }
    text_free(&list);
    closedir(directory);
}

static gpuq_status write_entry(const struct disk_cache *cache, const struct cache_key *key,
                               const struct text *source, const struct text *entry, gpuq_error *err)
{
    char path[PATH_MAX];
    entry_path(cache, key, "src", path);
    TRY(file_replace(path, source->data, source->size, err));
    if (!entry->size)
        return GPUQ_OK;
    TRY(text_check(entry, "a cache entry", err));
    entry_path(cache, key, "bin", path);
    return file_replace(path, entry->data, entry->size, err);
}

void disk_cache_add(struct disk_cache *cache, const struct cache_key *key,
                    const struct text *source, const struct text *image)
{
    if (!is_usable(cache))
        return;
    struct text entry = {0};
    unsigned char digest[SHA256_DIGEST_LENGTH];
    if (image->size && SHA256((const unsigned char *)image->data, image->size, digest)) {
        text_append(&entry, image->data, image->size);
        text_append(&entry, digest, sizeof digest);
    }
    gpuq_error err;
    if (write_entry(cache, key, source, &entry, &err) != GPUQ_OK)
        log_warning("a kernel is not cached: %s", err.message);
    int64_t added_bytes = (int64_t)(source->size + entry.size);
    text_free(&entry);
    if (atomic_fetch_sub(&cache->room_bytes, added_bytes) < added_bytes)
        trim(cache);
}

#include "proto/common/tokens.h"

#include "proto/common/small_file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/rand.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define NAME_STARTS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_"
#define HASH_LABEL "sha256:"
#define BLANKS " \t\r"

enum {
    MAX_LINE_BYTES = 256
};

static void write_hex(const unsigned char *bytes, size_t size, char *out)
{
    for (size_t i = 0; i < size; i++) {
        *out++ = "0123456789abcdef"[bytes[i] >> 4];
        *out++ = "0123456789abcdef"[bytes[i] & 15];
    }
    *out = '\0';
}

gpuq_status token_generate(char token[TOKEN_BYTES], gpuq_error *err)
{
    unsigned char secret[TOKEN_BYTES / 2];
    if (RAND_bytes(secret, sizeof secret) != 1)
        return error_set(err, GPUQ_ERR_INTERNAL, "OpenSSL has no random bytes for a token");
    write_hex(secret, sizeof secret, token);
    return GPUQ_OK;
}

gpuq_status token_digest(const char *token, struct token_hash *hash, gpuq_error *err)
{
    if (EVP_Digest(token, strlen(token), hash->bytes, NULL, EVP_sha256(), NULL) != 1)
        return error_set(err, GPUQ_ERR_INTERNAL, "OpenSSL cannot compute SHA-256");
    return GPUQ_OK;
}

bool token_hashes_match(const struct token_hash *a, const struct token_hash *b)
{
    return CRYPTO_memcmp(a->bytes, b->bytes, TOKEN_HASH_BYTES) == 0;
}

const struct token_entry *tokens_find(const struct tokens *tokens, const struct token_hash *hash)
{
    const struct token_entry *found = NULL;
    for (size_t i = 0; i < tokens->count; i++)
        if (token_hashes_match(&tokens->entries[i].hash, hash))
            found = &tokens->entries[i];
    return found;
}

gpuq_status user_name_check(const char *user, gpuq_error *err)
{
    size_t length = strspn(user, NAME_STARTS "0123456789.-");
    if (!strspn(user, NAME_STARTS) || user[length] || length >= TOKEN_USER_BYTES ||
        user[length - 1] == '.')
        return error_set(
            err, GPUQ_ERR_INVALID,
            "a user's name is 1 to %d letters, digits, '_', '.' and '-', starts with a "
            "letter or '_', and does not end with '.'",
            TOKEN_USER_BYTES - 1);
    return GPUQ_OK;
}

static bool parse_hash(const char *text, struct token_hash *hash)
{
    size_t size = 0;
    return strncmp(text, HASH_LABEL, strlen(HASH_LABEL)) == 0 &&
           OPENSSL_hexstr2buf_ex(hash->bytes, TOKEN_HASH_BYTES, &size, text + strlen(HASH_LABEL),
                                 '\0') == 1 &&
           size == TOKEN_HASH_BYTES;
}

/* Leaves the user empty where the line has no entry. */
static gpuq_status parse_line(const char *start, size_t size, struct token_entry *entry,
                              gpuq_error *err)
{
    *entry = (struct token_entry){0};
    const char *comment = memchr(start, '#', size);
    size = comment ? (size_t)(comment - start) : size;
    char line[MAX_LINE_BYTES] = "", *rest;
    if (size >= sizeof line || memchr(start, '\0', size))
        return error_set(err, GPUQ_ERR_INVALID, "the line is too long, or is not text");
    memcpy(line, start, size);

    const char *user = strtok_r(line, BLANKS, &rest);
    if (!user)
        return GPUQ_OK;
    const char *role = strtok_r(NULL, BLANKS, &rest);
    const char *hash = strtok_r(NULL, BLANKS, &rest);
    if (!hash || strtok_r(NULL, BLANKS, &rest))
        return error_set(err, GPUQ_ERR_INVALID, "expected NAME ROLE " HASH_LABEL "HASH");
    TRY(user_name_check(user, err));
    entry->admin = strcmp(role, "admin") == 0;
    if (!entry->admin && strcmp(role, "user") != 0)
        return error_set(err, GPUQ_ERR_INVALID, "the role must be 'user' or 'admin'");
    if (!parse_hash(hash, &entry->hash))
        return error_set(err, GPUQ_ERR_INVALID,
                         "the hash must be '" HASH_LABEL "' and 64 hexadecimal digits");
    memcpy(entry->user, user, strlen(user));
    return GPUQ_OK;
}

static size_t line_size(const char *start, const char *end)
{
    const char *newline = memchr(start, '\n', (size_t)(end - start));
    return (size_t)((newline ? newline : end) - start);
}

static gpuq_status add_entry(struct tokens *tokens, const struct token_entry *entry,
                             gpuq_error *err)
{
    for (size_t i = 0; i < tokens->count; i++) {
        const struct token_entry *other = &tokens->entries[i];
        if (strcmp(other->user, entry->user) == 0)
            return error_set(err, GPUQ_ERR_INVALID, "%s already has a token", entry->user);
        if (token_hashes_match(&other->hash, &entry->hash))
            return error_set(err, GPUQ_ERR_INVALID, "%s has the token of %s", entry->user,
                             other->user);
    }
    struct token_entry *entries = reallocarray(tokens->entries, tokens->count + 1, sizeof *entry);
    if (!entries)
        return error_no_memory(err, "the tokens");
    tokens->entries = entries;
    entries[tokens->count++] = *entry;
    return GPUQ_OK;
}

gpuq_status tokens_parse(const char *path, const char *text, size_t size, struct tokens *tokens,
                         gpuq_error *err)
{
    for (size_t at = 0, number = 1; at < size; number++) {
        size_t length = line_size(text + at, text + size);
        struct token_entry entry;
        gpuq_status status = parse_line(text + at, length, &entry, err);
        if (status == GPUQ_OK && *entry.user)
            status = add_entry(tokens, &entry, err);
        if (status != GPUQ_OK) {
            error_prefix(err, "%s:%zu: ", path, number);
            return status;
        }
        at += length + 1;
    }
    return GPUQ_OK;
}

static gpuq_status load(const char *path, struct text *text, struct tokens *tokens, gpuq_error *err)
{
    gpuq_status status = small_file_read(path, text, err);
    if (status == GPUQ_OK)
        return tokens_parse(path, text->data, text->size, tokens, err);
    return status == GPUQ_ERR_NOT_FOUND ? GPUQ_OK : status;
}

gpuq_status tokens_read(const char *path, struct tokens *tokens, gpuq_error *err)
{
    struct text text = {0};
    gpuq_status status = load(path, &text, tokens, err);
    text_free(&text);
    return status;
}

void tokens_free(struct tokens *tokens)
{
    free(tokens->entries);
    *tokens = (struct tokens){0};
}

/* ---- Changing the file ---- */

struct edit {
    int fd;
    mode_t mode;
    struct text old, new;
    struct tokens tokens;
};

static bool give_to_owner_of_directory(int fd, const char *path)
{
    char *copy = strdup(path);
    struct stat directory;
    bool given = copy && stat(dirname(copy), &directory) == 0 &&
                 fchown(fd, directory.st_uid, directory.st_gid) == 0;
    free(copy);
    return given;
}

/* An edit replaces the file, so whoever waited for the lock may hold that of the old one. */
static gpuq_status begin_edit(struct edit *edit, const char *path, int flags, gpuq_error *err)
{
    for (;;) {
        bool is_new = access(path, F_OK) != 0;
        struct stat locked, named;
        edit->fd = open(path, O_RDWR | O_CLOEXEC | O_NOFOLLOW | flags, S_IRUSR | S_IWUSR);
        if (edit->fd < 0 && errno == ENOENT && !(flags & O_CREAT))
            return GPUQ_OK;
        if (edit->fd < 0 || flock(edit->fd, LOCK_EX) != 0 || fstat(edit->fd, &locked) != 0 ||
            stat(path, &named) != 0 ||
            (is_new && geteuid() == 0 && !give_to_owner_of_directory(edit->fd, path)))
            return error_errno(err, GPUQ_ERR_IO, errno, "cannot change %s", path);
        edit->mode = locked.st_mode & ACCESSPERMS;
        if (locked.st_ino == named.st_ino)
            return load(path, &edit->old, &edit->tokens, err);
        (void)close(edit->fd);
    }
}

static gpuq_status end_edit(struct edit *edit, const char *path, gpuq_status status,
                            gpuq_error *err)
{
    if (status == GPUQ_OK)
        status = small_file_replace(path, &edit->new, edit->mode, err);
    if (edit->fd >= 0)
        (void)close(edit->fd);
    text_free(&edit->old);
    text_free(&edit->new);
    tokens_free(&edit->tokens);
    return status;
}

/* Returns whether the user had a line. */
static bool copy_lines_but(struct edit *edit, const char *user)
{
    bool found = false;
    for (size_t at = 0, length; at < edit->old.size; at += length + 1) {
        const char *line = edit->old.data + at;
        length = line_size(line, edit->old.data + edit->old.size);
        struct token_entry entry;
        if (parse_line(line, length, &entry, NULL) == GPUQ_OK && strcmp(entry.user, user) == 0) {
            found = true;
        } else {
            text_append(&edit->new, line, length);
            text_add(&edit->new, "\n");
        }
    }
    return found;
}

gpuq_status tokens_add(const char *path, const char *user, bool admin, char token[TOKEN_BYTES],
                       gpuq_error *err)
{
    struct token_hash hash;
    TRY(user_name_check(user, err));
    TRY(token_generate(token, err));
    TRY(token_digest(token, &hash, err));
    char hex[2 * TOKEN_HASH_BYTES + 1];
    write_hex(hash.bytes, TOKEN_HASH_BYTES, hex);

    struct edit edit = {0};
    gpuq_status status = begin_edit(&edit, path, O_CREAT, err);
    if (status == GPUQ_OK && copy_lines_but(&edit, user))
        status = error_set(err, GPUQ_ERR_INVALID, "%s already has a token in %s; revoke it first",
                           user, path);
    text_printf(&edit.new, "%s %s " HASH_LABEL "%s\n", user, admin ? "admin" : "user", hex);
    return end_edit(&edit, path, status, err);
}

gpuq_status tokens_revoke(const char *path, const char *user, gpuq_error *err)
{
    TRY(user_name_check(user, err));
    struct edit edit = {0};
    gpuq_status status = begin_edit(&edit, path, 0, err);
    if (status == GPUQ_OK && !copy_lines_but(&edit, user))
        status = error_set(err, GPUQ_ERR_NOT_FOUND, "%s has no token in %s", user, path);
    return end_edit(&edit, path, status, err);
}

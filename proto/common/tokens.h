/* The token file, which the daemon reads and `gpuq token` changes. It holds no secret: each line is
 * a user's name, a role and the SHA-256 of a token. docs/configuration.md gives the format. */
#ifndef GPUQ_PROTO_COMMON_TOKENS_H
#define GPUQ_PROTO_COMMON_TOKENS_H

#include "proto/common/error.h"

#include <stdbool.h>

#define TOKENS_FILE_NAME "tokens" /* in the state directory, unless the config names another */

enum {
    TOKEN_BYTES = 65, /* of a token made here, with its NUL */
    TOKEN_HASH_BYTES = 32,
    TOKEN_USER_BYTES = 33
};

struct token_hash {
    unsigned char bytes[TOKEN_HASH_BYTES];
};

struct token_entry {
    char user[TOKEN_USER_BYTES];
    bool admin;
    struct token_hash hash;
};

/* Start from {0}, and free it also after a failure. */
struct tokens {
    struct token_entry *entries;
    size_t count;
};

/* The message does not quote the name, which may be a token in the wrong place. */
gpuq_status user_name_check(const char *user, gpuq_error *err);

gpuq_status token_generate(char token[TOKEN_BYTES], gpuq_error *err);
gpuq_status token_digest(const char *token, struct token_hash *hash, gpuq_error *err);

/* These two take a time that does not depend on the hashes. */
bool token_hashes_match(const struct token_hash *a, const struct token_hash *b);
const struct token_entry *tokens_find(const struct tokens *tokens, const struct token_hash *hash);

/* `path` serves only the messages. */
gpuq_status tokens_parse(const char *path, const char *text, size_t size, struct tokens *tokens,
                         gpuq_error *err);

/* A missing file has no tokens. */
gpuq_status tokens_read(const char *path, struct tokens *tokens, gpuq_error *err);
void tokens_free(struct tokens *tokens);

/* Each changes the file whole or not at all, under a lock, and keeps its comments, mode and owner.
 * A new file belongs to its directory's owner. A user has one token: adding a second fails with
 * GPUQ_ERR_INVALID, and revoking none with GPUQ_ERR_NOT_FOUND. */
gpuq_status tokens_add(const char *path, const char *user, bool admin, char token[TOKEN_BYTES],
                       gpuq_error *err);
gpuq_status tokens_revoke(const char *path, const char *user, gpuq_error *err);

#endif

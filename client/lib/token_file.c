/* Adding, revoking and listing the tokens of a daemon on this host. */
#include "client/lib/result.h"
#include "proto/common/contact.h"
#include "proto/common/process.h"
#include "proto/common/small_file.h"
#include "proto/common/tokens.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

enum token_edit {
    CHANGE_NOTHING,
    CHANGE_ADD,
    CHANGE_REVOKE
};

static gpuq_status choose_file(gpuq_token_list *list, const char *file, enum token_edit change,
                               gpuq_error *err)
{
    char *path = NULL;
    if (!file && change == CHANGE_ADD) {
        TRY(contact_home_path(NULL, &path, err));
        gpuq_status status = small_file_make_directory(path, err);
        free(path);
        TRY(status);
        path = NULL;
    }
    if (!file)
        TRY(contact_home_path(TOKENS_FILE_NAME, &path, err));
    list->file = result_copy_string(list, file ? file : path);
    free(path);
    return result_check(list, err);
}

static bool signal_daemon(const char *file)
{
    const char *slash = strrchr(file, '/');
    struct text path = {0};
    text_printf(&path, "%.*s" CONTACT_FILE_NAME, slash ? (int)(slash - file + 1) : 0, file);
    struct contact contact = {0};
    bool signalled = !path.failed && contact_read(path.data, &contact, NULL) == GPUQ_OK &&
                     process_is_daemon(contact.pid, NULL) && kill(contact.pid, SIGUSR2) == 0;
    contact_clear(&contact);
    text_free(&path);
    return signalled;
}

/* Lists every token, or only that of `user`. */
static gpuq_status read_list(gpuq_token_list *list, const char *user, gpuq_error *err)
{
    struct tokens known = {0};
    gpuq_status status = tokens_read(list->file, &known, err);
    gpuq_token **tokens = result_allocate_list(list, known.count, sizeof **tokens);
    list->tokens = (const gpuq_token *const *)tokens;
    for (size_t i = 0; tokens && i < known.count; i++) {
        const struct token_entry *entry = &known.entries[i];
        if (!user || strcmp(entry->user, user) == 0)
            *tokens[list->count++] =
                (gpuq_token){.user = result_copy_string(list, entry->user), .admin = entry->admin};
    }
    tokens_free(&known);
    return status == GPUQ_OK ? result_check(list, err) : status;
}

/* All memory is had first, since a token that is made and not handed over is lost. */
static gpuq_status add(gpuq_token_list *list, const char *user, bool admin, gpuq_error *err)
{
    gpuq_token **tokens = result_allocate_list(list, 1, sizeof **tokens);
    char *secret = result_allocate(list, TOKEN_BYTES, 1);
    if (tokens)
        *tokens[0] = (gpuq_token){result_copy_string(list, user), admin, secret};
    TRY(result_check(list, err));
    list->tokens = (const gpuq_token *const *)tokens;
    list->count = 1;
    return tokens_add(list->file, user, admin, secret, err);
}

static gpuq_status apply(gpuq_token_list *list, enum token_edit change, const char *user,
                         bool admin, gpuq_error *err)
{
    if (change == CHANGE_NOTHING)
        return read_list(list, NULL, err);
    if (!user)
        return error_set(err, GPUQ_ERR_INVALID, "a token needs a user's name");
    if (change == CHANGE_ADD) {
        TRY(add(list, user, admin, err));
    } else {
        TRY(read_list(list, user, err));
        TRY(tokens_revoke(list->file, user, err));
    }
    list->signalled = signal_daemon(list->file);
    return GPUQ_OK;
}

static gpuq_status run(const char *file, enum token_edit change, const char *user, bool admin,
                       gpuq_token_list **out, gpuq_error *err)
{
    gpuq_token_list *list = result_create(sizeof *list);
    if (!list)
        return error_no_memory(err, "a result");
    gpuq_status status = choose_file(list, file, change, err);
    if (status == GPUQ_OK)
        status = apply(list, change, user, admin, err);
    if (status == GPUQ_OK && out)
        *out = list;
    else
        gpuq_free(list);
    return status;
}

gpuq_status gpuq_token_add(const char *file, const char *user, bool admin, gpuq_token_list **out,
                           gpuq_error *err)
{
    return run(file, CHANGE_ADD, user, admin, out, err);
}

gpuq_status gpuq_token_revoke(const char *file, const char *user, gpuq_token_list **out,
                              gpuq_error *err)
{
    return run(file, CHANGE_REVOKE, user, false, out, err);
}

gpuq_status gpuq_list_tokens(const char *file, gpuq_token_list **out, gpuq_error *err)
{
    return run(file, CHANGE_NOTHING, NULL, false, out, err);
}

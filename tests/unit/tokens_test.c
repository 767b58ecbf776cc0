#include "proto/common/small_file.h"
#include "proto/common/tokens.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmocka.h>

/* The first example in FIPS 180-2. */
#define HASH_OF_ABC "sha256:ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad"

enum {
    EDITORS = 4,
    ADDS_EACH = 5
};

static char directory[] = "/tmp/gpuq-tokens-XXXXXX", path[sizeof directory + 8];

static int make_directory(void **state)
{
    (void)state;
    return !mkdtemp(directory) || snprintf(path, sizeof path, "%s/tokens", directory) < 0;
}

static int remove_file(void **state)
{
    (void)state;
    return unlink(path);
}

static int remove_directory(void **state)
{
    (void)state;
    return rmdir(directory);
}

static const struct token_entry *find(const struct tokens *tokens, const char *token)
{
    struct token_hash hash;
    assert_int_equal(token_digest(token, &hash, NULL), GPUQ_OK);
    return tokens_find(tokens, &hash);
}

static void a_token_is_found_by_its_hash(void **state)
{
    (void)state;
    static const char text[] = "# users\r\n\r\n  ops\tadmin " HASH_OF_ABC " # on call\r\n";
    struct tokens tokens = {0};
    assert_int_equal(tokens_parse("t", text, strlen(text), &tokens, NULL), GPUQ_OK);
    assert_string_equal(find(&tokens, "abc")->user, "ops");
    assert_true(find(&tokens, "abc")->admin);
    assert_null(find(&tokens, "abd"));
    assert_null(find(&tokens, HASH_OF_ABC));
    tokens_free(&tokens);
}

static void names_may_have_dots_and_dashes(void **state)
{
    (void)state;
    static const char *const good[] = {"john.doe", "j-smith", "_apt", "a.b.c-", "x"};
    static const char *const bad[] = {
        "",    ".x",  "-x",  "x.",  "1x",
        "a/b", "a b", "a\"", "a@b", "abcdefghijklmnopqrstuvwxyz0123456"};
    for (size_t i = 0; i < COUNT_OF(good); i++)
        assert_int_equal(user_name_check(good[i], NULL), GPUQ_OK);
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_int_equal(user_name_check(bad[i], NULL), GPUQ_ERR_INVALID);
}

static void a_bad_line_is_named_and_never_quoted(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"\nal user", "t:2: expected NAME ROLE"},
        {"al user " HASH_OF_ABC " secret", "t:1: expected NAME ROLE"},
        {"al secret " HASH_OF_ABC, "t:1: the role"},
        {"secret. user " HASH_OF_ABC, "t:1: a user's name"},
        {"al user secret", "t:1: the hash"},
        {"al user sha256:ba78", "t:1: the hash"},
        {"al user " HASH_OF_ABC "00", "t:1: the hash"},
        {"al user " HASH_OF_ABC "\nal admin " HASH_OF_ABC, "t:2: al already has a token"},
        {"al user " HASH_OF_ABC "\nbo user " HASH_OF_ABC, "t:2: bo has the token of al"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct tokens tokens = {0};
        gpuq_error err;
        assert_int_equal(tokens_parse("t", cases[i][0], strlen(cases[i][0]), &tokens, &err),
                         GPUQ_ERR_INVALID);
        assert_memory_equal(err.message, cases[i][1], strlen(cases[i][1]));
        assert_null(strstr(err.message, "secret"));
        tokens_free(&tokens);
    }
}

static void edits_keep_the_rest_of_the_file(void **state)
{
    (void)state;
    assert_int_equal(tokens_revoke(path, "al", NULL), GPUQ_ERR_NOT_FOUND);
    struct text before = {0}, after = {0};
    text_add(&before, "# kept\nalice user " HASH_OF_ABC);
    assert_int_equal(small_file_replace(path, &before, 0640, NULL), GPUQ_OK);

    char token[TOKEN_BYTES], refused[TOKEN_BYTES];
    assert_int_equal(tokens_add(path, "al", false, token, NULL), GPUQ_OK);
    assert_int_equal(tokens_add(path, "al", true, refused, NULL), GPUQ_ERR_INVALID);
    assert_int_equal(tokens_add(path, "x admin", false, refused, NULL), GPUQ_ERR_INVALID);
    struct tokens tokens = {0};
    assert_int_equal(tokens_read(path, &tokens, NULL), GPUQ_OK);
    assert_string_equal(find(&tokens, token)->user, "al");
    assert_false(find(&tokens, token)->admin);

    assert_int_equal(tokens_revoke(path, "al", NULL), GPUQ_OK);
    assert_int_equal(tokens_revoke(path, "al", NULL), GPUQ_ERR_NOT_FOUND);
    assert_int_equal(small_file_read(path, &after, NULL), GPUQ_OK);
    text_add(&before, "\n");
    assert_string_equal(after.data, before.data);
    struct stat file;
    assert_int_equal(stat(path, &file), 0);
    assert_int_equal(file.st_mode & ACCESSPERMS, 0640);
    tokens_free(&tokens);
    text_free(&before);
    text_free(&after);
}

static void *add_several(void *letter)
{
    for (int i = 0; i < ADDS_EACH; i++) {
        char user[] = {*(char *)letter, (char)('0' + i), '\0'}, token[TOKEN_BYTES];
        (void)tokens_add(path, user, false, token, NULL); /* the count shows a failure */
    }
    return NULL;
}

static void edits_at_the_same_time_all_last(void **state)
{
    (void)state;
    pthread_t editors[EDITORS];
    for (int i = 0; i < EDITORS; i++)
        assert_int_equal(pthread_create(&editors[i], NULL, add_several, &"abcd"[i]), 0);
    for (int i = 0; i < EDITORS; i++)
        assert_int_equal(pthread_join(editors[i], NULL), 0);
    struct tokens tokens = {0};
    assert_int_equal(tokens_read(path, &tokens, NULL), GPUQ_OK);
    assert_int_equal(tokens.count, EDITORS * ADDS_EACH);
    tokens_free(&tokens);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_token_is_found_by_its_hash),
        cmocka_unit_test(names_may_have_dots_and_dashes),
        cmocka_unit_test(a_bad_line_is_named_and_never_quoted),
        cmocka_unit_test_teardown(edits_keep_the_rest_of_the_file, remove_file),
        cmocka_unit_test_teardown(edits_at_the_same_time_all_last, remove_file),
    };
    return cmocka_run_group_tests(tests, make_directory, remove_directory);
}

/* The daemon's two files: the config and the tokens. */
#include "daemon/server/config_keys.h"
#include "proto/common/tokens.h"
#include "tests/unit/fuzz/fuzz.h"

#include <string.h>

#define PATH "etc/file"

static void check_ranges(const struct config *config)
{
    for (const struct config_key *key = config_keys; key->name; key++) {
        if (key->type != KEY_NUMBER)
            continue;
        uint64_t value = *(const uint64_t *)((const char *)config + key->offset);
        REQUIRE(value >= key->least && value <= key->most);
    }
}

static void check_names_a_line(const gpuq_error *err)
{
    REQUIRE(strncmp(err->message, PATH ":", sizeof PATH) == 0);
    REQUIRE(strtoul(err->message + sizeof PATH, NULL, 10) > 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct config config;
    gpuq_error err;
    REQUIRE(config_init(&config, NULL) == GPUQ_OK);
    if (accepted(config_parse(&config, PATH, (const char *)data, size, &err), &err))
        check_ranges(&config);
    else
        check_names_a_line(&err);
    config_free(&config);

    struct tokens tokens = {0};
    if (!accepted(tokens_parse(PATH, (const char *)data, size, &tokens, &err), &err))
        check_names_a_line(&err);
    for (size_t i = 0; i < tokens.count; i++)
        REQUIRE(tokens_find(&tokens, &tokens.entries[i].hash) == &tokens.entries[i]);
    tokens_free(&tokens);
    return 0;
}

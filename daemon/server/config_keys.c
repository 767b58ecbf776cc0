#include "daemon/server/config_keys.h"

#include "daemon/engine/engine.h"
#include "daemon/request/request.h"
#include "daemon/server/address.h"
#include "proto/common/clock.h"
#include "proto/common/log.h"
#include "proto/common/tokens.h"
#include "proto/frame.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KIB UINT64_C(1024)
#define MIB (KIB * KIB)
#define DAY_NS (86400 * NS_PER_S)
#define ANY INT64_MAX

static const char *const backends[] = {
    [BACKEND_AUTO] = "auto", [BACKEND_CUDA] = "cuda", [BACKEND_CPU] = "cpu", NULL};
static const char *const bulk_paths[] = {
    [BULK_AUTO] = "auto", [BULK_DEVICE] = "device", [BULK_HOST] = "host", NULL};
static const char *const kernel_choices[] = {[KERNELS_AUTO] = "auto",
                                             [KERNELS_INTERPRETED] = "interpreted",
                                             [KERNELS_COMPILED] = "compiled",
                                             [KERNELS_ALTERNATING] = "alternating",
                                             NULL};
static const char *const log_levels[] = {
    [LOG_LEVEL_ERROR] = "error", [LOG_LEVEL_WARNING] = "warning", [LOG_LEVEL_INFO] = "info", NULL};

/* clang-format off */
#define SECTION(name) {"", name, .type = KEY_SECTION}
#define PLAIN(section, name, type, field, preset_) \
    {section, name, type, .offset = offsetof(struct config, field), .preset = (preset_)}
#define CHOICE(name, field, preset_, list) \
    {"", name, KEY_CHOICE, .offset = offsetof(struct config, field), .preset = (preset_), \
     .choices = (list)}
#define NUMBER(section, name, quantity, field, preset, least, most) \
    {section, name, KEY_NUMBER, quantity, offsetof(struct config, field), preset, least, most, NULL}
#define LIMIT(name, quantity, field, preset, least, most) \
    NUMBER("limits", name, quantity, limits.field, preset, least, most)
/* clang-format on */

const struct config_key config_keys[] = {
    PLAIN("", "listen", KEY_ADDRESS, listen, "127.0.0.1:7470"),
    PLAIN("", "advertise", KEY_WORD, advertise, NULL),
    PLAIN("", "allow_plaintext", KEY_FLAG, allow_plaintext, "false"),
    PLAIN("", "state_dir", KEY_PATH, state_dir, NULL),
    PLAIN("", "cache_dir", KEY_PATH, cache_dir, NULL),
    NUMBER("", "cache_size", QUANTITY_BYTES, cache_bytes, "1GiB", 0, ANY),
    PLAIN("", "tokens_file", KEY_PATH, tokens_file, NULL),
    PLAIN("", "public_contact", KEY_PATH, public_contact, NULL),
    PLAIN("", "local_socket", KEY_PATH, local_socket, NULL),
    PLAIN("", "local_users", KEY_USER_LIST, local.users, NULL),
    PLAIN("", "local_groups", KEY_GROUP_LIST, local.groups, NULL),
    PLAIN("", "local_admins", KEY_USER_LIST, local.admins, NULL),
    PLAIN("", "data_dirs", KEY_PATH_LIST, data_dirs, NULL),
    CHOICE("backend", backend, "auto", backends),
    PLAIN("", "head_computes", KEY_FLAG, head_computes, "false"),
    NUMBER("", "cpu_threads", QUANTITY_COUNT, cpu_threads, "0", 0, 1024),
    NUMBER("", "worker_memory", QUANTITY_BYTES, worker_memory_bytes, "0", 0, ANY),
    CHOICE("bulk_path", bulk_path, "auto", bulk_paths),
    CHOICE("kernels", kernels, "auto", kernel_choices),
    PLAIN("", "compiler", KEY_WORD, compiler, "cc"),
    PLAIN("", "nvrtc", KEY_WORD, nvrtc, NULL),
    NUMBER("", "step_time", QUANTITY_NS, step_ns, "20ms", 10 * NS_PER_US, 10 * NS_PER_S),
    NUMBER("", "stall_timeout", QUANTITY_NS, stall_ns, "60s", 100 * NS_PER_MS, DAY_NS),
    NUMBER("", "heartbeat_timeout", QUANTITY_NS, heartbeat_ns, "5s", 100 * NS_PER_MS, DAY_NS),
    NUMBER("", "min_workers", QUANTITY_COUNT, min_workers, "1", 1, ANY),
    NUMBER("", "drain_time", QUANTITY_NS, drain_ns, "30s", 0, DAY_NS),
    CHOICE("log_level", log_level, "info", log_levels),

    SECTION("tls"),
    PLAIN("tls", "certificate", KEY_PATH, tls_certificate, NULL),
    PLAIN("tls", "key", KEY_PATH, tls_key, NULL),

    SECTION("metrics"),
    PLAIN("metrics", "listen", KEY_ADDRESS, metrics_listen, NULL),
    PLAIN("metrics", "allow_plaintext", KEY_FLAG, metrics_allow_plaintext, "false"),
    PLAIN("metrics", "by_user", KEY_FLAG, metrics_by_user, "true"),

    SECTION("limits"),
    LIMIT("frame_size", QUANTITY_BYTES, frame_bytes, "4MiB", 4 * KIB, 64 * MIB),
    LIMIT("formula_size", QUANTITY_BYTES, formula_bytes, "1MiB", 1, 64 * MIB),
    LIMIT("formula_depth", QUANTITY_COUNT, formula_depth, "200", 1, 1000),
    LIMIT("formula_nodes", QUANTITY_COUNT, formula_nodes, "100000", 1, 10000000),
    LIMIT("formula_cost", QUANTITY_COUNT, formula_cost, "1e7", 1, ANY),
    LIMIT("data_cost", QUANTITY_COUNT, data_cost, "1e9", 1, ANY),
    LIMIT("compile_time", QUANTITY_NS, compile_ns, "60s", NS_PER_MS, DAY_NS),
    LIMIT("dimensions", QUANTITY_COUNT, dimensions, "1000", 1, MAX_DIMS),
    LIMIT("sweep_items", QUANTITY_COUNT, sweep_items, "1e7", 1, 1000000000),
    LIMIT("connections", QUANTITY_COUNT, connections, "4096", 1, 1000000),
    LIMIT("user_connections", QUANTITY_COUNT, user_connections, "2048", 1, 1000000),
    LIMIT("queued_jobs", QUANTITY_COUNT, queued_jobs, "50000", 1, 1000000),
    LIMIT("user_jobs", QUANTITY_COUNT, user_jobs, "10000", 1, 1000000),
    LIMIT("user_request_size", QUANTITY_BYTES, user_request_bytes, "128MiB", 64 * KIB, ANY),
    LIMIT("user_memory", QUANTITY_BYTES, user_memory_bytes, "0", 0, ANY),
    LIMIT("head_memory", QUANTITY_BYTES, head_bytes, "4GiB", MIB, ANY),
    LIMIT("user_head_memory", QUANTITY_BYTES, user_head_bytes, "128MiB", MIB, ANY),
    LIMIT("hello_time", QUANTITY_NS, hello_ns, "10s", 10 * NS_PER_MS, DAY_NS),
    LIMIT("unread_output", QUANTITY_BYTES, unread_output_bytes, "8MiB", 4 * KIB, 1024 * MIB),
    LIMIT("transfer_idle_time", QUANTITY_NS, transfer_idle_ns, "10m", 10 * NS_PER_MS, 7 * DAY_NS),
    {0},
};
static_assert(COUNT_OF(config_keys) <= CONFIG_MAX_KEYS, "the reader has a place for each key");

static void *field_of(struct config *config, const struct config_key *key)
{
    return (char *)config + key->offset;
}

const struct config_key *config_key_find(const char *section, const char *name, gpuq_error *err)
{
    const struct config_key *elsewhere = NULL;
    for (const struct config_key *key = config_keys; key->name; key++) {
        if (strcmp(key->name, name) != 0)
            continue;
        if (strcmp(key->section, section) == 0)
            return key;
        elsewhere = key;
    }
    struct text hint = {0};
    if (elsewhere && *elsewhere->section) {
        text_printf(&hint, "; it belongs under '%s:'", elsewhere->section);
    } else if (elsewhere) {
        text_add(&hint, "; it belongs at the top level, not indented");
    } else {
        for (const struct config_key *key = config_keys; key->name; key++)
            if (strcmp(key->section, section) == 0)
                text_printf(&hint, "%s %s", hint.size ? "," : "; the keys here are", key->name);
    }
    error_describe(err, GPUQ_ERR_INVALID, 0, "unknown key%s", hint.size ? hint.data : "");
    text_free(&hint);
    return NULL;
}

static gpuq_status set_number(uint64_t *field, const struct config_key *key, const char *value,
                              gpuq_error *err)
{
    uint64_t number;
    TRY(units_parse(key->quantity, value, &number, err));
    if (number < key->least || number > key->most)
        return error_set(
            err, GPUQ_ERR_INVALID, "'%.60s' is out of range: the %s is %s", value,
            number < key->least ? "least" : "most",
            units_format(key->quantity, number < key->least ? key->least : key->most).text);
    *field = number;
    return GPUQ_OK;
}

static gpuq_status set_flag(bool *field, const char *value, gpuq_error *err)
{
    static const char *const words[] = {"false", "true", "no", "yes", "off", "on"};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (strcasecmp(value, words[i]) == 0) {
            *field = i % 2;
            return GPUQ_OK;
        }
    }
    return error_set(err, GPUQ_ERR_INVALID, "'%.60s' is not true or false", value);
}

static gpuq_status set_choice(unsigned *field, const char *const *choices, const char *value,
                              gpuq_error *err)
{
    char listed[80] = "";
    for (unsigned i = 0; choices[i]; i++) {
        if (strcasecmp(value, choices[i]) == 0) {
            *field = i;
            return GPUQ_OK;
        }
        size_t used = strlen(listed);
        (void)snprintf(listed + used, sizeof listed - used, "%s%s", i ? ", " : "", choices[i]);
    }
    return error_set(err, GPUQ_ERR_INVALID, "'%.60s' is not one of %s", value, listed);
}

static gpuq_status set_string(char **field, const char *prefix, const char *value, gpuq_error *err)
{
    char *copy;
    if (asprintf(&copy, "%s%s", prefix, value) < 0)
        return error_no_memory(err, "the config");
    free(*field);
    *field = copy;
    return GPUQ_OK;
}

static gpuq_status set_word(char **field, const char *value, gpuq_error *err)
{
    if (value[strcspn(value, " \t")])
        return error_set(err, GPUQ_ERR_INVALID, "'%.60s' is not a single word", value);
    return set_string(field, "", value, err);
}

static gpuq_status set_address(char **field, const char *value, gpuq_error *err)
{
    struct address address;
    TRY(address_parse(value, &address, err));
    return set_string(field, "", value, err);
}

static gpuq_status set_path(char **field, const char *value, const char *base, gpuq_error *err)
{
    if (*value == '~' || *value == '$')
        return error_set(err, GPUQ_ERR_INVALID, "'%c' is not expanded here: write the path in full",
                         *value);
    return set_string(field, *value == '/' ? "" : base, value, err);
}

static gpuq_status add_item(struct string_list *list, enum key_type type, const char *value,
                            const char *base, gpuq_error *err)
{
    if (type == KEY_USER_LIST && user_name_check(value, err) != GPUQ_OK) {
        error_prefix(err, "'%.60s' will not do: ", value);
        return GPUQ_ERR_INVALID;
    }
    char **items = reallocarray(list->items, list->count + 1, sizeof *items);
    if (!items)
        return error_no_memory(err, "the config");
    list->items = items;
    char **item = &items[list->count];
    *item = NULL;
    TRY(type == KEY_PATH_LIST ? set_path(item, value, base, err)
                              : set_string(item, "", value, err));
    list->count++;
    return GPUQ_OK;
}

gpuq_status config_key_set(struct config *config, const struct config_key *key, const char *value,
                           const char *base, gpuq_error *err)
{
    if (!*value)
        return error_set(err, GPUQ_ERR_INVALID, "a value is missing");
    void *field = field_of(config, key);
    switch (key->type) {
    case KEY_NUMBER:
        return set_number(field, key, value, err);
    case KEY_FLAG:
        return set_flag(field, value, err);
    case KEY_CHOICE:
        return set_choice(field, key->choices, value, err);
    case KEY_WORD:
        return set_word(field, value, err);
    case KEY_ADDRESS:
        return set_address(field, value, err);
    case KEY_PATH:
        return set_path(field, value, base, err);
    case KEY_PATH_LIST:
    case KEY_USER_LIST:
    case KEY_GROUP_LIST:
        return add_item(field, key->type, value, base, err);
    case KEY_SECTION:
        break;
    }
    return error_set(err, GPUQ_ERR_INVALID, "expected indented keys below it, not a value");
}

gpuq_status config_set(struct config *config, const char *key, const char *value, gpuq_error *err)
{
    const struct config_key *found = config_key_find("", key, err);
    return found ? config_key_set(config, found, value, "", err) : GPUQ_ERR_INVALID;
}

gpuq_status config_init(struct config *config, gpuq_error *err)
{
    *config = (struct config){0};
    for (const struct config_key *key = config_keys; key->name; key++)
        if (key->preset)
            TRY(config_key_set(config, key, key->preset, "", err));
    return GPUQ_OK;
}

static void free_list(struct string_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
    *list = (struct string_list){0};
}

bool local_policy_admits_any(const struct local_policy *policy)
{
    return policy->users.count || policy->groups.count || policy->admins.count;
}

void local_policy_free(struct local_policy *policy)
{
    free_list(&policy->users);
    free_list(&policy->groups);
    free_list(&policy->admins);
}

void config_free(struct config *config)
{
    for (const struct config_key *key = config_keys; key->name; key++) {
        if (key->type == KEY_WORD || key->type == KEY_ADDRESS || key->type == KEY_PATH) {
            free(*(char **)field_of(config, key));
        } else if (config_key_is_list(key)) {
            free_list(field_of(config, key));
        }
    }
    *config = (struct config){0};
}

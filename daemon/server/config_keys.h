/* The keys of the config, and the values that each takes. */
#ifndef GPUQ_SERVER_CONFIG_KEYS_H
#define GPUQ_SERVER_CONFIG_KEYS_H

#include "daemon/server/config.h"
#include "daemon/server/units.h"

enum key_type {
    KEY_SECTION,
    KEY_NUMBER,
    KEY_FLAG,
    KEY_CHOICE,
    KEY_WORD,
    KEY_ADDRESS,
    KEY_PATH,
    KEY_PATH_LIST,
    KEY_USER_LIST,
    KEY_GROUP_LIST
};

struct config_key {
    const char *section; /* "" at the top */
    const char *name;
    enum key_type type;
    enum quantity quantity;
    size_t offset;
    const char *preset;
    uint64_t least, most;
    const char *const *choices; /* in the order of their enum */
};

enum {
    CONFIG_MAX_KEYS = 96
};

static inline bool config_key_is_list(const struct config_key *key)
{
    return key->type >= KEY_PATH_LIST;
}

/* Ends with a key that has no name. */
extern const struct config_key config_keys[];

/* NULL if there is none, with a message that lists the section's keys. */
const struct config_key *config_key_find(const char *section, const char *name, gpuq_error *err);

/* Adds to a list, and replaces any other value. `base` goes before a relative path. */
gpuq_status config_key_set(struct config *config, const struct config_key *key, const char *value,
                           const char *base, gpuq_error *err);

#endif

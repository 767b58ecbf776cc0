/* The daemon's settings, and the YAML file that gives them. docs/configuration.md has each key. */
#ifndef GPUQ_SERVER_CONFIG_H
#define GPUQ_SERVER_CONFIG_H

#include "proto/common/error.h"

#include <stdbool.h>

struct limits {
    uint64_t frame_bytes;
    uint64_t formula_bytes, formula_depth, formula_nodes, formula_cost, data_cost;
    uint64_t compile_ns;
    uint64_t dimensions;
    uint64_t sweep_items;
    uint64_t connections, user_connections;
    uint64_t queued_jobs, user_jobs, user_request_bytes;
    uint64_t user_memory_bytes;
    uint64_t head_bytes, user_head_bytes;
    uint64_t hello_ns;
    uint64_t unread_output_bytes;
    uint64_t transfer_idle_ns;
};

struct string_list {
    char **items;
    size_t count;
};

/* The accounts that need no token on the Unix socket. */
struct local_policy {
    struct string_list users, groups, admins;
};

bool local_policy_admits_any(const struct local_policy *policy);
void local_policy_free(struct local_policy *policy);

/* It owns its strings. One that is not set is NULL. */
struct config {
    char *listen, *advertise;
    bool allow_plaintext;
    char *tls_certificate, *tls_key;
    char *metrics_listen;
    bool metrics_allow_plaintext, metrics_by_user;
    char *local_socket;
    struct local_policy local;

    char *state_dir, *cache_dir, *tokens_file, *public_contact;
    struct string_list data_dirs;
    uint64_t cache_bytes;
    char *compiler, *nvrtc;

    unsigned backend;   /* an enum backend_kind */
    unsigned bulk_path; /* an enum bulk_path */
    unsigned kernels;   /* an enum kernel_choice */
    unsigned log_level; /* an enum log_level */
    bool head_computes;
    uint64_t cpu_threads, min_workers;
    uint64_t worker_memory_bytes;
    uint64_t step_ns, stall_ns, heartbeat_ns, drain_ns;

    struct limits limits;
};

/* Every failure that is the config's fault is GPUQ_ERR_INVALID. After any, free the config. */
gpuq_status config_init(struct config *config, gpuq_error *err);
void config_free(struct config *config);

/* `path` names the text in messages, and relative paths in the text start at its directory. */
gpuq_status config_parse(struct config *config, const char *path, const char *text, size_t size,
                         gpuq_error *err);
gpuq_status config_read(struct config *config, const char *path, gpuq_error *err);

/* Sets a top-level key, as the command line does. */
gpuq_status config_set(struct config *config, const char *key, const char *value, gpuq_error *err);

#endif

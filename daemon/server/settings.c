#include "daemon/server/settings.h"

#include "proto/common/contact.h"
#include "proto/common/log.h"

#include <stdio.h>
#include <stdlib.h>

static gpuq_status amend(struct config *config, const struct arguments *arguments, gpuq_error *err)
{
    const struct {
        const char *flag, *key, *value;
    } amendments[] = {
        {"--listen", "listen", arguments->is_private ? "127.0.0.1:0" : arguments->listen},
        {"--state-dir", "state_dir", arguments->state_dir},
        {"--cache-dir", "cache_dir", arguments->cache_dir},
        {"--backend", "backend", arguments->backend},
    };
    for (size_t i = 0; i < COUNT_OF(amendments); i++) {
        if (amendments[i].value &&
            config_set(config, amendments[i].key, amendments[i].value, err) != GPUQ_OK) {
            error_prefix(err, "%s: ", amendments[i].flag);
            return err->status;
        }
    }
    return GPUQ_OK;
}

static gpuq_status default_path(char **path, const char *directory, const char *name,
                                gpuq_error *err)
{
    if (*path || !directory || asprintf(path, "%s/%s", directory, name) >= 0)
        return GPUQ_OK;
    *path = NULL;
    return error_no_memory(err, "the config");
}

/* Of the state directory, a private daemon shares only the cache, and can do without that. */
static gpuq_status make_private(struct config *config, gpuq_error *err)
{
    if (!config->state_dir)
        (void)contact_home_path(NULL, &config->state_dir, NULL);
    TRY(default_path(&config->cache_dir, config->state_dir, "cache", err));
    char **unused[] = {&config->state_dir,       &config->tokens_file, &config->public_contact,
                       &config->tls_certificate, &config->tls_key,     &config->metrics_listen,
                       &config->advertise};
    for (size_t i = 0; i < COUNT_OF(unused); i++) {
        free(*unused[i]);
        *unused[i] = NULL;
    }
    if (config->log_level > LOG_LEVEL_WARNING)
        config->log_level = LOG_LEVEL_WARNING;
    return GPUQ_OK;
}

static gpuq_status fill_in_paths(struct config *config, gpuq_error *err)
{
    if (!config->state_dir)
        TRY(contact_home_path(NULL, &config->state_dir, err));
    TRY(default_path(&config->cache_dir, config->state_dir, "cache", err));
    return default_path(&config->tokens_file, config->state_dir, TOKENS_FILE_NAME, err);
}

static gpuq_status resolve_endpoints(struct settings *settings, gpuq_error *err)
{
    const struct config *config = &settings->config;
    TRY(endpoint_resolve(config->listen, &settings->listen, err));
    if (!settings->listen.is_loopback && !config->tls_certificate && !config->allow_plaintext)
        return error_set(err, GPUQ_ERR_INVALID,
                         "listen: %s is beyond loopback, where tokens would travel in the clear; "
                         "set tls.certificate and tls.key, or 'allow_plaintext: true'",
                         config->listen);
    if (!config->metrics_listen)
        return GPUQ_OK;
    TRY(endpoint_resolve(config->metrics_listen, &settings->metrics, err));
    if (!settings->metrics.is_loopback && !config->metrics_allow_plaintext)
        return error_set(err, GPUQ_ERR_INVALID,
                         "metrics.listen: %s is beyond loopback, and metrics have neither TLS nor "
                         "tokens; set 'allow_plaintext: true' under 'metrics:' to accept that",
                         config->metrics_listen);
    return GPUQ_OK;
}

gpuq_status settings_load(const struct arguments *arguments, bool is_head, struct settings *out,
                          gpuq_error *err)
{
    *out = (struct settings){0};
    struct config *config = &out->config;
    TRY(config_init(config, err));
    if (arguments->config)
        TRY(config_read(config, arguments->config, err));
    TRY(amend(config, arguments, err));
    if (arguments->is_private)
        TRY(make_private(config, err));
    if (!is_head)
        return GPUQ_OK;

    if (!arguments->is_private)
        TRY(fill_in_paths(config, err));
    TRY(resolve_endpoints(out, err));
    if (config->tokens_file && tokens_read(config->tokens_file, &out->tokens, err) != GPUQ_OK)
        return err->status = GPUQ_ERR_INVALID;
    if (config->tls_certificate)
        TRY(tls_identity_load(config->tls_certificate, config->tls_key, &out->tls, err));
    return GPUQ_OK;
}

void settings_free(struct settings *settings)
{
    config_free(&settings->config);
    tokens_free(&settings->tokens);
    tls_identity_free(&settings->tls);
}

/* All that the daemon reads before it starts, and again on a reload: the config as the command line
 * amends it, with its defaults filled in, and on the head the files that it names. */
#ifndef GPUQ_SERVER_SETTINGS_H
#define GPUQ_SERVER_SETTINGS_H

#include "daemon/server/address.h"
#include "daemon/server/arguments.h"
#include "daemon/server/config.h"
#include "daemon/server/tls.h"
#include "proto/common/tokens.h"

struct settings {
    struct config config;
    struct listen_endpoint listen, metrics;
    struct tokens tokens;
    struct tls_identity tls;
};

/* GPUQ_ERR_INVALID means that starting again will not help. Free `out` also after a failure. */
gpuq_status settings_load(const struct arguments *arguments, bool is_head, struct settings *out,
                          gpuq_error *err);
void settings_free(struct settings *settings);

#endif

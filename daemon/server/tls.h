/* The certificate and key that the daemon shows to clients. */
#ifndef GPUQ_SERVER_TLS_H
#define GPUQ_SERVER_TLS_H

#include "proto/common/text.h"

#include <openssl/types.h>

struct tls_identity {
    SSL_CTX *context; /* NULL: no TLS */
    struct text pem;  /* the certificates alone, even if their file also holds the key */
};

gpuq_status tls_identity_load(const char *certificate_path, const char *key_path,
                              struct tls_identity *out, gpuq_error *err);
void tls_identity_free(struct tls_identity *identity);

#endif

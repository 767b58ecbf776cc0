/* The client's end of TLS over a socket. See transport.h for the calls that move data. */
#ifndef GPUQ_LIB_TLS_H
#define GPUQ_LIB_TLS_H

#include "proto/common/error.h"

struct tls;

/* Trusts the certificates in `pem`, and no others. Destroy *out also on failure. */
gpuq_status tls_create(int fd, const char *pem, struct tls **out, gpuq_error *err);
void tls_destroy(struct tls *tls);

/* Never blocks. Sets *events to those to poll for before calling again, or to 0 when done. The
 * daemon must show a trusted certificate itself, or one for `host` that a trusted one signed. */
gpuq_status tls_handshake(struct tls *tls, const char *host, int *events, gpuq_error *err);

gpuq_status tls_send(struct tls *tls, const void *data, size_t size, size_t *sent, gpuq_error *err);
gpuq_status tls_receive(struct tls *tls, void *buffer, size_t capacity, bool block,
                        size_t *received, gpuq_error *err);
bool tls_has_buffered(const struct tls *tls);

#endif

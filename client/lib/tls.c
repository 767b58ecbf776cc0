#include "client/lib/tls.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>

enum {
    READ_AHEAD_BYTES = 256 << 10
};

struct tls {
    int fd;
    SSL_CTX *context;
    SSL *session;
    BIO_METHOD *method;
    STACK_OF(X509_INFO) * trusted;
    bool block;    /* the next receive may wait */
    bool buffered; /* more can be read without the socket */
};

/* OpenSSL's own socket BIO would raise SIGPIPE. */
static int on_write(BIO *bio, const char *data, int size)
{
    const struct tls *tls = BIO_get_data(bio);
    BIO_clear_retry_flags(bio);
    ssize_t sent = send(tls->fd, data, (size_t)size, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent < 0 && (errno == EAGAIN || errno == EINTR))
        BIO_set_retry_write(bio);
    return (int)sent;
}

static int on_read(BIO *bio, char *buffer, int capacity)
{
    struct tls *tls = BIO_get_data(bio);
    BIO_clear_retry_flags(bio);
    ssize_t received = recv(tls->fd, buffer, (size_t)capacity, tls->block ? 0 : MSG_DONTWAIT);
    tls->block = false;
    if (received < 0 && (errno == EAGAIN || errno == EINTR))
        BIO_set_retry_read(bio);
    return (int)received;
}

static long on_control(BIO *bio, int command, long number, void *pointer)
{
    (void)bio, (void)number, (void)pointer;
    return command == BIO_CTRL_FLUSH;
}

static gpuq_status failure(gpuq_status status, const char *what, gpuq_error *err)
{
    const char *reason = ERR_reason_error_string(ERR_peek_error());
    ERR_clear_error();
    return error_set(err, status, "%s%s%s", what, reason ? ": " : "", reason ? reason : "");
}

static bool trust(struct tls *tls, const char *pem)
{
    BIO *text = BIO_new_mem_buf(pem, -1);
    /* The empty pass phrase keeps OpenSSL from asking for one on the terminal. */
    tls->trusted = text ? PEM_X509_INFO_read_bio(text, NULL, NULL, "") : NULL;
    BIO_free(text);
    X509_STORE *store = SSL_CTX_get_cert_store(tls->context);
    bool any = false;
    for (int i = 0; i < sk_X509_INFO_num(tls->trusted); i++) {
        X509 *certificate = sk_X509_INFO_value(tls->trusted, i)->x509;
        if (certificate && X509_STORE_add_cert(store, certificate))
            any = true;
    }
    return any && X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN);
}

static bool create_session(struct tls *tls)
{
    tls->session = SSL_new(tls->context);
    tls->method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "gpuq socket");
    if (!tls->session || !tls->method || !BIO_meth_set_write(tls->method, on_write) ||
        !BIO_meth_set_read(tls->method, on_read) || !BIO_meth_set_ctrl(tls->method, on_control))
        return false;
    BIO *bio = BIO_new(tls->method);
    if (!bio)
        return false;
    BIO_set_data(bio, tls);
    BIO_set_init(bio, 1);
    SSL_set_bio(tls->session, bio, bio);
    SSL_set_verify(tls->session, SSL_VERIFY_PEER, NULL);
    SSL_set_options(tls->session, SSL_OP_NO_RENEGOTIATION);
    SSL_set_mode(tls->session, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    SSL_set_read_ahead(tls->session, 1);
    SSL_set_default_read_buffer_len(tls->session, READ_AHEAD_BYTES);
    return SSL_set_min_proto_version(tls->session, TLS1_2_VERSION);
}

gpuq_status tls_create(int fd, const char *pem, struct tls **out, gpuq_error *err)
{
    struct tls *tls = *out = calloc(1, sizeof *tls);
    if (!tls)
        return error_no_memory(err, "TLS");
    tls->fd = fd;
    tls->context = SSL_CTX_new(TLS_client_method());
    if (tls->context && !trust(tls, pem))
        return failure(GPUQ_ERR_INVALID, "the certificate to trust is not in PEM form", err);
    if (!tls->context || !create_session(tls))
        return failure(GPUQ_ERR_INTERNAL, "cannot set up TLS", err);
    return GPUQ_OK;
}

void tls_destroy(struct tls *tls)
{
    if (!tls)
        return;
    SSL_free(tls->session);
    SSL_CTX_free(tls->context);
    BIO_meth_free(tls->method);
    sk_X509_INFO_pop_free(tls->trusted, X509_INFO_free);
    free(tls);
}

static gpuq_status check_identity(const struct tls *tls, const char *host, gpuq_error *err)
{
    X509 *shown = SSL_get_peer_certificate(tls->session);
    bool right = shown && (X509_check_ip_asc(shown, host, 0) == 1 ||
                           X509_check_host(shown, host, 0, 0, NULL) == 1);
    for (int i = 0; shown && i < sk_X509_INFO_num(tls->trusted); i++) {
        const X509 *trusted = sk_X509_INFO_value(tls->trusted, i)->x509;
        right = right || (trusted && X509_cmp(shown, trusted) == 0);
    }
    X509_free(shown);
    return right ? GPUQ_OK
                 : error_set(err, GPUQ_ERR_AUTH, "its certificate is not for the host %s", host);
}

/* The events that would let a call that returned `result` go on; 0 if it has failed. */
static int wanted_events(const struct tls *tls, int result)
{
    int reason = SSL_get_error(tls->session, result);
    if (reason == SSL_ERROR_WANT_READ)
        return POLLIN;
    return reason == SSL_ERROR_WANT_WRITE ? POLLOUT : 0;
}

gpuq_status tls_handshake(struct tls *tls, const char *host, int *events, gpuq_error *err)
{
    ERR_clear_error();
    int result = SSL_connect(tls->session);
    *events = result == 1 ? 0 : wanted_events(tls, result);
    if (result == 1)
        return check_identity(tls, host, err);
    if (*events)
        return GPUQ_OK;
    long verdict = SSL_get_verify_result(tls->session);
    if (verdict == X509_V_OK)
        return failure(GPUQ_ERR_UNREACHABLE, "the TLS handshake failed (does it use TLS?)", err);
    ERR_clear_error();
    return error_set(err, GPUQ_ERR_AUTH, "its certificate is not trusted: %s",
                     X509_verify_cert_error_string(verdict));
}

gpuq_status tls_send(struct tls *tls, const void *data, size_t size, size_t *sent, gpuq_error *err)
{
    ERR_clear_error();
    if (SSL_write_ex(tls->session, data, size, sent))
        return GPUQ_OK;
    *sent = 0;
    return wanted_events(tls, 0) ? GPUQ_OK
                                 : failure(GPUQ_ERR_UNREACHABLE, "the connection broke", err);
}

gpuq_status tls_receive(struct tls *tls, void *buffer, size_t capacity, bool block,
                        size_t *received, gpuq_error *err)
{
    ERR_clear_error();
    tls->block = block;
    bool got = SSL_read_ex(tls->session, buffer, capacity, received);
    tls->block = false;
    tls->buffered = got && SSL_has_pending(tls->session);
    if (got)
        return GPUQ_OK;
    *received = 0;
    return wanted_events(tls, 0)
               ? GPUQ_OK
               : failure(GPUQ_ERR_UNREACHABLE, "the daemon closed the connection", err);
}

bool tls_has_buffered(const struct tls *tls)
{
    return tls->buffered;
}

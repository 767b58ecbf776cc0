#include "daemon/server/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

static gpuq_status refuse(gpuq_error *err, const char *key, const char *path)
{
    unsigned long code = ERR_peek_error();
    const char *reason = ERR_reason_error_string(code);
    ERR_clear_error();
    if (ERR_SYSTEM_ERROR(code))
        return error_errno(err, GPUQ_ERR_INVALID, ERR_GET_REASON(code), "%s: cannot read %s", key,
                           path);
    return error_set(err, GPUQ_ERR_INVALID, "%s: cannot use %s: %s", key, path,
                     reason ? reason : "it is not in PEM form");
}

static gpuq_status export_chain(struct tls_identity *identity, gpuq_error *err)
{
    STACK_OF(X509) *chain = NULL;
    BIO *memory = BIO_new(BIO_s_mem());
    bool written = memory && SSL_CTX_get0_chain_certs(identity->context, &chain) &&
                   PEM_write_bio_X509(memory, SSL_CTX_get0_certificate(identity->context));
    for (int i = 0; written && i < sk_X509_num(chain); i++)
        written = PEM_write_bio_X509(memory, sk_X509_value(chain, i));
    if (written) {
        char *data;
        long size = BIO_get_mem_data(memory, &data);
        text_append(&identity->pem, data, (size_t)size);
    }
    BIO_free(memory);
    identity->pem.failed |= !written;
    return text_check(&identity->pem, "the certificate", err);
}

gpuq_status tls_identity_load(const char *certificate_path, const char *key_path,
                              struct tls_identity *out, gpuq_error *err)
{
    SSL_CTX *context = out->context = SSL_CTX_new(TLS_server_method());
    if (!context || !SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION) ||
        !SSL_CTX_set_num_tickets(context, 0))
        return error_set(err, GPUQ_ERR_INTERNAL, "OpenSSL cannot set up TLS");
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
    SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
    /* Without a pass phrase, an encrypted key would make OpenSSL ask on the terminal. */
    SSL_CTX_set_default_passwd_cb_userdata(context, "");

    if (SSL_CTX_use_certificate_chain_file(context, certificate_path) != 1)
        return refuse(err, "tls.certificate", certificate_path);
    if (SSL_CTX_use_PrivateKey_file(context, key_path, SSL_FILETYPE_PEM) != 1 ||
        SSL_CTX_check_private_key(context) != 1)
        return refuse(err, "tls.key", key_path);
    return export_chain(out, err);
}

void tls_identity_free(struct tls_identity *identity)
{
    SSL_CTX_free(identity->context);
    identity->context = NULL;
    text_free(&identity->pem);
}

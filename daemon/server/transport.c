#include "daemon/server/transport.h"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    TLS_HANDSHAKE_RECORD = 22,
    KEEP_ALIVE_S = 60
};

/* For ciphertext and discarded input, neither of which outlasts its callback. */
static char scratch[1 << 18];

struct queued_write {
    uv_write_t request;
    struct text bytes;
    size_t size;
};

static uv_stream_t *stream_of(struct transport *transport)
{
    return &transport->handle.stream;
}

static bool is_closing(const struct transport *transport)
{
    return uv_is_closing(&transport->handle.any);
}

bool transport_is_open(const struct transport *transport)
{
    return !transport->is_finishing && !is_closing(transport);
}

static void on_closed(uv_handle_t *handle)
{
    struct transport *transport = handle->data;
    SSL_free(transport->ssl);
    transport->ssl = NULL;
    transport->events->closed(transport->owner);
}

void transport_close(struct transport *transport)
{
    if (!is_closing(transport))
        uv_close(&transport->handle.any, on_closed);
}

/* ---- Sending ---- */

static void on_written(uv_write_t *request, int result)
{
    struct transport *transport = request->handle->data;
    struct queued_write *write = (struct queued_write *)request;
    transport->unsent -= write->size;
    text_free(&write->bytes);
    free(write);
    if (result < 0)
        transport_close(transport);
    else if (transport->events->sent)
        transport->events->sent(transport->owner);
}

static bool queue_write(struct transport *transport, struct text *bytes, uv_buf_t rest)
{
    struct queued_write *write = malloc(sizeof *write);
    if (!write || uv_write(&write->request, stream_of(transport), &rest, 1, on_written) != 0) {
        free(write);
        return false;
    }
    write->bytes = *bytes;
    write->size = rest.len;
    *bytes = (struct text){0};
    transport->unsent += rest.len;
    transport->queued_ever += rest.len;
    return true;
}

static bool write_to_socket(struct transport *transport, struct text *bytes)
{
    uv_buf_t rest = {.base = bytes->data, .len = bytes->size};
    int written = uv_try_write(stream_of(transport), &rest, 1);
    if (written < 0 && written != UV_EAGAIN)
        return false;
    if (written > 0) {
        rest.base += written;
        rest.len -= (size_t)written;
    }
    return rest.len == 0 || queue_write(transport, bytes, rest);
}

static bool flush_ciphertext(struct transport *transport)
{
    BIO *output = SSL_get_wbio(transport->ssl);
    struct text bytes = {0};
    size_t size = BIO_ctrl_pending(output);
    if (size == 0)
        return true;
    bool sent = text_reserve(&bytes, size) && BIO_read_ex(output, bytes.data, size, &bytes.size) &&
                write_to_socket(transport, &bytes);
    text_free(&bytes);
    return sent;
}

static bool encrypt_and_write(struct transport *transport, const struct text *bytes)
{
    size_t taken;
    return SSL_write_ex(transport->ssl, bytes->data, bytes->size, &taken) &&
           flush_ciphertext(transport);
}

void transport_send(struct transport *transport, struct text *bytes)
{
    if (bytes->failed)
        transport_close(transport);
    if (bytes->size && transport_is_open(transport) &&
        !(transport->ssl ? encrypt_and_write(transport, bytes) : write_to_socket(transport, bytes)))
        transport_close(transport);
    bytes->size = 0;
}

uint64_t transport_progress(const struct transport *transport)
{
    return transport->queued_ever - uv_stream_get_write_queue_size(&transport->handle.stream);
}

/* ---- Receiving ---- */

static void decrypt(struct transport *transport, const char *bytes, size_t size)
{
    size_t count;
    bool is_sound = BIO_write_ex(SSL_get_rbio(transport->ssl), bytes, size, &count);
    while (is_sound && transport_is_open(transport)) {
        uv_buf_t room = transport->events->room(transport->owner);
        ERR_clear_error();
        if (room.len == 0 || !SSL_read_ex(transport->ssl, room.base, room.len, &count)) {
            is_sound = room.len && SSL_get_error(transport->ssl, 0) == SSL_ERROR_WANT_READ;
            break;
        }
        transport->events->received(transport->owner, room.base, count);
    }
    if (transport_is_open(transport) && !(flush_ciphertext(transport) && is_sound))
        transport_close(transport);
}

static void on_allocate(uv_handle_t *handle, size_t suggested, uv_buf_t *room)
{
    (void)suggested;
    struct transport *transport = handle->data;
    if (transport->ssl || transport->is_finishing)
        *room = uv_buf_init(scratch, sizeof scratch);
    else
        *room = transport->events->room(transport->owner);
}

static void on_read(uv_stream_t *stream, ssize_t size, const uv_buf_t *room)
{
    struct transport *transport = stream->data;
    if (size < 0)
        transport_close(transport);
    if (size <= 0 || transport->is_finishing)
        return;
    if (transport->ssl && !transport->has_input && *room->base != TLS_HANDSHAKE_RECORD) {
        SSL_free(transport->ssl);
        transport->ssl = NULL;
        transport->lacks_tls = true;
    }
    transport->has_input = true;
    if (transport->ssl)
        decrypt(transport, room->base, (size_t)size);
    else
        transport->events->received(transport->owner, room->base, (size_t)size);
}

void transport_set_reading(struct transport *transport, bool wanted)
{
    if (wanted == transport->is_reading || !transport_is_open(transport))
        return;
    transport->is_reading = wanted;
    uv_stream_t *stream = stream_of(transport);
    if ((wanted ? uv_read_start(stream, on_allocate, on_read) : uv_read_stop(stream)) != 0)
        transport_close(transport);
}

/* ---- Beginning and ending ---- */

static bool begin_tls(struct transport *transport, SSL_CTX *tls)
{
    SSL *ssl = transport->ssl = SSL_new(tls);
    if (!ssl)
        return false;
    SSL_set_bio(ssl, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
    SSL_set_accept_state(ssl);
    return SSL_get_rbio(ssl) && SSL_get_wbio(ssl);
}

void transport_accept(struct transport *transport, uv_stream_t *listener, SSL_CTX *tls,
                      const struct transport_events *events, void *owner)
{
    *transport = (struct transport){.events = events, .owner = owner};
    uv_tcp_t *tcp = listener->type == UV_TCP ? &transport->handle.tcp : NULL;
    if (tcp) /* neither makes a socket, so neither can fail */
        uv_tcp_init(listener->loop, tcp);
    else
        uv_pipe_init(listener->loop, &transport->handle.pipe, false);
    transport->handle.any.data = transport;
    if (uv_accept(listener, stream_of(transport)) != 0 ||
        (tcp && (uv_tcp_nodelay(tcp, 1) != 0 || uv_tcp_keepalive(tcp, 1, KEEP_ALIVE_S) != 0)) ||
        (tls && !begin_tls(transport, tls)))
        transport_close(transport);
    transport_set_reading(transport, true);
}

bool transport_peer_uid(const struct transport *transport, uid_t *uid)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    int fd;
    if (transport->handle.any.type == UV_TCP || uv_fileno(&transport->handle.any, &fd) != 0 ||
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0)
        return false;
    *uid = peer.uid;
    return true;
}

struct address_text transport_peer(const struct transport *transport)
{
    if (transport->handle.any.type != UV_TCP) {
        struct address_text local = {"the socket"};
        uid_t uid;
        if (transport_peer_uid(transport, &uid))
            (void)snprintf(local.text, sizeof local.text, "user id %u", uid);
        return local;
    }
    struct sockaddr_storage peer = {0};
    int size = sizeof peer;
    (void)uv_tcp_getpeername(&transport->handle.tcp, (struct sockaddr *)&peer, &size);
    struct address address = address_from_socket(&peer);
    return address_format(&address);
}

static void on_shut_down(uv_shutdown_t *request, int result)
{
    struct transport *transport = request->handle->data;
    if (result < 0 || !transport->awaits_peer)
        transport_close(transport);
}

void transport_finish(struct transport *transport, bool awaits_peer)
{
    transport_set_reading(transport, true);
    if (!transport_is_open(transport))
        return;
    transport->is_finishing = true;
    transport->awaits_peer = awaits_peer;
    if (transport->ssl && SSL_is_init_finished(transport->ssl) && SSL_shutdown(transport->ssl) >= 0)
        (void)flush_ciphertext(transport); /* the shutdown meets any failure again */
    if (uv_shutdown(&transport->shutdown, stream_of(transport), on_shut_down) != 0)
        transport_close(transport);
}

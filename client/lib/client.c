#include "client/lib/client.h"

#include "client/lib/options.h"
#include "client/lib/private_daemon.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    DEFAULT_CONNECT_MS = 10000,
    DEFAULT_RECONNECT_MS = 10000,
    DEFAULT_SILENCE_MS = 30000,
    ATTEMPT_MS = 2000,
    RETRY_MS = 100,
    MAX_DROPS = 4 /* a restart drops a connection once; a tunnel to nowhere drops every one */
};

uint64_t ms_after(uint64_t start_ns, uint64_t ms)
{
    return ms > (UINT64_MAX - start_ns) / NS_PER_MS ? UINT64_MAX : start_ns + ms * NS_PER_MS;
}

void client_tell(gpuq_client *client, wire_request request)
{
    request.id = ++client->last_id;
    frame_append(&client->stream.queued, &request.base);
}

static const char *tls_hint(const struct contact *contact)
{
    return contact->certificate || transport_is_local(contact)
               ? ""
               : " (if it uses TLS, give its certificate)";
}

static gpuq_status await_first_reply(gpuq_client *client, uint64_t deadline_ns, wire_reply **out,
                                     gpuq_error *err)
{
    struct stream *stream = &client->stream;
    const uint8_t *message = NULL;
    size_t size;
    while (!message) {
        if (clock_now_ns() >= deadline_ns)
            return error_set(err, GPUQ_ERR_UNREACHABLE, "it did not answer in time");
        /* A daemon that refuses at once says why before it closes, so read on after a failure. */
        bool more = stream_flush(stream, &size, NULL) == GPUQ_OK && stream_has_output(stream);
        if (!transport_wait(&stream->transport, more ? POLLIN | POLLOUT : POLLIN, deadline_ns))
            continue;
        TRY(stream_fill(stream, false, &size, err));
        if (stream_take(stream, &message, &size, NULL) != GPUQ_OK)
            break;
    }
    client->attempt = ATTEMPT_ANSWERED;
    *out = message ? gpuq__wire__reply__unpack(NULL, size, message) : NULL;
    return *out ? GPUQ_OK
                : error_set(err, GPUQ_ERR_UNREACHABLE, "that is not a gpuq daemon%s",
                            tls_hint(&client->contact));
}

static gpuq_status check_greeting(const wire_reply *reply, const struct contact *contact,
                                  gpuq_error *err)
{
    if (reply->body_case == REPLY(FAILURE))
        return wire_failure(reply->failure, err);
    if (reply->body_case != REPLY(WELCOME) || reply->welcome->protocol == 0 ||
        reply->welcome->protocol > PROTOCOL_VERSION ||
        reply->welcome->max_frame_bytes < 2 * WIRE_CHUNK_OVERHEAD)
        return error_set(err, GPUQ_ERR_PROTOCOL, "it speaks no version of the protocol up to %d",
                         PROTOCOL_VERSION);
    /* The contact file may come from another host, which uses the same path. */
    if (transport_is_local(contact) && strcmp(reply->welcome->address, contact->server) != 0)
        return error_set(err, GPUQ_ERR_UNREACHABLE,
                         "it needs a token from here, as %s leads to another daemon, at %s",
                         contact->socket, reply->welcome->address);
    return GPUQ_OK;
}

static gpuq_status greet(gpuq_client *client, const struct contact *contact, uint64_t deadline_ns,
                         gpuq_error *err)
{
    Gpuq__Wire__Hello hello = GPUQ__WIRE__HELLO__INIT;
    hello.protocol = PROTOCOL_VERSION;
    hello.token = (char *)contact->token;
    client_tell(client, WIRE_REQUEST(HELLO, .hello = &hello));

    wire_reply *reply;
    TRY(await_first_reply(client, deadline_ns, &reply, err));
    gpuq_status status = check_greeting(reply, contact, err);
    if (status != GPUQ_OK) {
        wire_free_reply(reply);
        return status;
    }
    wire_free_reply(client->greeting);
    client->greeting = reply;
    client->catalogue_version = reply->welcome->catalogue_version;
    client->heard_ns = clock_now_ns();
    client->probed_ns = 0;
    return GPUQ_OK;
}

static gpuq_status reach(gpuq_client *client, const struct contact *contact, uint64_t deadline_ns,
                         gpuq_error *err)
{
    bool connected = false;
    gpuq_status status =
        transport_open(&client->stream.transport, contact, deadline_ns, &connected, err);
    bool is_open = status == GPUQ_OK;
    if (is_open && (status = greet(client, contact, deadline_ns, err)) == GPUQ_OK)
        return GPUQ_OK;
    stream_close(&client->stream);
    if (connected && client->attempt != ATTEMPT_ANSWERED)
        client->attempt = clock_now_ns() < deadline_ns ? ATTEMPT_DROPPED : ATTEMPT_UNANSWERED;
    if (is_open && status == GPUQ_ERR_AUTH && !contact->token && !transport_is_local(contact))
        error_describe(err, status, 0,
                       "it needs a token: set GPUQ_TOKEN, or put it in $GPUQ_HOME/token");
    else if (is_open && client->attempt == ATTEMPT_DROPPED)
        error_describe(err, status, 0, "%s%s", err->message, tls_hint(contact));
    return status;
}

/* `err` is not NULL. */
static gpuq_status open_connection(gpuq_client *client, uint64_t timeout_ms, gpuq_error *err)
{
    struct contact contact = {0};
    client->attempt = ATTEMPT_NOT_CONNECTED;
    gpuq_status status = endpoint_read(&client->endpoint, &contact, err);
    if (status != GPUQ_OK) {
        contact_clear(&contact);
        endpoint_mention_log(client->endpoint.contact_file, err);
        return status;
    }
    contact_clear(&client->contact);
    client->contact = contact;
    status = reach(client, &contact, ms_after(clock_now_ns(), timeout_ms), err);
    const char *file = client->endpoint.contact_file;
    if (status != GPUQ_OK && status != GPUQ_ERR_INVALID)
        error_prefix(err, "the daemon at %s%s%s%s: ", contact.server, file ? " (from " : "",
                     file ? file : "", file ? ")" : "");
    if (status != GPUQ_OK)
        endpoint_mention_log(file, err);
    return status;
}

static gpuq_client *create(uint64_t reconnect_ms, uint64_t silence_ms)
{
    gpuq_client *client = calloc(1, sizeof *client);
    if (!client)
        return NULL;
    client->stream.transport.fd = -1;
    client->notifier = NOTIFIER_UNUSED;
    client->reconnect_ms = reconnect_ms ? reconnect_ms : DEFAULT_RECONNECT_MS;
    client->silence_ms = silence_ms ? silence_ms : DEFAULT_SILENCE_MS;
    client->may_spin = true;
    TAILQ_INIT(&client->in_flight);
    TAILQ_INIT(&client->ended);
    TAILQ_INIT(&client->reported);
    return client;
}

static gpuq_status hand_over(gpuq_client *client, gpuq_status status, gpuq_client **out,
                             gpuq_error *err)
{
    if (status == GPUQ_OK) {
        *out = client;
        return GPUQ_OK;
    }
    if (err)
        *err = client->loss;
    gpuq_close(client);
    return status;
}

/* The daemon may have been replaced, and its contact file with it, while the Hello waited. */
static bool token_has_changed(const gpuq_client *client)
{
    struct contact now = {0};
    bool has_changed = endpoint_read(&client->endpoint, &now, NULL) == GPUQ_OK && now.token &&
                       client->contact.token && strcmp(now.token, client->contact.token) != 0;
    contact_clear(&now);
    return has_changed;
}

static bool met_restart(const gpuq_client *client, gpuq_status status)
{
    return client_may_reconnect(client) &&
           (status == GPUQ_ERR_AUTH
                ? token_has_changed(client)
                : status == GPUQ_ERR_UNREACHABLE && client->attempt == ATTEMPT_DROPPED);
}

static gpuq_status open_first_connection(gpuq_client *client, const gpuq_connect_options *options)
{
    TRY(endpoint_find(options, &client->endpoint, &client->loss));
    uint64_t timeout_ms = options->timeout_ms ? options->timeout_ms : DEFAULT_CONNECT_MS;
    uint64_t until_ns = ms_after(clock_now_ns(), options->wait_ms);
    for (int drops = 0;;) {
        gpuq_status status = open_connection(client, timeout_ms, &client->loss);
        if (met_restart(client, status) && drops++ < MAX_DROPS)
            continue;
        if (status != GPUQ_ERR_UNREACHABLE || clock_now_ns() >= until_ns)
            return status;
        clock_sleep_ns(RETRY_MS * NS_PER_MS);
    }
}

gpuq_status gpuq_connect(const gpuq_connect_options *given, gpuq_client **out, gpuq_error *err)
{
    gpuq_connect_options options;
    TRY(options_read(&options, sizeof options, given, err));
    TRY(options_check_reserved(options.reserved, err));
    gpuq_client *client = create(options.reconnect_ms, options.silence_ms);
    if (!client)
        return error_no_memory(err, "a client");
    return hand_over(client, open_first_connection(client, &options), out, err);
}

gpuq_status client_connect_once(struct contact *contact, gpuq_client **out, gpuq_error *err)
{
    gpuq_client *client = create(GPUQ_NO_RECONNECT, 0);
    if (!client)
        return error_no_memory(err, "a client");
    client->contact = *contact;
    *contact = (struct contact){0};
    uint64_t deadline_ns = ms_after(clock_now_ns(), DEFAULT_CONNECT_MS);
    return hand_over(client, reach(client, &client->contact, deadline_ns, &client->loss), out, err);
}

void gpuq_close(gpuq_client *client)
{
    if (!client)
        return;
    notifier_close(&client->notifier);
    stream_close(&client->stream); /* the daemon cancels the jobs of a connection that has gone */
    job_release_all(&client->in_flight);
    job_release_all(&client->ended);
    job_release_all(&client->reported);
    private_daemon_stop(client->daemon);
    wire_free_reply(client->greeting);
    contact_clear(&client->contact);
    endpoint_clear(&client->endpoint);
    free(client);
}

void gpuq_disown(gpuq_client *client)
{
    if (!client)
        return;
    notifier_close(&client->notifier);
    if (stream_is_open(&client->stream))
        (void)close(client->stream.transport.fd);
    private_daemon_disown(client->daemon);
}

bool gpuq_interrupt(gpuq_client *client)
{
    atomic_store(&client->interrupted, true);
    return atomic_load(&client->busy);
}

bool client_may_reconnect(const gpuq_client *client)
{
    /* Without its own arrays, a resident one of the same name would answer in their place. */
    return !client->made_connection_arrays && client->reconnect_ms != GPUQ_NO_RECONNECT;
}

void client_lose(gpuq_client *client, const gpuq_error *cause)
{
    notifier_forget_socket(&client->notifier);
    stream_close(&client->stream);
    client->loss = *cause;
    error_prefix(&client->loss, "lost the daemon at %s%s: ", client->contact.server,
                 client->made_connection_arrays ? ", with this connection's arrays" : "");
    private_daemon_explain(client->daemon, &client->loss);
    client->retry_ns = 0;
    client->loss_is_explained = false;

    for (gpuq_job *job = TAILQ_FIRST(&client->in_flight), *next; job; job = next) {
        next = TAILQ_NEXT(job, link);
        job_lose_connection(job);
    }
}

void client_reconnect(gpuq_client *client)
{
    if (clock_now_ns() < client->retry_ns)
        return;
    /* One refusal may come of reading the contact file just before the new daemon rewrote it. */
    bool was_refused = client->loss.status == GPUQ_ERR_AUTH;
    client->retry_ns = ms_after(clock_now_ns(), RETRY_MS);
    gpuq_error err;
    gpuq_status status = open_connection(client, ATTEMPT_MS, &err);
    /* The daemon's own word on why it is away says more than a silence that follows it. */
    if (status != GPUQ_OK &&
        !(client->loss_is_explained && client->attempt == ATTEMPT_UNANSWERED)) {
        client->loss = err;
        client->loss_is_explained =
            status == GPUQ_ERR_UNREACHABLE && client->attempt == ATTEMPT_ANSWERED;
        error_prefix(&client->loss, "the connection was lost, and no new one could be made: ");
    }

    for (gpuq_job *job = TAILQ_FIRST(&client->in_flight), *next; job; job = next) {
        next = TAILQ_NEXT(job, link);
        if (status == GPUQ_OK)
            job_resume(job);
        else if (status == GPUQ_ERR_AUTH && was_refused)
            job_fail(job, &client->loss);
    }
}

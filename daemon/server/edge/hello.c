#include "daemon/server/edge/edge.h"

#include "daemon/server/accounts.h"
#include "daemon/store/store.h"
#include "proto/frame.h"

#include <inttypes.h>

static gpuq_status check_room(const struct server *server, const struct user *user, gpuq_error *err)
{
    const struct limits *limits = &server->limits;
    if (user->connections >= limits->user_connections)
        return error_set(err, GPUQ_ERR_BUSY,
                         "%s already has %zu connections, and may have %" PRIu64
                         " (limits.user_connections)",
                         user->name, user->connections, limits->user_connections);
    if (server->members.count >= limits->connections)
        return error_set(err, GPUQ_ERR_BUSY,
                         "the daemon already has %zu connections, and takes %" PRIu64
                         " (limits.connections)",
                         server->members.count, limits->connections);
    return GPUQ_OK;
}

static gpuq_status admit(struct connection *connection, uint64_t id,
                         const struct identity *identity, gpuq_error *err)
{
    struct server *server = connection->server;
    TRY(check_room(server, identity->user, err));
    connection_admit(connection, identity);

    const struct pool_info *pool = engine_pool(server->engine);
    Gpuq__Wire__Welcome welcome = GPUQ__WIRE__WELCOME__INIT;
    welcome.protocol = connection->protocol;
    welcome.version = GPUQ_VERSION_STRING;
    welcome.backend = (char *)backend_kind_name(pool->backend);
    welcome.workers = pool->workers;
    welcome.user = identity->user->name;
    welcome.admin = identity->admin;
    welcome.max_frame_bytes = (uint32_t)server->limits.frame_bytes;
    welcome.catalogue_version = store_version(server->store);
    welcome.address = server->site->address.text;
    connection_reply(connection, id, REPLY(WELCOME, welcome, &welcome));
    return GPUQ_OK;
}

gpuq_status answer_hello(struct connection *connection, const Gpuq__Wire__Request *request,
                         gpuq_error *err)
{
    const Gpuq__Wire__Hello *hello = request->hello;
    if (hello->protocol == 0)
        return error_set(err, GPUQ_ERR_PROTOCOL, "the Hello gives no version; the first is 1");
    connection->protocol = hello->protocol < PROTOCOL_VERSION ? hello->protocol : PROTOCOL_VERSION;
    if (!*hello->token && transport_peer_uid(&connection->transport, &connection->peer_uid)) {
        connection->waiting_hello = request->id;
        return accounts_check(connection->server, connection->peer_uid, err);
    }
    struct identity identity = {0};
    TRY(users_identify(connection->server, hello->token, &identity, err));
    return admit(connection, request->id, &identity, err);
}

void finish_hello(struct connection *connection, const struct identity *identity,
                  const gpuq_error *cause)
{
    uint64_t id = connection->waiting_hello;
    connection->waiting_hello = 0;
    gpuq_error err;
    if (identity && admit(connection, id, identity, &err) == GPUQ_OK)
        connection_resume(connection);
    else
        connection_fail(connection, id, identity ? &err : cause);
}

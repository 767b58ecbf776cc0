#include "daemon/server/edge/edge.h"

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

gpuq_status answer_hello(struct connection *connection, const Gpuq__Wire__Request *request,
                         gpuq_error *err)
{
    struct server *server = connection->server;
    uint32_t protocol = request->hello->protocol;
    if (protocol == 0)
        return error_set(err, GPUQ_ERR_PROTOCOL, "the Hello gives no version; the first is 1");
    struct identity identity;
    TRY(users_identify(server, request->hello->token, &identity, err));
    TRY(check_room(server, identity.user, err));
    connection_admit(connection, &identity);

    const struct pool_info *pool = engine_pool(server->engine);
    Gpuq__Wire__Welcome welcome = GPUQ__WIRE__WELCOME__INIT;
    welcome.protocol = protocol < PROTOCOL_VERSION ? protocol : PROTOCOL_VERSION;
    welcome.version = GPUQ_VERSION_STRING;
    welcome.backend = (char *)backend_kind_name(pool->backend);
    welcome.workers = pool->workers;
    welcome.user = identity.user->name;
    welcome.admin = identity.admin;
    welcome.max_frame_bytes = (uint32_t)server->limits.frame_bytes;
    welcome.catalogue_version = store_version(server->store);
    connection_reply(connection, request->id, REPLY(WELCOME, welcome, &welcome));
    return GPUQ_OK;
}

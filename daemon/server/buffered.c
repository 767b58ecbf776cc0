#include "daemon/server/buffered.h"

#include "proto/formats/dtype.h"
#include "proto/frame.h"

enum {
    READ_AHEAD_BYTES = 8 << 20, /* of uploads */
    /* Multiples of a user's limits. By default, either leaves room for 128 transfers or more. */
    MOST_INPUT_SHARES = 4,
    MOST_OUTPUT_SHARES = 2
};

void buffered_count(struct connection *connection)
{
    struct user *user = connection->identity.user;
    if (!user)
        return;
    size_t input = connection->input.capacity + connection->upload_bytes;
    user->input_bytes += input - connection->counted_input;
    connection->counted_input = input;

    size_t unsent = connection->transport.unsent;
    if (unsent != connection->counted_unsent)
        memory_account_add_unread(&user->memory, (int64_t)(unsent - connection->counted_unsent));
    connection->counted_unsent = unsent;
}

void buffered_add_posted(struct connection *connection, int64_t bytes)
{
    connection->posted_bytes += (size_t)bytes;
    memory_account_add_unread(&connection->identity.user->memory, bytes);
}

static uint64_t input_of_others(const struct connection *connection)
{
    const struct user *user = connection->identity.user;
    return user ? user->input_bytes - connection->counted_input : 0;
}

static uint64_t output_of_others(const struct connection *connection)
{
    const struct user *user = connection->identity.user;
    uint64_t all = user ? user->memory.unread_bytes : 0, own = connection_backlog(connection);
    return all > own ? all - own : 0;
}

static bool others_are_far_behind(const struct connection *connection)
{
    return output_of_others(connection) / MOST_OUTPUT_SHARES >
           connection->server->limits.user_head_bytes;
}

bool buffered_uploads_are_full(const struct connection *connection)
{
    return connection->upload_bytes >= READ_AHEAD_BYTES ||
           (connection->upload_bytes &&
            input_of_others(connection) > connection->server->limits.user_request_bytes);
}

/* Jobs stop at the limit and overshoot it by a frame, so they alone never keep a Cancel unread. */
bool buffered_output_is_full(const struct connection *connection)
{
    size_t unsent = connection->transport.unsent;
    return unsent + connection->output.size >=
               connection->server->limits.unread_output_bytes + 2 * FRAME_CHUNK_BYTES ||
           (unsent && others_are_far_behind(connection));
}

gpuq_status buffered_check_input(const struct connection *connection, gpuq_error *err)
{
    uint64_t others = input_of_others(connection);
    if (others / MOST_INPUT_SHARES <= connection->server->limits.user_request_bytes)
        return GPUQ_OK;
    return error_set(err, GPUQ_ERR_BUSY,
                     "the other connections of %s hold %s of uploads and unfinished requests "
                     "(limits.user_request_size)",
                     connection->identity.user->name, size_text(others).text);
}

gpuq_status buffered_check_output(const struct connection *connection, gpuq_error *err)
{
    if (!others_are_far_behind(connection))
        return GPUQ_OK;
    return error_set(err, GPUQ_ERR_BUSY,
                     "the other connections of %s have left %s of replies unread "
                     "(limits.user_head_memory)",
                     connection->identity.user->name, size_text(output_of_others(connection)).text);
}

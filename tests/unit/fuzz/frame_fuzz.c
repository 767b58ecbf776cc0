/* A stream of frames, as the daemon cuts, decodes and checks it. */
#include "daemon/server/decode.h"
#include "proto/common/utf8.h"
#include "proto/frame.h"
#include "tests/unit/fuzz/fuzz.h"

#include <string.h>

enum {
    MAX_FRAME_BYTES = 1 << 22
};

/* What passes the checks must pass them again once it is encoded, and mean the same. */
static void check_round_trip(const Gpuq__Wire__Request *request)
{
    struct text first = {0}, second = {0};
    struct decoded again;
    frame_append(&first, &request->base);
    REQUIRE(decode_request(first.data + FRAME_HEADER_BYTES, first.size - FRAME_HEADER_BYTES, &again,
                           NULL) == GPUQ_OK);
    frame_append(&second, &again.request->base);
    REQUIRE(first.size == second.size && memcmp(first.data, second.data, first.size) == 0);
    decoded_free(&again);
    text_free(&first);
    text_free(&second);
}

static void check_message(const uint8_t *message, size_t size)
{
    struct decoded decoded;
    gpuq_error err;
    if (accepted(decode_request(message, size, &decoded, &err), &err)) {
        REQUIRE(decoded.request->id && decoded.request->body_case);
        check_round_trip(decoded.request);
    } else {
        REQUIRE(utf8_is_valid(err.message));
    }
    decoded_free(&decoded);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    size_t length;
    while (frame_peek(data, size, MAX_FRAME_BYTES, &length) == FRAME_WHOLE) {
        check_message(data + FRAME_HEADER_BYTES, length);
        data += FRAME_HEADER_BYTES + length;
        size -= FRAME_HEADER_BYTES + length;
    }
    /* The rest counts as a message too, so that mutations need not keep a length right. */
    check_message(data, size);
    return 0;
}

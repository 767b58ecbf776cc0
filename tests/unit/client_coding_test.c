/* The library's parts that need no daemon: numbers, option structs, bulk frames, contact files. */
#include "client/lib/options.h"
#include "client/lib/wire.h"
#include "proto/common/contact.h"

#include <float.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

static void doubles_print_as_python_prints_them(void **state)
{
    (void)state;
    static const struct {
        double value;
        const char *text;
    } cases[] = {
        {0.0, "0.0"},
        {-0.0, "-0.0"},
        {1, "1.0"},
        {-1200, "-1200.0"},
        {0.1, "0.1"},
        {0x1.3333333333334p-2, "0.30000000000000004"},
        {M_PI, "3.141592653589793"},
        {1e-4, "0.0001"},
        {4.1e-5, "4.1e-05"},
        {1e15, "1000000000000000.0"},
        {0x1p53, "9007199254740992.0"},
        {1e16, "1e+16"},
        {1e23, "1e+23"},
        {0x1p-44, "5.684341886080802e-14"}, /* the nearest 16 digits do not read back */
        {DBL_MAX, "1.7976931348623157e+308"},
        {-DBL_MIN, "-2.2250738585072014e-308"},
        {DBL_TRUE_MIN, "5e-324"},
        {INFINITY, "inf"},
        {-INFINITY, "-inf"},
        {-NAN, "nan"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char text[GPUQ_NUMBER_CHARS];
        assert_string_equal(gpuq_format_double(cases[i].value, text), cases[i].text);
    }
}

static void doubles_read_back(void **state)
{
    (void)state;
    uint64_t bits = 1;
    for (int i = 0; i < 20000; i++) {
        bits = bits * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
        double value;
        memcpy(&value, &bits, sizeof value);
        char text[GPUQ_NUMBER_CHARS];
        assert_true(isnan(value) || strtod(gpuq_format_double(value, text), NULL) == value);
    }
}

static void options_of_any_release_are_read(void **state)
{
    (void)state;
    size_t known[3], older[] = {sizeof older[0] * 2, 7}, newer[] = {sizeof newer[0] * 4, 7, 8, 0};
    assert_int_equal(options_read(known, sizeof known, newer, NULL), GPUQ_OK);
    assert_int_equal(known[2], 8);
    assert_int_equal(options_read(known, sizeof known, older, NULL), GPUQ_OK);
    assert_int_equal(known[1], 7);
    assert_int_equal(known[2], 0);
    newer[3] = 1;
    assert_int_equal(options_read(known, sizeof known, newer, NULL), GPUQ_ERR_UNSUPPORTED);
    older[0] = 0;
    assert_int_equal(options_read(known, sizeof known, older, NULL), GPUQ_ERR_INVALID);
}

static void chunks_are_framed_as_protobuf_frames_them(void **state)
{
    (void)state;
    static uint8_t data[FRAME_CHUNK_BYTES];
    static const size_t sizes[] = {1, 125, 126, 127, 128, 16383, 16384, sizeof data};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        uint64_t id = UINT64_MAX >> (9 * i);
        Gpuq__Wire__Chunk chunk = GPUQ__WIRE__CHUNK__INIT;
        chunk.data = (ProtobufCBinaryData){sizes[i], data};
        wire_request request = WIRE_REQUEST(CHUNK, .id = id, .chunk = &chunk);
        struct text expected = {0}, start = {0};
        frame_append(&expected, &request.base);
        wire_append_chunk_start(&start, id, sizes[i]);
        assert_int_equal(start.size + sizes[i], expected.size);
        assert_in_range(start.size, 1, WIRE_CHUNK_OVERHEAD);
        assert_memory_equal(start.data, expected.data, start.size);
        text_free(&expected);
        text_free(&start);
    }
}

static void bulk_replies_are_viewed_in_place_unless_cut(void **state)
{
    (void)state;
    double values[] = {1, 2}, errors[] = {3, 4};
    uint8_t outcomes[] = {1, 5}, packed[128];
    Gpuq__Wire__SweepItems items = GPUQ__WIRE__SWEEP_ITEMS__INIT;
    items.first = 300;
    items.values = (ProtobufCBinaryData){sizeof values, (uint8_t *)values};
    items.errors = (ProtobufCBinaryData){sizeof errors, (uint8_t *)errors};
    items.outcomes = (ProtobufCBinaryData){sizeof outcomes, outcomes};
    wire_reply reply = GPUQ__WIRE__REPLY__INIT;
    reply.id = 1000;
    reply.more = true;
    reply.body_case = REPLY(SWEEP_ITEMS);
    reply.sweep_items = &items;
    size_t size = gpuq__wire__reply__pack(&reply, packed);

    struct bulk_reply view;
    for (size_t cut = 0; cut < size; cut++)
        assert_false(wire_view_bulk_reply(packed, cut, &view));
    assert_true(wire_view_bulk_reply(packed, size, &view));
    assert_int_equal(view.reply.id, 1000);
    assert_int_equal(view.items.first, 300);
    assert_memory_equal(view.items.values.data, values, sizeof values);
    assert_memory_equal(view.items.errors.data, errors, sizeof errors);
    assert_ptr_equal(view.items.outcomes.data, packed + size - sizeof outcomes);
}

static void contacts_keep_awkward_text(void **state)
{
    (void)state;
    struct contact written = {.server = "[::1]:7470",
                              .token = "a\"b\\ #c\nserver: elsewhere:1",
                              .certificate = "-----BEGIN-----\nAB+/\n-----END-----\n",
                              .pid = 12},
                   read;
    struct text yaml = {0};
    contact_format(&written, &yaml);
    assert_int_equal(contact_parse(yaml.data, yaml.size, "test", &read, NULL), GPUQ_OK);
    assert_string_equal(read.server, written.server);
    assert_string_equal(read.token, written.token);
    assert_string_equal(read.certificate, written.certificate);
    assert_int_equal(read.pid, written.pid);
    contact_clear(&read);
    text_free(&yaml);
}

static void bad_contacts_are_refused(void **state)
{
    (void)state;
    static const char *const bad[] = {"", "- a", "token: t", "server: [", "server: a\npid: -1"};
    for (size_t i = 0; i < COUNT_OF(bad); i++) {
        struct contact read;
        gpuq_error err;
        assert_int_equal(contact_parse(bad[i], strlen(bad[i]), "origin", &read, &err),
                         GPUQ_ERR_INVALID);
        assert_non_null(strstr(err.message, "origin"));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(doubles_print_as_python_prints_them),
        cmocka_unit_test(doubles_read_back),
        cmocka_unit_test(options_of_any_release_are_read),
        cmocka_unit_test(chunks_are_framed_as_protobuf_frames_them),
        cmocka_unit_test(bulk_replies_are_viewed_in_place_unless_cut),
        cmocka_unit_test(contacts_keep_awkward_text),
        cmocka_unit_test(bad_contacts_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

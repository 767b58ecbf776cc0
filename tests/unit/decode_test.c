/* The frames here are written by hand from the protobuf encoding: a key is 8 * field + type. */
#include "daemon/server/decode.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define BYTES(literal) literal, sizeof(literal) - 1
#define ID "\x08\x07"
#define STATUS "\x4a\x00"
#define INTEGRATE "\x2a"
#define FORMULA "\x0a"
#define RANGE "\x12"
#define FIELD_99 "\x98\x06\x01"

static void a_sound_request_is_decoded(void **state)
{
    (void)state;
    struct decoded decoded;
    assert_int_equal(decode_request(BYTES(ID INTEGRATE "\x0b" FORMULA "\x02\xcf\x80" RANGE
                                                       "\x05\x0a\x01x\x12\x00"),
                                    &decoded, NULL),
                     GPUQ_OK);
    assert_int_equal(decoded.request->id, 7);
    assert_string_equal(decoded.request->integrate->formula, "\xcf\x80");
    assert_string_equal(decoded.request->integrate->ranges[0]->variable, "x");
    assert_string_equal(decoded.request->integrate->ranges[0]->lower, "");
    decoded_free(&decoded);
}

static void each_fault_has_its_code_and_names_its_place(void **state)
{
    (void)state;
    static const struct {
        const char *bytes;
        size_t size;
        gpuq_status status;
        const char *words;
    } cases[] = {
        {BYTES(""), GPUQ_ERR_PROTOCOL, "id may not be 0"},
        {BYTES(ID INTEGRATE "\x05" FORMULA), GPUQ_ERR_PROTOCOL, "not a Request"},
        {BYTES(ID), GPUQ_ERR_INVALID, "no body"},
        {BYTES(ID FIELD_99), GPUQ_ERR_UNSUPPORTED, "field 99 of Request"},
        {BYTES(ID "\x4a\x03" FIELD_99), GPUQ_ERR_UNSUPPORTED, "field 99 of Empty"},
        {BYTES(ID INTEGRATE "\x07" RANGE "\x00" RANGE "\x03" FIELD_99), GPUQ_ERR_UNSUPPORTED,
         "field 99 of Range"},
        {BYTES(ID INTEGRATE "\x02\x20\x63"), GPUQ_ERR_UNSUPPORTED, "value 99 of Integrate.method"},
        {BYTES(ID INTEGRATE "\x05" FORMULA "\x03x\0y"), GPUQ_ERR_INVALID, "Integrate.formula"},
        {BYTES(ID INTEGRATE "\x03" FORMULA "\x01\0"), GPUQ_ERR_INVALID, "Integrate.formula"},
        {BYTES(ID INTEGRATE "\x03" FORMULA "\x01\xcf"), GPUQ_ERR_INVALID, "not valid UTF-8"},
        {BYTES(ID INTEGRATE "\x04" FORMULA "\x02\xc0\xaf"), GPUQ_ERR_INVALID, "not valid UTF-8"},
        {BYTES(ID "\x32\x08\x0a\x01x\x0a\x03\xed\xa0\x80"), GPUQ_ERR_INVALID, "Reduce.formulas"},
        {BYTES(ID "\x11\0\0\0\0\0\0\xf0\xbf" STATUS), GPUQ_ERR_INVALID, "timeout is -1"},
        {BYTES(ID "\x11\0\0\0\0\0\0\xf8\x7f" STATUS), GPUQ_ERR_INVALID, "timeout is nan"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct decoded decoded;
        gpuq_error err = {0};
        gpuq_status status = decode_request(cases[i].bytes, cases[i].size, &decoded, &err);
        if (status != cases[i].status || !strstr(err.message, cases[i].words))
            fail_msg("case %zu gave %d: %s", i, status, err.message);
        decoded_free(&decoded);
    }
}

static void a_frame_cannot_unpack_to_many_times_its_size(void **state)
{
    (void)state;
    static const char head[] = ID INTEGRATE "\x80\x80\x40"; /* a body of 2^20 bytes */
    size_t size = sizeof head - 1 + (1 << 20);
    char *bytes = calloc(1, size);
    assert_non_null(bytes);
    memcpy(bytes, head, sizeof head - 1);
    for (size_t at = sizeof head - 1; at < size; at += 2)
        bytes[at] = *RANGE;
    struct decoded decoded;
    assert_int_equal(decode_request(bytes, size, &decoded, NULL), GPUQ_ERR_LIMIT);
    assert_true(decoded.bytes < 10 * size);
    decoded_free(&decoded);
    free(bytes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sound_request_is_decoded),
        cmocka_unit_test(each_fault_has_its_code_and_names_its_place),
        cmocka_unit_test(a_frame_cannot_unpack_to_many_times_its_size),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

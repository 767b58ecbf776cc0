#include "daemon/engine/engine.h"
#include "daemon/server/address.h"
#include "daemon/server/config_keys.h"
#include "proto/common/small_file.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

static gpuq_status parse(struct config *config, const char *text, gpuq_error *err)
{
    assert_int_equal(config_init(config, err), GPUQ_OK);
    return config_parse(config, "etc/d.yaml", text, strlen(text), err);
}

static void numbers_read_with_their_units(void **state)
{
    (void)state;
    static const struct {
        enum quantity quantity;
        const char *text;
        uint64_t value;
    } cases[] = {
        {QUANTITY_BYTES, "8GiB", 8589934592},
        {QUANTITY_BYTES, "1.5 GB", 1500000000},
        {QUANTITY_BYTES, "1e3kB", 1000000},
        {QUANTITY_BYTES, "0.1KiB", 102},
        {QUANTITY_BYTES, "0", 0},
        {QUANTITY_NS, "0s", 0},
        {QUANTITY_NS, "0.1s", 100000000},
        {QUANTITY_NS, "2m", 120000000000},
        {QUANTITY_NS, "2ms", 2000000},
        {QUANTITY_COUNT, "1e9", 1000000000},
        {QUANTITY_COUNT, "010", 10},
        {QUANTITY_COUNT, "2.5e+3", 2500},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        uint64_t value, again;
        assert_int_equal(units_parse(cases[i].quantity, cases[i].text, &value, NULL), GPUQ_OK);
        assert_int_equal(value, cases[i].value);
        assert_int_equal(units_parse(cases[i].quantity, units_format(cases[i].quantity, value).text,
                                     &again, NULL),
                         GPUQ_OK);
        assert_int_equal(again, value);
    }
}

static void doubtful_numbers_are_refused(void **state)
{
    (void)state;
    static const char *const doubtful[][12] = {
        [QUANTITY_COUNT] = {"", "1.5", "-1", "+1", "0x10", "1,000", "1 000", "inf", "1e", "1e99"},
        [QUANTITY_BYTES] = {"8", "8G", "8gib", "8Gb", "GiB", "1,5GiB", "0.5B", "8GiB!", "8s",
                            "9e9TiB", "1e-9KiB"},
        [QUANTITY_NS] = {"30", "30S", "1h30m", "nans", "1.s", "1MiB"},
    };
    uint64_t value;
    for (unsigned quantity = 0; quantity < COUNT_OF(doubtful); quantity++)
        for (const char *const *text = doubtful[quantity]; *text; text++)
            if (units_parse(quantity, *text, &value, NULL) != GPUQ_ERR_INVALID)
                fail_msg("'%s' was read", *text);
}

static void addresses_need_a_host_and_a_port(void **state)
{
    (void)state;
    struct address address;
    assert_int_equal(address_parse("[::1]:65535", &address, NULL), GPUQ_OK);
    assert_string_equal(address.host, "::1");
    assert_int_equal(address.port, 65535);
    assert_string_equal(address_format(&address).text, "[::1]:65535");
    static const char *const wrong[] = {"7470",   ":7470",   "head",    "head:",      "::1:7470",
                                        "[::1:5", "head:-1", "a:65536", "tcp://a:80", "[::1]5"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        assert_int_equal(address_parse(wrong[i], &address, NULL), GPUQ_ERR_INVALID);
}

static void a_file_changes_only_what_it_names(void **state)
{
    (void)state;
    struct config config;
    gpuq_error err;
    assert_int_equal(
        parse(&config,
              "\xef\xbb\xbf---\r\nbackend: cpu # no GPU here\r\nhead_computes: yes\r\n"
              "state_dir: state\r\ndata_dirs:\r\n- /data\r\n- 'my files'\r\nmetrics:\r\n"
              "limits: {compile_time: 90s, user_memory: \"2GiB\"}\r\n...\r\n",
              &err),
        GPUQ_OK);
    assert_int_equal(config.backend, BACKEND_CPU);
    assert_true(config.head_computes);
    assert_string_equal(config.state_dir, "etc/state");
    assert_int_equal(config.data_dirs.count, 2);
    assert_string_equal(config.data_dirs.items[0], "/data");
    assert_string_equal(config.data_dirs.items[1], "etc/my files");
    assert_int_equal(config.limits.compile_ns, 90000000000);
    assert_int_equal(config.limits.user_memory_bytes, 2147483648);
    assert_int_equal(config.step_ns, 20000000);
    assert_string_equal(config.listen, "127.0.0.1:7470");
    assert_null(config.metrics_listen);
    config_free(&config);
}

static void errors_name_the_file_the_line_and_the_key(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"\n\nbakend: cpu", "3: bakend: unknown key; the keys here are listen, "},
        {"compile_time: 1s", "1: compile_time: unknown key; it belongs under 'limits:'"},
        {"limits:\n backend: cpu", "2: limits.backend: unknown key; it belongs at the top"},
        {"backend: cpu\nbackend: cpu", "2: backend: already set on line 1"},
        {"limits:\n user_jobs: 1\nlimits:", "3: limits: already set on line 1"},
        {"backend: gpu", "1: backend: 'gpu' is not one of auto, cuda, cpu"},
        {"head_computes: flase", "1: head_computes: 'flase' is not true or false"},
        {"limits:\n  hello_time: 30", "2: limits.hello_time: '30' is not a time with a unit"},
        {"limits: {frame_size: 1GiB}", "1: limits.frame_size: '1GiB' is out of range: the most is "
                                       "64MiB"},
        {"step_time: 0", "1: step_time: '0' is out of range: the least is 10us"},
        {"state_dir:", "1: state_dir: a value is missing"},
        {"state_dir: ~/gpuq", "1: state_dir: '~' is not expanded"},
        {"state_dir: \"a\\0b\"", "1: state_dir: expected a single value on one line"},
        {"compiler: gcc -O3", "1: compiler: 'gcc -O3' is not a single word"},
        {"data_dirs: /data", "1: data_dirs: expected a list"},
        {"data_dirs: &a [*a]", "1: data_dirs: expected a single value"},
        {"local_groups: gpuq", "1: local_groups: expected a list"},
        {"local_users: [al bo]", "1: local_users: 'al bo' will not do: a user's name is"},
        {"\nlocal_admins: [al]", "2: local_admins: needs 'public_contact'"},
        {"limits: 5", "1: limits: expected indented keys"},
        {"limits: &a {limits: *a}", "1: limits.limits: unknown key"},
        {"\ntls:\n key: k.pem", "2: tls: needs both"},
        {"backend=cpu", "1: expected lines of the form"},
        {"[a]: b", "1: a key must be a name"},
        {"backend: cpu\n---\nbackend: cuda", "3: a second YAML document"},
        {"limits:\n\tuser_jobs: 1", "2: YAML needs plain spaces, not a tab"},
        {"backend:\xc2\xa0"
         "cpu\nstep_time: 1s",
         "1: YAML needs plain spaces, not a no-break"},
        {"backend: cpu\n listen: a:1", "2:8: not valid YAML"},
        {"\n# caf\xe9\n", "2: incomplete UTF-8"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct config config;
        gpuq_error err;
        assert_int_equal(parse(&config, cases[i][0], &err), GPUQ_ERR_INVALID);
        const char *start = "etc/d.yaml:";
        if (strncmp(err.message, start, strlen(start)) != 0 ||
            strncmp(err.message + strlen(start), cases[i][1], strlen(cases[i][1])) != 0)
            fail_msg("case %zu gave: %s", i, err.message);
        config_free(&config);
    }
}

static void read_from_checkout(const char *name, struct text *out)
{
    struct text path = {0};
    text_printf(&path, "%.*s%s", (int)(strlen(__FILE__) - strlen("tests/unit/config_test.c")),
                __FILE__, name);
    assert_int_equal(small_file_read(path.data, out, NULL), GPUQ_OK);
    text_free(&path);
}

/* The example and the manual each give the defaults by hand. */
static void the_example_and_the_manual_have_every_default(void **state)
{
    (void)state;
    struct text example = {0}, manual = {0};
    read_from_checkout("config/gpuqd.yaml", &example);
    read_from_checkout("docs/configuration.md", &manual);
    for (const struct config_key *key = config_keys; key->name; key++) {
        char line[100];
        (void)snprintf(line, sizeof line, "%s:%s%s", key->name, key->preset ? " " : "",
                       key->preset ? key->preset : "");
        if (!strstr(example.data, line))
            fail_msg("the example lacks %s", line);
        (void)snprintf(line, sizeof line, "%s%s%s", key->name, key->preset ? "` | `" : "",
                       key->preset ? key->preset : "");
        if (!strstr(manual.data, line))
            fail_msg("the manual lacks %s", line);
    }
    struct config config;
    gpuq_error err;
    assert_int_equal(parse(&config, example.data, &err), GPUQ_OK);
    config_free(&config);
    text_free(&example);
    text_free(&manual);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_read_with_their_units),
        cmocka_unit_test(doubtful_numbers_are_refused),
        cmocka_unit_test(addresses_need_a_host_and_a_port),
        cmocka_unit_test(a_file_changes_only_what_it_names),
        cmocka_unit_test(errors_name_the_file_the_line_and_the_key),
        cmocka_unit_test(the_example_and_the_manual_have_every_default),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

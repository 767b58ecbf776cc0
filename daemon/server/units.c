#include "daemon/server/units.h"

#include <inttypes.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"

struct unit {
    const char *name;
    uint64_t size;
};

static const struct unit count_units[] = {{"", 1}, {NULL, 0}};
static const struct unit byte_units[] = {
    {"TiB", 1ULL << 40}, {"GiB", 1 << 30}, {"MiB", 1 << 20},
    {"KiB", 1 << 10},    {"B", 1},         {"TB", 1000000000000},
    {"GB", 1000000000},  {"MB", 1000000},  {"kB", 1000},
    {"KB", 1000},        {NULL, 0}};
static const struct unit time_units[] = {{"h", 3600000000000},
                                         {"m", 60000000000},
                                         {"min", 60000000000},
                                         {"s", 1000000000},
                                         {"ms", 1000000},
                                         {"us", 1000},
                                         {"ns", 1},
                                         {NULL, 0}};

static const struct {
    const struct unit *units;
    const char *expected;
} quantities[] = {
    [QUANTITY_COUNT] = {count_units, "a whole number, such as 500 or 1e6"},
    [QUANTITY_BYTES] = {byte_units, "a size with a unit (B, KiB, MiB, GiB, TiB, kB, MB, GB, TB), "
                                    "such as 8GiB"},
    [QUANTITY_NS] = {time_units, "a time with a unit (us, ms, s, m, h), such as 30s"},
};

/* strtod alone would also take signs, hexadecimal, "inf" and "nan". */
static const char *skip_decimal(const char *text)
{
    const char *at = text + strspn(text, DIGITS);
    if (at == text)
        return text;
    if (*at == '.' && strspn(at + 1, DIGITS))
        at += 1 + strspn(at + 1, DIGITS);
    if (*at == 'e' || *at == 'E') {
        const char *exponent = at + 1 + (at[1] == '+' || at[1] == '-');
        if (strspn(exponent, DIGITS))
            at = exponent + strspn(exponent, DIGITS);
    }
    return at;
}

gpuq_status units_parse(enum quantity quantity, const char *text, uint64_t *value, gpuq_error *err)
{
    if (strcmp(text, "0") == 0) {
        *value = 0;
        return GPUQ_OK;
    }
    const char *end = skip_decimal(text);
    const struct unit *unit = quantities[quantity].units;
    while (unit->name && strcmp(unit->name, end + strspn(end, " ")) != 0)
        unit++;
    if (end != text && unit->name) {
        long double exact = strtold(text, NULL) * (long double)unit->size;
        if (exact >= 0x1p63L)
            return error_set(err, GPUQ_ERR_INVALID, "'%.60s' is too large", text);
        bool is_whole = exact == roundl(exact);
        if (is_whole || (unit->size > 1 && exact >= 1)) {
            *value = (uint64_t)roundl(exact);
            return GPUQ_OK;
        }
    }
    return error_set(err, GPUQ_ERR_INVALID, "'%.60s' is not %s", text,
                     quantities[quantity].expected);
}

struct units_text units_format(enum quantity quantity, uint64_t value)
{
    const struct unit *unit = quantities[quantity].units;
    while (unit->size > 1 && (value < unit->size || value % unit->size))
        unit++;
    struct units_text out;
    (void)snprintf(out.text, sizeof out.text, "%" PRIu64 "%s", value / unit->size, unit->name);
    return out;
}

/* Jansson prints 17 digits and has no integers beyond 64 bits, so the text is written here. */
#include "client/cli/json.h"

#include "gpuq.h"
#include "proto/common/utf8.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static unsigned depth;
static bool needs_comma;

static void write_string(const char *string)
{
    char *mended = strdup(string);
    putchar('"');
    for (const char *c = mended ? utf8_mend(mended) : "?"; *c; c++) {
        if (*c == '"' || *c == '\\')
            printf("\\%c", *c);
        else if (*c == '\n')
            fputs("\\n", stdout);
        else if ((unsigned char)*c < ' ' || *c == 0x7f)
            printf("\\u%04x", (unsigned)*c);
        else
            putchar(*c);
    }
    putchar('"');
    free(mended);
}

static void start_value(const char *key)
{
    if (needs_comma)
        fputs(", ", stdout);
    needs_comma = true;
    if (key) {
        write_string(key);
        fputs(": ", stdout);
    }
}

static void put_bare(const char *key, const char *text)
{
    start_value(key);
    fputs(text, stdout);
}

static void open_with(const char *key, const char *bracket)
{
    put_bare(key, bracket);
    needs_comma = false;
    depth++;
}

static void close_with(char bracket)
{
    putchar(bracket);
    needs_comma = --depth > 0;
    if (!depth)
        putchar('\n');
}

void json_open_object(const char *key)
{
    open_with(key, "{");
}

void json_close_object(void)
{
    close_with('}');
}

void json_open_list(const char *key)
{
    open_with(key, "[");
}

void json_close_list(void)
{
    close_with(']');
}

void json_put_string(const char *key, const char *value)
{
    start_value(key);
    write_string(value);
}

void json_put_bool(const char *key, bool value)
{
    put_bare(key, value ? "true" : "false");
}

void json_put_null(const char *key)
{
    put_bare(key, "null");
}

void json_put_double(const char *key, double value)
{
    char text[GPUQ_NUMBER_CHARS];
    (isfinite(value) ? put_bare : json_put_string)(key, gpuq_format_double(value, text));
}

void json_put_doubles(const char *key, const double *values, size_t count)
{
    json_open_list(key);
    for (size_t i = 0; i < count; i++)
        json_put_double(NULL, values[i]);
    json_close_list();
}

void json_put_digits(const char *key, const char *digits)
{
    static const char two_to_53[] = "9007199254740992";
    const char *magnitude = digits + (digits[0] == '-');
    size_t length = strlen(magnitude);
    bool safe = length < strlen(two_to_53) ||
                (length == strlen(two_to_53) && strcmp(magnitude, two_to_53) <= 0);
    (safe ? put_bare : json_put_string)(key, digits);
}

void json_put_signed(const char *key, int64_t value)
{
    char digits[GPUQ_NUMBER_CHARS];
    (void)snprintf(digits, sizeof digits, "%" PRId64, value);
    json_put_digits(key, digits);
}

void json_put_unsigned(const char *key, uint64_t value)
{
    char digits[GPUQ_NUMBER_CHARS];
    (void)snprintf(digits, sizeof digits, "%" PRIu64, value);
    json_put_digits(key, digits);
}

void json_put_shape(const char *key, const uint64_t *shape, size_t dims)
{
    json_open_list(key);
    for (size_t axis = 0; axis < dims; axis++)
        json_put_unsigned(NULL, shape[axis]);
    json_close_list();
}

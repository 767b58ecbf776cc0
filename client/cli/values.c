#include "client/cli/values.h"

#include "proto/common/small_file.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LONGEST_WAIT_SECONDS 1e9

enum {
    LARGEST_POWER = 1000
};

gpuq_status parse_real(const char *text, const char *what, double *out, gpuq_error *err)
{
    char *end;
    errno = 0;
    double value = strtod(text, &end);
    if (end == text || end[strspn(end, " ")])
        return error_set(err, GPUQ_ERR_INVALID, "%s: '%s' is not a number", what, text);
    if (errno == ERANGE && (isinf(value) || value == 0))
        return error_set(err, GPUQ_ERR_INVALID, "%s: %s is beyond the range of a double", what,
                         text);
    *out = value;
    return GPUQ_OK;
}

/* Reads DIGITS[.DIGITS][e[+-]DIGITS], and says how many of the digits stand before the point. */
static bool scan_decimal(const char *text, const char **digits_end, long *whole_digits)
{
    size_t before = strspn(text, DIGITS);
    size_t after = text[before] == '.' ? strspn(text + before + 1, DIGITS) : 0;
    const char *rest = *digits_end = text + before + (text[before] == '.') + after;
    long power = 0;
    if ((*rest == 'e' || *rest == 'E') &&
        isdigit((unsigned char)rest[1 + (rest[1] == '+' || rest[1] == '-')])) {
        char *end;
        power = strtol(rest + 1, &end, 10);
        rest = end;
    }
    if (power > LARGEST_POWER || power < -LARGEST_POWER)
        power = power > 0 ? LARGEST_POWER : -LARGEST_POWER;
    *whole_digits = (long)before + power;
    return before + after > 0 && !*rest;
}

gpuq_status parse_count(const char *text, const char *what, uint64_t *out, gpuq_error *err)
{
    const char *end;
    long whole_digits;
    bool whole = scan_decimal(text, &end, &whole_digits), too_large = false;
    uint64_t value = 0;
    for (const char *c = text; whole && (c < end || whole_digits > 0); c += c < end) {
        if (c < end && *c == '.')
            continue;
        unsigned digit = c < end ? (unsigned)(*c - '0') : 0;
        if (whole_digits-- > 0)
            too_large |= __builtin_mul_overflow(value, 10, &value) ||
                         __builtin_add_overflow(value, digit, &value);
        else
            whole = digit == 0;
    }
    if (!whole)
        return error_set(err, GPUQ_ERR_INVALID, "%s: '%s' is not a whole number of 0 or more", what,
                         text);
    if (too_large)
        return error_set(err, GPUQ_ERR_INVALID, "%s: %s is more than %" PRIu64, what, text,
                         UINT64_MAX);
    *out = value;
    return GPUQ_OK;
}

struct option_name {
    char text[GPUQ_NUMBER_CHARS];
};

static struct option_name name_of(enum option_id id)
{
    struct option_name name;
    (void)snprintf(name.text, sizeof name.text, "--%s", option_specs[id].name);
    return name;
}

gpuq_status option_real(const struct cli *cli, enum option_id id, double *out, gpuq_error *err)
{
    const char *text = option_value(cli, id);
    if (!text)
        return GPUQ_OK;
    TRY(parse_real(text, name_of(id).text, out, err));
    if (!isfinite(*out) || *out < 0)
        return error_set(err, GPUQ_ERR_INVALID, "%s: %s is not a finite number of 0 or more",
                         name_of(id).text, text);
    return GPUQ_OK;
}

gpuq_status option_whole(const struct cli *cli, enum option_id id, uint64_t least, uint64_t *out,
                         gpuq_error *err)
{
    const char *text = option_value(cli, id);
    if (!text)
        return GPUQ_OK;
    TRY(parse_count(text, name_of(id).text, out, err));
    if (*out < least)
        return error_set(err, GPUQ_ERR_INVALID, "%s must be at least %" PRIu64, name_of(id).text,
                         least);
    return GPUQ_OK;
}

gpuq_status option_ms(const struct cli *cli, enum option_id id, uint64_t *out, gpuq_error *err)
{
    double seconds = -1;
    TRY(option_real(cli, id, &seconds, err));
    if (seconds >= 0)
        *out = (uint64_t)ceil(1e3 * fmin(seconds, LONGEST_WAIT_SECONDS));
    return GPUQ_OK;
}

char *find_outside_brackets(const char *text, char wanted)
{
    for (long depth = 0; *text; text++) {
        if (*text == wanted && depth <= 0)
            return (char *)text;
        depth += (*text == '(' || *text == '[') - (*text == ')' || *text == ']');
    }
    return NULL;
}

char *cut_at(char *text, char separator)
{
    char *found = find_outside_brackets(text, separator);
    if (!found)
        return NULL;
    *found = '\0';
    return found + 1;
}

char *trim_spaces(char *text)
{
    for (char *end = text + strlen(text); end > text && end[-1] == ' '; end--)
        end[-1] = '\0';
    return text + strspn(text, " ");
}

bool is_range(const char *text)
{
    size_t name = strspn(text, NAME_CHARACTERS ".[] ");
    return name && text[name] == '=' && text[name + 1] != '=' && !strpbrk(text, "\n#") &&
           !find_outside_brackets(text, ';');
}

gpuq_status parse_range(char *text, gpuq_range *out, gpuq_error *err)
{
    char *equals = strchr(text, '=');
    char *colon = equals ? find_outside_brackets(equals + 1, ':') : NULL;
    if (!colon || colon == equals + 1 || !colon[1] || find_outside_brackets(colon + 1, ':'))
        return error_set(err, GPUQ_ERR_INVALID, "'%s' is not a range: write VAR=LO:HI", text);
    *equals = *colon = '\0';
    *out = (gpuq_range){
        .variable = trim_spaces(text), .lower_formula = equals + 1, .upper_formula = colon + 1};
    return GPUQ_OK;
}

static gpuq_status read_formula(struct cli *cli, const char *path, const char **out,
                                gpuq_error *err)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    struct text content = {0};
    gpuq_status status =
        small_file_read(strcmp(path, "-") == 0 ? "/dev/stdin" : path, &content, err);
    if (status == GPUQ_ERR_NOT_FOUND)
        status = GPUQ_ERR_IO;
    if (status == GPUQ_OK && strlen(content.data) != content.size)
        status = error_set(err, GPUQ_ERR_INVALID, "%s is not text: it holds a zero byte", path);
    if (status == GPUQ_OK) {
        char *copy = cli_allocate(cli, content.size + 1, 1);
        size_t mark = strncmp(content.data, byte_order_mark, 3) == 0 ? 3 : 0;
        if (copy)
            *out = memcpy(copy, content.data + mark, content.size - mark);
        else
            status = error_no_memory(err, path);
    }
    text_free(&content);
    return status;
}

gpuq_status parse_formulas_and_ranges(struct cli *cli, size_t first,
                                      struct formulas_and_ranges *out, gpuq_error *err)
{
    size_t files = option_count(cli, OPTION_FORMULA_FILE);
    *out = (struct formulas_and_ranges){
        .formulas = cli_allocate(cli, files + cli->argument_count, sizeof *out->formulas),
        .ranges = cli_allocate(cli, cli->argument_count, sizeof *out->ranges)};
    if (!out->formulas || !out->ranges)
        return error_no_memory(err, "the command line");
    for (size_t i = 0; i < files; i++)
        TRY(read_formula(cli, option_nth(cli, OPTION_FORMULA_FILE, i),
                         &out->formulas[out->formula_count++], err));
    for (size_t i = first; i < cli->argument_count; i++) {
        if (is_range(cli->arguments[i]))
            TRY(parse_range(cli->arguments[i], &out->ranges[out->range_count++], err));
        else
            out->formulas[out->formula_count++] = cli->arguments[i];
    }
    if (!out->formula_count)
        return error_set(err, GPUQ_ERR_INVALID, "a formula is missing; usage: gpuq %s %s",
                         cli->command->name, cli->command->arguments);
    return GPUQ_OK;
}

#include "client/cli/values.h"

#include "proto/common/small_file.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_" DIGITS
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

/* The head works out a formula that has no reducer by itself, and compiles nothing. */
static gpuq_status evaluate(struct cli *cli, const char *formula, struct known_parameters known,
                            double *out, gpuq_error *err)
{
    gpuq_reduce_options options =
        GPUQ_REDUCE_OPTIONS(.formulas = &formula, .formula_count = 1,
                            .range = &(gpuq_range){.variable = "no_index", .lower = 0, .upper = 0},
                            .parameters = known.list, .parameter_count = known.count,
                            .timeout_ms = cli_timeout_ms(cli));
    gpuq_reduction *reduction;
    TRY(gpuq_reduce(cli->client, &options, &reduction, err));
    *out = reduction->results[0]->value;
    gpuq_free(reduction);
    return GPUQ_OK;
}

static bool is_plain_number(const char *text)
{
    char *end;
    (void)strtod(text, &end);
    return !end[strspn(end, " ")];
}

/* The formula is worked out once, where a swept e would pass for the constant. */
static gpuq_status check_not_swept(const struct cli *cli, const char *formula, const char *what,
                                   gpuq_error *err)
{
    for (const char *word = formula; *(word += strcspn(word, NAME_CHARACTERS));) {
        size_t length = strspn(word, NAME_CHARACTERS);
        for (size_t i = 0; i < option_count(cli, OPTION_SWEEP); i++) {
            const char *swept = option_nth(cli, OPTION_SWEEP, i);
            if (strcspn(swept, "=") == length && strncmp(swept, word, length) == 0)
                return error_set(err, GPUQ_ERR_INVALID,
                                 "%s cannot use %.*s, which is swept: make it a definition in the "
                                 "formula",
                                 what, (int)length, word);
        }
        word += length;
    }
    return GPUQ_OK;
}

gpuq_status parse_constant(struct cli *cli, const char *text, const char *what,
                           struct known_parameters known, double *out, gpuq_error *err)
{
    if (is_plain_number(text))
        return parse_real(text, what, out, err);
    TRY(check_not_swept(cli, text, what, err));
    TRY(cli_connect(cli, err));
    gpuq_status status = evaluate(cli, text, known, out, err);
    if (status != GPUQ_OK)
        error_prefix(err, "%s takes a formula of numbers and parameters: ", what);
    return status;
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

static char *find_outside_brackets(const char *text, char wanted)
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

bool is_range(const char *text)
{
    size_t name = strspn(text, NAME_CHARACTERS ".[] ");
    return name && text[name] == '=' && text[name + 1] != '=' && !strpbrk(text, ";\n#");
}

gpuq_status parse_range(char *text, gpuq_range *out, gpuq_error *err)
{
    char *equals = strchr(text, '=');
    char *colon = equals ? find_outside_brackets(equals + 1, ':') : NULL;
    if (!colon || colon == equals + 1 || !colon[1] || find_outside_brackets(colon + 1, ':'))
        return error_set(err, GPUQ_ERR_INVALID, "'%s' is not a range: write VAR=LO:HI", text);
    *equals = *colon = '\0';
    for (char *end = equals; end > text && end[-1] == ' '; end--)
        end[-1] = '\0';
    *out = (gpuq_range){.variable = text + strspn(text, " "),
                        .lower_formula = equals + 1,
                        .upper_formula = colon + 1};
    return GPUQ_OK;
}

/* A time in nanoseconds, or an ID, would match the wrong elements once it is rounded. An integral
 * has no integers to match. */
static gpuq_status check_not_rounded(const struct cli *cli, const char *name, const char *value,
                                     gpuq_error *err)
{
    const char *digits = value + strspn(value, " +-");
    uint64_t size;
    if (strcmp(cli->command->name, "integrate") == 0 || digits[strspn(digits, DIGITS)] ||
        parse_count(digits, name, &size, NULL) != GPUQ_OK || size <= UINT64_C(1) << 53)
        return GPUQ_OK;
    return error_set(err, GPUQ_ERR_INVALID,
                     "--param %s: a parameter is a double, and rounds integers beyond 2^53: write "
                     "%s in the formula, where it is exact, or give %s.0",
                     name, value, value);
}

gpuq_status parse_parameters(struct cli *cli, const gpuq_parameter **out, size_t *count,
                             gpuq_error *err)
{
    *count = option_count(cli, OPTION_PARAM);
    gpuq_parameter *parameters = cli_allocate(cli, *count, sizeof *parameters);
    const char **values = cli_allocate(cli, *count, sizeof *values);
    if (!parameters || !values)
        return error_no_memory(err, "the parameters");
    for (size_t i = 0; i < *count; i++) {
        char *name = option_nth(cli, OPTION_PARAM, i);
        values[i] = cut_at(name, '=');
        if (!values[i])
            return error_set(err, GPUQ_ERR_INVALID, "--param %s: write NAME=VALUE", name);
        TRY(check_not_rounded(cli, name, values[i], err));
    }
    /* Numbers come first, so that in b=1-e^2 a later e=0.5 hides the constant too. */
    struct known_parameters known = {parameters, 0};
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < *count; i++) {
            if (is_plain_number(values[i]) != (pass == 0))
                continue;
            gpuq_parameter *next = &parameters[known.count];
            next->name = option_nth(cli, OPTION_PARAM, i);
            TRY(parse_constant(cli, values[i], "--param", known, &next->value, err));
            known.count++;
        }
    }
    *out = parameters;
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

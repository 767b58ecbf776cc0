#include "client/cli/parameters.h"

#include "client/cli/values.h"
#include "proto/common/text.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

struct given_number {
    double real, imag;
    bool is_complex;
};

static bool is_plain_number(const char *text)
{
    char *end;
    (void)strtod(text, &end);
    return !end[strspn(end, " ")];
}

/* Reads a signed number that is written in digits, as 2 is and inf is not: infj may be a name. */
static bool take_term(const char **text, double *out)
{
    const char *sign = *text + strspn(*text, " ");
    const char *digits = sign + (*sign == '+' || *sign == '-');
    digits += strspn(digits, " ");
    if (!strspn(digits, DIGITS "."))
        return false;
    char *end;
    errno = 0;
    double size = strtod(digits, &end);
    *out = *sign == '-' ? -size : size;
    *text = end;
    return end != digits && !(errno == ERANGE && (isinf(size) || size == 0));
}

/* As Python's complex() reads 2+0.1j, -2j or (1-0j), which keeps the sign of a zero. */
static bool read_complex_number(const char *text, struct given_number *out)
{
    text += strspn(text, " ");
    bool has_brackets = *text == '(';
    text += has_brackets;
    struct given_number number = {.is_complex = true};
    if (!take_term(&text, &number.imag))
        return false;
    if (strspn(text + strspn(text, " "), "+-")) {
        number.real = number.imag;
        if (!take_term(&text, &number.imag))
            return false;
    }
    if (!strspn(text, "jJ"))
        return false;
    text += 1 + strspn(text + 1, " ");
    if (has_brackets && *text++ != ')')
        return false;
    *out = number;
    return !text[strspn(text, " ")];
}

/* The head works out a formula that has no reducer by itself, and compiles nothing. */
static gpuq_status evaluate(struct cli *cli, const char *formula, struct known_parameters known,
                            double *out, gpuq_error *err)
{
    gpuq_reduce_options options =
        GPUQ_REDUCE_OPTIONS(.formulas = &formula, .formula_count = 1,
                            .range = &(gpuq_range){.variable = "no_index", .lower = 0, .upper = 0},
                            .timeout_ms = cli_timeout_ms(cli));
    SET_PARAMETERS(options, known);
    gpuq_reduction *reduction;
    TRY(gpuq_reduce(cli->client, &options, &reduction, err));
    *out = reduction->results[0]->value;
    gpuq_free(reduction);
    return GPUQ_OK;
}

/* `part` is real or imag. It is taken of the expression that follows any definitions. */
static gpuq_status evaluate_part(struct cli *cli, const char *formula, const char *part,
                                 struct known_parameters known, double *out)
{
    const char *last = formula;
    for (const char *semicolon; (semicolon = find_outside_brackets(last, ';'));)
        last = semicolon + 1;
    struct text wrapped = {0};
    text_printf(&wrapped, "%.*s both_parts = %s\n%s(both_parts)", (int)(last - formula), formula,
                last, part);
    gpuq_status status = text_check(&wrapped, "a formula", NULL);
    if (status == GPUQ_OK)
        status = evaluate(cli, wrapped.data, known, out, NULL);
    text_free(&wrapped);
    return status;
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

static gpuq_status parse_any_constant(struct cli *cli, const char *text, const char *what,
                                      struct known_parameters known, struct given_number *out,
                                      gpuq_error *err)
{
    if (read_complex_number(text, out))
        return GPUQ_OK;
    *out = (struct given_number){0};
    if (is_plain_number(text))
        return parse_real(text, what, &out->real, err);
    TRY(check_not_swept(cli, text, what, err));
    TRY(cli_connect(cli, err));
    gpuq_status status = evaluate(cli, text, known, &out->real, err);
    /* A reduction refuses a complex result, but gives its parts. */
    out->is_complex = (status == GPUQ_ERR_FORMULA || status == GPUQ_ERR_UNSUPPORTED) &&
                      evaluate_part(cli, text, "real", known, &out->real) == GPUQ_OK &&
                      evaluate_part(cli, text, "imag", known, &out->imag) == GPUQ_OK;
    if (status == GPUQ_OK || out->is_complex)
        return GPUQ_OK;
    error_prefix(err, "%s takes a formula of numbers and parameters: ", what);
    return status;
}

gpuq_status parse_constant(struct cli *cli, const char *text, const char *what,
                           struct known_parameters known, double *out, gpuq_error *err)
{
    struct given_number constant;
    TRY(parse_any_constant(cli, text, what, known, &constant, err));
    if (constant.is_complex)
        return error_set(err, GPUQ_ERR_INVALID,
                         "%s: %s is complex: take its parts as two names, and write a+b*1j in the "
                         "formula",
                         what, text);
    *out = constant.real;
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

static gpuq_status add_parameter(struct cli *cli, const char *name, const char *text,
                                 struct known_parameters *known, gpuq_error *err)
{
    struct given_number value;
    TRY(parse_any_constant(cli, text, "--param", *known, &value, err));
    if (value.is_complex)
        known->complexes[known->complex_count++] =
            (gpuq_complex_parameter){name, value.real, value.imag};
    else
        known->reals[known->real_count++] = (gpuq_parameter){name, value.real};
    return GPUQ_OK;
}

gpuq_status parse_parameters(struct cli *cli, struct known_parameters *out, gpuq_error *err)
{
    size_t count = option_count(cli, OPTION_PARAM);
    *out = (struct known_parameters){.reals = cli_allocate(cli, count, sizeof *out->reals),
                                     .complexes = cli_allocate(cli, count, sizeof *out->complexes)};
    const char **values = cli_allocate(cli, count, sizeof *values);
    if (!out->reals || !out->complexes || !values)
        return error_no_memory(err, "the parameters");
    for (size_t i = 0; i < count; i++) {
        char *name = option_nth(cli, OPTION_PARAM, i);
        values[i] = cut_at(name, '=');
        if (!values[i])
            return error_set(err, GPUQ_ERR_INVALID, "--param %s: write NAME=VALUE", name);
        TRY(check_not_rounded(cli, name, values[i], err));
    }
    /* Numbers come first, so that in b=1-e^2 a later e=0.5 hides the constant too. */
    for (int pass = 0; pass < 2; pass++) {
        for (size_t i = 0; i < count; i++) {
            bool is_number = is_plain_number(values[i]) ||
                             read_complex_number(values[i], &(struct given_number){0});
            if (is_number == (pass == 0))
                TRY(add_parameter(cli, option_nth(cli, OPTION_PARAM, i), values[i], out, err));
        }
    }
    return GPUQ_OK;
}

#include "daemon/formula/syntax/lexer.h"

#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* <ctype.h> follows the locale. */
static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_letter(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
}

static const char *skip_digits(const char *at)
{
    while (is_digit(*at))
        at++;
    return at;
}

static const char *skip_word(const char *at)
{
    while (is_letter(*at) || is_digit(*at))
        at++;
    return at;
}

bool expr_is_name(const char *text)
{
    const char *end = skip_word(text);
    return is_letter(*text) && *end == '\0' && end - text <= MAX_NAME_BYTES;
}

bool token_is(const struct token *token, const char *word)
{
    return token->text[0] == word[0] && strncmp(token->text, word, token->length) == 0 &&
           word[token->length] == '\0';
}

bool token_is_derivative(const struct token *name)
{
    return !name->is_early && name->text[0] == 'd' && name->length > 1 && name[-1].kind == '/' &&
           name[-2].kind == TOKEN_NAME && name[-2].text[0] == 'd';
}

struct name_text token_name(const struct token *name)
{
    struct name_text copy;
    memcpy(copy.text, name->text, name->length);
    copy.text[name->length] = '\0';
    return copy;
}

bool token_integer(const struct token *token, struct int128 *value)
{
    if (token->digits == 0)
        return false;
    int overflow = 0;
    *value = int128_from_i64(0);
    for (size_t i = token->length - token->digits; i < token->length && !overflow; i++)
        *value = int128_add(int128_multiply(*value, int128_from_i64(10), &overflow),
                            int128_from_i64(token->text[i] - '0'), &overflow);
    return !overflow;
}

static gpuq_status read_number(struct token *token, gpuq_error *err)
{
    const char *end = skip_digits(token->text);
    if (*end == '.')
        end = skip_digits(end + 1);
    if (*end == 'e' || *end == 'E') {
        const char *digits = end + 1 + (end[1] == '+' || end[1] == '-');
        if (is_digit(*digits))
            end = skip_digits(digits);
    }
    token->kind = TOKEN_NUMBER;
    token->length = (size_t)(end - token->text);
    if (*end == '.')
        return error_set(err, GPUQ_ERR_FORMULA, "this number has a stray '.'; a range is LO:HI");

    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        return error_no_memory(err, "a formula");
    token->number = strtod_l(token->text, NULL, plain);
    freelocale(plain);
    if (isinf(token->number))
        return error_set(err, GPUQ_ERR_FORMULA, "this number is too large for a double");
    token->is_imaginary = (*end == 'j' || *end == 'J') && skip_word(end) == end + 1;
    token->length += token->is_imaginary;
    if (!token->is_imaginary && skip_digits(token->text) == end) {
        size_t zeros = strspn(token->text, "0");
        token->digits = zeros < token->length ? (uint16_t)(token->length - zeros) : 1;
    }
    return GPUQ_OK;
}

bool expr_is_signed_number(const char *text, double *value)
{
    struct token token = {.text = text + (*text == '-')};
    if (!is_digit(*token.text) || read_number(&token, NULL) != GPUQ_OK || token.is_imaginary ||
        token.text[token.length] != '\0')
        return false;
    *value = *text == '-' ? -token.number : token.number;
    return true;
}

static gpuq_status read_name(struct token *token, gpuq_error *err)
{
    const char *end;
    token->kind = TOKEN_NAME;
    token->is_quoted = *token->text == '`';
    if (token->is_quoted) {
        end = token->text + 1 + strcspn(token->text + 1, "`\n");
        if (*end != '`')
            return error_set(err, GPUQ_ERR_FORMULA, "this backtick is never closed");
        if (end == token->text + 1)
            return error_set(err, GPUQ_ERR_FORMULA, "there is no name between these backticks");
        token->text++;
    } else {
        end = skip_word(token->text);
        while (*end == '.' && is_letter(end[1]))
            end = skip_word(end + 1);
    }
    token->length = (size_t)(end - token->text);
    if (token->length > MAX_NAME_BYTES)
        return error_set(err, GPUQ_ERR_LIMIT, "this name is too long: the limit is %d bytes",
                         MAX_NAME_BYTES);
    return GPUQ_OK;
}

static const char *advice_for(char stray)
{
    switch (stray) {
    case '&':
        return "; 'and' is written &&";
    case '|':
        return "; 'or' is written ||, and an absolute value abs(x)";
    case '?':
        return "; a choice is written where(condition, a, b)";
    case '{':
    case '}':
        return "; group with ( and )";
    case '"':
        return "; an unusual name goes between backticks";
    case '\'':
        return "; an unusual name goes between backticks, and a derivative is diff(f(x), x)";
    case '.':
        return "; operators need no dot, and the parts of z are real(z) and imag(z)";
    case '@':
        return "; a function is defined as f(t) = BODY;";
    default:
        return (unsigned char)stray >= 0x80 ? "; outside backticks a formula is ASCII" : "";
    }
}

static gpuq_status read_sign(struct token *token, gpuq_error *err)
{
    static const struct {
        char text[3];
        int kind;
    } pairs[] = {
        {"**", '^'},         {"<=", TOKEN_LESS_EQUAL}, {">=", TOKEN_GREATER_EQUAL},
        {"==", TOKEN_EQUAL}, {"!=", TOKEN_NOT_EQUAL},  {"&&", TOKEN_AND},
        {"||", TOKEN_OR},
    };
    const char *at = token->text;
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        if (at[0] == pairs[i].text[0] && at[1] == pairs[i].text[1]) {
            token->kind = pairs[i].kind;
            token->length = 2;
            return GPUQ_OK;
        }
    }
    token->kind = (unsigned char)*at;
    token->length = 1;
    if (strchr("+-*/%^<>!=()[],;:", *at))
        return GPUQ_OK;
    while (((unsigned char)at[token->length] & 0xc0) == 0x80 && token->length < 4)
        token->length++;
    return error_set(err, GPUQ_ERR_FORMULA, "unexpected character '%s'%s",
                     excerpt_of(at, token->length).text, advice_for(*at));
}

/* Reads the first token at or after `at`. The end lies right after the last token. */
static gpuq_status read_token(const char *at, struct token *token, gpuq_error *err)
{
    *token = (struct token){.kind = TOKEN_END, .text = at};
    for (;; at++) {
        if (*at == '#')
            at += strcspn(at, "\n");
        if (*at != ' ' && (*at < '\t' || *at > '\r'))
            break;
        token->starts_line |= *at == '\n';
    }
    if (*at == '\0')
        return GPUQ_OK;
    token->text = at;
    if (is_digit(*at) || (*at == '.' && is_digit(at[1])))
        return read_number(token, err);
    return is_letter(*at) || *at == '`' ? read_name(token, err) : read_sign(token, err);
}

gpuq_status lex_formula(const char *formula, struct pacer *pacer, struct token **out, size_t *count,
                        gpuq_error *err)
{
    /* Room for the most that there can be costs nothing until it is touched. */
    struct token *tokens = malloc((strlen(formula) + 1) * sizeof *tokens);
    if (!tokens)
        return error_no_memory(err, "a formula");
    const char *at = formula + (strncmp(formula, "\xef\xbb\xbf", 3) == 0 ? 3 : 0);
    for (size_t size = 0;;) {
        struct token *token = &tokens[size++];
        gpuq_status status = read_token(at, token, err);
        token->is_early = size <= 2;
        pacer_count(pacer, TOKEN_WORK + token->length);
        if (status != GPUQ_OK)
            mistake_point_at(err, formula, token->text);
        else
            status = pacer_check(pacer, err);
        if (status != GPUQ_OK) {
            free(tokens);
            return status;
        }
        if (token->kind == TOKEN_END) {
            *out = tokens;
            *count = size;
            return GPUQ_OK;
        }
        at = token->text + token->length + token->is_quoted;
    }
}

#include "client/lib/files/number.h"

#include "proto/common/error.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    HUGE_EXPONENT = 1 << 28
};

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static size_t prefix_length(const char *text, const char *const *prefixes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (*text == prefixes[i][0] && strncmp(text, prefixes[i], strlen(prefixes[i])) == 0)
            return strlen(prefixes[i]);
    return 0;
}

/* Spreadsheets write no-break and thin spaces. */
static size_t space_length(const char *text)
{
    static const char *const spaces[] = {" ", "\t", "\xc2\xa0", "\u202f", "\u2009", "\xa0"};
    return prefix_length(text, spaces, COUNT_OF(spaces));
}

static const char *skip_spaces(const char *text)
{
    for (size_t length; *text && (*text <= ' ' || *text > '~') && (length = space_length(text));)
        text += length;
    return text;
}

static const char *take_sign(const char *text, bool *negative)
{
    static const char *const minuses[] = {"-", "\u2212", "\u2013"};
    size_t length = is_digit(*text) ? 0 : prefix_length(text, minuses, COUNT_OF(minuses));
    *negative = length > 0;
    return text + (*text == '+' ? 1 : length);
}

static bool ends_here(const char *text)
{
    const char *rest = skip_spaces(text);
    return !*rest || (rest > text && *rest == '#');
}

/* Not strncasecmp: in a Turkish locale, INF is not inf. */
static bool is_word(const char *text, const char *word)
{
    for (; *word; text++, word++)
        if (*text != *word && !(*word >= 'a' && *word <= 'z' && *text == *word - 'a' + 'A'))
            return false;
    return ends_here(text);
}

static enum cell_kind parse_word(const char *cell, const char *after_sign,
                                 struct cell_number *number)
{
    static const char *const missing[] = {"", "na", "n/a", "#n/a", "#na", "<na>", "null", "none"};
    number->is_special = true;
    number->special = NAN;
    if (is_word(after_sign, "nan"))
        return CELL_REAL;
    for (size_t i = 0; i < COUNT_OF(missing); i++)
        if (is_word(cell, missing[i]))
            return CELL_MISSING;
    number->special = number->negative ? -INFINITY : INFINITY;
    if (is_word(after_sign, "inf") || is_word(after_sign, "infinity") ||
        is_word(after_sign, "\u221e"))
        return CELL_REAL;
    number->is_special = false;
    number->magnitude = is_word(cell, "true");
    return number->magnitude || is_word(cell, "false") ? CELL_TRUTH : CELL_TEXT;
}

/* Returns how many there were. */
static size_t take_digits(const char **text, struct cell_number *number)
{
    const char *at = *text;
    for (; is_digit(*at); at++) {
        if (number->digit_count == 0 && *at == '0')
            continue;
        if (__builtin_mul_overflow(number->magnitude, 10, &number->magnitude) ||
            __builtin_add_overflow(number->magnitude, *at - '0', &number->magnitude))
            number->fits = false;
        if (number->digit_count < NUMBER_MAX_DIGITS) {
            number->digits[number->digit_count++] = *at;
            continue;
        }
        /* All that matters of the rest is whether it is zero. */
        number->exponent++;
        if (*at != '0')
            number->digits[NUMBER_MAX_DIGITS - 1] = '1';
    }
    size_t count = (size_t)(at - *text);
    *text = at;
    return count;
}

static size_t group_mark_length(const char *text, char decimal)
{
    static const char *const apostrophes[] = {"'", "\u2019"};
    if (*text == (decimal == '.' ? ',' : '.'))
        return 1;
    if (*text == decimal || *text == '\0' || *text == '\t')
        return 0;
    return space_length(text) + prefix_length(text, apostrophes, COUNT_OF(apostrophes));
}

/* Groups are of three digits, after a first of one to three that does not start with 0. */
static void take_whole_part(const char **text, char decimal, struct cell_number *number)
{
    const char *start = *text;
    size_t count = take_digits(text, number);
    size_t mark_length =
        count == 0 || count > 3 || *start == '0' ? 0 : group_mark_length(*text, decimal);
    for (const char *mark = *text; mark_length && strncmp(*text, mark, mark_length) == 0;) {
        if (strspn(*text + mark_length, "0123456789") != 3)
            break;
        *text += mark_length;
        take_digits(text, number);
    }
}

/* Fortran writes D for E. */
static bool take_exponent(const char **text, struct cell_number *number)
{
    if ((**text | 0x20) != 'e' && (**text | 0x20) != 'd')
        return false;
    bool negative;
    const char *at = take_sign(*text + 1, &negative);
    if (!is_digit(*at))
        return false;
    int64_t exponent = 0;
    for (; is_digit(*at); at++)
        exponent = exponent < HUGE_EXPONENT ? 10 * exponent + (*at - '0') : exponent;
    number->exponent += negative ? -exponent : exponent;
    *text = at;
    return true;
}

enum cell_kind number_parse(const char *cell, char decimal, struct cell_number *number)
{
    number->magnitude = 0;
    number->fits = true;
    number->exponent = 0;
    number->is_special = false;
    number->digit_count = 0;
    cell = skip_spaces(cell);
    const char *at = take_sign(cell, &number->negative);
    if (!is_digit(*at) && !(*at == decimal && is_digit(at[1])))
        return parse_word(cell, at, number);

    take_whole_part(&at, decimal, number);
    bool is_real = *at == decimal;
    if (is_real) {
        at++;
        int64_t decimals = (int64_t)take_digits(&at, number);
        number->exponent -= decimals;
    }
    is_real |= take_exponent(&at, number);
    return !ends_here(at) ? CELL_TEXT : is_real ? CELL_REAL : CELL_INTEGER;
}

double number_to_double(struct cell_number *number)
{
    static const double powers[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                    1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
                                    1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
    if (number->is_special)
        return number->special;
    double size = (double)number->magnitude;
    uint64_t power = (uint64_t)llabs(number->exponent);
    if (number->fits && number->magnitude <= UINT64_C(1) << 53 && power < COUNT_OF(powers)) {
        /* Both operands are exact, so this rounds once. */
        size = number->exponent < 0 ? size / powers[power] : size * powers[power];
    } else if (number->digit_count > 0) {
        /* With no decimal mark, the locale has no say. */
        (void)snprintf(number->digits + number->digit_count,
                       sizeof number->digits - number->digit_count, "e%" PRId64, number->exponent);
        size = strtod(number->digits, NULL);
    }
    return number->negative ? -size : size;
}

enum cell_kind cell_kind(const char *cell)
{
    struct cell_number number;
    enum cell_kind kind = number_parse(cell, '.', &number);
    return kind == CELL_TEXT ? number_parse(cell, ',', &number) : kind;
}

/* Showing a mistake: the place, safely, and the name that was probably meant. */
#include "daemon/formula/syntax/lexer.h"

#include "proto/common/utf8.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum {
    SHOWN_BEFORE = 48, /* bytes of a long line */
    SHOWN_AFTER = 24,
};

static bool is_continuation(char byte)
{
    return ((unsigned char)byte & 0xc0) == 0x80;
}

/* The bytes of the character at `text`, or 0 if it is invalid or could disturb a terminal. */
static size_t harmless_bytes(const char *text, size_t available)
{
    uint32_t code;
    size_t bytes = utf8_decode(text, &code);
    bool is_control = code < ' ' || (code >= 0x7f && code < 0xa0);
    bool moves_text = (code >= 0x200b && code <= 0x200f) || (code >= 0x2028 && code <= 0x202e) ||
                      (code >= 0x2066 && code <= 0x2069);
    return bytes > available || is_control || moves_text ? 0 : bytes;
}

/* Writes `length` bytes and a NUL, and returns how many characters that is. */
static int copy_harmless(char *out, const char *text, size_t length)
{
    int characters = 0;
    for (size_t at = 0; at < length; characters++) {
        size_t bytes = harmless_bytes(text + at, length - at);
        if (bytes)
            memcpy(out + at, text + at, bytes);
        else
            out[at] = text[at] == '\t' ? ' ' : '?';
        at += bytes ? bytes : 1;
    }
    out[length] = '\0';
    return characters;
}

/* At most `limit` of the bytes, ending with a whole character. */
static size_t shorten(const char *text, size_t length, size_t limit)
{
    if (length <= limit)
        return length;
    while (limit > 0 && is_continuation(text[limit]))
        limit--;
    return limit;
}

struct excerpt excerpt_of(const char *text, size_t length)
{
    struct excerpt excerpt;
    size_t kept = shorten(text, length, sizeof excerpt.text - sizeof "...");
    copy_harmless(excerpt.text, text, kept);
    if (kept < length)
        memcpy(excerpt.text + kept, "...", sizeof "...");
    return excerpt;
}

expr_id mistake_note(struct mistake *mistake, gpuq_status status, const struct token *token,
                     const char *format, ...)
{
    if (*mistake->status != GPUQ_OK)
        return EXPR_NONE;
    char message[sizeof mistake->err->message];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    *mistake->status = error_set(mistake->err, status, "%s", message);
    mistake->token = token;
    return EXPR_NONE;
}

void mistake_point_at(gpuq_error *err, const char *formula, const char *place)
{
    if (!err)
        return;
    const char *line = formula;
    size_t line_number = 1;
    for (const char *at = formula; at < place; at++) {
        if (*at == '\n') {
            line = at + 1;
            line_number++;
        }
    }
    const char *start = place - line > SHOWN_BEFORE ? place - SHOWN_BEFORE : line;
    while (start > line && start < place && is_continuation(*start))
        start++;
    size_t rest = strcspn(place, "\r\n");
    size_t before = (size_t)(place - start);
    size_t after = shorten(place, rest, SHOWN_BEFORE + SHOWN_AFTER - before);

    char kept[SHOWN_BEFORE + SHOWN_AFTER + 1], where[40] = "";
    int column = copy_harmless(kept, start, before) + (start > line ? 3 : 0);
    copy_harmless(kept + before, place, after);
    if (line_number > 1)
        (void)snprintf(where, sizeof where, " (line %zu)", line_number);
    error_describe(err, err->status, 0, "%s%s\n  %s%s%s\n  %*s^", err->message, where,
                   start > line ? "..." : "", kept, after < rest ? "..." : "", column, "");
}

static unsigned smaller(unsigned a, unsigned b)
{
    return a < b ? a : b;
}

enum {
    EDIT = 4, /* a change of case counts 1 */
    LONGEST_COMPARED = 64,
};

static bool is_letter(char c)
{
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
}

static unsigned change_cost(char a, char b)
{
    return a == b ? 0 : is_letter(a) && (a ^ b) == 0x20 ? 1 : EDIT;
}

/* Levenshtein's, with a swap of neighbours as one edit. */
static unsigned edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    unsigned rows[3][LONGEST_COMPARED + 1] = {{0}};
    for (size_t i = 0; i <= a_length; i++) {
        unsigned *row = rows[i % 3], *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
        for (size_t j = 0; j <= b_length; j++) {
            if (i == 0 || j == 0) {
                row[j] = (unsigned)(i + j) * EDIT;
                continue;
            }
            row[j] = smaller(smaller(above[j], row[j - 1]) + EDIT,
                             above[j - 1] + change_cost(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                row[j] = smaller(row[j], two_above[j - 2] + EDIT - 1);
        }
    }
    return rows[a_length % 3][b_length];
}

/* Keys side by side, or two vowels. */
static bool is_mistyped(char typed, char meant)
{
    const char one[] = {(char)(typed | 0x20), (char)(meant | 0x20), '\0'};
    const char other[] = {one[1], one[0], '\0'}, *rows = "qwertyuiop asdfghjkl zxcvbnm";
    return is_letter(typed) && is_letter(meant) &&
           (strstr(rows, one) || strstr(rows, other) || strspn(one, "aeiou") == 2);
}

/* Whether one edit that people make by mistake leads from `meant` to `typed`. It is a digit, or a
 * letter added at either end, that most often names another function: k1 and k2, sinh and sinhc. */
static bool is_slip(const char *typed, const char *meant)
{
    size_t at = 0, length = strlen(meant);
    while (typed[at] && strncasecmp(typed + at, meant + at, 1) == 0)
        at++;
    const char *t = typed + at, *m = meant + at;
    if (!*t && !*m)
        return true;
    if (length < 3)
        return false;
    bool is_swapped = *t && *m && t[0] == m[1] && t[1] == m[0] && strcasecmp(t + 2, m + 2) == 0;
    bool is_changed = *t && *m && strcasecmp(t + 1, m + 1) == 0 && is_mistyped(*t, *m);
    bool is_added = (is_letter(*t) || *t == '_') && at > 0 && strcasecmp(t + 1, m) == 0 &&
                    (*t == t[-1] || (*m && length > 4));
    bool is_dropped =
        (is_letter(*m) || *m == '_') && at > 0 && strcasecmp(t, m + 1) == 0 && length > 3;
    return is_swapped || is_changed || is_added || is_dropped;
}

void suggestion_offer(void *suggestion, const char *name)
{
    struct suggestion *nearest = suggestion;
    size_t wanted_length = strlen(nearest->wanted), length = strlen(name);
    if (wanted_length > LONGEST_COMPARED || length > LONGEST_COMPARED)
        return;
    unsigned distance = edit_distance(nearest->wanted, wanted_length, name, length);
    size_t longer = length > wanted_length ? length : wanted_length;
    bool is_close = nearest->takes_only_slips ? is_slip(nearest->wanted, name)
                                              : distance <= EDIT * (longer < 4 ? 1 : longer / 2);
    bool is_nearer = !nearest->best[0] || distance < nearest->distance ||
                     (distance == nearest->distance && length < strlen(nearest->best));
    if (is_close && distance > 0 && is_nearer) {
        nearest->distance = distance;
        memcpy(nearest->best, name, length + 1);
    }
}

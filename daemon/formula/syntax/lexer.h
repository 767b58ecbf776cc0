/* From text to tokens, and pointing at a place in the text. */
#ifndef GPUQ_FORMULA_SYNTAX_LEXER_H
#define GPUQ_FORMULA_SYNTAX_LEXER_H

#include "daemon/formula/graph/graph.h"

enum {
    MAX_NAME_BYTES = 255,
    TOKEN_WORK = 64,        /* of reading, parsing or lowering one, in additions */
    SUGGESTION_WORK = 4096, /* of comparing a name with a misspelt one, if both are long */
};

/* A sign of one character is its own kind. */
enum token_kind {
    TOKEN_END = 0,
    TOKEN_NUMBER = 256,
    TOKEN_NAME,
    TOKEN_LESS_EQUAL,
    TOKEN_GREATER_EQUAL,
    TOKEN_EQUAL,
    TOKEN_NOT_EQUAL,
    TOKEN_AND,
    TOKEN_OR,
};

struct token {
    int kind;
    bool starts_line;
    bool is_early;     /* one of the first two */
    bool is_quoted;    /* a name in backticks, which `text` leaves out */
    bool is_imaginary; /* a number that ends in j */
    uint16_t digits;  /* of a number that is all digits: those after its leading zeros, or else 1 */
    const char *text; /* points into the formula */
    size_t length;
    double number;
};

/* The tokens end with TOKEN_END. Free them. */
gpuq_status lex_formula(const char *formula, struct pacer *pacer, struct token **out, size_t *count,
                        gpuq_error *err);

/* Whether a request may give this name to a variable or parameter. */
bool expr_is_name(const char *text);

/* Whether the whole of a formula is one real number, perhaps negated. Gives its value. */
bool expr_is_signed_number(const char *text, double *value);

bool token_is(const struct token *token, const char *word);

/* Whether this name is the dx of d/dx or dy/dx. */
bool token_is_derivative(const struct token *name);

struct name_text {
    char text[MAX_NAME_BYTES + 1];
};

struct name_text token_name(const struct token *name);

/* False unless the number is all digits, and fits. */
bool token_integer(const struct token *token, struct int128 *value);

/* ---- diagnose.c ---- */

/* The first failure in reading a formula, and the token to blame for it. */
struct mistake {
    gpuq_status *status;
    gpuq_error *err;
    const struct token *token;
};

/* Does nothing if there has been a failure already. Returns EXPR_NONE. */
PRINTF_LIKE(4, 5)
expr_id mistake_note(struct mistake *mistake, gpuq_status status, const struct token *token,
                     const char *format, ...);

/* Adds to the message the line of the formula that holds `place`, and a caret under it. */
void mistake_point_at(gpuq_error *err, const char *formula, const char *place);

/* The start of a client's text, made safe to show. */
struct excerpt {
    char text[72];
};

struct excerpt excerpt_of(const char *text, size_t length);

static inline struct excerpt shown(const struct token *token)
{
    return excerpt_of(token->text, token->length);
}

/* Finds the name most like `wanted` among those offered; `best` stays empty if none is close. */
struct suggestion {
    const char *wanted;
    /* For functions, whose names are near one another: only a slip of the fingers, or of case. */
    bool takes_only_slips;
    unsigned distance;
    char best[MAX_NAME_BYTES + 1];
};

void suggestion_offer(void *suggestion, const char *name);

#endif

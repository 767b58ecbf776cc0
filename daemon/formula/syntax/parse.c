/* The grammar, by recursive descent:
 *
 *   block      = { definition ";" } expression
 *   definition = name [ "(" [ name { "," name } ] ")" ] "=" expression
 *   expression = unary { binary-operator unary }       by precedence
 *   unary      = ("-" | "+" | "!") unary | primary [ "^" unary ]
 *   primary    = number | name [ list ] | list | call | binder | "(" block ")"
 *   list       = "[" expression { "," expression } "]"
 *   call       = name "(" [ block { "," block } ] ")"
 *   binder     = name "(" name "=" expression ":" expression "," block ")"
 *
 * The first failure sticks. No token is accepted after it, so the descent unwinds. */
#include "daemon/formula/syntax/tree.h"

#include <stdlib.h>
#include <string.h>

enum {
    DEEPEST_NESTING = 1000 /* what the stack can bear, whatever the limits say */
};

struct parser {
    struct mistake mistake;
    bool (*is_callable)(const char *name);
    struct pacer *pacer;
    const struct token *first, *next;
    struct syntax *unused;  /* each node takes up a token, so there are enough */
    struct syntax stand_in; /* for what could not be read */
    unsigned depth, max_depth;
};

#define refuse(parser, token, ...)                                                                 \
    mistake_note(&(parser)->mistake, GPUQ_ERR_FORMULA, token, __VA_ARGS__)

static struct syntax *add_node(struct parser *parser, enum syntax_kind kind,
                               const struct token *token, struct syntax *children)
{
    pacer_count(parser->pacer, TOKEN_WORK);
    struct syntax *node = parser->mistake.token ? &parser->stand_in : parser->unused++;
    *node = (struct syntax){.kind = kind, .token = token, .children = children};
    return node;
}

static bool accept(struct parser *parser, int kind)
{
    if (parser->mistake.token || parser->next->kind != kind)
        return false;
    parser->next++;
    return true;
}

static void refuse_juxtaposition(struct parser *parser)
{
    const struct token *next = parser->next, *last = next - 1;
    if (token_is(next, "and") || token_is(next, "or"))
        refuse(parser, next, "'%s' is written %s", shown(next).text,
               token_is(next, "or") ? "||" : "&&");
    else if (token_is(last, "not"))
        refuse(parser, last, "'not' is written !");
    else if (token_is(last, "lambda") || token_is(last, "def") || token_is(last, "function"))
        refuse(parser, last,
               "a function is defined as f(t) = BODY; and an inner integral is written "
               "integral(t=LO:HI, BODY)");
    else if (token_is(next, "if") || token_is(last, "if"))
        refuse(parser, token_is(last, "if") ? last : next,
               "a choice is written where(condition, a, b)");
    else if (token_is(next, "for"))
        refuse(parser, next, "a loop is written sum(k=LO:HI, BODY), or vector(k=LO:HI, BODY)");
    else if (last->kind == TOKEN_NAME && token_is_derivative(last))
        refuse(parser, last - 2, "a derivative is written diff(EXPRESSION, x)");
    else if (last->kind == TOKEN_NUMBER && !last->is_imaginary && next->length == 1 &&
             strchr("ijIJ", *next->text))
        refuse(parser, next,
               "an operator is missing before '%s'; to multiply, write %s*%s, and for an imaginary "
               "number %sj",
               shown(next).text, shown(last).text, shown(next).text, shown(last).text);
    else if (parser->is_callable(shown(last).text))
        refuse(parser, last, "the function needs parentheses: %s(...)", shown(last).text);
    else
        refuse(parser, next, "an operator is missing before '%s'; to multiply, write %s*%s",
               shown(next).text, shown(last).text, shown(next).text);
}

static void refuse_slice(struct parser *parser)
{
    refuse(parser, parser->next,
           "there are no slices or runs; write a loop, such as sum(i=1:3, d[i]), or "
           "vector(k=1:3, k)");
}

static void refuse_colon(struct parser *parser, const struct token *opening)
{
    const struct token *colon = parser->next;
    if (colon[1].kind == '=')
        refuse(parser, colon, "a definition is written with '=' alone");
    else if (opening && opening->kind == '[')
        refuse_slice(parser);
    else
        refuse(parser, colon,
               "unexpected ':'; one range may come first in integral, sum, prod, min, max or "
               "vector, as in integral(t=LO:HI, BODY)");
}

/* After a whole expression. `opening` is the bracket that the token closes or lies within. */
static void expect(struct parser *parser, int kind, const struct token *opening)
{
    const struct token *next = parser->next;
    if (accept(parser, kind) || parser->mistake.token)
        return;
    if (next->kind == TOKEN_NAME || next->kind == TOKEN_NUMBER || next->kind == '(')
        refuse_juxtaposition(parser);
    else if (next->kind == '=')
        refuse(parser, next, "'=' only defines a name; to compare, write '=='");
    else if (next->kind == ':')
        refuse_colon(parser, opening);
    else if (next->kind == '[')
        refuse(parser, next,
               "only a name takes subscripts, and all in one bracket: Q[i,j], or r = 2*d; r[0]");
    else if (next->kind == ';' && !opening)
        refuse(parser, next, "only a definition ends in ';', and definitions come first");
    else if (next->kind == '!')
        refuse(parser, next, "unexpected '!'; the factorial of n is gamma(n+1)");
    else if (next->kind == ',' && (!opening || (kind == ')' && (opening == parser->first ||
                                                                opening[-1].kind != TOKEN_NAME))))
        refuse(parser, next, "unexpected ','; several outputs are written [a, b]");
    else if (!opening && (next->kind == ')' || next->kind == ']'))
        refuse(parser, next, "this '%c' closes nothing", next->kind);
    else if (!opening)
        refuse(parser, next, "unexpected '%s'", shown(next).text);
    else if (next->kind == TOKEN_END)
        refuse(parser, opening, "this '%c' is never closed", opening->kind);
    else
        refuse(parser, next, "expected '%c' here, not '%s'", kind, shown(next).text);
}

static struct syntax *parse_chain(struct parser *parser, int precedence);

static struct syntax *parse_expression(struct parser *parser)
{
    return parse_chain(parser, 0);
}

/* The "=" after this name and its parameters, if it has any; or NULL if it starts no definition. */
static const struct token *defining_sign(const struct token *name)
{
    const struct token *at = name + 1;
    if (at->kind == '(') {
        at++;
        while (at->kind == TOKEN_NAME && at[1].kind == ',' && at[2].kind == TOKEN_NAME)
            at += 2;
        at += at->kind == TOKEN_NAME;
        if (at++->kind != ')')
            return NULL;
    }
    return at->kind == '=' ? at : NULL;
}

/* Reads a definition, or gives NULL if that is not what follows. */
static struct syntax *parse_assignment(struct parser *parser)
{
    const struct token *name = parser->next;
    const struct token *sign = name->kind == TOKEN_NAME ? defining_sign(name) : NULL;
    if (parser->mistake.token || !sign)
        return NULL;
    parser->next = sign + 1;
    struct syntax *value = parse_expression(parser), *last = value;
    for (const struct token *at = name + 2; at < sign && at->kind == TOKEN_NAME; at += 2)
        last = last->next = add_node(parser, SYNTAX_NAME, at, NULL);
    return add_node(parser, sign == name + 1 ? SYNTAX_DEFINITION : SYNTAX_FUNCTION, name, value);
}

/* `definition` is its first, which has been read; or NULL if it has none. */
static struct syntax *finish_block(struct parser *parser, struct syntax *definition)
{
    if (!definition)
        return parse_expression(parser);
    struct syntax *block = add_node(parser, SYNTAX_BLOCK, definition->token, definition);
    for (struct syntax *last = definition; last; last = definition) {
        int kind = parser->next->kind;
        if (parser->mistake.token)
            break;
        if ((kind == ')' || kind == ',') && last->token != parser->first &&
            last->token[-1].kind == ',')
            refuse(parser, defining_sign(last->token),
                   "arguments go by position, and have no names or defaults; to compare, write "
                   "'=='");
        else if (kind == TOKEN_END || kind == ')' || kind == ',')
            refuse(parser, defining_sign(last->token),
                   "'=' defines '%s', and ';' and a formula must follow; to compare, write '=='",
                   shown(last->token).text);
        else if (kind == ';' || !parser->next->starts_line)
            expect(parser, ';', NULL);
        definition = parse_assignment(parser);
        last->next = definition ? definition : parse_expression(parser);
    }
    return block;
}

static struct syntax *parse_block(struct parser *parser)
{
    return finish_block(parser, parse_assignment(parser));
}

static void expect_in_binder(struct parser *parser, int kind, const struct token *name)
{
    int found = parser->next->kind;
    if (found != kind && (found == ':' || found == ',' || found == ')'))
        refuse(parser, parser->next, "expected '%c' here, not '%c'; write %s(%s=LO:HI, BODY)", kind,
               found, shown(name).text, shown(name + 2).text);
    expect(parser, kind, name + 1);
}

/* `range` has been read as a definition, as far as its lower bound. */
static struct syntax *finish_binder(struct parser *parser, const struct token *name,
                                    struct syntax *range)
{
    range->kind = SYNTAX_RANGE;
    expect_in_binder(parser, ':', name);
    struct syntax *lower = range->children;
    lower->next = parse_expression(parser);
    expect_in_binder(parser, ',', name);
    range->next = parse_block(parser);
    expect(parser, ')', name + 1);
    return add_node(parser, SYNTAX_BINDER, name, range);
}

static bool binds(const struct token *name)
{
    static const char *const binders[] = {"sum", "prod", "min", "max", "integral", "vector"};
    for (size_t i = 0; i < COUNT_OF(binders); i++)
        if (token_is(name, binders[i]))
            return true;
    return false;
}

/* From after the "(". The argument in sum(d = x-y; d*d) starts as a range does. */
static struct syntax *parse_call(struct parser *parser, const struct token *name)
{
    if (accept(parser, ')'))
        return add_node(parser, SYNTAX_CALL, name, NULL);
    struct syntax *first = parse_assignment(parser);
    if (first && first->kind == SYNTAX_DEFINITION && binds(name) &&
        (parser->next->kind == ':' || parser->next->kind == ','))
        return finish_binder(parser, name, first);
    first = finish_block(parser, first);
    for (struct syntax *last = first; accept(parser, ','); last = last->next)
        last->next = parse_block(parser);
    expect(parser, ')', name + 1);
    return add_node(parser, SYNTAX_CALL, name, first);
}

/* From after the "[". */
static struct syntax *parse_items(struct parser *parser)
{
    const struct token *opening = parser->next - 1;
    struct syntax *first = parse_expression(parser);
    for (struct syntax *last = first; accept(parser, ','); last = last->next)
        last->next = parse_expression(parser);
    expect(parser, ']', opening);
    return first;
}

/* Whether a "[" starts its line and has a comma of its own. It is then no subscript of the name
 * that ends a definition on the line before. */
static bool starts_list(struct parser *parser)
{
    if (!parser->next->starts_line || parser->next->kind != '[')
        return false;
    int depth = 1;
    for (const struct token *at = parser->next + 1; depth > 0 && at->kind != TOKEN_END; at++) {
        pacer_count(parser->pacer, 4);
        if (depth == 1 && at->kind == ',')
            return true;
        depth += (at->kind == '(' || at->kind == '[') - (at->kind == ')' || at->kind == ']');
    }
    return false;
}

static struct syntax *parse_primary(struct parser *parser)
{
    const struct token *token = parser->next;
    struct syntax *inner = NULL;
    if (accept(parser, '(')) {
        inner = parse_block(parser);
        expect(parser, ')', token);
        return inner;
    }
    if (accept(parser, TOKEN_NAME)) {
        if (accept(parser, '('))
            return parse_call(parser, token);
        if (!starts_list(parser) && accept(parser, '['))
            inner = parse_items(parser);
        return add_node(parser, SYNTAX_NAME, token, inner);
    }
    if (accept(parser, '['))
        return add_node(parser, SYNTAX_LIST, token, parse_items(parser));
    if (token->kind == TOKEN_END)
        refuse(parser, token, "the formula ends where a value should follow");
    else if (token->kind == ':' && token != parser->first &&
             (token[-1].kind == '[' || token[1].kind == ']'))
        refuse_slice(parser);
    else if (!accept(parser, TOKEN_NUMBER))
        refuse(parser, token, "expected a number, a name or '(' here, not '%s'", shown(token).text);
    return add_node(parser, SYNTAX_NUMBER, token, NULL);
}

/* Every recursion of the grammar passes through here. */
static struct syntax *parse_unary(struct parser *parser)
{
    const struct token *first = parser->next;
    if (parser->depth > parser->max_depth)
        mistake_note(&parser->mistake, GPUQ_ERR_LIMIT, first,
                     "the formula is nested too deeply: the limit is %u levels", parser->max_depth);
    struct syntax *node;
    parser->depth++;
    if (accept(parser, '-') || accept(parser, '!') || accept(parser, '+')) {
        node = add_node(parser, SYNTAX_PREFIX, first, parse_unary(parser));
    } else {
        node = parse_primary(parser);
        const struct token *joint = parser->next;
        if (accept(parser, '^')) {
            node->next = parse_unary(parser);
            node->next->joint = joint;
            node = add_node(parser, SYNTAX_CHAIN, first, node);
        }
    }
    parser->depth--;
    return node;
}

/* From the loosest to the tightest. */
static const int operators[][7] = {
    {TOKEN_OR},
    {TOKEN_AND},
    {'<', '>', TOKEN_LESS_EQUAL, TOKEN_GREATER_EQUAL, TOKEN_EQUAL, TOKEN_NOT_EQUAL},
    {'+', '-'},
    {'*', '/', '%'},
};

static const struct token *accept_operator(struct parser *parser, int precedence)
{
    const int *kind = operators[precedence];
    while (*kind && !accept(parser, *kind))
        kind++;
    return *kind ? parser->next - 1 : NULL;
}

static struct syntax *parse_chain(struct parser *parser, int precedence)
{
    if (precedence == COUNT_OF(operators))
        return parse_unary(parser);
    const struct token *start = parser->next;
    struct syntax *first = parse_chain(parser, precedence + 1), *last = first;
    for (const struct token *joint; (joint = accept_operator(parser, precedence));
         last = last->next) {
        last->next = parse_chain(parser, precedence + 1);
        last->next->joint = joint;
    }
    return last == first ? first : add_node(parser, SYNTAX_CHAIN, start, first);
}

gpuq_status syntax_parse(const char *text, unsigned max_depth,
                         bool (*is_callable)(const char *name), struct pacer *pacer,
                         struct syntax_tree *tree, gpuq_error *err)
{
    *tree = (struct syntax_tree){0};
    TRY(lex_formula(text, pacer, &tree->tokens, &tree->token_count, err));
    tree->nodes = malloc(tree->token_count * sizeof *tree->nodes);
    if (!tree->nodes)
        return error_no_memory(err, "a formula");
    gpuq_status status = GPUQ_OK;
    struct parser parser = {.mistake = {&status, err, NULL},
                            .is_callable = is_callable,
                            .pacer = pacer,
                            .first = tree->tokens,
                            .next = tree->tokens,
                            .unused = tree->nodes,
                            .max_depth = max_depth < DEEPEST_NESTING ? max_depth : DEEPEST_NESTING};
    if (parser.next->kind == TOKEN_END)
        refuse(&parser, parser.next, "the formula is empty");
    const struct syntax *root = parse_block(&parser);
    if (parser.next->kind == ';' && parser.next[1].kind == TOKEN_END)
        accept(&parser, ';');
    expect(&parser, TOKEN_END, NULL);
    if (status == GPUQ_OK)
        tree->root = root;
    else
        mistake_point_at(err, text, parser.mistake.token->text);
    return status;
}

void syntax_release(struct syntax_tree *tree)
{
    free(tree->nodes);
    free(tree->tokens);
}

/* The grammar:
 *
 *   block      = { name "=" expression ";" } expression
 *   expression = unary { binary-operator unary }       by precedence; comparisons chain
 *   unary      = ("-" | "+" | "!") unary | primary [ "^" unary ]
 *   primary    = number | name | name "[" expression "]" | call | loop | "(" block ")" */
#include "daemon/formula/syntax/parser.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    DEEPEST_NESTING = 1000, /* what the stack can bear, whatever the limits say */
    READINGS_PER_NODE = 16,
    MOST_WORK = 30000000,
};

expr_id fail_with(struct parser *parser, gpuq_status status, const struct token *token,
                  const char *format, ...)
{
    if (has_failed(parser))
        return EXPR_NONE;
    char message[sizeof parser->builder.err->message];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    parser_check(parser, error_set(parser->builder.err, status, "%s", message), token);
    return EXPR_NONE;
}

bool parser_check(struct parser *parser, gpuq_status status, const struct token *token)
{
    if (status != GPUQ_OK) {
        parser->builder.status = status;
        parser->blamed = token;
    }
    return status == GPUQ_OK;
}

bool accept_token(struct parser *parser, int kind)
{
    if (has_failed(parser) || parser->next->kind != kind)
        return false;
    parser->next++;
    return true;
}

static expr_id refuse_juxtaposition(struct parser *parser)
{
    const struct token *next = parser->next, *last = next - 1;
    if (token_is(next, "and") || token_is(next, "or"))
        return fail(parser, next, "'%s' is written %s", shown(next).text,
                    token_is(next, "or") ? "||" : "&&");
    return fail(parser, next, "an operator is missing before '%s'; to multiply, write %s*%s",
                shown(next).text, shown(last).text, shown(next).text);
}

/* A whole expression has been read, and what follows it is not `wanted`. */
static expr_id refuse_next(struct parser *parser, int wanted, const struct token *opening)
{
    const struct token *next = parser->next;
    if (next->kind == TOKEN_NAME || next->kind == TOKEN_NUMBER || next->kind == '(')
        return refuse_juxtaposition(parser);
    if (next->kind == '=')
        return fail(parser, next, "'=' only defines a name; to compare, write '=='");
    if (next->kind == '!')
        return fail(parser, next, "unexpected '!'; the factorial of n is gamma(n+1)");
    if (!opening && (next->kind == ')' || next->kind == ']'))
        return fail(parser, next, "this '%c' closes nothing", next->kind);
    if (!opening)
        return fail(parser, next, "unexpected '%s'", shown(next).text);
    if (next->kind == TOKEN_END)
        return fail(parser, opening, "this '%c' is never closed", opening->kind);
    return fail(parser, next, "expected '%c' here, not '%s'", wanted, shown(next).text);
}

bool expect_token(struct parser *parser, int kind, const struct token *opening)
{
    if (!accept_token(parser, kind))
        refuse_next(parser, kind, opening);
    return !has_failed(parser);
}

static expr_id parse_primary(struct parser *parser)
{
    const struct token *token = parser->next;
    if (accept_token(parser, TOKEN_NUMBER)) {
        struct int128 integer;
        return token_integer(token, &integer) ? build_integer(&parser->builder, integer)
                                              : build_real(&parser->builder, token->number);
    }
    if (accept_token(parser, TOKEN_NAME)) {
        if (parser->next->kind != '(')
            return parse_name(parser, token);
        return starts_loop(token) ? parse_loop(parser, token) : parse_call(parser, token);
    }
    if (accept_token(parser, '(')) {
        expr_id inner = parse_block(parser);
        return expect_token(parser, ')', token) ? inner : EXPR_NONE;
    }
    if (token->kind == TOKEN_END)
        return fail(parser, token, "the formula ends where a value should follow");
    return fail(parser, token, "expected a number, a name or '(' here, not '%s'",
                shown(token).text);
}

/* Every recursion of the grammar, and every rereading of a loop, passes through here. */
static expr_id parse_unary(struct parser *parser)
{
    struct builder *builder = &parser->builder;
    const struct expr_limits *limits = &builder->graph->limits;
    unsigned deepest = limits->max_depth < DEEPEST_NESTING ? limits->max_depth : DEEPEST_NESTING;
    if (parser->depth > deepest)
        return fail_with(parser, GPUQ_ERR_LIMIT, parser->next,
                         "the formula is nested too deeply: the limit is %u levels", deepest);
    if (parser->readings_left == 0)
        return fail_with(parser, GPUQ_ERR_LIMIT, parser->next,
                         "the formula's loops unroll too far: the limit is %zu operations",
                         limits->max_nodes);
    parser->readings_left--;

    expr_id value;
    parser->depth++;
    if (accept_token(parser, '-')) {
        value = build_operation(builder, EXPR_NEGATE, parse_unary(parser), EXPR_NONE);
    } else if (accept_token(parser, '!')) {
        value = build_operation(builder, EXPR_NOT, parse_unary(parser), EXPR_NONE);
    } else if (accept_token(parser, '+')) {
        value = parse_unary(parser);
    } else {
        value = parse_primary(parser);
        if (accept_token(parser, '^'))
            value = build_operation(builder, EXPR_POWER, value, parse_unary(parser));
    }
    parser->depth--;
    return value;
}

enum precedence {
    LEVEL_OR,
    LEVEL_AND,
    LEVEL_COMPARISON,
    LEVEL_SUM,
    LEVEL_PRODUCT,
};

static const struct binary_operator {
    int token;
    enum precedence level;
    enum expr_op op;
    bool swaps;
} binary_operators[] = {
    {'+', LEVEL_SUM, EXPR_ADD, false},
    {'-', LEVEL_SUM, EXPR_SUBTRACT, false},
    {'*', LEVEL_PRODUCT, EXPR_MULTIPLY, false},
    {'/', LEVEL_PRODUCT, EXPR_DIVIDE, false},
    {'%', LEVEL_PRODUCT, EXPR_MODULO, false},
    {'<', LEVEL_COMPARISON, EXPR_LESS, false},
    {'>', LEVEL_COMPARISON, EXPR_LESS, true},
    {TOKEN_LESS_EQUAL, LEVEL_COMPARISON, EXPR_LESS_EQUAL, false},
    {TOKEN_GREATER_EQUAL, LEVEL_COMPARISON, EXPR_LESS_EQUAL, true},
    {TOKEN_EQUAL, LEVEL_COMPARISON, EXPR_EQUAL, false},
    {TOKEN_NOT_EQUAL, LEVEL_COMPARISON, EXPR_NOT_EQUAL, false},
    {TOKEN_AND, LEVEL_AND, EXPR_AND, false},
    {TOKEN_OR, LEVEL_OR, EXPR_OR, false},
};

static const struct binary_operator *accept_operator(struct parser *parser, unsigned lowest_level)
{
    for (size_t i = 0; i < COUNT_OF(binary_operators); i++)
        if (binary_operators[i].level >= lowest_level &&
            accept_token(parser, binary_operators[i].token))
            return &binary_operators[i];
    return NULL;
}

static expr_id parse_binary(struct parser *parser, unsigned lowest_level)
{
    expr_id value = parse_unary(parser);
    expr_id compared = EXPR_NONE; /* the b of a < b, which a following < c compares again */
    for (const struct binary_operator *sign; (sign = accept_operator(parser, lowest_level));) {
        bool is_chained = sign->level == LEVEL_COMPARISON && compared != EXPR_NONE;
        expr_id left = is_chained ? compared : value;
        expr_id right = parse_binary(parser, sign->level + 1);
        expr_id result = sign->swaps ? build_operation(&parser->builder, sign->op, right, left)
                                     : build_operation(&parser->builder, sign->op, left, right);
        value = is_chained ? build_operation(&parser->builder, EXPR_AND, value, result) : result;
        compared = sign->level == LEVEL_COMPARISON ? right : EXPR_NONE;
    }
    return value;
}

expr_id parse_expression(struct parser *parser)
{
    return parse_binary(parser, LEVEL_OR);
}

static void parse_definition(struct parser *parser)
{
    const struct token *name = parser->next;
    parser->next += 2;
    parser->open_definitions++;
    expr_id value = parse_expression(parser);
    parser->open_definitions--;

    int kind = parser->next->kind;
    if (kind == TOKEN_END || kind == ')' || kind == ',')
        fail(parser, name + 1,
             "'=' defines '%s', and ';' and a formula must follow; to compare, write '=='",
             shown(name).text);
    else if (!accept_token(parser, ';') && !parser->next->starts_line)
        refuse_next(parser, ';', NULL);
    bind_name(parser, name, value);
}

expr_id parse_block(struct parser *parser)
{
    uint32_t outer_bindings = parser->binding_count;
    while (!has_failed(parser) && parser->next->kind == TOKEN_NAME && parser->next[1].kind == '=')
        parse_definition(parser);
    expr_id value = parse_expression(parser);
    unbind_names(parser, outer_bindings);
    return value;
}

static expr_id parse_formula(struct parser *parser)
{
    const struct token *first = parser->next;
    if (first->kind == TOKEN_END)
        return fail(parser, first, "the formula is empty");
    expr_id root = parse_block(parser);
    if (parser->next->kind == ';' && parser->next[1].kind == TOKEN_END)
        accept_token(parser, ';');
    if (parser->next->kind != TOKEN_END)
        refuse_next(parser, TOKEN_END, NULL);
    if (has_failed(parser))
        return EXPR_NONE;

    const struct expr_graph *graph = parser->builder.graph;
    bool may_be_costly = graph->has_loops || graph->total_cost > graph->limits.max_cost;
    double cost = may_be_costly ? expr_cost(graph, &root, 1) : 0;
    if (cost > graph->limits.max_cost)
        return fail_with(parser, GPUQ_ERR_LIMIT, first,
                         "the formula is too costly: one evaluation is worth %.0f additions, and "
                         "the limit is %.0f",
                         cost, graph->limits.max_cost);
    return root;
}

gpuq_status expr_parse(struct expr_graph *graph, const char *text, const struct expr_scope *scope,
                       expr_id *root, gpuq_error *err)
{
    size_t length = strlen(text);
    if (length > graph->limits.max_text_bytes)
        return error_set(err, GPUQ_ERR_LIMIT,
                         "the formula is too long: it has %zu bytes, and the limit is %zu", length,
                         graph->limits.max_text_bytes);
    struct token *tokens;
    size_t token_count;
    TRY(lex_formula(text, &tokens, &token_count, err));

    struct parser parser = {
        .builder = {.graph = graph, .err = err},
        .scope = scope,
        .next = tokens,
        .readings_left = token_count + READINGS_PER_NODE * graph->limits.max_nodes,
        .work_left = MOST_WORK,
    };
    expr_id parsed = parse_formula(&parser);
    if (has_failed(&parser))
        point_at(err, text, (parser.blamed ? parser.blamed : parser.next)->text);
    else
        *root = parsed;
    free(parser.fixed_values);
    free(parser.bindings);
    free(tokens);
    return parser.builder.status;
}

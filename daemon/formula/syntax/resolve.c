/* What names mean: definitions first, then the request's names, with the constants among them. */
#include "daemon/formula/syntax/parser.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const struct constant {
    const char *name;
    double value;
} constants[] = {{"pi", M_PI}, {"e", M_E}, {"inf", INFINITY}, {"nan", NAN}};

static const struct constant *find_constant(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(constants); i++)
        if (strcmp(name, constants[i].name) == 0)
            return &constants[i];
    return NULL;
}

void copy_name(const struct token *name, char out[MAX_NAME_BYTES + 1])
{
    memcpy(out, name->text, name->length);
    out[name->length] = '\0';
}

static uint32_t *bucket_of(struct parser *parser, const char *name, size_t length)
{
    uint32_t hash = 0;
    for (size_t i = 0; i < length; i++)
        hash = hash * 31 + (unsigned char)name[i];
    return &parser->buckets[hash % BINDING_BUCKETS];
}

void bind_name(struct parser *parser, const struct token *name, expr_id value)
{
    if (has_failed(parser))
        return;
    if (parser->binding_count == parser->binding_capacity) {
        uint32_t capacity = 2 * parser->binding_capacity + 16;
        struct binding *more = realloc(parser->bindings, capacity * sizeof *more);
        if (!more) {
            parser_check(parser, error_no_memory(parser->builder.err, "a formula"), name);
            return;
        }
        parser->bindings = more;
        parser->binding_capacity = capacity;
    }
    uint32_t *bucket = bucket_of(parser, name->text, name->length);
    parser->bindings[parser->binding_count++] = (struct binding){name, value, *bucket};
    *bucket = parser->binding_count;
}

void unbind_names(struct parser *parser, uint32_t remaining)
{
    while (parser->binding_count > remaining) {
        const struct binding *last = &parser->bindings[--parser->binding_count];
        *bucket_of(parser, last->name->text, last->name->length) = last->shadowed;
    }
}

static expr_id find_binding(struct parser *parser, const char *name)
{
    for (uint32_t at = *bucket_of(parser, name, strlen(name)); at > 0;) {
        const struct binding *binding = &parser->bindings[at - 1];
        if (token_is(binding->name, name))
            return binding->value;
        at = binding->shadowed;
    }
    return EXPR_NONE;
}

bool is_defined(struct parser *parser, const char *name)
{
    return find_binding(parser, name) != EXPR_NONE;
}

static void remember_fixed(struct parser *parser, const struct expr_symbol *symbol)
{
    if (symbol->slot >= parser->fixed_count) {
        size_t count = 2 * (size_t)symbol->slot + 16;
        double *more = realloc(parser->fixed_values, count * sizeof *more);
        if (!more) {
            parser_check(parser, error_no_memory(parser->builder.err, "a formula"), parser->next);
            return;
        }
        parser->fixed_values = more;
        while (parser->fixed_count < count)
            more[parser->fixed_count++] = NAN;
    }
    parser->fixed_values[symbol->slot] = symbol->value;
}

/* Gives EXPR_NONE without failing if the name is unknown. */
static expr_id look_up(struct parser *parser, const struct token *token, const char *name)
{
    expr_id defined = has_failed(parser) ? EXPR_NONE : find_binding(parser, name);
    if (has_failed(parser) || defined != EXPR_NONE)
        return defined;

    const struct expr_scope *scope = parser->scope;
    /* Backticks reach a resident array that a constant hides. */
    const struct constant *constant = token->is_quoted ? NULL : find_constant(name);
    struct expr_symbol symbol = {0};
    gpuq_status status =
        scope->find(scope->context, name, constant != NULL, &symbol, parser->builder.err);
    if (status == GPUQ_ERR_NOT_FOUND)
        return constant ? build_real(&parser->builder, constant->value) : EXPR_NONE;
    if (!parser_check(parser, status, token))
        return EXPR_NONE;
    if (symbol.op == EXPR_PARAMETER && symbol.is_fixed)
        remember_fixed(parser, &symbol);
    struct expr_node leaf = {.op = symbol.op, .slot = symbol.slot, .bits = symbol.integer_bits};
    return build_node(&parser->builder, leaf);
}

bool is_known_value(struct parser *parser, const struct token *name)
{
    char text[MAX_NAME_BYTES + 1];
    copy_name(name, text);
    return look_up(parser, name, text) != EXPR_NONE;
}

static void offer_known_names(const struct parser *parser, struct suggestion *nearest)
{
    if (parser->scope->list)
        parser->scope->list(parser->scope->context, suggestion_offer, nearest);
    for (uint32_t i = 0; i < parser->binding_count; i++) {
        char defined[MAX_NAME_BYTES + 1];
        copy_name(parser->bindings[i].name, defined);
        suggestion_offer(nearest, defined);
    }
    /* Any one letter is as near to "e" as to another. */
    for (size_t i = 0; i < COUNT_OF(constants); i++)
        if (strlen(nearest->wanted) > 1 || strcasecmp(nearest->wanted, constants[i].name) == 0)
            suggestion_offer(nearest, constants[i].name);
}

static expr_id refuse_unknown(struct parser *parser, const struct token *token, const char *name)
{
    struct excerpt safe = excerpt_of(name, strlen(name));
    if (token_is(token, name) && is_function_name(token))
        return fail(parser, token, "unknown name '%s'; the function needs parentheses: %s(...)",
                    safe.text, safe.text);
    if (token_is(token, "not"))
        return fail(parser, token, "'not' is written !");

    struct suggestion nearest = {.wanted = name};
    offer_known_names(parser, &nearest);
    if (!nearest.best[0])
        return fail(parser, token, "unknown name '%s'", safe.text);
    const char *quote = expr_is_name(nearest.best) ? "'" : "`";
    return fail(parser, token, "unknown name '%s'; did you mean %s%s%s?", safe.text, quote,
                excerpt_of(nearest.best, strlen(nearest.best)).text, quote);
}

expr_id resolve_name(struct parser *parser, const struct token *token, const char *name)
{
    expr_id value = look_up(parser, token, name);
    return value != EXPR_NONE || has_failed(parser) ? value : refuse_unknown(parser, token, name);
}

static expr_id resolve_token(struct parser *parser, const struct token *name)
{
    char text[MAX_NAME_BYTES + 1];
    copy_name(name, text);
    return resolve_name(parser, name, text);
}

expr_id parse_name(struct parser *parser, const struct token *name)
{
    const struct token *bracket = parser->next;
    expr_id value = EXPR_NONE;
    if (accept_token(parser, '[')) {
        expr_id subscript = parse_expression(parser);
        if (expect_token(parser, ']', bracket))
            value = resolve_subscript(parser, name, subscript, bracket + 1);
    } else {
        value = resolve_token(parser, name);
    }
    if (has_failed(parser))
        return EXPR_NONE;

    /* A definition may hold rows: what counts is where it is used. */
    bool is_bare = !parser->open_reducers && !parser->open_definitions;
    if (parser->scope->wants_reducers && is_bare &&
        (node_at(parser, value)->uses & EXPR_USES_VARIABLE))
        return fail(parser, name,
                    "'%s' has a value for each row, so it must be inside a reducer, such as "
                    "sum(...) or mean(...)",
                    shown(name).text);
    return value;
}

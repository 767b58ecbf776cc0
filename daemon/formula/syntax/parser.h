/* The parser's state, shared by its files. Private to this folder.
 *
 * It descends recursively and builds nodes as it goes; there is no syntax tree. A loop is unrolled
 * by reading its body's tokens again. The first failure sticks in the builder, after which every
 * function gives EXPR_NONE. */
#ifndef GPUQ_FORMULA_SYNTAX_PARSER_H
#define GPUQ_FORMULA_SYNTAX_PARSER_H

#include "daemon/formula/graph/graph.h"
#include "daemon/formula/syntax/lexer.h"

enum {
    BINDING_BUCKETS = 256
};

/* A definition, or a loop's index. */
struct binding {
    const struct token *name;
    expr_id value;
    uint32_t shadowed; /* 1 + the binding that its bucket held before, or 0 */
};

/* A kept loop whose body is being read. */
struct open_loop {
    expr_id lower, upper;
    double index; /* while its values are gone through */
};

struct parser {
    struct builder builder;
    const struct expr_scope *scope;
    const struct token *next;
    const struct token *blamed; /* where the caret goes */
    unsigned depth;
    size_t readings_left; /* which bounds the rereading of loops */
    double work_left;     /* the same for arithmetic done here, in additions */

    unsigned open_reducers, open_definitions;

    struct binding *bindings;
    uint32_t binding_count, binding_capacity;
    uint32_t buckets[BINDING_BUCKETS]; /* 1 + the latest binding in each, or 0 */
    double *fixed_values;              /* by parameter slot; NaN unless fixed */
    size_t fixed_count;

    struct open_loop loops[MAX_KEPT_LOOPS];
    unsigned loop_count;
    unsigned must_unroll; /* bit k: the failure is only that open loop k cannot be kept */
};

static inline bool has_failed(const struct parser *parser)
{
    return parser->builder.status != GPUQ_OK;
}

static inline const struct expr_node *node_at(const struct parser *parser, expr_id id)
{
    return expr_node(parser->builder.graph, id);
}

static inline struct excerpt shown(const struct token *token)
{
    return excerpt_of(token->text, token->length);
}

/* ---- parse.c ---- */

PRINTF_LIKE(4, 5)
expr_id fail_with(struct parser *parser, gpuq_status status, const struct token *token,
                  const char *format, ...);
#define fail(parser, token, ...) fail_with(parser, GPUQ_ERR_FORMULA, token, __VA_ARGS__)

/* Records how a call that describes its own failure went. */
bool parser_check(struct parser *parser, gpuq_status status, const struct token *token);

bool accept_token(struct parser *parser, int kind);

/* `opening` is the bracket that the token closes or lies within. */
bool expect_token(struct parser *parser, int kind, const struct token *opening);

expr_id parse_expression(struct parser *parser);

/* An expression, after any definitions, which end with it. */
expr_id parse_block(struct parser *parser);

/* ---- resolve.c ---- */

void bind_name(struct parser *parser, const struct token *name, expr_id value);
void unbind_names(struct parser *parser, uint32_t remaining);

/* What the name means; `token` takes the blame. */
expr_id resolve_name(struct parser *parser, const struct token *token, const char *name);

/* The name, with its subscript if one follows. */
expr_id parse_name(struct parser *parser, const struct token *name);

bool is_known_value(struct parser *parser, const struct token *name);
bool is_defined(struct parser *parser, const char *name);
void copy_name(const struct token *name, char out[MAX_NAME_BYTES + 1]);

/* ---- calls.c ---- */

/* From the "(" after the name. */
expr_id parse_call(struct parser *parser, const struct token *name);

bool is_function_name(const struct token *name);

/* ---- loops.c ---- */

/* Both take a name that "(" follows. */
bool starts_loop(const struct token *name);
expr_id parse_loop(struct parser *parser, const struct token *name);

/* Fails, so that the outermost of these open loops is read again, unrolled. */
expr_id demand_unrolling(struct parser *parser, unsigned free_indices, const struct token *token);

/* ---- indices.c ---- */

/* The values that a loop's bound or a subscript takes: none if lowest > highest. */
struct index_range {
    double lowest, highest;
};

/* Fails unless they are all whole numbers, known while parsing. `what` names the expression. */
struct index_range index_range_of(struct parser *parser, expr_id id, const struct token *token,
                                  const char *what);

expr_id resolve_subscript(struct parser *parser, const struct token *name, expr_id subscript,
                          const struct token *subscript_token);

#endif

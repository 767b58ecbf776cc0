/* A formula as it was written. Nothing here knows what a name means. */
#ifndef GPUQ_FORMULA_SYNTAX_TREE_H
#define GPUQ_FORMULA_SYNTAX_TREE_H

#include "daemon/formula/syntax/lexer.h"

/* Each with its token, and its children. */
enum syntax_kind {
    SYNTAX_NUMBER,     /* the number */
    SYNTAX_NAME,       /* the name; its subscripts, if it has any */
    SYNTAX_PREFIX,     /* - + or !; the operand */
    SYNTAX_CHAIN,      /* the first token; operands with operators of one precedence between */
    SYNTAX_CALL,       /* the name; the arguments */
    SYNTAX_BINDER,     /* the name in sum(i=LO:HI, BODY); a range and the body */
    SYNTAX_RANGE,      /* the index or variable; its bounds */
    SYNTAX_BLOCK,      /* the first token; definitions, and then the value */
    SYNTAX_DEFINITION, /* the name; the value */
    SYNTAX_FUNCTION,   /* the name in f(a, b) = BODY; the body, and then the parameters' names */
    SYNTAX_LIST,       /* the [; the components */
};

/* Chains and blocks are lists, so a tree is only as deep as its formula is nested. */
struct syntax {
    enum syntax_kind kind;
    const struct token *token;
    const struct token *joint; /* in a chain, the operator before it */
    struct syntax *children, *next;
};

/* Of this node and those after it. */
static inline unsigned syntax_count(const struct syntax *node)
{
    unsigned count = 0;
    for (; node; node = node->next)
        count++;
    return count;
}

struct syntax_tree {
    const struct syntax *root;
    struct token *tokens; /* which point into the text */
    size_t token_count;
    struct syntax *nodes;
};

/* A mistake fails with GPUQ_ERR_FORMULA or GPUQ_ERR_LIMIT, and a caret under its place. Only such a
 * message asks `is_callable`. Release the tree in either case. */
gpuq_status syntax_parse(const char *text, unsigned max_depth,
                         bool (*is_callable)(const char *name), struct pacer *pacer,
                         struct syntax_tree *tree, gpuq_error *err);
void syntax_release(struct syntax_tree *tree);

#endif

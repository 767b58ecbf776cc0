/* Formulas: from text to a checked graph. docs/expressions.md describes the language.
 *
 * One graph holds all the formulas of a request, and equal subexpressions are one node. Nodes are
 * numbered so that operands come before their users. Definitions are substituted, constants folded
 * and short loops unrolled while parsing. */
#ifndef GPUQ_FORMULA_GRAPH_EXPR_H
#define GPUQ_FORMULA_GRAPH_EXPR_H

#include "daemon/device/int128.cuh"
#include "proto/common/error.h"

#include <stdbool.h>

typedef int32_t expr_id;
#define EXPR_NONE ((expr_id)-1)

enum expr_op {
    /* Leaves. */
    EXPR_NUMBER,    /* `number` */
    EXPR_VARIABLE,  /* x[slot]: an integration variable, a range's index or an array's element */
    EXPR_PARAMETER, /* env.parameters[slot] */

    /* On `a`, or on `a` and `b`. Comparisons and logic give 0 or 1. */
    EXPR_NEGATE,
    EXPR_NOT,
    EXPR_ADD,
    EXPR_SUBTRACT,
    EXPR_MULTIPLY,
    EXPR_DIVIDE,
    EXPR_MODULO,
    EXPR_POWER,
    EXPR_LESS, /* > and >= swap their operands */
    EXPR_LESS_EQUAL,
    EXPR_EQUAL,
    EXPR_NOT_EQUAL,
    EXPR_AND,
    EXPR_OR,

    EXPR_WHERE,  /* a ? b : c */
    EXPR_CALL,   /* `function` (see functions.h) of `a`, or of `a` and `b` */
    EXPR_INTERP, /* env.tables[slot] at `a` */
    EXPR_REDUCE, /* `reducer` over `a` (EXPR_NONE in count()); b, c and d are further arguments */

    /* Loops that stay loops. `slot` counts the kept loops around one. */
    EXPR_SUM_LOOP, /* of the body `a`, with its index from `b` to `c`: `number` turns at most */
    EXPR_PRODUCT_LOOP,
    EXPR_INDEX, /* the index of the loop with that `slot`; no larger in size than `number` */
    EXPR_PICK,  /* name[a], where `a` depends on an index */
};

enum expr_reducer {
    REDUCER_SUM,
    REDUCER_PROD,
    REDUCER_MEAN,
    REDUCER_VAR,
    REDUCER_STD,
    REDUCER_MIN,
    REDUCER_MAX,
    REDUCER_ARGMIN,
    REDUCER_ARGMAX,
    REDUCER_COUNT,
    REDUCER_ANY,
    REDUCER_ALL,
    REDUCER_NORM,
    REDUCER_MEDIAN,
    REDUCER_QUANTILE,
    REDUCER_HIST,
};

/* What a node's value depends on. */
enum {
    EXPR_USES_VARIABLE = 1,
    EXPR_USES_PARAMETER = 2,
    EXPR_USES_REDUCER = 4, /* what is inside the reducer does not count */
    EXPR_USES_INDEX = 8,   /* that of a loop around it */
};

struct expr_node {
    enum expr_op op;
    expr_id a, b, c, d;
    double number;
    uint32_t slot;
    uint32_t function;
    enum expr_reducer reducer;
    bool skips_nan; /* nansum and its kin */
    unsigned uses;
    unsigned free_indices; /* bit k: it depends on the index of the loop around it with slot k */
    /* Integer arrays, truth values and whole literals are integers, and so is what + - * %, abs,
     * min, max and where make of them. `bits` bounds the size: |value| <= 2^bits. */
    bool is_integer;
    unsigned bits;
    double bound;        /* the same bound, not rounded up to a power of two */
    struct int128 exact; /* of an EXPR_NUMBER that is an integer; `number` is this, rounded */
};

struct expr_limits {
    size_t max_text_bytes;
    unsigned max_depth;
    size_t max_nodes; /* after unrolling */
    double max_cost;  /* see expr_cost */
};

struct expr_graph;

gpuq_status expr_graph_create(const struct expr_limits *limits, struct expr_graph **out,
                              gpuq_error *err);
void expr_graph_destroy(struct expr_graph *graph);
size_t expr_graph_size(const struct expr_graph *graph);

/* Valid until the graph grows. */
const struct expr_node *expr_node(const struct expr_graph *graph, expr_id id);

/* ---- Names ---- */

struct expr_symbol {
    enum expr_op op; /* EXPR_VARIABLE or EXPR_PARAMETER */
    uint32_t slot;
    unsigned integer_bits; /* of a variable that holds integers; 0 for reals */
    bool is_fixed;         /* a parameter that is not swept, and so may bound a loop or index */
    double value;          /* of such a parameter */
};

struct expr_scope {
    void *context;
    /* Returns GPUQ_ERR_NOT_FOUND, leaving `err` alone, for an unknown name. With `shadows_only`,
     * asked for a constant's name, it skips the names that come after the constants. */
    gpuq_status (*find)(void *context, const char *name, bool shadows_only,
                        struct expr_symbol *symbol, gpuq_error *err);
    /* Offers every known name, for "did you mean". */
    void (*list)(void *context, void (*offer)(void *to, const char *name), void *to);
    /* The slot of interp's table over two arrays. NULL where interp is not allowed. */
    gpuq_status (*find_table)(void *context, const char *xs, const char *ys, uint32_t *slot,
                              gpuq_error *err);
    /* Every variable must then be inside one reducer; otherwise reducers are refused. */
    bool wants_reducers;
};

/* Whether a request may give this name to a variable or parameter. */
bool expr_is_name(const char *text);

/* A mistake fails with GPUQ_ERR_FORMULA or GPUQ_ERR_LIMIT, and a caret under its place. */
gpuq_status expr_parse(struct expr_graph *graph, const char *text, const struct expr_scope *scope,
                       expr_id *root, gpuq_error *err);

/* Adds a node, or finds its equal. Only op, the operands, number, slot and function are read. */
gpuq_status expr_add(struct expr_graph *graph, const struct expr_node *node, expr_id *out,
                     gpuq_error *err);

/* Roughly the additions that one evaluation of all the roots is worth, loops included. */
double expr_cost(const struct expr_graph *graph, const expr_id *roots, size_t count);

/* Sets used[slot] for each leaf of that kind that `root` reaches. `used` has `slots` entries. */
gpuq_status expr_mark_leaves(const struct expr_graph *graph, expr_id root, enum expr_op kind,
                             bool *used, size_t slots, gpuq_error *err);

#endif

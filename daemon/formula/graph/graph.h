/* The typed graph of a request's formulas. docs/expressions.md describes the language.
 *
 * Equal subexpressions are one node, and nodes are numbered so that operands come before their
 * users. Definitions are substituted, constants folded and short loops unrolled on the way in.
 *
 * Whatever reads or makes a node may let other jobs run: see pacer.h. */
#ifndef GPUQ_FORMULA_GRAPH_GRAPH_H
#define GPUQ_FORMULA_GRAPH_GRAPH_H

#include "daemon/device/int128.cuh"
#include "daemon/formula/graph/pacer.h"

#include <math.h>
#include <stdbool.h>

typedef int32_t expr_id;
#define EXPR_NONE ((expr_id)-1)

enum {
    MAX_OPERANDS = 4,
    REAL_INTEGER_BITS = 53,      /* a double holds integers of up to this many */
    MAX_SAFE_INTEGER_BITS = 126, /* no sum of two such overflows an int128 */
    DATA_BLOCK = 64,             /* the terms of a sum over data that are added plainly */
    MAX_NESTED_INTEGRALS = 3,
    NODE_WORK = 16, /* what a pass does with a node that it reads, in additions */
};

enum expr_op {
    /* Leaves. */
    EXPR_NUMBER,    /* `number` */
    EXPR_VARIABLE,  /* x[slot]: an integration variable, a range's index or an array's element */
    EXPR_PARAMETER, /* parameters[slot] */

    /* Operations, which every kind of number has: on `a`, */
    EXPR_NEGATE,
    EXPR_ABS,
    EXPR_FLOAT, /* with a `slot`, a tag that is never folded: see lower/diff.c */
    EXPR_NOT,
    EXPR_IS_NAN, /* with a `slot`, to a kernel: the inner integral `a` has missed its tolerance */
    /* on `a` and `b`, */
    EXPR_LESS, /* > and >= swap their operands */
    EXPR_LESS_EQUAL,
    EXPR_EQUAL,
    EXPR_NOT_EQUAL,
    EXPR_AND,
    EXPR_OR,
    EXPR_ADD,
    EXPR_SUBTRACT,
    EXPR_MULTIPLY,
    EXPR_DIVIDE,
    EXPR_MODULO,
    EXPR_POWER,
    EXPR_MIN,
    EXPR_MAX,
    /* and the rest. */
    EXPR_WHERE,   /* a ? b : c */
    EXPR_CALL,    /* `function` of the operands */
    EXPR_INTERP,  /* tables[slot] at `a`, and at `b` if it has two axes: see tables/tables.h */
    EXPR_ELEMENT, /* of the array tables[slot], at the flat position `a`; NaN outside it */

    EXPR_REDUCE, /* `reducer` over `a` (EXPR_NONE in count()); b, c and d are further arguments */

    /* A loop that is not unrolled: it binds an index from `b` to `c`, which is `number` turns at
     * most, and folds its body `a` with `combine`: a sum, a product, the least or the greatest.
     * `slot` is above that of every binder whose index it uses. */
    EXPR_BINDER,
    EXPR_INDEX, /* that of the binder with this `slot`; no larger in size than `number` */
    EXPR_PICK,  /* name[a], where `a` depends on an index; picks[slot] has the names */

    /* What an inner integral's rule watches: `a`, whose enum feature_place is in `degree` and whose
     * table is `slot`, after the `number` others of the list `b` if there is one. slopes[0] says
     * that it is a damper: see passes/inner_features.h. */
    EXPR_WATCH,

    /* These exist only in what lowering gives, above all other nodes. Nothing evaluates them. */
    EXPR_COMPLEX, /* a + ib, of real nodes */
    EXPR_LIST,    /* the output `a`, after those of the list `b` if there is one */
};

/* What a binder's index runs over. */
enum binder_domain {
    BINDS_TURNS, /* whole numbers, in order */
    /* The positions of arrays' elements, from the number `b` to the parameter `c`, in any order. An
     * element whose position is the index itself lies in its array. */
    BINDS_DATA,
    /* The reals from `b` to `c`, which may be any formulas: an inner integral. It combines by
     * EXPR_ADD. `d`, unless it is EXPR_NONE, bounds the error of the body. */
    BINDS_INTEGRAL,
};

/* Ends a switch over the operations in place of `default`, so that leaving one out fails to build.
 */
#define NOT_OPERATIONS                                                                             \
    EXPR_NUMBER:                                                                                   \
    case EXPR_VARIABLE:                                                                            \
    case EXPR_PARAMETER:                                                                           \
    case EXPR_REDUCE:                                                                              \
    case EXPR_BINDER:                                                                              \
    case EXPR_INDEX:                                                                               \
    case EXPR_PICK:                                                                                \
    case EXPR_WATCH:                                                                               \
    case EXPR_COMPLEX:                                                                             \
    case EXPR_LIST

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

enum expr_type {
    TYPE_REAL,
    TYPE_INTEGER, /* see "Integers" in docs/expressions.md */
    TYPE_BOOL,    /* of comparisons and logic; in arithmetic, the integer 0 or 1 */
};

/* What a node's value depends on. */
enum {
    EXPR_USES_VARIABLE = 1,
    EXPR_USES_PARAMETER = 2,
    EXPR_USES_SWEPT = 4,     /* a parameter whose value changes from item to item */
    EXPR_USES_REDUCER = 8,   /* what is inside the reducer does not count */
    EXPR_USES_PERIODIC = 16, /* a periodic function of a variable */
    EXPR_USES_BINDER = 32,
    EXPR_USES_COSTLY = 64,    /* an operation that costs as much as a division, or more */
    EXPR_USES_INTEGRAL = 128, /* an inner integral, or the index of one */
};

struct function;

struct expr_node {
    enum expr_op op;
    union {
        struct {
            expr_id a, b, c, d;
        };
        expr_id operands[MAX_OPERANDS]; /* those that it lacks are EXPR_NONE, and come last */
    };
    uint32_t slot;
    double number;
    struct int128 exact;   /* of an EXPR_NUMBER that is an integer; `number` is this, rounded */
    double residue, doubt; /* of one that is not: see eval/compensated.h */
    const struct function *function;
    enum expr_op combine;
    enum binder_domain binds;
    /* Of an EXPR_INTERP: its axes, the degree of its pieces, and how often it is differentiated
     * along each axis. The knots of a second axis are the xs of the next table. */
    uint8_t axes, degree, slopes[2];
    bool keeps_shape; /* it is a pchip; for messages */
    enum expr_reducer reducer;
    bool skips_nan; /* nansum and its kin */
    /* An EXPR_WHERE whose branches are equal but for rounding: c is the formula, and b a form of it
     * that keeps more digits where a holds. So it has no jump. */
    bool is_seamless;
    /* Of an inner integral. */
    bool gives_error;    /* it stands for the bound on that integral's error */
    char index_name[10]; /* for messages; no part of what makes the node itself */
    /* Of a parameter or a tag that bounds a loop or is a subscript. No part of that either. */
    bool must_be_whole;

    /* The builder works these out. */
    enum expr_type type;
    expr_id watched;   /* of an inner integral: an EXPR_WATCH, or EXPR_NONE */
    bool is_unwatched; /* that leaves out some place where its body may not be smooth */
    uint8_t nesting;   /* how deep its inner integrals lie, one in the body of another */
    double bound;      /* on an integer's size */
    unsigned bits;     /* the same as a power of two */
    unsigned uses;
    unsigned free_indices; /* bit k: it depends on the index of the binder around it with slot k */
    uint64_t variables;    /* bit k: it depends on variable k; the last bit, on any from there on */

    expr_id origin; /* of a step in a schedule: its node */
};

/* The leaves among which an EXPR_PICK chooses: the subscript `first + k` means slots[k]. */
struct pick {
    enum expr_op kind;
    int64_t first;
    uint32_t count;
    uint32_t *slots;
    unsigned uses; /* this and the next are of all the leaves together */
    uint64_t variables;
};

struct expr_limits {
    size_t max_text_bytes;
    unsigned max_depth;
    size_t max_nodes; /* after unrolling */
    double max_cost;  /* see expr_cost; but for loops over data */
    double max_data_cost;
};

/* Start from {.limits = ..., .pacer = ...}. */
struct expr_graph {
    struct expr_limits limits;
    struct expr_node *nodes;
    size_t size, capacity;
    expr_id *buckets; /* 2 * capacity of them, probed linearly */
    uint32_t *hashes; /* of each node, so that a probe reads no node in vain */
    struct walk_marks {
        uint32_t *of; /* each node: the last walk that reached it; see schedule.c */
        size_t room;
        uint32_t last;
    } marks;
    struct graph_note *notes;
    struct pick *picks;
    size_t pick_count;
    double total_cost;    /* of every node, once */
    double formulas_cost; /* of the client's formulas so far, together */
    bool has_binders, has_integrals;
    /* What inner integrals must meet, and the parameter from which kernels read that. */
    double inner_rtol;
    uint32_t inner_rtol_slot;
    /* A constant that overflows or underflows stays a formula, so that other kinds of number can
     * follow it out of range. */
    bool keeps_extreme_constants;
    struct pacer pacer;
};

void expr_graph_release(struct expr_graph *graph);

/* Drops all that has been added since `mark` was copied from it. */
void expr_graph_rewind(struct expr_graph *graph, const struct expr_graph *mark);

/* The pacer is no part of what a const graph promises to leave alone. */
static inline struct pacer *graph_pacer(const struct expr_graph *graph)
{
    return (struct pacer *)&graph->pacer;
}

static inline void graph_pace(const struct expr_graph *graph, size_t work)
{
    pacer_count(graph_pacer(graph), work);
}

/* Valid until the graph grows. */
static inline const struct expr_node *expr_node(const struct expr_graph *graph, expr_id id)
{
    graph_pace(graph, NODE_WORK);
    return &graph->nodes[id];
}

static inline bool expr_varies(const struct expr_graph *graph, expr_id id)
{
    return id != EXPR_NONE && (expr_node(graph, id)->uses & EXPR_USES_VARIABLE);
}

static inline bool expr_is_number_in(const struct expr_node *node, double lowest, double highest)
{
    return node->op == EXPR_NUMBER && node->number >= lowest && node->number <= highest;
}

static inline bool expr_is_sum(const struct expr_node *node)
{
    return node->op == EXPR_ADD || node->op == EXPR_SUBTRACT;
}

/* What a loop that folds with this operation starts from. */
static inline double expr_identity_of(enum expr_op combine)
{
    return combine == EXPR_MIN   ? INFINITY
           : combine == EXPR_MAX ? -INFINITY
                                 : (double)(combine == EXPR_MULTIPLY);
}

static inline bool expr_is_tag(const struct expr_node *node)
{
    return node->op == EXPR_FLOAT && node->slot != 0;
}

static inline bool expr_is_integral(const struct expr_node *node)
{
    return node->op == EXPR_BINDER && node->binds == BINDS_INTEGRAL;
}

static inline bool expr_reads_table(const struct expr_node *node)
{
    return node->op == EXPR_INTERP || node->op == EXPR_ELEMENT;
}

static inline bool expr_is_comparison(const struct expr_node *node)
{
    return node->op >= EXPR_LESS && node->op <= EXPR_NOT_EQUAL;
}

static inline bool expr_is_integer(const struct expr_node *node)
{
    return node->type != TYPE_REAL;
}

static inline bool expr_needs_int128(const struct expr_node *node)
{
    return node->bits > REAL_INTEGER_BITS;
}

/* Both go by what makes a node itself, and so by the numbers of its operands. */
uint64_t graph_hash_node(const struct expr_node *node);
bool graph_nodes_are_equal(const struct expr_node *a, const struct expr_node *b);

/* The stored equal of a node, or EXPR_NONE. */
expr_id graph_find(const struct expr_graph *graph, const struct expr_node *node);

/* Stores a node whose every field is set, or finds its equal. Fails if the pacer has. */
gpuq_status graph_intern(struct expr_graph *graph, const struct expr_node *node, expr_id *out,
                         gpuq_error *err);

/* Takes pick->slots, also on failure. */
gpuq_status graph_add_pick(struct expr_graph *graph, const struct pick *pick, uint32_t *number,
                           gpuq_error *err);

enum reach {
    REACH_ALL,
    REACH_PLAIN_FORMS,       /* of a seamless choice, only its last branch */
    REACH_OUTSIDE_INTEGRALS, /* the same, and of an inner integral only its limits */
};

/* Says for each node whether the roots need it. Free the array. */
gpuq_status graph_reach(const struct expr_graph *graph, const expr_id *roots, size_t count,
                        enum reach reach, bool **out, gpuq_error *err);

#endif

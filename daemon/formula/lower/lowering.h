/* The state of lowering a syntax tree, shared by the files of this folder. The first failure sticks
 * in the builder, after which every function gives EXPR_NONE. */
#ifndef GPUQ_FORMULA_LOWER_LOWERING_H
#define GPUQ_FORMULA_LOWER_LOWERING_H

#include "daemon/formula/lower/lower.h"
#include "daemon/formula/syntax/tree.h"

enum {
    MAX_KEPT_LOOPS = 16, /* one inside another */
};

/* A definition, a loop's index or an argument. */
struct binding {
    struct token name;
    expr_id value;
    uint32_t shadowed; /* 1 + the binding that its bucket held before, or 0 */
    uint32_t bucket; /* of the table, which has one for each place: 1 + its latest binding, or 0 */
};

/* A kept loop whose body is being lowered. */
struct open_loop {
    expr_id lower, upper;
};

struct lowering {
    struct builder *builder;
    struct mistake mistake;
    const struct expr_scope *scope; /* this and the next are NULL in build_formula */
    struct evaluator *evaluator;
    bool wants_real;    /* of the whole formula */
    double visits_left; /* to nodes of the tree, which bounds the unrolling of loops */
    double work_left;   /* the same for arithmetic done here, in additions */
    /* The node in hand is sure to be visited so many times, which are charged to `sure_visits_left`
     * at its first visit. That refuses a nest of loops before it has been unrolled. */
    double sure_repeats, sure_visits_left;

    unsigned open_reducers, open_definitions;

    struct binding *bindings;
    uint32_t binding_count, binding_capacity;
    size_t bindings_read;

    struct open_loop loops[MAX_KEPT_LOOPS];
    unsigned loop_count;
    unsigned must_unroll; /* bit k: the failure is only that open loop k cannot be kept */
};

#define refuse(lowering, token, ...)                                                               \
    mistake_note(&(lowering)->mistake, GPUQ_ERR_FORMULA, token, __VA_ARGS__)
#define refuse_at_limit(lowering, token, ...)                                                      \
    mistake_note(&(lowering)->mistake, GPUQ_ERR_LIMIT, token, __VA_ARGS__)

static inline bool has_failed(const struct lowering *lowering)
{
    return lowering->builder->status != GPUQ_OK;
}

static inline const struct expr_node *node_at(const struct lowering *lowering, expr_id id)
{
    return expr_node(lowering->builder->graph, id);
}

static inline bool is_complex(const struct lowering *lowering, expr_id value)
{
    return value != EXPR_NONE && node_at(lowering, value)->op == EXPR_COMPLEX;
}

static inline bool wants_reducers(const struct lowering *lowering)
{
    return lowering->scope && lowering->scope->wants_reducers;
}

/* A *value* is a real node, an EXPR_COMPLEX, or an EXPR_LIST of those. The second function refuses
 * all but a real node. */
expr_id lower_value(struct lowering *lowering, const struct syntax *node);
expr_id lower_node(struct lowering *lowering, const struct syntax *node);

/* Records how a call that describes its own failure went. */
bool lower_check(struct lowering *lowering, gpuq_status status, const struct token *token);

/* ---- lists.c ---- */

expr_id lower_list(struct lowering *lowering, const struct syntax *written);
expr_id lower_vector(struct lowering *lowering, const struct syntax *binder);

/* 0 for what is no list. */
unsigned lower_length(const struct lowering *lowering, expr_id value);

/* As build_node, for an operation, a call or an interpolation whose operands are values. `token`
 * takes the blame. */
expr_id lower_apply(struct lowering *lowering, const struct token *token, struct expr_node node);

static inline expr_id lower_binary(struct lowering *lowering, const struct token *token,
                                   enum expr_op op, expr_id a, expr_id b)
{
    return lower_apply(lowering, token, (struct expr_node){.op = op, .operands = {a, b}});
}

/* Makes, of a real node, its sum, product, least or greatest over a loop or over data. */
typedef expr_id fold_fn(void *context, enum expr_op combine, expr_id term);

/* The same of a value, by calls of `fold`, whose `combine` may be another. Whatever is linear, such
 * as a mean, an integral or a derivative, goes as EXPR_ADD, part by part. */
expr_id lower_fold(struct lowering *lowering, const struct token *token, enum expr_op combine,
                   expr_id term, fold_fn *fold, void *context);

/* ---- names.c ---- */

void lower_bind(struct lowering *lowering, const struct token *name, expr_id value);
void lower_unbind(struct lowering *lowering, uint32_t remaining);

/* The value of a definition or an index; or EXPR_NONE. */
expr_id lower_find_binding(struct lowering *lowering, const char *name);

/* What the name means; `token` takes the blame. Only the second fails if the name is unknown. */
expr_id lower_look_up(struct lowering *lowering, const struct token *token, const char *name);
expr_id lower_resolve(struct lowering *lowering, const struct token *token, const char *name);

expr_id lower_name(struct lowering *lowering, const struct syntax *name);

/* ---- calls.c ---- */

expr_id lower_call(struct lowering *lowering, const struct syntax *call);
bool lower_is_callable(const char *name);

/* Lowers the arguments into the node's operands, and refuses any other number than there are
 * parameters. With `takes_more`, f(a, b, c) is f(f(a, b), c). */
bool lower_arguments(struct lowering *lowering, const struct syntax *call,
                     const char *const *parameters, bool takes_more, struct expr_node *node);

/* ---- reducers.c ---- */

bool lower_is_reducer(const char *name);
void lower_offer_reducers(const struct lowering *lowering, struct suggestion *nearest);
expr_id lower_reducer(struct lowering *lowering, const struct syntax *call);

/* For a name that a function has too: min(x) is a reducer, and min(x, y) is not. */
bool lower_takes_for_reducer(const struct lowering *lowering, const struct syntax *call);

/* ---- tables.c ---- */

bool lower_is_table(const char *name);
void lower_offer_tables(struct suggestion *nearest);
expr_id lower_table(struct lowering *lowering, const struct syntax *call);

/* ---- loops.c ---- */

expr_id lower_loop(struct lowering *lowering, const struct syntax *binder);

/* Fails, so that the outermost of these open loops is lowered again, unrolled. */
expr_id lower_demand_unrolling(struct lowering *lowering, unsigned free_indices,
                               const struct token *token);

/* ---- indices.c ---- */

/* The values that a loop's bound takes: none if lower > upper. Fails unless they are all whole
 * numbers, known by now. */
struct interval lower_bound_range(struct lowering *lowering, expr_id bound,
                                  const struct token *token);

expr_id lower_subscripted(struct lowering *lowering, const struct syntax *name);

#endif

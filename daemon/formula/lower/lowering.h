/* The state of lowering a syntax tree, shared by the files of this folder. The first failure sticks
 * in the builder, after which every function gives EXPR_NONE. */
#ifndef GPUQ_FORMULA_LOWER_LOWERING_H
#define GPUQ_FORMULA_LOWER_LOWERING_H

#include "daemon/formula/lower/complex_parts.h"
#include "daemon/formula/lower/lower.h"
#include "daemon/formula/syntax/tree.h"

enum {
    MAX_KEPT_LOOPS = 16, /* one inside another */
    VISITS_PER_NODE = 16,
};

#define NO_BINDING UINT32_MAX

/* A call whose function's body is being lowered. That sees the bindings from `first` on, and those
 * that the definition saw. */
struct call_frame {
    uint32_t first, function;                /* numbers of bindings */
    const struct call_frame *outer, *caller; /* in which it was defined, and called; or NULL */
};

/* A definition, a loop's index, an argument or a function. */
struct binding {
    struct token name;
    expr_id value;
    const struct syntax *function; /* or NULL */
    const struct call_frame *frame;
    bool is_called;
    uint32_t serial;          /* no other binding has had it */
    uint32_t innermost_index; /* the serial of the last kept index up to here, or 0 */
    uint32_t shadowed;        /* 1 + the binding that its bucket held before, or 0 */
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
    size_t nodes_for_one_output; /* the limit as it was; 0 if the whole must be one real number */
    double visits_left;          /* to nodes of the tree, which bounds the unrolling of loops */
    double work_left;            /* the same for arithmetic done here, in additions */
    /* The node in hand is sure to be visited so many times, which are charged to `sure_visits_left`
     * at its first visit. That refuses a nest of loops before it has been unrolled. */
    double sure_repeats, sure_visits_left;

    unsigned open_reducers, open_definitions;

    struct binding *bindings;
    uint32_t binding_count, binding_capacity;
    size_t bindings_read;
    uint32_t bindings_made;

    const struct call_frame *frame;
    unsigned depth; /* of lower_value in itself */
    struct known_call *known_calls;
    size_t known_call_bytes;

    struct diff_names *diff_names; /* see diff.c; NULL in a formula that has no diff */

    struct complex_parts *parts;
    bool is_expanding;   /* a formula for complex arguments, whose real nodes are parts */
    double inner_visits; /* that the daemon's own formulas have been charged */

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

/* Counts a visit to the node. False once lowering has failed. */
bool lower_visit(struct lowering *lowering, const struct syntax *node);

/* The tree of a formula of the daemon's own. It lasts as long as the process. */
gpuq_status lower_own_tree(const char *text, const struct syntax_tree **out, gpuq_error *err);

/* As build_formula, on behalf of the formula in hand. */
expr_id lower_own_formula(struct lowering *lowering, const char *text, const char *const *names,
                          const expr_id *arguments, bool is_expanding);

/* Records how a call that describes its own failure went. */
bool lower_check(struct lowering *lowering, gpuq_status status, const struct token *token);

/* ---- lists.c ---- */

expr_id lower_list(struct lowering *lowering, const struct syntax *written);
expr_id lower_vector(struct lowering *lowering, const struct syntax *binder);

/* 0 for what is no list. */
unsigned lower_length(const struct lowering *lowering, expr_id value);

/* Of a name with a subscript, if it is defined as a list; or else EXPR_NONE without failing. */
expr_id lower_component(struct lowering *lowering, const struct syntax *name);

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

/* ---- complex.c ---- */

/* Those that exist for complex numbers alone. NULL after the last. */
const struct function *lower_complex_function_at(size_t number);

/* lower_apply for operands that are no lists, and lower_fold for a complex term. */
expr_id lower_scalar(struct lowering *lowering, const struct token *token, struct expr_node node);
expr_id lower_fold_complex(struct lowering *lowering, const struct token *token,
                           enum expr_op combine, expr_id term, fold_fn *fold, void *context);

/* ---- function_definitions.c ---- */

/* `number` is that of the function's binding. */
expr_id lower_defined_call(struct lowering *lowering, const struct syntax *call, uint32_t number);
void lower_forget_calls(struct lowering *lowering);

/* Unbinds a block's definitions, and looks for mistakes in the functions that were never called. */
void lower_end_block(struct lowering *lowering, uint32_t outer_bindings);

/* ---- function_advice.c ---- */

expr_id lower_refuse_function(struct lowering *lowering, const struct token *token);

/* Refuses the unknown name only if there is advice to give. */
bool lower_advise_on_name(struct lowering *lowering, const struct token *token);

/* ---- names.c ---- */

/* The first is for a binder's index or variable, the second for all else. */
void lower_bind(struct lowering *lowering, const struct token *name, expr_id value);
void lower_define(struct lowering *lowering, const struct token *name, expr_id value,
                  const struct syntax *function);
void lower_unbind(struct lowering *lowering, uint32_t remaining);

/* The number of the binding that is in sight, or NO_BINDING. Functions have names of their own. */
uint32_t lower_binding_named(struct lowering *lowering, const char *name, bool of_function);

/* The value of a definition or an index; or EXPR_NONE. */
expr_id lower_find_binding(struct lowering *lowering, const char *name);

/* What the name means; `token` takes the blame. Only the second fails if the name is unknown. */
expr_id lower_look_up(struct lowering *lowering, const struct token *token, const char *name);
expr_id lower_resolve(struct lowering *lowering, const struct token *token, const char *name);

/* Fails as lower_resolve does, but puts no name to use. */
void lower_check_name(struct lowering *lowering, const struct token *token);

expr_id lower_name(struct lowering *lowering, const struct syntax *name);

/* ---- calls.c ---- */

expr_id lower_call(struct lowering *lowering, const struct syntax *call);
bool lower_is_callable(const char *name);
void lower_offer_functions(const struct lowering *lowering, struct suggestion *nearest);

/* `token` is the function's name in the call. */
bool lower_check_order(struct lowering *lowering, const struct token *token,
                       const struct expr_node *call);

/* Finds the mistakes that show without its arguments' values. */
void lower_check_built_in_call(struct lowering *lowering, const struct syntax *call);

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

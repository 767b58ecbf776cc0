/* From a formula's text to the graph. */
#ifndef GPUQ_FORMULA_LOWER_LOWER_H
#define GPUQ_FORMULA_LOWER_LOWER_H

#include "daemon/formula/eval/evaluate.h"
#include "daemon/formula/graph/build.h"

struct expr_symbol {
    enum expr_op op; /* EXPR_VARIABLE or EXPR_PARAMETER */
    uint32_t slot;
    unsigned integer_bits; /* of a variable that holds integers; 0 for reals */
    bool is_swept;         /* any other parameter has its value by now, and may bound a loop */
};

/* The names that a request brings. */
struct expr_scope {
    void *context;
    /* Returns GPUQ_ERR_NOT_FOUND, leaving `err` alone, for an unknown name. With `shadows_only`,
     * asked for a constant's name, it skips the names that come after the constants. */
    gpuq_status (*find)(void *context, const char *name, bool shadows_only,
                        struct expr_symbol *symbol, gpuq_error *err);
    /* Offers every known name, for "did you mean". */
    void (*list)(void *context, void (*offer)(void *to, const char *name), void *to);
    /* The slot of interp's table over two arrays. */
    gpuq_status (*find_table)(void *context, const char *xs, const char *ys, uint32_t *slot,
                              gpuq_error *err);
    /* Every variable must then be inside one reducer; otherwise reducers are refused. */
    bool wants_reducers;
};

/* Adds a client's formula to the evaluator's graph. A mistake fails with GPUQ_ERR_FORMULA or
 * GPUQ_ERR_LIMIT, and a caret under its place. */
gpuq_status expr_parse(struct evaluator *evaluator, const char *text,
                       const struct expr_scope *scope, expr_id *root, gpuq_error *err);

/* Builds a formula of the daemon's own, in which each of `names` stands for an argument. The list
 * ends with NULL. Its loops are unrolled, and must have numbers for bounds. */
expr_id build_formula(struct builder *builder, const char *text, const char *const *names,
                      const expr_id *arguments);

/* The same with arguments named a to d, as in BUILD(builder, "a/(1 + b)", first, second). */
#define BUILD(builder, text, ...)                                                                  \
    build_formula(builder, text, (const char *const[]){"a", "b", "c", "d", NULL},                  \
                  (const expr_id[4]){__VA_ARGS__})

#endif

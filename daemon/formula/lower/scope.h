/* What lowering asks of the request whose formula it reads. */
#ifndef GPUQ_FORMULA_LOWER_SCOPE_H
#define GPUQ_FORMULA_LOWER_SCOPE_H

#include "daemon/formula/graph/graph.h"

struct expr_symbol {
    enum expr_op op; /* EXPR_VARIABLE or EXPR_PARAMETER */
    uint32_t slot;
    unsigned integer_bits; /* of a variable that holds integers; 0 for reals */
    bool is_swept;         /* any other parameter has its value by now, and may bound a loop */
    bool is_complex;       /* a parameter whose imaginary part has the next slot */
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

#endif

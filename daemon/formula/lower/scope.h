/* What lowering asks of the request whose formula it reads. */
#ifndef GPUQ_FORMULA_LOWER_SCOPE_H
#define GPUQ_FORMULA_LOWER_SCOPE_H

#include "daemon/formula/graph/graph.h"

struct expr_symbol {
    enum expr_op op; /* EXPR_VARIABLE, EXPR_PARAMETER, or EXPR_ELEMENT for an array */
    uint32_t slot;
    unsigned integer_bits; /* of a variable that holds integers; 0 for reals */
    bool is_swept;         /* any other parameter has its value by now, and may bound a loop */
    bool is_complex;       /* a parameter whose imaginary part has the next slot */
};

struct expr_array;
struct subscript_check;
struct table_recipe;

/* The values of a variable of `reduce` or `eval`: an array's elements, or a range. */
struct expr_rows {
    const char *array; /* its name, or NULL */
    int64_t first;
    uint64_t count;
};

/* A request's arrays and tables, which share one set of slots. */
struct data_scope {
    void *context;
    /* Like `find` below, among arrays alone. It reads no element. */
    gpuq_status (*find_array)(void *context, const char *name, bool shadows_only, uint32_t *slot,
                              gpuq_error *err);
    const struct expr_array *(*array)(void *context, uint32_t slot);
    /* Before an EXPR_ELEMENT of it is evaluated. */
    gpuq_status (*load)(void *context, uint32_t slot, gpuq_error *err);
    /* A leaf with the value of one element; or an EXPR_ELEMENT if the array is to be loaded. */
    gpuq_status (*read_element)(void *context, uint32_t slot, uint64_t position,
                                struct expr_node *leaf, gpuq_error *err);
    /* A parameter that holds a size, so that another size needs no other kernel. */
    gpuq_status (*add_size)(void *context, uint64_t size, uint32_t *parameter, gpuq_error *err);
    gpuq_status (*find_table)(void *context, const struct table_recipe *recipe, uint32_t *slot,
                              gpuq_error *err);
    /* For a subscript that depends on a swept parameter, and so is checked item by item. */
    gpuq_status (*defer_check)(void *context, const struct subscript_check *check, gpuq_error *err);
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
    const struct data_scope *data;
    /* Every variable must then be inside one reducer. */
    bool wants_reducers;
    /* Set where arrays are variables, which rules out reducers over data. False if it has none. */
    bool (*find_rows)(void *context, uint32_t variable, struct expr_rows *rows);
    /* In the arguments of a table or of len: the scope around them. */
    const struct expr_scope *outer;
};

#endif

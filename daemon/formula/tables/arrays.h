/* Arrays as formulas see them. */
#ifndef GPUQ_FORMULA_TABLES_ARRAYS_H
#define GPUQ_FORMULA_TABLES_ARRAYS_H

#include "daemon/formula/eval/evaluate.h"

enum {
    MAX_ARRAY_ELEMENTS = 1 << 24, /* of one that is copied whole to the head and to every worker */
    /* That of the index at which an array's name reads it, until a reducer binds that. */
    PLACEHOLDER_SLOT = 31,
};

#define EACH_ELEMENT (1U << PLACEHOLDER_SLOT)

struct expr_array {
    const char *name;
    unsigned dims;
    const uint64_t *shape;
    uint64_t count;
    bool has_rounded; /* once it is loaded: it holds integers that no double does */
};

struct shape_words {
    char text[128];
};

/* Such as "(2, 3)". */
struct shape_words array_shape_words(const struct expr_array *array);

/* Whether the node is the name of an array, and nothing more. */
bool expr_is_whole_array(const struct expr_graph *graph, expr_id id);

struct subscript_check {
    expr_id offender; /* a value of the subscript that is no position on the axis; or -inf */
    char name[72];
    unsigned axis, dims;
    uint64_t size;
};

gpuq_status subscript_check_run(struct evaluator *evaluator, const struct subscript_check *check,
                                gpuq_error *err);

/* Sets out[i] to a formula of one index at each i, and charges the evaluator no work. Sets
 * *leaves_range if some step overflows or underflows. */
gpuq_status array_evaluate(const struct evaluator *evaluator, expr_id formula, size_t count,
                           double *out, bool *leaves_range, gpuq_error *err);

#endif

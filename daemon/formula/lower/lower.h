/* From a formula's text to the graph. */
#ifndef GPUQ_FORMULA_LOWER_LOWER_H
#define GPUQ_FORMULA_LOWER_LOWER_H

#include "daemon/formula/eval/evaluate.h"
#include "daemon/formula/graph/build.h"
#include "daemon/formula/lower/scope.h"

enum {
    MAX_OUTPUTS = 1024
};

/* Adds a client's formula to the evaluator's graph. A mistake fails with GPUQ_ERR_FORMULA or
 * GPUQ_ERR_LIMIT, and a caret under its place. */
gpuq_status expr_parse(struct evaluator *evaluator, const char *text,
                       const struct expr_scope *scope, expr_id *root, gpuq_error *err);

/* The same for an integrand, whose root may also be an EXPR_COMPLEX, or an EXPR_LIST of up to
 * MAX_OUTPUTS real or complex nodes. */
gpuq_status expr_parse_outputs(struct evaluator *evaluator, const char *text,
                               const struct expr_scope *scope, expr_id *root, gpuq_error *err);

/* Builds a formula of the daemon's own, in which each of `names` stands for an argument. The list
 * ends with NULL, and the text is a constant. Its loops are unrolled, and must have numbers for
 * bounds. It may use internal functions and complex numbers. */
expr_id build_formula(struct builder *builder, const char *text, const char *const *names,
                      const expr_id *arguments);

/* The same with arguments named a to d, as in BUILD(builder, "a/(1 + b)", first, second). */
#define BUILD(builder, text, ...)                                                                  \
    build_formula(builder, text, (const char *const[]){"a", "b", "c", "d", NULL},                  \
                  (const expr_id[4]){__VA_ARGS__})

#endif

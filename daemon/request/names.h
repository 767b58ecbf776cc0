/* A request's formulas: their graph, the names that they may use, in the order that the language
 * gives them, and the parameters, arrays and tables that they turn out to need. */
#ifndef GPUQ_REQUEST_NAMES_H
#define GPUQ_REQUEST_NAMES_H

#include "daemon/engine/pool.h"
#include "daemon/formula/eval/evaluate.h"
#include "daemon/request/request.h"
#include "proto/common/text.h"

struct array;
struct formula_names;

/* With `arrays_are_variables`, each array that a formula names gets the next variable slot, and is
 * held until the names are destroyed. Otherwise arrays are data: see lower/data.h. */
gpuq_status names_create(struct job *job, const struct formula_setting *setting,
                         bool arrays_are_variables, struct formula_names **out, gpuq_error *err);
void names_destroy(struct formula_names *names);

/* Names with an empty graph and no variables, in which nothing is to be parsed. They start with a
 * copy of these parameters, and borrow these tables, in the same slots. Destroy them first. */
gpuq_status names_fork(const struct formula_names *names, struct formula_names **out,
                       gpuq_error *err);

/* ---- Using them again: see kept.h ---- */

/* Before anything is parsed. From here to the mark, the evaluator records what it reads. */
void names_record(struct formula_names *names);

/* Notes their state, if what has been done with them may serve again. */
gpuq_status names_mark(struct formula_names *names, bool *may_be_kept, gpuq_error *err);

/* Returns them to the mark, and frees them of their job. Gives the bytes that they take. */
size_t names_set_aside(struct formula_names *names);

/* For another job, whose setting has the same key. The caller then sets its own arguments, and asks
 * names_fit. */
void names_take_up(struct formula_names *names, struct job *job,
                   const struct formula_setting *setting);

enum names_fit {
    NAMES_FIT,          /* reading the request anew would have brought them to the same state */
    NAMES_OTHER_VALUES, /* they may yet fit another request */
    NAMES_OUTDATED,     /* destroy them */
};

enum names_fit names_fit(struct formula_names *names);

/* ---- Slots and formulas ---- */

/* Each takes the next slot of its kind, and refuses a name that is taken or is not a name. A
 * request's own parameters get their slots when a formula first uses them. */
gpuq_status names_add_variable(struct formula_names *names, const char *name, gpuq_error *err);
gpuq_status names_add_swept(struct formula_names *names, const char *name, gpuq_error *err);

/* A variable that takes `count` whole numbers from `first` on, and so may stand in a subscript. */
gpuq_status names_add_range(struct formula_names *names, const char *name, int64_t first,
                            uint64_t count, gpuq_error *err);

/* A parameter without a name, for a value that must not be compiled in. */
gpuq_status names_add_argument(struct formula_names *names, double value, uint32_t *slot,
                               gpuq_error *err);

/* The same as an add_parameter_fn. */
gpuq_status names_add_argument_to(void *names, double value, uint32_t *slot, gpuq_error *err);

/* Adds a formula to the graph: see expr_parse. */
gpuq_status names_parse(struct formula_names *names, const char *text, bool wants_reducers,
                        expr_id *root, gpuq_error *err);

/* The same for an integrand: see expr_parse_outputs. */
gpuq_status names_parse_outputs(struct formula_names *names, const char *text, expr_id *root,
                                gpuq_error *err);

/* See data_precompute_columns. Call it after expr_precompute, and take the bindings afterwards. */
gpuq_status names_precompute_columns(struct formula_names *names, expr_id *roots, size_t count,
                                     gpuq_error *err);

/* A subscript that uses a swept parameter must be checked for each item, with the item's values in
 * names_parameters. */
bool names_has_swept_subscripts(const struct formula_names *names);
gpuq_status names_check_subscripts(const struct formula_names *names, gpuq_error *err);

/* For a result that is not a number: appends a line for each array that is read and holds a NaN. */
void names_describe_nans(const struct formula_names *names, struct text *out);

/* Once all are parsed: appends a line for each name that the request gives in vain. */
void names_remark(const struct formula_names *names, struct text *out);

unsigned names_variable_count(const struct formula_names *names);

const char *names_variable(const struct formula_names *names, unsigned slot);

/* NULL for an argument. */
const char *names_parameter(const struct formula_names *names, unsigned slot);
/* NULL where the slot is a plain variable, or an array that only tables and subscripts use. */
const struct array *names_array(const struct formula_names *names, unsigned slot);

/* These point into `names`, and see parameters and tables that are added later, but for the count
 * and the buffers in the bindings: take those last. */
double *names_parameters(struct formula_names *names);
struct evaluator *names_evaluator(struct formula_names *names); /* which pauses the job */
struct bindings names_bindings(const struct formula_names *names);

#endif

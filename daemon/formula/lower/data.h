/* Formulas of arrays. An array's name lowers to its element at a placeholder index, so that such a
 * formula passes through definitions and functions like any other value. A reducer, a subscript or
 * a table then takes the placeholder out. */
#ifndef GPUQ_FORMULA_LOWER_DATA_H
#define GPUQ_FORMULA_LOWER_DATA_H

#include "daemon/formula/lower/lowering.h"
#include "daemon/formula/tables/arrays.h"

/* What has no value while a formula is lowered. */
enum {
    USES_UNKNOWNS = EXPR_USES_VARIABLE | EXPR_USES_SWEPT | EXPR_USES_REDUCER | EXPR_USES_INTEGRAL
};

static inline bool is_array_valued(const struct lowering *lowering, expr_id id)
{
    return id != EXPR_NONE && (node_at(lowering, id)->free_indices & EACH_ELEMENT);
}

/* ---- arrays.c ---- */

/* What the name of the array in this slot stands for. */
expr_id lower_array(struct lowering *lowering, uint32_t slot);

/* Gives `value`, the whole formula's, unless that has a value for each element. */
expr_id lower_refuse_bare_array(struct lowering *lowering, const struct syntax *formula,
                                expr_id value);

const struct expr_array *lower_array_in(const struct lowering *lowering, uint32_t slot);

/* Whether the name, taken for that of an array before anything but a definition, is one. The
 * array is not loaded, so *value may serve only for its shape, lower_element_of or a table. */
bool lower_names_array(struct lowering *lowering, const struct token *name, expr_id *value);

/* The same for any argument of a table or of len. Fails unless it is a formula of arrays. */
expr_id lower_array_argument(struct lowering *lowering, const struct token *function,
                             const struct syntax *argument);

/* `value`, with the arrays among its variables read as arrays. */
expr_id lower_rows_as_arrays(struct lowering *lowering, expr_id value);

/* One of the arrays of a formula; NULL if it has none. Fails unless they have equal shapes. */
const struct expr_array *lower_shape_of(struct lowering *lowering, const struct token *token,
                                        expr_id value);

/* `result`, still with a value for each element if `operand` has one and has folded away, as d does
 * in imag(d). */
expr_id lower_keep_shape(struct lowering *lowering, const struct token *token, expr_id operand,
                         expr_id result);

/* The element of a formula of arrays at a flat position, which may itself use indices. */
expr_id lower_element_of(struct lowering *lowering, const struct token *token, expr_id value,
                         expr_id position);

/* A binder that folds a real formula of arrays over `count` elements, at least one. */
expr_id lower_loop_over_data(struct lowering *lowering, const struct token *token,
                             enum expr_op combine, expr_id term, uint64_t count);

/* A size as a parameter. */
expr_id lower_size(struct lowering *lowering, const struct token *token, uint64_t size);

expr_id lower_len(struct lowering *lowering, const struct syntax *call);

/* ---- indices.c ---- */

/* As lower_bound_range, for a subscript. */
struct interval lower_subscript_range(struct lowering *lowering, expr_id subscript,
                                      const struct token *token);

/* ---- data_reducers.c ---- */

expr_id lower_data_reducer(struct lowering *lowering, const struct syntax *call,
                           enum expr_reducer reducer);

/* ---- data_subscripts.c ---- */

/* `array`[subscripts], checked for every value that they take. Only the first subscript has been
 * lowered, to `first`. Where `exempt` holds, if it is not EXPR_NONE, the element goes unused. */
expr_id lower_checked_element(struct lowering *lowering, const struct syntax *name, expr_id array,
                              expr_id first, expr_id exempt);

#endif

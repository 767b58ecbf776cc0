/* From a graph to C for kernel.cuh. Only numbers and fixed names are written: none of a
 * client's text reaches a compiler. */
#ifndef GPUQ_FORMULA_EMIT_EMIT_H
#define GPUQ_FORMULA_EMIT_EMIT_H

#include "daemon/formula/graph/graph.h"
#include "proto/common/text.h"

/* Comes first in generated code: includes the maths that these roots need, and defines
 * FORMULA_PARAMETERS. Where costly functions are many they are not inlined, to bound compile time.
 */
void expr_emit_prologue(const struct expr_graph *graph, const expr_id *roots, size_t count,
                        unsigned parameter_count, struct text *out);

/* Writes
 *     DEVICE void NAME(const real *x, struct env env, real *out)
 * which sets out[i] to roots[i]. Every variable is read as a real. */
void expr_emit_function(const struct expr_graph *graph, const char *name, const expr_id *roots,
                        size_t count, struct text *out);

/* The same for a whole team to call with one point, in every lane. Its threads and lanes share out
 * the elements of each outermost loop over data, and all get the same result. */
void expr_emit_team_function(const struct expr_graph *graph, const char *name, const expr_id *roots,
                             size_t count, struct text *out);

/* As the first, with exact integers:
 *     DEVICE mask NAME(const real *x, const whole *whole_x, struct env env, real *out,
 *                      whole *whole_out)
 * A node that needs an int128 is a `whole` (whole.cuh). Such a variable is read from whole_x[slot].
 * Such a root goes to whole_out[i], and rounded to out[i]. The result marks the lanes where a value
 * that a root uses overflowed 128 bits. */
void expr_emit_exact_function(const struct expr_graph *graph, const char *name,
                              const expr_id *roots, size_t count, struct text *out);

#endif

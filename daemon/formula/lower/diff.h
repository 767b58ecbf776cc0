/* diff(EXPR, NAME). */
#ifndef GPUQ_FORMULA_LOWER_DIFF_H
#define GPUQ_FORMULA_LOWER_DIFF_H

#include "daemon/formula/lower/lowering.h"

expr_id lower_diff(struct lowering *lowering, const struct syntax *call);

/* Notes, of a loop's bound or a subscript, the names that cannot change by a little and so have no
 * derivative: the n of n - 1, but not the a of floor(a). */
void lower_note_whole(struct lowering *lowering, expr_id value);

/* Before and after a client's formula is lowered. The second gives the root without its tags. */
void lower_find_diffs(struct lowering *lowering, const struct syntax_tree *tree);
expr_id lower_end_diffs(struct lowering *lowering, expr_id root);

/* What to bind a name to, given its value: a definition or an index, and a function's parameter. */
expr_id lower_tag_definition(struct lowering *lowering, const struct token *name, expr_id value);
expr_id lower_tag_argument(struct lowering *lowering, const struct token *name, expr_id value,
                           const struct syntax *body);

#endif

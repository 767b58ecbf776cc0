/* The walker's long loops over data, taken a block of elements at a time, so that the compiler can
 * use vectors and each step is decoded once for a block. */
#ifndef GPUQ_FORMULA_TABLES_BLOCKS_H
#define GPUQ_FORMULA_TABLES_BLOCKS_H

#include "daemon/formula/eval/walk.h"

/* False if the loop that the walk has come to is short, is a product or holds another. */
bool blocks_suit(const struct integral_walk *walk, size_t count);

/* Each sets that loop's total. Or it gives false, and leaves the loop to the walker: one that does
 * not suit, and in intervals one that meets an infinity or a NaN. */
bool blocks_fold_reals(const struct integral_walk *walk);
bool blocks_fold_intervals(const struct integral_walk *walk);

#endif

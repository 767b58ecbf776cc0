/* Combining two tables of groups: see struct table_shape. */
#ifndef GPUQ_KERNELS_GROUP_TABLE_H
#define GPUQ_KERNELS_GROUP_TABLE_H

#include "kernel.h"

#include "reduce_args.h"

DEVICE int table_word_is_sum(const struct table_shape *table, u64 word)
{
    return word % table->row_words < table->row_sums;
}

DEVICE u64 table_combine(int is_sum, u64 a, u64 b)
{
    return is_sum ? a + b : a > b ? a : b;
}

#endif

/* A table of tallies with a row for each entry of a vector result, filled by groups.cu.
 *
 * A survey of the data comes first, so that an exact sum gets only the digits that its values use.
 * Each worker fills a whole table, and those are then merged. */
#ifndef GPUQ_REDUCE_GROUP_TABLE_H
#define GPUQ_REDUCE_GROUP_TABLE_H

#include "daemon/reduce/grouping.h"

/* Start from {0}. */
struct group_table {
    struct elements *elements;
    unsigned column_count;
    struct {
        struct tally *tally;
        struct tally *surveys[2]; /* a sum's span; a wide extreme's least and greatest */
    } columns[MAX_TALLIES];
    struct groups_args args;
    struct buffer *buffer;
    struct place merged;

    u64 *rows; /* those on the host */
    uint32_t first_row, row_count;
};

/* `columns` holds counts, sums and extremes. Adds what it needs to know to the survey. */
gpuq_status group_table_plan(struct group_table *table, const struct tally_list *columns,
                             struct tally_list *survey, gpuq_error *err);

/* After the survey has run. There is at least one entry. */
gpuq_status group_table_fill(struct group_table *table, const struct grouping *grouping,
                             gpuq_error *err);

/* Sets the columns' tallies to those of an entry. Go through the entries in order. */
gpuq_status group_table_read(struct group_table *table, uint32_t entry, gpuq_error *err);

void group_table_close(struct group_table *table);

#endif

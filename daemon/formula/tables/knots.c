/* A table's summary is a tree, stored level by level: the hull of each whole block of knots, then
 * of each whole block of those, and so on. Hulls are taken from left to right, as a scan would, so
 * that even the sign of a zero is the same. */
#include "daemon/formula/tables/knots.h"

#include <stdlib.h>

enum {
    BLOCK = 16,
    MOST_SCANNED = 4 * BLOCK,
};

struct summary_level {
    const double *ys;       /* the values at the bottom */
    struct interval *hulls; /* those of this level, or at the bottom, of the next */
    bool is_bottom;
    size_t count;
};

static struct summary_level level_above(struct summary_level level)
{
    return (struct summary_level){NULL, level.hulls + (level.is_bottom ? 0 : level.count), false,
                                  level.count / BLOCK};
}

static struct interval scan(struct summary_level level, size_t first, size_t end,
                            struct interval range)
{
    for (size_t i = first; i < end; i++)
        range = hull(range, level.is_bottom ? interval_of(level.ys[i]) : level.hulls[i]);
    return range;
}

static struct interval climb(struct summary_level level, size_t first, size_t end,
                             struct interval range)
{
    size_t first_block = (first + BLOCK - 1) / BLOCK, end_block = end / BLOCK;
    if (first_block >= end_block)
        return scan(level, first, end, range);
    range = scan(level, first, first_block * BLOCK, range);
    range = climb(level_above(level), first_block, end_block, range);
    return scan(level, end_block * BLOCK, end, range);
}

size_t knots_summary_bytes(const struct expr_table *table)
{
    return table->count / (BLOCK - 1) * sizeof(struct interval);
}

static struct interval *summarize(const struct expr_table *table, struct pacer *pacer)
{
    struct interval *summary = malloc(knots_summary_bytes(table));
    if (!summary)
        return NULL;
    struct summary_level level = {table->ys, summary, true, table->count};
    for (; level.count >= BLOCK; level = level_above(level)) {
        struct summary_level above = level_above(level);
        for (size_t i = 0; i < above.count; i++) {
            above.hulls[i] = scan(level, i * BLOCK, (i + 1) * BLOCK, INTERVAL_NOTHING);
            pacer_count(pacer, 4 * BLOCK);
        }
    }
    return summary;
}

struct interval knots_enclose(struct evaluator *evaluator, uint32_t table, size_t first, size_t end,
                              struct interval range)
{
    const struct expr_table *its = &evaluator->tables[table];
    struct interval **summary = &evaluator->table_summaries[table];
    if (end <= first + MOST_SCANNED)
        return scan((struct summary_level){.ys = its->ys, .is_bottom = true}, first, end, range);
    if (!*summary)
        *summary = summarize(its, &evaluator->graph->pacer);
    if (!*summary) {
        evaluator_lack_memory(evaluator);
        return interval_of(NAN);
    }
    return climb((struct summary_level){its->ys, *summary, true, its->count}, first, end, range);
}

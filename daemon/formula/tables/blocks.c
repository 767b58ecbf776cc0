#include "daemon/formula/tables/blocks.h"

#include <stdlib.h>
#include <string.h>

enum {
    WIDTH = 128, /* a shorter loop is left to the walker */
    MOST_STEPS = 1000,
    BLOCKS_PER_LOOK = 16, /* for an interval that is not finite */
    OPERANDS = 3,
};

/* A step's values over a block. Doubles, and intervals that are all points, have one array. */
struct block_column {
    double *lower, *upper;
};

struct block_step {
    struct block_column own, outside[OPERANDS]; /* those that are the same for every element */
    const struct block_column *operands[OPERANDS];
    double *room; /* its own, where `own` may point into an array instead */
};

struct block_walk {
    const struct integral_walk *walk;
    bool has_intervals;
    const struct expr_node *nodes; /* from the opening on */
    int closing;                   /* counted from there, as `steps` is */
    struct block_step *steps;
    double *unused;
    bool reads_index;
    double spoilt[WIDTH]; /* NaN once an interval has not been finite; else 0 */
};

/* ---- Setting out ---- */

static struct block_column new_column(struct block_walk *block, bool is_wide)
{
    struct block_column column = {block->unused, block->unused + (is_wide ? WIDTH : 0)};
    block->unused = column.upper + WIDTH;
    return column;
}

static bool is_plain_element(const struct block_walk *block, const struct expr_node *node)
{
    return node->op == EXPR_ELEMENT && node->a == block->walk->opening;
}

/* One for a step outside the loop goes to `outside`. */
static const struct block_column *column_of(struct block_walk *block, expr_id step,
                                            struct block_column *outside)
{
    const struct integral_walk *walk = block->walk;
    block->reads_index |= step == walk->opening;
    if (step >= walk->opening)
        return &block->steps[step - walk->opening].own;
    const void *value = walk_value(walk->kind, walk->evaluator, step);
    struct interval range = block->has_intervals
                                ? *(const struct interval *)value
                                : (struct interval){*(const double *)value, 0, false};
    struct block_column column =
        new_column(block, block->has_intervals && range.lower != range.upper);
    for (int i = 0; i < WIDTH; i++) {
        column.upper[i] = range.upper;
        column.lower[i] = range.lower;
        block->spoilt[i] += range.may_be_nan ? NAN : 0 * (range.upper - range.lower);
    }
    *outside = column;
    return outside;
}

bool blocks_suit(const struct integral_walk *walk, size_t count)
{
    const struct expr_node *nodes = &walk->program->steps[walk->opening];
    int closing = nodes->d - walk->opening;
    if (count < WIDTH || closing > MOST_STEPS || nodes[closing].op == EXPR_MULTIPLY)
        return false;
    for (int at = 1; at < closing; at++)
        if (nodes[at].op < EXPR_NEGATE || nodes[at].op > EXPR_ELEMENT)
            return false;
    return true;
}

static bool set_out(struct block_walk *block)
{
    size_t count = (size_t)block->closing + 1;
    block->steps =
        malloc(count * (sizeof *block->steps + sizeof(double) * (1 + OPERANDS) * 2 * WIDTH));
    if (!block->steps) {
        evaluator_lack_memory(block->walk->evaluator);
        return false;
    }
    memset(block->steps, 0, count * sizeof *block->steps);
    block->unused = (double *)(block->steps + count);
    block->steps[0].own = new_column(block, false);
    const struct block_column *absent = column_of(block, EXPR_NONE, block->steps[0].outside);
    for (int at = 1; at < block->closing; at++) {
        const struct expr_node *node = &block->nodes[at];
        struct block_step *step = &block->steps[at];
        bool is_wide = block->has_intervals && node->variables;
        for (int k = 0; k < OPERANDS; k++) {
            step->operands[k] = node->operands[k] == EXPR_NONE || is_plain_element(block, node)
                                    ? absent
                                    : column_of(block, node->operands[k], &step->outside[k]);
            is_wide |= step->operands[k]->lower != step->operands[k]->upper;
        }
        step->own = new_column(block, is_wide);
        step->room = step->own.lower;
    }
    struct block_step *last = &block->steps[block->closing];
    last->operands[0] = column_of(block, block->nodes[block->closing].b, last->outside);
    return true;
}

/* ---- One step ---- */

static bool is_square(const struct block_walk *block, const struct expr_node *node)
{
    return (node->op == EXPR_MULTIPLY && node->a == node->b) ||
           (node->op == EXPR_POWER &&
            expr_is_number_in(&block->walk->program->steps[node->b], 2, 2));
}

/* These two give false for an operation that they lack. */
static bool operate_on_reals(enum expr_op op, double *restrict out, const double *restrict a,
                             const double *restrict b)
{
    if (op == EXPR_ADD)
        for (int i = 0; i < WIDTH; i++)
            out[i] = a[i] + b[i];
    else if (op == EXPR_SUBTRACT)
        for (int i = 0; i < WIDTH; i++)
            out[i] = a[i] - b[i];
    else if (op == EXPR_MULTIPLY)
        for (int i = 0; i < WIDTH; i++)
            out[i] = a[i] * b[i];
    else if (op == EXPR_DIVIDE)
        for (int i = 0; i < WIDTH; i++)
            out[i] = a[i] / b[i];
    else if (op == EXPR_NEGATE)
        for (int i = 0; i < WIDTH; i++)
            out[i] = -a[i];
    else if (op == EXPR_ABS)
        for (int i = 0; i < WIDTH; i++)
            out[i] = fabs(a[i]);
    else
        return false;
    return true;
}

static inline double lesser(double a, double b)
{
    return a < b ? a : b;
}

static inline double greater(double a, double b)
{
    return a > b ? a : b;
}

static void add_columns(double *restrict lower, double *restrict upper, struct block_column a,
                        struct block_column b)
{
    operate_on_reals(EXPR_ADD, lower, a.lower, b.lower);
    operate_on_reals(EXPR_ADD, upper, a.upper, b.upper);
}

/* The hull of the products or quotients of the ends. */
static void take_corners(enum expr_op op, double *restrict lower, double *restrict upper,
                         struct block_column a, struct block_column b)
{
    const double *as[] = {a.lower, a.upper}, *bs[] = {b.lower, b.upper};
    operate_on_reals(op, lower, a.lower, b.lower);
    memcpy(upper, lower, WIDTH * sizeof *upper);
    for (int corner = 1; corner < 4; corner++) {
        if ((corner / 2 && a.lower == a.upper) || (corner % 2 && b.lower == b.upper))
            continue;
        double own[WIDTH];
        operate_on_reals(op, own, as[corner / 2], bs[corner % 2]);
        for (int i = 0; i < WIDTH; i++) {
            lower[i] = lesser(own[i], lower[i]);
            upper[i] = greater(own[i], upper[i]);
        }
    }
}

static void take_magnitudes(double *restrict lower, double *restrict upper,
                            const double *restrict from, const double *restrict to)
{
    for (int i = 0; i < WIDTH; i++) {
        double nearest = greater(from[i], -to[i]);
        lower[i] = (nearest + fabs(nearest)) / 2;
        upper[i] = greater(-from[i], to[i]);
    }
}

static bool has_zero(struct block_column a)
{
    bool found = false;
    for (int i = 0; i < WIDTH; i++)
        found |= (a.lower[i] <= 0) & (a.upper[i] >= 0);
    return found;
}

static bool operate_on_intervals(enum expr_op op, bool squares, double *restrict lower,
                                 double *restrict upper, struct block_column a,
                                 struct block_column b)
{
    if (squares || op == EXPR_ABS)
        take_magnitudes(lower, upper, a.lower, a.upper);
    if (squares) {
        for (int i = 0; i < WIDTH; i++) {
            lower[i] *= lower[i];
            upper[i] *= upper[i];
        }
    } else if (op == EXPR_ADD) {
        add_columns(lower, upper, a, b);
    } else if (op == EXPR_SUBTRACT) {
        operate_on_reals(op, lower, a.lower, b.upper);
        operate_on_reals(op, upper, a.upper, b.lower);
    } else if (op == EXPR_NEGATE) {
        operate_on_reals(op, lower, a.upper, b.lower);
        operate_on_reals(op, upper, a.lower, b.lower);
    } else if (op == EXPR_MULTIPLY || (op == EXPR_DIVIDE && !has_zero(b))) {
        take_corners(op, lower, upper, a, b);
    } else if (op != EXPR_ABS) {
        return false;
    }
    return true;
}

static void round_outward(double *restrict lower, double *restrict upper, double *restrict spoilt)
{
    for (int i = 0; i < WIDTH; i++) {
        lower[i] -= fabs(lower[i]) * DBL_EPSILON;
        upper[i] += fabs(upper[i]) * DBL_EPSILON;
        spoilt[i] += 0 * (upper[i] - lower[i]);
    }
}

static bool is_spoilt(const struct block_walk *block)
{
    bool found = false;
    for (int i = 0; i < WIDTH; i++)
        found |= isnan(block->spoilt[i]);
    return found;
}

/* By the kind's own operation. */
static void apply_to_each(struct block_walk *block, const struct expr_node *node,
                          const struct block_step *step)
{
    const struct integral_walk *walk = block->walk;
    const struct block_column in[] = {*step->operands[0], *step->operands[1], *step->operands[2]};
    if (!block->has_intervals) {
        for (int i = 0; i < WIDTH; i++)
            walk->kind->apply(step->own.lower + i, node, in[0].lower + i, in[1].lower + i,
                              in[2].lower + i, walk->point);
        return;
    }
    for (int i = 0; i < WIDTH; i++) {
        struct interval operands[OPERANDS], result = interval_of(NAN);
        for (int k = 0; k < OPERANDS; k++)
            operands[k] = (struct interval){in[k].lower[i], in[k].upper[i], false};
        if (!isnan(block->spoilt[i]))
            walk->kind->apply(&result, node, operands, operands + 1, operands + 2, walk->point);
        step->own.lower[i] = result.lower;
        step->own.upper[i] = result.upper;
        block->spoilt[i] += result.may_be_nan ? NAN : 0 * (result.upper - result.lower);
    }
}

static void note_nonfinite(const double *restrict values, double *restrict spoilt)
{
    for (int i = 0; i < WIDTH; i++)
        spoilt[i] += 0 * values[i];
}

/* Places beyond `count` repeat the last element. */
static void take_step(struct block_walk *block, int at, size_t first, size_t count)
{
    const struct expr_node *node = &block->nodes[at];
    struct block_step *step = &block->steps[at];
    struct block_column own = step->own, a = *step->operands[0], b = *step->operands[1];
    bool squares = is_square(block, node);
    if (is_plain_element(block, node)) {
        const double *elements = block->walk->evaluator->tables[node->slot].ys + first;
        for (size_t i = 0; count < WIDTH && i < WIDTH; i++)
            step->room[i] = elements[i < count ? i : count - 1];
        step->own.lower = step->own.upper = count < WIDTH ? step->room : (double *)elements;
    } else if (own.lower != own.upper) {
        if (operate_on_intervals(node->op, squares, own.lower, own.upper, a, b))
            round_outward(own.lower, own.upper, block->spoilt);
        else
            apply_to_each(block, node, step);
        return;
    } else if (!operate_on_reals(squares ? EXPR_MULTIPLY : node->op, own.lower, a.lower,
                                 squares ? a.lower : b.lower)) {
        apply_to_each(block, node, step);
    }
    if (block->has_intervals)
        note_nonfinite(step->own.lower, block->spoilt);
}

/* ---- The total ---- */

/* Each place gathers its own terms. A sum's are passed on after DATA_BLOCK, as in kernels. */
struct block_total {
    double places[WIDTH], sizes[WIDTH];
    long double sum;
};

static void pass_on(struct block_total *total)
{
    for (int i = 0; i < WIDTH; i++) {
        total->sum += total->places[i];
        total->places[i] = 0;
    }
}

static void add_to(double *restrict sums, const double *restrict terms)
{
    for (int i = 0; i < WIDTH; i++)
        sums[i] += terms[i];
}

static void add_sizes_to(double *restrict sums, const double *restrict terms)
{
    for (int i = 0; i < WIDTH; i++)
        sums[i] += fabs(terms[i]);
}

static void gather(struct block_total *total, enum expr_op combine, const double *terms,
                   size_t count, bool keeps_sizes)
{
    if (combine != EXPR_ADD) {
        for (int i = 0; i < WIDTH; i++) {
            double old = total->places[i];
            bool leads = combine == EXPR_MIN ? terms[i] < old : terms[i] > old;
            total->places[i] = leads || isnan(terms[i]) ? terms[i] : old;
        }
        return;
    }
    double own[WIDTH];
    if (count < WIDTH) {
        memset(own, 0, sizeof own);
        terms = memcpy(own, terms, count * sizeof *own);
    }
    add_to(total->places, terms);
    if (keeps_sizes)
        add_sizes_to(total->sizes, terms);
}

/* Moved by `side` times a bound on the rounding of a sum, here or in a kernel. */
static double finish(struct block_total *total, enum expr_op combine, int side)
{
    if (combine != EXPR_ADD) {
        double extreme = total->places[0];
        for (int i = 0; i < WIDTH; i++) {
            double own = total->places[i];
            bool leads = combine == EXPR_MIN ? own < extreme : own > extreme;
            extreme = leads || isnan(own) ? own : extreme;
        }
        return extreme;
    }
    pass_on(total);
    if (side != 0)
        for (int i = 0; i < WIDTH; i++)
            total->sum += side * 2 * DATA_BLOCK * DBL_EPSILON * total->sizes[i];
    return (double)total->sum;
}

static bool take_blocks(struct block_walk *block, size_t first, size_t end, struct interval *out)
{
    const struct expr_graph *graph = block->walk->evaluator->graph;
    enum expr_op combine = block->nodes[block->closing].op;
    const struct block_column *terms = block->steps[block->closing].operands[0];
    struct block_total totals[2] = {0};
    for (int i = 0; i < WIDTH; i++)
        totals[0].places[i] = totals[1].places[i] = expr_identity_of(combine);
    size_t work = (size_t)(WIDTH * (block->closing + block->walk->program->costliest_step));
    for (size_t number = 1; first < end; first += WIDTH, number++) {
        size_t count = end - first < WIDTH ? end - first : WIDTH;
        double *indices = block->steps[0].own.lower, last = (double)(end - 1);
        if (block->reads_index)
            for (int i = 0; i < WIDTH; i++)
                indices[i] = lesser((double)first + i, last);
        for (int at = 1; at < block->closing; at++)
            take_step(block, at, first, count);
        for (int k = 0; k <= block->has_intervals; k++) {
            gather(&totals[k], combine, k ? terms->upper : terms->lower, count,
                   block->has_intervals);
            if (combine == EXPR_ADD && number % DATA_BLOCK == 0)
                pass_on(&totals[k]);
        }
        graph_pace(graph, work);
        bool looks =
            block->has_intervals && (number % BLOCKS_PER_LOOK == 1 || end - first <= WIDTH);
        if (pacer_has_failed(&graph->pacer) || (looks && is_spoilt(block)))
            return false;
    }
    *out = (struct interval){finish(&totals[0], combine, -block->has_intervals),
                             finish(&totals[1], combine, 1), false};
    return !block->has_intervals || isfinite(out->upper - out->lower);
}

#ifdef __x86_64__
/* The same operations in the same order, and so the same bits. */
__attribute__((target("avx2"), flatten)) static bool
take_blocks_by_fours(struct block_walk *block, size_t first, size_t end, struct interval *out)
{
    return take_blocks(block, first, end, out);
}
#endif

static bool take_blocks_quickly(struct block_walk *block, size_t first, size_t end,
                                struct interval *out)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2"))
        return take_blocks_by_fours(block, first, end, out);
#endif
    return take_blocks(block, first, end, out);
}

static bool fold(const struct integral_walk *walk, bool has_intervals, struct interval *total)
{
    const struct number_kind *kind = walk->kind;
    const struct expr_node *opening = &walk->program->steps[walk->opening];
    size_t first = (size_t)kind->get_whole(walk_value(kind, walk->evaluator, opening->b)),
           end = (size_t)kind->get_whole(walk_value(kind, walk->evaluator, opening->c)) + 1;
    struct block_walk block = {walk, has_intervals, opening, .closing = opening->d - walk->opening};
    bool is_done = blocks_suit(walk, end - first) && set_out(&block) &&
                   take_blocks_quickly(&block, first, end, total);
    free(block.steps);
    return is_done;
}

static void *total_of(const struct integral_walk *walk)
{
    return walk_value(walk->kind, walk->evaluator, walk->program->steps[walk->opening].d);
}

bool blocks_fold_reals(const struct integral_walk *walk)
{
    struct interval total;
    if (!fold(walk, false, &total))
        return false;
    *(double *)total_of(walk) = total.lower;
    return true;
}

bool blocks_fold_intervals(const struct integral_walk *walk)
{
    struct interval total;
    if (!fold(walk, true, &total))
        return false;
    *(struct interval *)total_of(walk) = total;
    return true;
}

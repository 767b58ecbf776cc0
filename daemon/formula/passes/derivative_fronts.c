/* One scan from the root down, and one more for each loop's body. The zeros of a product are handed
 * down to its factors. */
#include "daemon/formula/passes/derivative_fronts.h"

#include "daemon/formula/lower/lower.h"
#include "daemon/formula/passes/derivative_walls.h"

#include <stdlib.h>

/* What a node's users have told it, beside the effects of its zeros. */
enum {
    EFFECTS = 31,
    IS_REACHED = 32,
    IS_BOUNDED_ABOVE = 64, /* some user may turn an infinity into a number */
};

enum {
    MOST_SUM_DEPTH = 4 /* of the squares of a distance */
};

struct front_scan {
    struct builder *builder;
    const struct expr_table *tables;
    struct fronts *found;
    const struct front_scan *outer; /* this and the next two are of a loop's body */
    int loop;
    uint32_t slot;
    unsigned looped, smoothed; /* the indices of the loops, and of the integrals, around it */
    uint8_t *marks;            /* by node number */
    expr_id at;
};

void fronts_append(struct builder *builder, struct fronts *fronts, struct front front)
{
    if (builder->status == GPUQ_OK && fronts->count == fronts->room) {
        struct front *items = realloc(fronts->items, (2 * fronts->room + 8) * sizeof *items);
        if (!items) {
            builder->status = error_no_memory(builder->err, "a formula's jumps");
            return;
        }
        fronts->items = items;
        fronts->room = 2 * fronts->room + 8;
    }
    if (builder->status == GPUQ_OK)
        fronts->items[fronts->count++] = front;
}

void fronts_add(struct builder *builder, struct fronts *fronts, expr_id g, unsigned effects)
{
    fronts_append(builder, fronts, front_of(g, FEATURE_AT_ZERO, effects));
}

static void list(const struct front_scan *scan, struct front front)
{
    if (scan->builder->status != GPUQ_OK)
        return;
    const struct expr_node *g = expr_node(scan->builder->graph, front.g);
    if (g->op == EXPR_NUMBER)
        return;
    if (g->free_indices & scan->smoothed) {
        uint32_t innermost = 31 - (uint32_t)__builtin_clz(g->free_indices & scan->smoothed);
        struct walls walls;
        walls_find(scan->builder, scan->tables, &front,
                   build_inner_variable(scan->builder, innermost), &walls);
        for (unsigned i = 0; i < walls.count; i++)
            list(scan, walls.items[i]);
        return;
    }
    if (g->free_indices & scan->looped)
        front.loop = scan->loop;
    if (front.clear_side != EXPR_NONE &&
        (expr_node(scan->builder->graph, front.clear_side)->free_indices & ~g->free_indices))
        front.clear_side = EXPR_NONE;
    fronts_append(scan->builder, scan->found, front);
}

/* What does not depend on a loop's index is left to the scan outside it. */
static void mark(const struct front_scan *scan, expr_id id, unsigned marks)
{
    while (scan->outer && !(expr_node(scan->builder->graph, id)->free_indices >> scan->slot & 1))
        scan = scan->outer;
    scan->marks[id] |= (uint8_t)marks;
}

static void at_crossing(const struct front_scan *scan, expr_id a, expr_id b, unsigned effects)
{
    const struct expr_graph *graph = scan->builder->graph;
    if (scan->builder->status != GPUQ_OK)
        return;
    if (expr_is_number_in(expr_node(graph, b), 0, 0))
        mark(scan, a, effects);
    else if (expr_is_number_in(expr_node(graph, a), 0, 0))
        mark(scan, b, effects);
    else
        list(scan,
             front_of(build_binary(scan->builder, EXPR_SUBTRACT, a, b), FEATURE_AT_ZERO, effects));
}

static unsigned effects_of_pole(const struct front_scan *scan)
{
    return FRONT_IS_SINGULAR | FRONT_DIVIDES |
           (scan->marks[scan->at] & IS_BOUNDED_ABOVE ? FRONT_JUMPS : 0);
}

static void read_call(const struct front_scan *scan, const struct expr_node *call)
{
    const struct function *function = call->function;
    expr_id last = call->operands[function_arity(function) - 1];
    const double edges[] = {function->domain.lower, function->domain.upper};
    for (size_t i = 0; i < COUNT_OF(edges); i++)
        if (isfinite(edges[i]))
            at_crossing(scan, last, build_real(scan->builder, edges[i]),
                        FRONT_IS_SINGULAR | FRONT_IS_EDGE);
    for (size_t i = 0; i < COUNT_OF(function->breaks); i++) {
        const struct function_break *its = &function->breaks[i];
        if (!its->g || !its->g[0] || its->effect < FEATURE_JUMP)
            continue;
        struct front front =
            front_of(build_formula(scan->builder, its->g, function->parameters, call->operands),
                     its->place, its->effect == FEATURE_JUMP ? FRONT_JUMPS : effects_of_pole(scan));
        if (expr_calls(call, "atan2"))
            front.clear_side = call->b;
        if (its->effect == FEATURE_SINGULAR && isinf(function->range.upper) &&
            function->variation != VARIES_GENTLY)
            front.source = scan->at;
        if (front.g == last && its->place == FEATURE_AT_ZERO && its->effect == FEATURE_JUMP)
            mark(scan, last, FRONT_JUMPS);
        else
            list(scan, front);
    }
}

static bool repeats_a_knot(const struct front_scan *scan, const struct expr_table *table)
{
    graph_pace(scan->builder->graph, table->count);
    for (size_t i = 1; i < table->count; i++)
        if (table->xs[i] == table->xs[i - 1])
            return true;
    return false;
}

static void read_table(const struct front_scan *scan, const struct expr_node *node)
{
    for (unsigned k = 0; k < node->axes; k++) {
        struct front front = front_of(node->operands[k], FEATURE_AT_KNOTS, FRONT_KINKS);
        front.table = node->slot + k;
        if (node->slopes[k] > 0 || repeats_a_knot(scan, &scan->tables[front.table]))
            front.effects = FRONT_JUMPS;
        if (front.effects == FRONT_JUMPS || node->degree == 1)
            list(scan, front);
    }
}

static void read_power(const struct front_scan *scan, const struct expr_node *node)
{
    const struct expr_node *exponent = expr_node(scan->builder->graph, node->b);
    bool is_whole = exponent->op == EXPR_NUMBER && exponent->number == floor(exponent->number);
    if (!expr_is_number_in(exponent, 0, INFINITY))
        mark(scan, node->a, effects_of_pole(scan));
    if (expr_is_number_in(expr_node(scan->builder->graph, node->a), 0, 0)) /* 0^0 is 1 */
        mark(scan, node->b, FRONT_JUMPS);
    if (!is_whole)
        mark(scan, node->a, FRONT_IS_SINGULAR | (exponent->op == EXPR_NUMBER ? FRONT_IS_EDGE : 0));
}

static void read_condition(const struct front_scan *scan, expr_id condition)
{
    if (expr_node(scan->builder->graph, condition)->type != TYPE_BOOL)
        mark(scan, condition, FRONT_JUMPS);
}

static void read_operation(const struct front_scan *scan, const struct expr_node *node)
{
    switch (node->op) {
    case EXPR_ABS:
        mark(scan, node->a, FRONT_KINKS);
        break;
    case EXPR_LESS:
    case EXPR_LESS_EQUAL:
    case EXPR_EQUAL:
    case EXPR_NOT_EQUAL:
        at_crossing(scan, node->a, node->b, FRONT_JUMPS);
        break;
    case EXPR_MIN:
    case EXPR_MAX:
        at_crossing(scan, node->a, node->b, FRONT_KINKS);
        break;
    case EXPR_MODULO:
        list(scan, front_of(build_binary(scan->builder, EXPR_DIVIDE, node->a, node->b),
                            FEATURE_AT_INTEGERS, FRONT_JUMPS));
        break;
    case EXPR_DIVIDE:
        mark(scan, node->b, effects_of_pole(scan));
        break;
    case EXPR_POWER:
        read_power(scan, node);
        break;
    case EXPR_AND:
    case EXPR_OR:
        read_condition(scan, node->b);
        /* fall through */
    case EXPR_NOT:
    case EXPR_WHERE:
        read_condition(scan, node->a);
        break;
    case EXPR_CALL:
        read_call(scan, node);
        break;
    case EXPR_INTERP:
        read_table(scan, node);
        break;
    case EXPR_IS_NAN:  /* see fronts_find */
    case EXPR_ELEMENT: /* whose position is a whole number, and so has fronts of its own */
    case EXPR_NEGATE:
    case EXPR_FLOAT:
    case EXPR_ADD:
    case EXPR_SUBTRACT:
    case EXPR_MULTIPLY:
    case NOT_OPERATIONS:
        break;
    }
}

static bool is_square(const struct expr_graph *graph, const struct expr_node *node)
{
    if (node->op != EXPR_POWER)
        return node->op == EXPR_MULTIPLY && node->a == node->b;
    const struct expr_node *exponent = expr_node(graph, node->b);
    return exponent->op == EXPR_NUMBER && fmod(exponent->number, 2) == 0;
}

/* An inner integral does not smooth a pole at one point: that of x/(x^2 + t^2) jumps at x = 0. */
static void read_point_pole(const struct front_scan *scan, expr_id sum, unsigned depth)
{
    const struct expr_graph *graph = scan->builder->graph;
    const struct expr_node *node = expr_node(graph, sum);
    bool is_hypot = expr_calls(node, "hypot");
    for (int i = 0; i < 2 && depth > 0 && (node->op == EXPR_ADD || is_hypot); i++) {
        const struct expr_node *term = expr_node(graph, node->operands[i]);
        if (!(term->free_indices & scan->smoothed) &&
            (is_hypot || term->op == EXPR_ABS || is_square(graph, term)))
            mark(scan, node->operands[i], FRONT_JUMPS);
        else
            read_point_pole(scan, node->operands[i], depth - 1);
    }
}

static void read_zeros(const struct front_scan *scan, const struct expr_node *node, unsigned marks)
{
    if ((marks & FRONT_IS_EDGE) && is_square(scan->builder->graph, node))
        marks |= FRONT_KINKS;
    if ((marks & FRONT_DIVIDES) && (node->free_indices & scan->smoothed))
        read_point_pole(scan, scan->at, MOST_SUM_DEPTH);
    enum zeros zeros = node->op == EXPR_CALL ? node->function->zeros : ZEROS_ELSEWHERE;
    if (node->is_seamless) {
        mark(scan, node->c, marks);
    } else if (node->op == EXPR_MULTIPLY || (node->op == EXPR_DIVIDE && (marks & FRONT_JUMPS))) {
        mark(scan, node->a, marks);
        mark(scan, node->b, marks);
    } else if (node->op == EXPR_NEGATE || node->op == EXPR_ABS || node->op == EXPR_DIVIDE ||
               node->op == EXPR_POWER || (node->op == EXPR_FLOAT && !expr_is_tag(node)) ||
               (zeros == ZEROS_OF_ARGUMENTS && node->b == EXPR_NONE)) {
        mark(scan, node->a, marks);
    } else if (zeros != ZEROS_NONE && node->type != TYPE_BOOL) {
        list(scan, front_of(scan->at, FEATURE_AT_ZERO, marks));
    }
}

static bool may_bound_infinity(const struct expr_node *node, int operand)
{
    if (node->op == EXPR_CALL)
        return node->function->variation > VARIES_SLOWLY || isfinite(node->function->range.upper);
    if (node->op == EXPR_BINDER)
        return operand > 0 || node->combine == EXPR_MIN || node->combine == EXPR_MAX;
    return node->type == TYPE_BOOL || node->op == EXPR_MIN || node->op == EXPR_MAX ||
           node->op == EXPR_INTERP || (node->op == EXPR_POWER && operand == 1);
}

static void scan_from(struct front_scan *scan, expr_id root, unsigned marks);

static void scan_body(const struct front_scan *outer, const struct expr_node *binder,
                      unsigned marks)
{
    struct fronts *found = outer->found;
    struct front_loop *loops = realloc(found->loops, (found->loop_count + 1) * sizeof *loops);
    if (!loops) {
        outer->builder->status = error_no_memory(outer->builder->err, "a formula's jumps");
        return;
    }
    found->loops = loops;
    loops[found->loop_count] = (struct front_loop){outer->at, outer->loop};
    struct front_scan scan = *outer;
    unsigned index = 1U << binder->slot;
    scan.outer = outer;
    scan.loop = (int)found->loop_count++;
    scan.slot = binder->slot;
    *(expr_is_integral(binder) ? &scan.smoothed : &scan.looped) |= index;
    scan_from(&scan, binder->a, marks);
}

static void scan_node(const struct front_scan *scan)
{
    const struct expr_node node = *expr_node(scan->builder->graph, scan->at);
    unsigned marks = scan->marks[scan->at];
    if (marks & EFFECTS)
        read_zeros(scan, &node, marks & EFFECTS);
    if (!node.is_seamless)
        read_operation(scan, &node);
    for (int i = node.is_seamless ? 2 : 0; i < MAX_OPERANDS && node.operands[i] != EXPR_NONE; i++) {
        unsigned told = IS_REACHED | (marks & IS_BOUNDED_ABOVE) |
                        (may_bound_infinity(&node, i) ? IS_BOUNDED_ABOVE : 0);
        if (node.op == EXPR_BINDER && i == 0)
            scan_body(scan, &node, told);
        else
            mark(scan, node.operands[i], told);
    }
    scan->found->tests_for_nan |= node.op == EXPR_IS_NAN;
}

static void scan_from(struct front_scan *scan, expr_id root, unsigned marks)
{
    if (!(scan->marks = calloc((size_t)root + 1, 1))) {
        scan->builder->status = error_no_memory(scan->builder->err, "a formula's jumps");
        return;
    }
    mark(scan, root, marks);
    for (scan->at = root; scan->at >= 0 && scan->builder->status == GPUQ_OK; scan->at--) {
        graph_pace(scan->builder->graph, 1);
        if (scan->marks[scan->at])
            scan_node(scan);
    }
    free(scan->marks);
}

static int compare_fronts(const void *left, const void *right)
{
    const struct front *a = left, *b = right;
    const int gaps[] = {a->g - b->g,           (int)a->place - (int)b->place,
                        a->loop - b->loop,     (int)a->table - (int)b->table,
                        a->source - b->source, a->clear_side - b->clear_side};
    for (size_t i = 0; i < COUNT_OF(gaps); i++)
        if (gaps[i] != 0)
            return gaps[i];
    return 0;
}

void fronts_find(struct builder *builder, const struct expr_table *tables, expr_id root,
                 struct fronts *out)
{
    *out = (struct fronts){0};
    if (builder->status == GPUQ_OK)
        scan_from(&(struct front_scan){builder, tables, out, .loop = NO_LOOP}, root, IS_REACHED);
    if (out->count == 0)
        return;
    graph_pace(builder->graph, 16 * NODE_WORK * out->count);
    qsort(out->items, out->count, sizeof *out->items, compare_fronts);
    struct front *last = out->items;
    for (const struct front *next = last; next < out->items + out->count; next++) {
        if (compare_fronts(last, next) != 0)
            *++last = *next;
        last->effects |= next->effects;
        /* isnan makes a jump of the edge of a domain. */
        if (((last->effects & FRONT_DIVIDES) && (last->effects & FRONT_KINKS)) ||
            (out->tests_for_nan && (last->effects & FRONT_IS_SINGULAR)))
            last->effects |= FRONT_JUMPS;
    }
    out->count = (size_t)(last - out->items) + 1;
}

void fronts_release(struct fronts *fronts)
{
    free(fronts->items);
    free(fronts->loops);
}

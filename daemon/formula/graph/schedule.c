#include "daemon/formula/graph/schedule.h"

#include "daemon/formula/functions/functions.h"
#include "daemon/formula/tables/tables.h"
#include "daemon/quadrature/panel.cuh"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The panels that an inner integral usually takes, between finite limits and to an infinite one. */
#define USUAL_PANELS 4
#define USUAL_TAIL_PANELS 16
#define MOST_USUAL_COST 1e6 /* of a nest of them, whose levels seldom all take so many */

static double power_cost(const struct expr_node *exponent)
{
    double power = exponent->number;
    if (!expr_is_multiplied_power(exponent))
        return POW_COST;
    double multiplications = fabs(power) <= 2 ? 1 : 2 * ilogb(power);
    return multiplications + DIVISION_COST * ((power < 0) + (power != floor(power)));
}

static double call_cost(const struct function *function, const struct expr_node *order)
{
    double size = fmin(order->op == EXPR_NUMBER ? fabs(order->number) : INFINITY,
                       function->costliest_order ? function->costliest_order : function->max_order);
    return function->cost + (size > 1 ? RECURRENCE_COST + COST_PER_ORDER * size : 0);
}

double expr_node_cost(const struct expr_graph *graph, const struct expr_node *node)
{
    switch (node->op) {
    case EXPR_DIVIDE:
        return DIVISION_COST;
    case EXPR_MODULO:
        return MODULO_COST;
    case EXPR_POWER:
        return power_cost(expr_node(graph, node->b));
    case EXPR_MIN:
    case EXPR_MAX:
        return 2;
    case EXPR_CALL:
        return call_cost(node->function, expr_node(graph, node->a));
    case EXPR_INTERP:
        return table_cost(node);
    default:
        return node->op > EXPR_PARAMETER;
    }
}

struct planner {
    const struct expr_graph *graph;
    struct schedule *schedule;
    expr_id capacity;
    bool enters_reducers;
    bool only_counts; /* the cost of a formula without binders needs no steps */
    unsigned outer_indices;
    uint32_t *visit_of, *visit; /* the graph's marks */
    expr_id *path;              /* a walk's stack, so that no formula can overflow the real one */
    expr_id *order;             /* what each open block has yet to place */
    size_t order_size;
};

/* How many loops' slots lie at or outside the innermost loop whose index the node uses. */
static unsigned depth_of(const struct planner *planner, const struct expr_node *node)
{
    unsigned indices = node->free_indices & ~planner->outer_indices;
    return indices ? 32 - (unsigned)__builtin_clz(indices) : 0;
}

/* Marks a node as reached, unless it was or it belongs outside the block. */
static bool enter(struct planner *planner, expr_id id, unsigned depth)
{
    if (id == EXPR_NONE || planner->visit_of[id] == *planner->visit ||
        depth_of(planner, expr_node(planner->graph, id)) < depth)
        return false;
    planner->visit_of[id] = *planner->visit;
    return true;
}

static expr_id enter_operand(struct planner *planner, const struct expr_node *node, unsigned depth)
{
    if (node->op == EXPR_REDUCE && !planner->enters_reducers)
        return EXPR_NONE;
    for (int i = 0; i < MAX_OPERANDS; i++)
        if (enter(planner, node->operands[i], depth))
            return node->operands[i];
    return expr_is_integral(node) && enter(planner, node->watched, depth) ? node->watched
                                                                          : EXPR_NONE;
}

/* Lists the nodes of one depth below `root`, operands first. */
static void walk(struct planner *planner, expr_id root, unsigned depth)
{
    size_t height = 0;
    if (enter(planner, root, depth))
        planner->path[height++] = root;
    while (height > 0) {
        const struct expr_node *node = expr_node(planner->graph, planner->path[height - 1]);
        expr_id next = enter_operand(planner, node, depth);
        if (next != EXPR_NONE) {
            planner->path[height++] = next;
            continue;
        }
        height--;
        if (depth_of(planner, node) == depth)
            planner->order[planner->order_size++] = planner->path[height];
    }
}

static bool reserve_steps(struct planner *planner, size_t more)
{
    struct schedule *schedule = planner->schedule;
    if (schedule->count + (expr_id)more <= planner->capacity)
        return true;
    planner->capacity = 2 * planner->capacity + (expr_id)more;
    struct expr_node *steps = pacer_grow(graph_pacer(planner->graph), schedule->steps,
                                         (size_t)schedule->count * sizeof *steps,
                                         (size_t)planner->capacity * sizeof *steps);
    schedule->steps = steps ? steps : schedule->steps;
    return steps != NULL;
}

static bool append(struct planner *planner, struct expr_node step)
{
    struct schedule *schedule = planner->schedule;
    if (!reserve_steps(planner, 1))
        return false;
    for (int i = 0; i < MAX_OPERANDS; i++) {
        bool is_absent = step.op == EXPR_REDUCE || step.operands[i] == EXPR_NONE;
        step.operands[i] = is_absent ? EXPR_NONE : schedule->step_of[step.operands[i]];
    }
    schedule->steps[schedule->count++] = step;
    return true;
}

/* The loop whose steps are being placed, or all that lies outside loops. */
struct step_block {
    unsigned depth;
    expr_id opening;
    double entries, turns; /* how often it is begun, and its steps are taken */
    bool is_in_data;
};

static bool place_block(struct planner *planner, const expr_id *roots, size_t count,
                        const struct step_block *block);

enum {
    MOST_BOUND_DEPTH = 8
};

static bool never_falls(const struct expr_graph *graph, expr_id id, unsigned index, int depth)
{
    const struct expr_node *node = expr_node(graph, id);
    if (!(node->free_indices & index) || node->op == EXPR_INDEX)
        return true;
    if (depth++ == MOST_BOUND_DEPTH || node->b == EXPR_NONE)
        return false;
    const struct expr_node *a = expr_node(graph, node->a), *b = expr_node(graph, node->b);
    bool keeps_order = node->op == EXPR_ADD || node->op == EXPR_MIN || node->op == EXPR_MAX ||
                       (node->op == EXPR_SUBTRACT && !(b->free_indices & index)) ||
                       (node->op == EXPR_MULTIPLY &&
                        (expr_is_number_in(a, 0, INFINITY) || expr_is_number_in(b, 0, INFINITY)));
    return keeps_order && never_falls(graph, node->a, index, depth) &&
           never_falls(graph, node->b, index, depth);
}

static bool is_running(const struct planner *planner, const struct expr_node *loop,
                       const struct step_block *block)
{
    if (block->depth == 0 || loop->binds != BINDS_TURNS ||
        planner->schedule->steps[block->opening].binds != BINDS_TURNS)
        return false;
    const struct expr_graph *graph = planner->graph;
    unsigned index = 1U << (block->depth - 1);
    return !((expr_node(graph, loop->a)->free_indices | expr_node(graph, loop->b)->free_indices) &
             index) &&
           never_falls(graph, loop->c, index, 0);
}

static void charge(struct schedule *schedule, const struct step_block *block, double cost)
{
    schedule->cost += block->turns * cost;
    schedule->data_cost += block->is_in_data ? block->turns * cost : 0;
    schedule->costliest_step = cost > schedule->costliest_step ? cost : schedule->costliest_step;
}

static bool place_loop(struct planner *planner, struct expr_node loop,
                       const struct step_block *outer)
{
    struct schedule *schedule = planner->schedule;
    struct expr_node index = {.op = EXPR_INDEX,
                              .operands = {EXPR_NONE, loop.b, loop.c, EXPR_NONE},
                              .binds = loop.binds,
                              .type = TYPE_INTEGER,
                              .origin = EXPR_NONE};
    bool runs_on = is_running(planner, &loop, outer);
    double entries = runs_on ? outer->entries : outer->turns;
    const struct step_block own = {loop.slot + 1, schedule->count, entries, entries * loop.number,
                                   outer->is_in_data || loop.binds == BINDS_DATA};
    charge(schedule, &own, expr_node_cost(planner->graph, &loop));
    if (!append(planner, index) || !place_block(planner, &loop.a, 1, &own) ||
        !append(planner, loop))
        return false;
    expr_id at = schedule->count - 1;
    struct expr_node *closing = &schedule->steps[at];
    closing->op = loop.combine;
    memcpy(closing->operands, (expr_id[]){at, closing->a, EXPR_NONE, own.opening},
           sizeof loop.operands);
    schedule->steps[own.opening].a = runs_on ? outer->opening : EXPR_NONE;
    schedule->steps[own.opening].d = at;
    return true;
}

static double usual_samples(const struct expr_graph *graph, const struct expr_node *integral)
{
    bool is_infinite = isinf(expr_node(graph, integral->b)->number) ||
                       isinf(expr_node(graph, integral->c)->number);
    return RULE_SAMPLES * (is_infinite ? USUAL_TAIL_PANELS : USUAL_PANELS);
}

/* `before` has the costs without the integral, which is begun so many times. */
static void limit_usual_cost(struct schedule *schedule, const struct schedule *before,
                             double entries, double sample_cost)
{
    double added = schedule->cost - before->cost;
    double share = fmin(1, entries * fmax(MOST_USUAL_COST, RULE_SAMPLES * sample_cost) / added);
    schedule->cost = before->cost + share * added;
    schedule->data_cost = before->data_cost + share * (schedule->data_cost - before->data_cost);
    schedule->integral_cost = before->integral_cost + share * added;
}

static bool place_integral(struct planner *planner, struct expr_node integral,
                           const struct step_block *outer)
{
    struct schedule *schedule = planner->schedule;
    const struct schedule before = *schedule;
    const struct expr_node index = {.op = EXPR_INDEX,
                                    .operands = {EXPR_NONE, integral.b, integral.c, EXPR_NONE},
                                    .binds = BINDS_INTEGRAL,
                                    .origin = EXPR_NONE};
    const double samples = outer->turns * usual_samples(planner->graph, &integral);
    const struct step_block own = {integral.slot + 1, schedule->count, outer->turns, samples,
                                   outer->is_in_data};
    const expr_id roots[] = {integral.a, integral.d, integral.watched};
    charge(schedule, &own, SAMPLE_COST);
    if (!append(planner, index) || !place_block(planner, roots, COUNT_OF(roots), &own) ||
        !append(planner, integral))
        return false;
    expr_id at = schedule->count - 1;
    struct expr_node *closing = &schedule->steps[at], *opening = &schedule->steps[own.opening];
    closing->op = EXPR_ADD;
    memcpy(closing->operands, (expr_id[]){at, closing->a, closing->d, own.opening},
           sizeof closing->operands);
    if (integral.watched != EXPR_NONE)
        closing->watched = schedule->step_of[integral.watched];
    opening->d = at;
    opening->number =
        (schedule->cost - before.cost - (schedule->integral_cost - before.integral_cost)) / samples;
    limit_usual_cost(schedule, &before, outer->turns, opening->number);
    return true;
}

static bool place(struct planner *planner, struct expr_node node, const struct step_block *block)
{
    if (node.op != EXPR_BINDER)
        return append(planner, node);
    return (expr_is_integral(&node) ? place_integral : place_loop)(planner, node, block);
}

static bool place_block(struct planner *planner, const expr_id *roots, size_t count,
                        const struct step_block *block)
{
    struct schedule *schedule = planner->schedule;
    size_t first = planner->order_size;
    ++*planner->visit;
    for (size_t i = 0; i < count; i++)
        walk(planner, roots[i], block->depth);
    for (size_t i = first; planner->only_counts && i < planner->order_size; i++)
        charge(schedule, block,
               expr_node_cost(planner->graph, expr_node(planner->graph, planner->order[i])));
    if (planner->only_counts)
        return true;
    if (!reserve_steps(planner, planner->order_size - first))
        return false;

    for (size_t i = first, end = planner->order_size; i < end; i++) {
        expr_id id = planner->order[i];
        struct expr_node node = *expr_node(planner->graph, id);
        node.origin = id;
        if (node.op != EXPR_BINDER)
            charge(schedule, block, expr_node_cost(planner->graph, &node));
        if (node.op == EXPR_REDUCE)
            node.slot = (uint32_t)id;
        if (node.op == EXPR_INDEX && block->depth == 0)
            node.op = EXPR_VARIABLE;
        if (node.op == EXPR_INDEX)
            schedule->steps[block->opening].origin = id;
        else if (!place(planner, node, block))
            return false;
        schedule->step_of[id] = node.op == EXPR_INDEX ? block->opening : schedule->count - 1;
    }
    planner->order_size = first;
    return true;
}

/* The marks last from one schedule to the next, so that a short one takes no time for the size of
 * its graph. Like the pacer, they are no part of what a const graph leaves alone. */
static bool take_marks(struct planner *planner, size_t size)
{
    struct walk_marks *marks = (struct walk_marks *)&planner->graph->marks;
    if (size > marks->room || marks->last > INT32_MAX) {
        free(marks->of);
        *marks = (struct walk_marks){.of = malloc(2 * size * sizeof *marks->of)};
        if (!marks->of)
            return false;
        marks->room = 2 * size;
        pacer_fill(graph_pacer(planner->graph), marks->of, 0, marks->room * sizeof *marks->of);
    }
    planner->visit_of = marks->of;
    planner->visit = &marks->last;
    return true;
}

static bool plan(struct planner *planner, const expr_id *roots, size_t count)
{
    size_t size = 1;
    for (size_t i = 0; i < count; i++) {
        if (roots[i] == EXPR_NONE)
            continue;
        size = (size_t)roots[i] < size ? size : (size_t)roots[i] + 1;
        planner->outer_indices |= expr_node(planner->graph, roots[i])->free_indices;
    }
    expr_id *arrays = malloc(3 * size * sizeof *arrays);
    *planner->schedule = (struct schedule){.step_of = arrays};
    if (!arrays || !take_marks(planner, size))
        return false;
    planner->path = arrays + size;
    planner->order = arrays + 2 * size;
    return place_block(planner, roots, count, &(struct step_block){0, EXPR_NONE, 1, 1, false});
}

bool schedule_make(struct schedule *schedule, const struct expr_graph *graph, const expr_id *roots,
                   size_t count)
{
    return plan(&(struct planner){.graph = graph, .schedule = schedule}, roots, count);
}

void schedule_release(struct schedule *schedule)
{
    free(schedule->steps);
    free(schedule->step_of);
}

struct watch_layout schedule_watch_layout(const struct schedule *schedule, expr_id opening)
{
    const struct expr_node *steps = schedule->steps;
    struct watch_layout layout = {0};
    for (expr_id at = steps[steps[opening].d].watched; at != EXPR_NONE; at = steps[at].b) {
        layout.first_stair += steps[at].degree < FEATURE_AT_INTEGERS;
        layout.first_gate += steps[at].degree < FEATURE_STEEP;
        layout.first_wave += steps[at].degree < FEATURE_PHASE;
        layout.count++;
    }
    return layout;
}

uint64_t schedule_dampers(const struct schedule *schedule, expr_id opening)
{
    const struct expr_node *steps = schedule->steps;
    uint64_t dampers = 0;
    for (expr_id at = steps[steps[opening].d].watched; at != EXPR_NONE; at = steps[at].b)
        dampers |= (uint64_t)steps[at].slopes[0] << (int)steps[at].number;
    return dampers;
}

void schedule_trim(struct schedule *schedule)
{
    struct expr_node *steps = realloc(schedule->steps, (size_t)schedule->count * sizeof *steps);
    schedule->steps = steps ? steps : schedule->steps;
}

double expr_cost_with_data(const struct expr_graph *graph, const expr_id *roots, size_t count,
                           double *data_cost)
{
    struct schedule schedule;
    struct planner planner = {.graph = graph,
                              .schedule = &schedule,
                              .enters_reducers = true,
                              .only_counts = !graph->has_binders};
    double cost = plan(&planner, roots, count) ? fmax(schedule.cost, 1) : graph->limits.max_cost;
    *data_cost = schedule.data_cost;
    schedule_release(&schedule);
    return cost;
}

double expr_cost(const struct expr_graph *graph, const expr_id *roots, size_t count)
{
    return expr_cost_with_data(graph, roots, count, &(double){0});
}

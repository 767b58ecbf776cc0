/* Each smooth branch of g is a wall if its slope along the axis is zero at a generic point. */
#include "daemon/formula/passes/derivative_walls.h"

#include "daemon/formula/lower/lower.h"
#include "daemon/formula/passes/derivative.h"
#include "daemon/formula/passes/solve.h"

#define GOLDEN_SECTION 0.6180339887498949

struct wall_search {
    struct builder *builder;
    const struct expr_table *tables;
    const struct front *front;
    expr_id leaf;
    struct walls *found;
    unsigned branches;
    expr_id choice, taken; /* for the replacement in hand */
};

/* A condition, or a call such as floor or sign. Of its values, 0 and 1 are tried. */
static bool is_step(const struct expr_node *node)
{
    return node->type == TYPE_BOOL ||
           (node->op == EXPR_CALL && function_arity(node->function) == 1 &&
            node->function->breaks[0].effect == FEATURE_JUMP);
}

static bool is_choice(const struct expr_node *node)
{
    return (node->variables || node->free_indices) &&
           (node->op == EXPR_MIN || node->op == EXPR_MAX || node->op == EXPR_ABS || is_step(node) ||
            (node->op == EXPR_WHERE && !node->is_seamless));
}

static expr_id branch_of(struct builder *b, const struct expr_node *choice, int which)
{
    if (is_step(choice))
        return build_real(b, which);
    if (choice->op == EXPR_ABS)
        return which ? build_unary(b, EXPR_NEGATE, choice->a) : choice->a;
    return choice->operands[which + (choice->op == EXPR_WHERE)];
}

/* Notes the first choice on which the slope depends. It replaces nothing. */
static expr_id note_choice(void *context, expr_id id)
{
    struct wall_search *s = context;
    const struct expr_node *node = expr_node(s->builder->graph, id);
    if (s->choice == EXPR_NONE && is_choice(node))
        s->choice = id;
    return s->choice != EXPR_NONE || node->op == EXPR_BINDER ? id : EXPR_NONE;
}

static expr_id take_branch(void *context, expr_id id)
{
    const struct wall_search *s = context;
    return id == s->choice ? s->taken : EXPR_NONE;
}

/* g without the summands that are free of the leaf. */
static expr_id moving_part(const struct wall_search *s, expr_id g)
{
    const struct expr_graph *graph = s->builder->graph;
    for (const struct expr_node *node; expr_is_sum(node = expr_node(graph, g));) {
        bool has_first = expr_involves(graph, node->a, s->leaf);
        if (has_first == expr_involves(graph, node->b, s->leaf))
            break;
        g = has_first ? node->a : node->b;
    }
    return g;
}

static expr_id generic_number(struct builder *b, uint32_t slot)
{
    return build_real(b, fmod(GOLDEN_SECTION * (slot + 1), 1));
}

static expr_id as_generic_number(void *context, expr_id id)
{
    struct builder *b = context;
    const struct expr_node node = *expr_node(b->graph, id);
    if (!node.variables)
        return id;
    return node.op == EXPR_VARIABLE || node.op == EXPR_PICK ? generic_number(b, node.slot)
                                                            : EXPR_NONE;
}

static expr_id without_leaf(struct wall_search *s, expr_id root)
{
    struct builder *b = s->builder;
    const struct expr_node leaf = *expr_node(b->graph, s->leaf);
    s->choice = s->leaf;
    s->taken = generic_number(b, leaf.slot);
    return leaf.op == EXPR_INDEX ? build_at_index(b, root, leaf.slot, s->taken)
                                 : build_replacing(b, root, take_branch, s);
}

/* x y < c y has a wall where its slope x - c is zero. Most such places are none, so that it is no
 * fault if they cannot be solved for. */
static void add_zeros_of_slope(struct wall_search *s, expr_id slope)
{
    const struct expr_graph *graph = s->builder->graph;
    if (s->builder->status == GPUQ_OK && expr_varies(graph, slope) &&
        (expr_node(graph, slope)->uses & EXPR_USES_PARAMETER) &&
        !expr_involves(graph, slope, s->leaf))
        s->found->items[s->found->count++] = front_of(slope, FEATURE_AT_ZERO, FRONT_IS_RIM);
}

static void add_if_wall(struct wall_search *s, expr_id g)
{
    struct builder *b = s->builder;
    /* What has no derivative is not level either. */
    struct builder trial = {b->graph, &(gpuq_error){0}, b->status};
    expr_id slope = expr_derivative(&trial, s->tables, g, s->leaf);
    if (trial.status != GPUQ_OK)
        return;
    slope = without_leaf(s, slope);
    add_zeros_of_slope(s, slope);
    struct front wall = *s->front;
    wall.effects = FRONT_JUMPS;
    wall.source = EXPR_NONE;
    wall.clear_side = BUILD(b, "abs(a)", build_replacing(b, slope, as_generic_number, b));
    if (b->status != GPUQ_OK)
        return;
    const struct expr_node steepness = *expr_node(b->graph, wall.clear_side);
    if (steepness.op == EXPR_NUMBER && steepness.number != 0)
        return;
    if (steepness.op == EXPR_NUMBER)
        wall.clear_side = EXPR_NONE;
    wall.g = without_leaf(s, g);
    /* The leaf stays where a subscript picks it, but no such jump is solved for. */
    if (b->status == GPUQ_OK && !expr_involves(b->graph, wall.g, s->leaf))
        s->found->items[s->found->count++] = wall;
}

static void search_branches(struct wall_search *s, expr_id g)
{
    struct builder *b = s->builder;
    if (b->status != GPUQ_OK)
        return;
    s->choice = EXPR_NONE;
    if (expr_involves(b->graph, g, s->leaf))
        build_replacing(b, moving_part(s, g), note_choice, s);
    const expr_id choice = s->choice;
    if (choice == EXPR_NONE) {
        add_if_wall(s, g);
        return;
    }
    if (++s->branches > MOST_WALL_BRANCHES && b->status == GPUQ_OK)
        b->status = error_set(b->err, GPUQ_ERR_LIMIT,
                              "a derivative needs the place of a jump whose condition has too many "
                              "branches: the limit is %d",
                              MOST_WALL_BRANCHES);
    const struct expr_node node = *expr_node(b->graph, choice);
    for (int i = 0; i < 2; i++) {
        s->choice = choice;
        s->taken = branch_of(b, &node, i);
        search_branches(s, build_replacing(b, g, take_branch, s));
    }
}

void walls_find(struct builder *builder, const struct expr_table *tables, const struct front *front,
                expr_id leaf, struct walls *out)
{
    out->count = 0;
    if (front->effects & FRONT_JUMPS)
        search_branches(&(struct wall_search){builder, tables, front, leaf, out, .branches = 1},
                        front->g);
}

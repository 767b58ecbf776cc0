/* Anti-unification (Plotkin, 1970): the members' graphs are walked side by side, and where their
 * numbers differ the common formula gets a parameter. */
#include "daemon/integrate/outputs/families.h"

#include "daemon/formula/graph/schedule.h"
#include "daemon/formula/passes/stabilize.h"
#include "daemon/request/names.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <uthash.h>

enum {
    LEAST_MEMBERS = 17, /* fewer keep their numbers, which lets more be simplified */
    SHARING_WIDTH = 16, /* of a family whose members have most of their cost in common */
    SHARED_COST = 200,  /* from which that pays; tuned */
    MOST_COLUMNS = 256,
    MOST_DEPTH = 1000,
    MOST_TUPLES = 4096,
    SPARE_SLOTS = 256, /* of the parameters, left for the passes that follow */
};

/* The nodes that stand at one place in each member, and what stands there in their formula. */
struct node_tuple {
    expr_id common;
    UT_hash_handle hh;
    expr_id nodes[];
};

struct unifier {
    struct builder builder;
    struct family *family;
    struct node_tuple *places;
    bool has_given_up;
};

static uint64_t mixed(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
    return hash ^ hash >> 32;
}

/* One that has lost digits must stay, for the bound on rounding to count them. */
static bool may_be_column(const struct expr_node *node)
{
    return node->op == EXPR_NUMBER && !(node->doubt > ROUNDED_SHARE * fabs(node->number));
}

static struct expr_node without_operands(const struct expr_node *node)
{
    struct expr_node bare = *node;
    for (int i = 0; i < MAX_OPERANDS; i++)
        bare.operands[i] = EXPR_NONE;
    bare.type = TYPE_REAL;
    bare.bits = 0;
    return bare;
}

/* By node number. Nodes that differ in their numbers alone have the same. */
static uint64_t *hash_shapes(const struct expr_graph *graph)
{
    uint64_t *shapes = calloc(graph->size, sizeof *shapes);
    for (size_t id = 0; shapes && id < graph->size; id++) {
        const struct expr_node *node = expr_node(graph, (expr_id)id);
        if (may_be_column(node))
            continue;
        const struct expr_node bare = without_operands(node);
        shapes[id] = graph_hash_node(&bare);
        for (int i = 0; i < MAX_OPERANDS && node->operands[i] != EXPR_NONE; i++)
            shapes[id] = mixed(shapes[id], shapes[node->operands[i]]);
    }
    return shapes;
}

static expr_id give_up(struct unifier *u)
{
    u->has_given_up = true;
    return EXPR_NONE;
}

static expr_id lack_memory(struct unifier *u)
{
    u->builder.status = error_no_memory(u->builder.err, "a vector's components");
    return give_up(u);
}

static expr_id column_node(struct builder *builder, size_t slot)
{
    return build_node(
        builder,
        (struct expr_node){.op = EXPR_PARAMETER, .slot = (uint32_t)slot, .uses = EXPR_USES_SWEPT});
}

static expr_id add_column(struct unifier *u, const expr_id *nodes)
{
    struct family *family = u->family;
    size_t count = family->member_count, column = family->column_count;
    assert(count > 0);
    if (column == MOST_COLUMNS || family->first_slot + column + SPARE_SLOTS >= FRAME_MAX_PARAMETERS)
        return give_up(u);
    double *numbers = realloc(family->numbers, (column + 1) * count * sizeof *numbers);
    if (!numbers)
        return lack_memory(u);
    family->numbers = numbers;
    for (size_t i = 0; i < count; i++)
        numbers[column * count + i] = expr_node(u->builder.graph, nodes[i])->number;
    return column_node(&u->builder, family->first_slot + family->column_count++);
}

static expr_id unify(struct unifier *u, struct node_tuple *place, unsigned depth);

static expr_id unify_operands(struct unifier *u, const expr_id *nodes, unsigned depth)
{
    const struct expr_graph *graph = u->builder.graph;
    size_t count = u->family->member_count;
    struct expr_node common = *expr_node(graph, nodes[0]);
    const struct expr_node first = without_operands(&common);
    bool are_numbers = true, are_alike = true;
    for (size_t i = 0; i < count; i++) {
        const struct expr_node own = without_operands(expr_node(graph, nodes[i]));
        are_numbers &= may_be_column(&own);
        are_alike &= graph_nodes_are_equal(&own, &first);
    }
    if (are_numbers)
        return add_column(u, nodes);
    if (!are_alike || depth == MOST_DEPTH)
        return give_up(u);
    for (int k = 0; k < MAX_OPERANDS && common.operands[k] != EXPR_NONE && !u->has_given_up; k++) {
        struct node_tuple *below = malloc(sizeof *below + count * sizeof *nodes);
        if (!below)
            return lack_memory(u);
        for (size_t i = 0; i < count; i++)
            below->nodes[i] = expr_node(graph, nodes[i])->operands[k];
        common.operands[k] = unify(u, below, depth + 1);
    }
    return u->has_given_up ? EXPR_NONE : build_node(&u->builder, common);
}

/* Takes the place. */
static expr_id unify(struct unifier *u, struct node_tuple *place, unsigned depth)
{
    unsigned bytes = (unsigned)(u->family->member_count * sizeof *place->nodes);
    struct node_tuple *known;
    HASH_FIND(hh, u->places, place->nodes, bytes, known);
    bool are_one = memcmp(place->nodes, place->nodes + 1, bytes - sizeof *place->nodes) == 0;
    if (known || are_one) {
        expr_id common = known ? known->common : place->nodes[0];
        free(place);
        return common;
    }
    if (HASH_COUNT(u->places) == MOST_TUPLES) {
        free(place);
        return give_up(u);
    }
    HASH_ADD_KEYPTR(hh, u->places, place->nodes, bytes, place);
    if (!place->hh.tbl) {
        free(place);
        return lack_memory(u);
    }
    place->common = unify_operands(u, place->nodes, depth);
    return place->common == EXPR_NONE ? give_up(u) : place->common;
}

/* EXPR_NONE if they have none. */
static expr_id find_common_formula(struct unifier *u, const expr_id *components)
{
    const struct family *family = u->family;
    struct node_tuple *top = malloc(sizeof *top + family->member_count * sizeof *top->nodes);
    if (!top)
        return lack_memory(u);
    for (size_t i = 0; i < family->member_count; i++)
        top->nodes[i] = components[family->members[i]];
    expr_id common = unify(u, top, 0);
    struct node_tuple *place = u->places;
    HASH_CLEAR(hh, u->places);
    while (place) {
        struct node_tuple *next = place->hh.next;
        free(place);
        place = next;
    }
    return common;
}

struct family_lane {
    struct builder *builder;
    const struct family *family;
    size_t number;
};

static expr_id moved_to_lane(void *context, expr_id id)
{
    const struct family_lane *lane = context;
    const struct expr_node *node = expr_node(lane->builder->graph, id);
    if (!(node->uses & EXPR_USES_SWEPT))
        return id;
    if (node->op != EXPR_PARAMETER || node->slot < lane->family->first_slot)
        return EXPR_NONE;
    return column_node(lane->builder, node->slot + lane->number * lane->family->column_count);
}

static expr_id formula_of_lane(struct builder *builder, const struct family *family, size_t number)
{
    return build_replacing(builder, family->formulas[0], moved_to_lane,
                           &(struct family_lane){builder, family, number});
}

static size_t choose_width(struct builder *builder, const struct family *family)
{
    if (family->first_slot + SHARING_WIDTH * family->column_count + SPARE_SLOTS >
        FRAME_MAX_PARAMETERS)
        return 1;
    const expr_id pair[] = {family->formulas[0], formula_of_lane(builder, family, 1)};
    if (builder->status != GPUQ_OK)
        return 1;
    double one = expr_cost(builder->graph, pair, 1), own = expr_cost(builder->graph, pair, 2) - one;
    return family->column_count > 0 && one - own > fmax(own, SHARED_COST) ? SHARING_WIDTH : 1;
}

/* Leaves the width 0 if the members have no common formula. */
static gpuq_status unite(const struct integral *whole, const expr_id *components,
                         struct family *family, gpuq_error *err)
{
    family->first_slot = names_bindings(whole->names).parameter_count;
    struct unifier u = {{.graph = whole->graph, .err = err}, .family = family};
    family->formulas[0] = find_common_formula(&u, components);
    if (family->formulas[0] == EXPR_NONE)
        return u.builder.status;
    family->width = choose_width(&u.builder, family);
    for (size_t lane = 1; lane < family->width; lane++)
        family->formulas[lane] = formula_of_lane(&u.builder, family, lane);
    TRY(u.builder.status);
    for (size_t i = 0; i < family->width * family->column_count; i++)
        TRY(names_add_argument(whole->names, 0, &(uint32_t){0}, err));
    family_load(family, 0, whole->parameters);
    return GPUQ_OK;
}

static void family_release(struct family *family)
{
    free(family->members);
    free(family->formulas);
    free(family->numbers);
}

static struct family *add_family(struct families *families, size_t most_members)
{
    struct family *family = &families->of[families->count++];
    *family = (struct family){.members = malloc(most_members * sizeof *family->members),
                              .formulas = malloc(most_members * sizeof *family->formulas)};
    return family->members && family->formulas ? family : NULL;
}

/* Each component is tried once, with all the later ones of its shape. */
static gpuq_status gather(const struct integral *whole, const expr_id *components, size_t count,
                          const uint64_t *shapes, bool *is_united, struct families *out,
                          gpuq_error *err)
{
    for (size_t first = 0; first < count; first++) {
        uint64_t shape = shapes[components[first]];
        size_t earlier = 0, alike = 0;
        for (size_t i = 0; i < count; i++)
            *(i < first ? &earlier : &alike) += shapes[components[i]] == shape;
        integral_pace(whole, count);
        if (earlier > 0 || alike < LEAST_MEMBERS)
            continue;
        struct family *family = add_family(out, alike);
        if (!family)
            return error_no_memory(err, "a vector's components");
        for (size_t i = first; i < count; i++)
            if (shapes[components[i]] == shape)
                family->members[family->member_count++] = (uint32_t)i;
        TRY(unite(whole, components, family, err));
        for (size_t i = 0; i < family->member_count; i++)
            is_united[family->members[i]] = family->width > 0;
        if (family->width == 0)
            family_release(&out->of[--out->count]);
    }
    return GPUQ_OK;
}

static gpuq_status add_the_rest(const expr_id *components, size_t count, const bool *is_united,
                                struct families *out, gpuq_error *err)
{
    struct family *rest = add_family(out, count);
    if (!rest)
        return error_no_memory(err, "a vector's components");
    for (size_t i = 0; i < count; i++) {
        if (is_united && is_united[i])
            continue;
        rest->members[rest->member_count++] = (uint32_t)i;
        rest->formulas[rest->width++] = components[i];
    }
    if (rest->width == 0)
        family_release(&out->of[--out->count]);
    return GPUQ_OK;
}

gpuq_status families_find(const struct integral *whole, const expr_id *components, size_t count,
                          struct families *out, gpuq_error *err)
{
    *out = (struct families){.of = malloc((count / LEAST_MEMBERS + 1) * sizeof *out->of)};
    if (!out->of)
        return error_no_memory(err, "a vector's components");
    if (count < LEAST_MEMBERS)
        return add_the_rest(components, count, NULL, out, err);
    uint64_t *shapes = hash_shapes(whole->graph);
    bool *is_united = calloc(count, sizeof *is_united);
    gpuq_status status = shapes && is_united
                             ? gather(whole, components, count, shapes, is_united, out, err)
                             : error_no_memory(err, "a vector's components");
    if (status == GPUQ_OK)
        status = add_the_rest(components, count, is_united, out, err);
    free(shapes);
    free(is_united);
    return status;
}

void families_release(struct families *families)
{
    for (size_t i = 0; i < families->count; i++)
        family_release(&families->of[i]);
    free(families->of);
}

void family_load(const struct family *family, size_t first, double *parameters)
{
    double *next = parameters + family->first_slot;
    for (size_t lane = 0; lane < family->width; lane++) {
        size_t member =
            first + lane < family->member_count ? first + lane : family->member_count - 1;
        for (size_t column = 0; column < family->column_count; column++)
            *next++ = family->numbers[column * family->member_count + member];
    }
}

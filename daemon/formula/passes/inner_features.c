#include "daemon/formula/passes/inner_features.h"

#include "daemon/formula/eval/real.h"
#include "daemon/formula/graph/schedule.h"
#include "daemon/formula/passes/solve.h"

#include <stdlib.h>

enum {
    MOST_PLACES = 12,
    MOST_BASES = 8,
    MOST_VISITS = 256,
    STAND_IN_VARIABLE = 63, /* which takes the index's place for the solver */
};

#define ROUNDED_ZERO (64 * DBL_EPSILON) /* of the terms that a sum is made of */

struct critical_places {
    struct builder *builder;
    uint32_t slot;
    void (*add)(void *context, struct expr_feature feature);
    void *context;
    unsigned count;
    expr_id items[MOST_PLACES];
    expr_id zero_of[MOST_PLACES]; /* what each was solved from, or EXPR_NONE */
};

static const struct expr_node *node_of(const struct critical_places *places, expr_id id)
{
    return expr_node(places->builder->graph, id);
}

static bool has_index(const struct critical_places *places, expr_id id)
{
    return id != EXPR_NONE && (node_of(places, id)->free_indices >> places->slot & 1);
}

/* ---- Features that are none ---- */

struct trial_value {
    double value, size; /* that of its terms, had none cancelled */
};

/* Whatever is no plain operation gets an arbitrary value near `scale`. */
static struct trial_value try_step(const struct expr_node *step, const struct trial_value *values,
                                   double scale)
{
    if (step->op == EXPR_NUMBER)
        return (struct trial_value){step->number, fabs(step->number)};
    if (step->op < EXPR_NEGATE || step->op > EXPR_CALL || step_closes_binder(step)) {
        double value = scale * (1 + fmod(M_SQRT2 * (step->origin + 2), 1));
        return (struct trial_value){value, fabs(value)};
    }
    const struct trial_value a = values[step->a], b = values[step->b];
    double value = real_apply(step, a.value, b.value, values[step->c].value, NULL);
    if (step->op == EXPR_MAX && b.value == 0 && a.value < 0)
        value = NAN; /* a root that is not there, for which the solver gives a stand-in */
    double size = expr_is_sum(step)           ? a.size + b.size
                  : step->op == EXPR_MULTIPLY ? a.size * b.size
                  : step->op == EXPR_DIVIDE   ? a.size / fabs(b.value)
                  : step->op <= EXPR_FLOAT    ? a.size
                                              : fabs(value);
    bool is_rounded_zero =
        expr_is_sum(step) && fabs(value) <= ROUNDED_ZERO * size && isfinite(size);
    return is_rounded_zero ? (struct trial_value){0, 0} : (struct trial_value){value, size};
}

/* Whether g is zero or infinite all over, as x*x - t*t is at t = x. Watching it would only show its
 * rounding. There is no algebra to prove that with, but an identity holds at arbitrary points. */
static bool is_degenerate(struct builder *builder, expr_id g)
{
    static const double scales[] = {0.1, 0.4, 3, 1e3, -0.3, -20};
    struct schedule schedule;
    struct trial_value *room = schedule_make(&schedule, builder->graph, &g, 1)
                                   ? calloc((size_t)schedule.count + 1, sizeof *room)
                                   : NULL;
    unsigned degenerate = 0, ordinary = 0;
    for (size_t i = 0; room && i < COUNT_OF(scales) && !ordinary; i++) {
        graph_pace(builder->graph, (size_t)schedule.count * (size_t)(1 + schedule.costliest_step));
        for (expr_id at = 0; at < schedule.count; at++)
            room[1 + at] = try_step(&schedule.steps[at], room + 1, scales[i]);
        const struct trial_value found = room[schedule.count];
        bool is_zero_or_infinite = found.value == 0 || isinf(found.value);
        degenerate += is_zero_or_infinite;
        ordinary += !is_zero_or_infinite && !isnan(found.value);
    }
    if (!room)
        builder->status = error_no_memory(builder->err, "a formula's features");
    free(room);
    schedule_release(&schedule);
    return degenerate && !ordinary;
}

static void add_unless_degenerate(const struct critical_places *places, struct expr_feature feature)
{
    if (feature.g == EXPR_NONE || feature.source == EXPR_NONE)
        feature.g = EXPR_NONE;
    else if (is_degenerate(places->builder, feature.g))
        return;
    places->add(places->context, feature);
}

/* ---- Finding the places ---- */

static void add_place(struct critical_places *places, expr_id place, expr_id zero_of)
{
    for (unsigned i = 0; i < places->count; i++)
        if (places->items[i] == place)
            return;
    if (places->count == MOST_PLACES || isinf(node_of(places, place)->number))
        return;
    places->zero_of[places->count] = zero_of;
    places->items[places->count++] = place;
}

static bool add_zeros_of(struct critical_places *places, expr_id g)
{
    struct builder *builder = places->builder;
    struct expr_roots roots;
    if (node_of(places, g)->variables >> STAND_IN_VARIABLE)
        return false;
    expr_id variable =
        build_node(builder, (struct expr_node){.op = EXPR_VARIABLE, .slot = STAND_IN_VARIABLE});
    if (!expr_solve(builder, build_at_index(builder, g, places->slot, variable), STAND_IN_VARIABLE,
                    &roots))
        return false;
    for (unsigned i = 0; i < roots.count; i++)
        add_place(places, roots.items[i], g);
    return true;
}

/* What is squared in a feature, or under abs. */
struct even_bases {
    unsigned count, visits;
    expr_id items[MOST_BASES];
};

static bool is_even_in_operand(const struct critical_places *places, const struct expr_node *node)
{
    if (node->op == EXPR_POWER)
        return node_of(places, node->b)->op == EXPR_NUMBER &&
               fmod(node_of(places, node->b)->number, 2) == 0;
    return node->op == EXPR_ABS || (node->op == EXPR_MULTIPLY && node->a == node->b);
}

static void find_bases(const struct critical_places *places, expr_id id, struct even_bases *bases)
{
    if (!has_index(places, id) || bases->count == MOST_BASES || bases->visits++ >= MOST_VISITS)
        return;
    const struct expr_node node = *node_of(places, id);
    bool is_hypot = expr_calls(&node, "hypot");
    for (int i = 0; i < MAX_OPERANDS && node.op != EXPR_BINDER; i++) {
        if (!has_index(places, node.operands[i]))
            continue;
        if (!is_hypot && !is_even_in_operand(places, &node))
            find_bases(places, node.operands[i], bases);
        else if (bases->count < MOST_BASES && (i == 0 || is_hypot))
            bases->items[bases->count++] = node.operands[i];
    }
}

struct vanishing {
    expr_id base, zero;
};

static expr_id with_zero_for_base(void *context, expr_id id)
{
    const struct vanishing *vanishing = context;
    return id == vanishing->base ? vanishing->zero : id < vanishing->base ? id : EXPR_NONE;
}

/* Where a base cannot be solved for the index, its own feature can still be had at its zero. */
static void add_places_of(struct critical_places *places, struct expr_feature feature)
{
    struct even_bases bases = {0};
    find_bases(places, feature.g, &bases);
    if (feature.place == FEATURE_AT_ZERO || bases.count == 0)
        add_zeros_of(places, feature.g);
    for (unsigned i = 0; i < bases.count; i++) {
        if (add_zeros_of(places, bases.items[i]))
            continue;
        struct expr_feature there = feature;
        struct vanishing vanishing = {bases.items[i], build_real(places->builder, 0)};
        there.source = there.g =
            build_replacing(places->builder, feature.g, with_zero_for_base, &vanishing);
        if (!has_index(places, there.g))
            add_unless_degenerate(places, there);
    }
}

/* Waves that cancel elsewhere add up where their frequency is zero, which may be a narrow place. */
static void add_frequency(struct critical_places *places, expr_id phase)
{
    struct builder *builder = places->builder;
    expr_id rise =
        build_binary(builder, EXPR_SUBTRACT,
                     build_at_index(builder, phase, places->slot, build_real(builder, 2)),
                     build_at_index(builder, phase, places->slot, build_real(builder, 1)));
    add_unless_degenerate(places,
                          (struct expr_feature){rise, FEATURE_AT_ZERO, FEATURE_KINK, 0, rise});
}

void integral_pass_on_features(struct builder *builder, const struct expr_node *integral,
                               const struct expr_features *of_body,
                               void (*add)(void *context, struct expr_feature feature),
                               void *context)
{
    const struct expr_feature *end = of_body->items + of_body->count;
    struct critical_places places = {builder, integral->slot, add, .context = context};
    /* A finite limit shows the same through the phase there. */
    const bool is_endless = isinf(node_of(&places, integral->b)->number) ||
                            isinf(node_of(&places, integral->c)->number);
    add_place(&places, integral->b, EXPR_NONE);
    add_place(&places, integral->c, EXPR_NONE);
    for (const struct expr_feature *feature = of_body->items; feature < end; feature++) {
        bool has_one_place = feature->place == FEATURE_AT_ZERO || feature->place == FEATURE_STEEP;
        if (!has_index(&places, feature->g))
            add(context, *feature);
        else if (has_one_place)
            add_places_of(&places, *feature);
        else if (feature->place == FEATURE_PHASE && is_endless)
            add_frequency(&places, feature->g);
    }
    for (const struct expr_feature *feature = of_body->items; feature < end; feature++) {
        for (unsigned i = 0; i < places.count && has_index(&places, feature->g); i++) {
            if (places.zero_of[i] == feature->g)
                continue;
            struct expr_feature there = *feature;
            there.g = build_at_index(builder, feature->g, places.slot, places.items[i]);
            there.source = build_at_index(builder, feature->source, places.slot, places.items[i]);
            add_unless_degenerate(&places, there);
        }
    }
}

/* ---- Dampers ---- */

static bool is_polynomial(const struct expr_graph *graph, expr_id id, unsigned index, int *visits)
{
    const struct expr_node *node = expr_node(graph, id);
    if (!(node->free_indices & index) || node->op == EXPR_INDEX)
        return true;
    if (++*visits > MOST_VISITS || node->op > EXPR_POWER ||
        !is_polynomial(graph, node->a, index, visits))
        return false;
    if (node->op == EXPR_POWER)
        return expr_is_number_in(expr_node(graph, node->b), 2, 2);
    if (node->op == EXPR_DIVIDE)
        return !(expr_node(graph, node->b)->free_indices & index);
    return node->op == EXPR_NEGATE || ((expr_is_sum(node) || node->op == EXPR_MULTIPLY) &&
                                       is_polynomial(graph, node->b, index, visits));
}

static bool has_factor_exp(const struct expr_graph *graph, expr_id id, expr_id g, int *visits)
{
    const struct expr_node *node = expr_node(graph, id);
    if (++*visits > MOST_VISITS)
        return false;
    if (node->op == EXPR_MULTIPLY)
        return has_factor_exp(graph, node->a, g, visits) ||
               has_factor_exp(graph, node->b, g, visits);
    if (expr_is_sum(node))
        return has_factor_exp(graph, node->a, g, visits) &&
               has_factor_exp(graph, node->b, g, visits);
    if (node->op == EXPR_NEGATE || node->op == EXPR_DIVIDE)
        return has_factor_exp(graph, node->a, g, visits);
    return expr_calls(node, "exp") && node->a == g;
}

bool integral_is_damped_by(const struct expr_graph *graph, const struct expr_node *integral,
                           expr_id g)
{
    return g != EXPR_NONE && is_polynomial(graph, g, 1U << integral->slot, &(int){0}) &&
           has_factor_exp(graph, integral->a, g, &(int){0});
}

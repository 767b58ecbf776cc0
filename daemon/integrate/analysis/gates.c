#include "daemon/integrate/analysis/gates.h"

#include "daemon/formula/functions/functions.h"
#include "daemon/formula/lower/lower.h"

#include <stdlib.h>

enum {
    MOST_FACTOR_VISITS = 4096
};

#define GATE_SHUT 750.0 /* derived: exp underflows */

struct factor_search {
    const struct expr_graph *graph;
    const struct expr_feature *feature;
    unsigned visits;
};

/* Whether the node is a product of which the feature's exponential, power or pole is a factor. */
static bool has_factor(struct factor_search *s, expr_id id)
{
    const struct expr_node *node = expr_node(s->graph, id);
    const struct expr_feature *feature = s->feature;
    bool is_argument = feature->place == FEATURE_STEEP && feature->source == feature->g;
    if (is_argument ? expr_calls(node, "exp") && node->a == feature->g : id == feature->source)
        return true;
    if (s->visits++ >= MOST_FACTOR_VISITS ||
        !(node->variables & expr_node(s->graph, feature->g)->variables))
        return false;
    if (node->op == EXPR_MULTIPLY || node->op == EXPR_DIVIDE)
        return has_factor(s, node->a) || has_factor(s, node->b);
    if (node->op == EXPR_WHERE)
        return expr_is_number_in(expr_node(s->graph, node->c), 0, 0) && has_factor(s, node->b);
    bool keeps_factors = node->op == EXPR_NEGATE || expr_calls(node, "sqrt") ||
                         (node->op == EXPR_POWER && !expr_varies(s->graph, node->b));
    return keeps_factors && has_factor(s, node->a);
}

/* With no other gate on its axes, it has no steep slope to hide on. */
static bool is_lone_factor(const struct box *box, const struct gates *gates,
                           const struct gate *gate)
{
    if (gate_is_of_support(gate))
        return false;
    for (const struct gate *other = gates->items; other < gates->items + gates->count; other++)
        if (other != gate && !gate_is_of_support(other) && (other->axes & gate->axes))
            return false;
    return has_factor(&(struct factor_search){box->integral->graph, &gate->feature, 0},
                      box->integral->integrand);
}

static uint64_t axes_of(const struct integral *integral, expr_id g)
{
    uint64_t axes = expr_node(integral->graph, g)->variables;
    for (unsigned k = integral->dims; k-- > 0;) {
        const struct axis *axis = &integral->axes[k];
        if (axis->is_dependent && axes >> (k < 63 ? k : 63) & 1)
            axes |= expr_node(integral->graph, axis->lower)->variables |
                    expr_node(integral->graph, axis->upper)->variables;
    }
    return axes;
}

bool gate_may_act(const struct box *box, const struct gate *gate, const struct interval *part)
{
    struct interval g = box_range(box, gate->feature.g, part, NULL);
    if (is_empty(g))
        return false;
    if (gate_is_of_support(gate))
        return g.lower < 0 && g.upper > 0;
    struct interval size = magnitudes(g);
    if (gate->feature.place == FEATURE_STEEP)
        return size.lower < GATE_SHUT && size.upper - size.lower > GATE_DROP;
    return size.upper > exp(GATE_DROP) * size.lower;
}

static void set_nearness(struct builder *builder, struct gate *gate)
{
    expr_id g = gate->feature.g;
    if (gate_is_of_support(gate)) { /* level beyond the edge, so that its far side shows */
        gate->nearness[0] = BUILD(builder, "min(-log(max(a, 0.0)), 750.0)", g);
        gate->nearness[1] = BUILD(builder, "min(-log(max(-a, 0.0)), 750.0)", g);
        return;
    }
    expr_id size = build_unary(builder, EXPR_ABS, g);
    size = gate->feature.place == FEATURE_STEEP ? size : build_call(builder, "log", size);
    gate->nearness[0] = gate->nearness[1] = build_unary(builder, EXPR_NEGATE, size);
}

/* The outermost loop that uses the feature; EXPR_NONE if there is none. */
static expr_id loop_around(const struct box *box, struct builder *builder, expr_id source)
{
    for (expr_id id = box->integral->integrand; id > source && builder->status == GPUQ_OK; id--) {
        const struct expr_node *node = expr_node(builder->graph, id);
        bool *reached = NULL;
        if (node->op != EXPR_BINDER || expr_is_integral(node) || node->slot != 0 ||
            !node->variables)
            continue;
        builder->status = graph_reach(builder->graph, &id, 1, REACH_ALL, &reached, builder->err);
        bool is_inside = reached && reached[source];
        free(reached);
        if (is_inside)
            return id;
    }
    return EXPR_NONE;
}

/* One gate for all of a loop's turns, whose g is about the least of theirs in size. */
static void add_loop_gate(const struct box *box, struct builder *builder,
                          struct expr_feature feature, struct gates *gates)
{
    expr_id around = loop_around(box, builder, feature.source);
    if (around == EXPR_NONE)
        return;
    struct expr_node loop = *expr_node(builder->graph, around);
    expr_id term =
        BUILD(builder, feature.place == FEATURE_STEEP ? "1/(1 + a*a)" : "1/(a*a)", feature.g);
    feature.g = feature.source = BUILD(builder, "1/sqrt(a)", build_sum_over(builder, loop, term));
    if (builder->status != GPUQ_OK)
        return;
    struct gate gate = {feature, .turns = loop.number, .axes = axes_of(box->integral, feature.g),
                        .frozen = box->integral->integrand};
    if (gate_may_act(box, &gate, box->sides))
        gates->items[gates->count++] = gate;
}

void gates_watch(struct gates *gates, unsigned which)
{
    struct gate gate = gates->items[which];
    gates->items[which] = gates->items[gates->watched_count];
    gates->items[gates->watched_count++] = gate;
}

gpuq_status gates_find(const struct box *box, const struct expr_features *features,
                       struct gates *out, gpuq_error *err)
{
    out->count = 0;
    for (const struct expr_feature *feature = features->items;
         feature < features->items + features->count; feature++) {
        struct gate gate = {*feature, .turns = 1, .axes = axes_of(box->integral, feature->g),
                            .frozen = EXPR_NONE};
        /* A break in one variable is a cut to cubature, and a jump to sampling. */
        bool is_flat_break = gate_is_of_support(&gate) && !gate_has_several_axes(&gate);
        if ((feature->place == FEATURE_AT_ZERO || feature->place == FEATURE_STEEP) &&
            !is_flat_break && gate_may_act(box, &gate, box->sides))
            out->items[out->count++] = gate;
    }
    struct builder builder = {.graph = box->integral->graph, .err = err};
    for (size_t i = 0; i < features->loop_count; i++)
        add_loop_gate(box, &builder, features->in_loops[i], out);
    for (struct gate *gate = out->items; gate < out->items + out->count; gate++) {
        set_nearness(&builder, gate);
        if (builder.status != GPUQ_OK)
            out->count = (unsigned)(gate - out->items);
    }
    for (unsigned i = out->watched_count = 0; i < out->count; i++)
        if (!is_lone_factor(box, out, &out->items[i]))
            gates_watch(out, i);
    return builder.status == GPUQ_ERR_LIMIT ? GPUQ_OK : builder.status;
}

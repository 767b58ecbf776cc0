#include "daemon/formula/passes/derivative_flow.h"

#include "daemon/formula/lower/lower.h"
#include "daemon/formula/passes/solve.h"

#include <stdlib.h>

enum {
    MOST_RIMMED_AXES = 4, /* in more, the roots' speed is integrable enough as it is */
    MOST_STATIONS = 32    /* on one axis; sorting them takes half the square of this in nodes */
};

/* The places along an axis where the velocity is given, but for its limits. */
struct stations {
    unsigned count;
    expr_id items[MOST_STATIONS];
    bool jumps[MOST_STATIONS];
};

struct flow {
    struct builder *builder;
    struct derivation *along; /* the axes so far */
    struct fronts *fronts;
    size_t unfollowed;
    expr_id divergence;
};

static bool add_roots(struct builder *b, const struct front *front, expr_id variable, expr_id level,
                      struct stations *stations)
{
    struct expr_roots roots;
    if (!expr_solve_for(b, front->g, level, variable, &roots))
        return false;
    /* The roots of a curve may be none, and a singular front is not worth that. Between two whole
     * numbers g must run one way. */
    bool jumps = front->effects & FRONT_JUMPS;
    if (roots.count + stations->count > MOST_STATIONS ||
        (!(front->effects & (FRONT_JUMPS | FRONT_IS_RIM)) &&
         (roots.radicand_count > 0 || roots.may_be_infinite)) ||
        (front->place == FEATURE_AT_INTEGERS && roots.count > 1))
        return false;
    for (unsigned i = 0; i < roots.count; i++) {
        expr_id root = roots.items[i];
        if (roots.may_be_infinite || !expr_varies(b->graph, root))
            root = BUILD(b, "where(isnan(a), inf, a)", root);
        unsigned at = 0;
        while (at < stations->count && stations->items[at] != root)
            at++;
        stations->jumps[at] = jumps || (at < stations->count && stations->jumps[at]);
        stations->items[at] = root;
        stations->count += at == stations->count;
    }
    return true;
}

static bool add_stations(struct builder *b, const struct front *front, expr_id variable,
                         struct stations *stations)
{
    if (front->loop != NO_LOOP || front->place == FEATURE_AT_KNOTS)
        return false;
    if (front->place == FEATURE_AT_ZERO)
        return add_roots(b, front, variable, build_real(b, 0), stations);
    expr_id below = build_call(b, "floor", front->g);
    return add_roots(b, front, variable, below, stations) &&
           add_roots(b, front, variable, BUILD(b, "a + 1", below), stations);
}

static bool moves(struct flow *flow, expr_id id)
{
    return derivation_of(flow->along, id) != EXPR_NONE;
}

/* A front belongs to the last axis that it depends on. */
static bool belongs_to(const struct flow *flow, const struct front *front,
                       const struct flow_axis *axis, const struct flow_axis *end)
{
    const struct expr_graph *graph = flow->builder->graph;
    while (end > axis && !expr_involves(graph, front->g, end[-1].variable))
        end--;
    return front_breaks(front) && end == axis + 1;
}

static void leave_unfollowed(struct flow *flow, struct front *front)
{
    struct front *first = &flow->fronts->items[flow->unfollowed++], other = *first;
    *first = *front;
    *front = other;
}

/* Says whether anything along the axis moves. If so, a jump that stands still must be met too. */
static bool find_stations(struct flow *flow, const struct flow_axis *axis,
                          const struct flow_axis *end, struct stations *stations)
{
    bool flows = moves(flow, axis->lower) || moves(flow, axis->upper);
    for (int is_moving = 1; is_moving >= !flows; is_moving--) {
        for (size_t i = flow->unfollowed; i < flow->fronts->count; i++) {
            struct front *front = &flow->fronts->items[i];
            if (!belongs_to(flow, front, axis, end) || moves(flow, front->g) != is_moving)
                continue;
            if (add_stations(flow->builder, front, axis->variable, stations))
                flows = true;
            else if ((front->effects & FRONT_JUMPS) &&
                     (is_moving || !expr_is_stepwise(flow->builder, flow->along->tables, front->g,
                                                     axis->variable)))
                leave_unfollowed(flow, front);
        }
    }
    return flows;
}

/* NaN where two places coincide all over the region and are about to part, as the derivative then
 * has another value on each side. Otherwise zero; or EXPR_NONE. 1e-13 allows for their rounding. */
static expr_id mark_meeting(struct flow *flow, expr_id one, expr_id other)
{
    struct builder *b = flow->builder;
    expr_id gap = build_binary(b, EXPR_SUBTRACT, one, other);
    expr_id parting = derivation_of(flow->along, gap);
    if (parting == EXPR_NONE || expr_varies(b->graph, gap))
        return EXPR_NONE;
    return BUILD(b,
                 "where(abs(a) <= 1e-13*abs(b) && abs(a) < inf && abs(c) > 1e-13*abs(d), nan, 0.0)",
                 gap, one, parting, derivative_or_zero(b, derivation_of(flow->along, one)));
}

static void mark_meetings(struct flow *flow, const struct flow_axis *axis,
                          const struct stations *stations)
{
    for (unsigned i = 0; i < stations->count; i++) {
        for (unsigned j = 0; j < i + 2 && stations->jumps[i]; j++) {
            expr_id other = j < i ? stations->items[j] : j == i ? axis->lower : axis->upper;
            flow->divergence = derivative_sum(flow->builder, EXPR_ADD, flow->divergence,
                                              mark_meeting(flow, stations->items[i], other));
        }
    }
}

static void sort(struct builder *b, struct stations *stations)
{
    for (expr_id *last = stations->items + 1; last < stations->items + stations->count; last++) {
        for (expr_id *at = last; at > stations->items; at--) {
            expr_id least = build_binary(b, EXPR_MIN, at[-1], at[0]);
            at[0] = build_binary(b, EXPR_MAX, at[-1], at[0]);
            at[-1] = least;
        }
    }
}

static bool may_be_minus_infinity(const struct builder *b, expr_id limit)
{
    const struct expr_node *node = expr_node(b->graph, limit);
    return !node->variables && !expr_is_number_in(node, -DBL_MAX, INFINITY);
}

/* The velocity between two neighbouring places on an axis, and its slope there. */
struct ramp {
    expr_id velocity, slope;
};

static struct ramp straight_ramp(struct flow *flow, const struct flow_axis *axis, expr_id from,
                                 expr_id to)
{
    struct builder *b = flow->builder;
    expr_id start = derivative_or_zero(b, derivation_of(flow->along, from));
    expr_id finish = derivative_or_zero(b, derivation_of(flow->along, to));
    expr_id slope = BUILD(b, "(a - b)/(c - d)", finish, start, to, from);
    bool is_open = may_be_minus_infinity(b, axis->lower) || may_be_minus_infinity(b, axis->upper);
    return (struct ramp){
        build_formula(b, is_open ? "where(a == -inf, w, v + s*(x - a))" : "v + s*(x - a)",
                      (const char *const[]){"a", "v", "w", "s", "x", NULL},
                      (const expr_id[]){from, start, finish, slope, axis->variable}),
        slope};
}

/* A principal value leaves out as much on one side of its pole as on the other, so the flow must
 * not stretch one side more. This ramp is level at both ends, to the third order. It is measured
 * from the nearer end, so that beside a pole it rounds to exactly the pole's velocity. */
static struct ramp level_ended_ramp(struct flow *flow, const struct flow_axis *axis, expr_id from,
                                    expr_id to)
{
    struct builder *b = flow->builder;
    expr_id start = derivative_or_zero(b, derivation_of(flow->along, from));
    expr_id finish = derivative_or_zero(b, derivation_of(flow->along, to));
    expr_id rise = BUILD(b, "a - b", finish, start), length = BUILD(b, "a - b", to, from);
    expr_id gone = BUILD(b, "where(a == -inf, 1.0, (b - a)/c)", from, axis->variable, length);
    expr_id left = BUILD(b, "where(a == inf, 1.0, (a - b)/c)", to, axis->variable, length);
    const char *step = "a + b*c^4*(35 - c*(84 - c*(70 - 20*c)))";
    expr_id from_start = BUILD(b, step, start, rise, gone);
    expr_id from_finish = BUILD(b, step, finish, BUILD(b, "-a", rise), left);
    return (struct ramp){build_seamless(b, BUILD(b, "a > b", gone, left), from_finish, from_start),
                         BUILD(b, "140*(a*b)^3*c/d", gone, left, rise, length)};
}

/* Returns the velocity, and adds its slope to the divergence. Toward an infinite end it is level.
 */
static expr_id lay_velocity(struct flow *flow, const struct flow_axis *axis,
                            struct stations *stations)
{
    struct builder *b = flow->builder;
    mark_meetings(flow, axis, stations);
    sort(b, stations);
    expr_id lowest = build_binary(b, EXPR_MIN, axis->lower, axis->upper);
    expr_id highest = build_binary(b, EXPR_MAX, axis->upper, axis->lower);
    expr_id from = lowest, velocity = EXPR_NONE, stretching = EXPR_NONE;
    for (unsigned i = 0; i <= stations->count; i++) {
        expr_id to = i == stations->count
                         ? highest
                         : BUILD(b, "min(c, max(b, a))", stations->items[i], lowest, highest);
        struct ramp own = axis->has_poles ? level_ended_ramp(flow, axis, from, to)
                                          : straight_ramp(flow, axis, from, to);
        expr_id is_before =
            i > 0 ? build_binary(b, EXPR_LESS, axis->variable, stations->items[i - 1]) : EXPR_NONE;
        velocity = i > 0 ? build_where(b, is_before, velocity, own.velocity) : own.velocity;
        stretching = i > 0 ? build_where(b, is_before, stretching, own.slope) : own.slope;
        from = to;
    }
    flow->divergence = derivative_sum(b, EXPR_ADD, flow->divergence, stretching);
    return velocity;
}

/* The roots of a curved jump move infinitely fast where they meet, unless the earlier variables
 * carry that place along. */
static void add_rims(struct flow *flow, const struct flow_axis *axes, unsigned count)
{
    struct builder *b = flow->builder;
    for (size_t i = 0; i < flow->fronts->count && b->status == GPUQ_OK; i++) {
        const struct front front = flow->fronts->items[i];
        unsigned k = count - 1;
        while (k > 0 && !expr_involves(b->graph, front.g, axes[k].variable))
            k--;
        struct expr_roots roots;
        if (k == 0 || !(front.effects & (FRONT_JUMPS | FRONT_IS_RIM)) ||
            front.place != FEATURE_AT_ZERO || front.loop != NO_LOOP || !moves(flow, front.g) ||
            !expr_solve_for(b, front.g, build_real(b, 0), axes[k].variable, &roots))
            continue;
        for (unsigned j = 0; j < roots.radicand_count && roots.count == 2; j++)
            fronts_add(b, flow->fronts, roots.radicands[j], FRONT_IS_RIM);
    }
}

expr_id flow_derivative(struct derivation *still, expr_id body, const struct flow_axis *axes,
                        unsigned count, struct fronts *fronts, size_t *unfollowed)
{
    struct builder *b = still->builder;
    struct derivation *steps = calloc(count, sizeof *steps);
    if (!steps) {
        b->status = error_no_memory(b->err, "a derivative");
        return EXPR_NONE;
    }
    struct flow flow = {b, still, fronts, 0, EXPR_NONE};
    if (count <= MOST_RIMMED_AXES)
        add_rims(&flow, axes, count);
    for (unsigned k = 0; k < count && b->status == GPUQ_OK; k++) {
        struct stations stations = {0};
        if (!find_stations(&flow, &axes[k], axes + count, &stations))
            continue;
        derivation_extend(flow.along, axes[k].variable, lay_velocity(&flow, &axes[k], &stations),
                          &steps[k]);
        flow.along = &steps[k];
    }
    expr_id derivative = derivation_of(flow.along, body);
    for (unsigned k = 0; k < count; k++)
        derivation_release(&steps[k]);
    free(steps);
    *unfollowed = flow.unfollowed;
    return derivative_sum(b, EXPR_ADD, derivative, derivative_times(b, flow.divergence, body));
}

static expr_id term_of_limit(struct derivation *still, const struct expr_node *integral,
                             expr_id limit)
{
    struct builder *b = still->builder;
    expr_id speed = derivation_of(still, limit);
    return speed == EXPR_NONE
               ? speed
               : derivative_times(b, speed, build_at_index(b, integral->a, integral->slot, limit));
}

static bool has_moving_front(struct derivation *still, const struct fronts *fronts,
                             expr_id variable)
{
    for (size_t i = 0; i < fronts->count; i++) {
        const struct front *front = &fronts->items[i];
        if (front_breaks(front) && expr_involves(still->builder->graph, front->g, variable) &&
            derivation_of(still, front->g) != EXPR_NONE)
            return true;
    }
    return false;
}

expr_id flow_inner_integral(struct derivation *still, const struct expr_node *integral)
{
    struct builder *b = still->builder;
    const struct flow_axis axis = {build_inner_variable(b, integral->slot), integral->b,
                                   integral->c, false};
    expr_id at_upper = term_of_limit(still, integral, axis.upper);
    expr_id at_limits =
        derivative_sum(b, EXPR_SUBTRACT, at_upper, term_of_limit(still, integral, axis.lower));
    struct fronts fronts;
    fronts_find(b, still->tables, integral->a, &fronts);
    size_t unfollowed = 0;
    bool flows = b->status == GPUQ_OK && has_moving_front(still, &fronts, axis.variable);
    expr_id body = flows ? flow_derivative(still, integral->a, &axis, 1, &fronts, &unfollowed)
                         : derivation_of(still, integral->a);
    fronts_release(&fronts);
    if (unfollowed > 0 && b->status == GPUQ_OK)
        b->status = error_set(b->err, GPUQ_ERR_FORMULA,
                              "the derivative of an inner integral needs the place of a jump that "
                              "cannot be solved for: split that integral at the jump");
    expr_id inside = body == EXPR_NONE ? body : build_sum_over(b, *integral, body);
    if (!flows || at_limits == EXPR_NONE)
        return derivative_sum(b, EXPR_ADD, inside, at_limits);
    /* An empty range has no room for a flow. */
    return build_seamless(b, BUILD(b, "a == b", axis.lower, axis.upper), at_limits,
                          derivative_or_zero(b, inside));
}

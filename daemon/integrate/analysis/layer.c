#include "daemon/integrate/analysis/layer.h"

#include "daemon/formula/graph/build.h"
#include "daemon/integrate/analysis/climb.h"

#include <string.h>

enum {
    NEWTON_STEPS = 8
};

#define SLOPE_STEP 1e-4    /* of a peak's width */
#define SHORT_OF_ZERO 0.7  /* of a Newton step: the search for a support must start outside it */
#define OUTSIDE_WIDTHS 4.0 /* from there on, a layer has let go of the integrand */
#define INSIDE_SUPPORT 700.0
#define POLE_DOUBLES 1024 /* a layer no wider is a pole that rounding has blunted; tuned */
#define ENDLESS 1e300
#define THIN_SHARE 0.04 /* tuned */

static struct log_integrand nearness_from(const struct box *box, const struct gate *gate,
                                          const double *t)
{
    bool is_negative = gate_is_of_support(gate) && box_evaluate(box, gate->feature.g, t, NULL) < 0;
    return (struct log_integrand){
        box, {gate->nearness[is_negative], EXPR_NONE, gate->feature.g}, true};
}

/* Gives no length to the sides along which there is nothing to search. */
static void pin_idle_axes(const struct box *box, const struct gate *gate,
                          const struct interval *part, const double *t, struct interval *sides)
{
    for (unsigned k = 0; k < box->dims; k++)
        sides[k] = gate_moves_along(gate, k) ? part[k] : interval_of(t[k]);
}

static bool ends_inside(const struct layer *layer, const struct interval *part, unsigned k)
{
    return layer->at[k] - 1.5 * layer->below[k] > fmax(part[k].lower, -ENDLESS) &&
           layer->at[k] + 1.5 * layer->above[k] < fmin(part[k].upper, ENDLESS);
}

static bool is_blunted_pole(const struct box *box, const struct gate *gate,
                            const struct layer *layer)
{
    for (unsigned k = 0; k < box->dims && gate->feature.effect == FEATURE_SINGULAR; k++) {
        double scale = fabs(layer->at[k]) + (box->integral->axes[k].is_dependent ? 1 : 0);
        if (gate_moves_along(gate, k) &&
            layer->below[k] + layer->above[k] <= POLE_DOUBLES * DBL_EPSILON * scale + 1e-300)
            return true;
    }
    return false;
}

/* On a face that follows the support's edge, rounding alone puts some points inside. */
static bool is_rounding_of_edge(const struct box *box, const struct gate *gate,
                                const struct interval *part, const struct layer *layer)
{
    struct interval middle[MAX_DIMS];
    for (unsigned k = 0; k < box->dims; k++) {
        double lean = (layer->above[k] - layer->below[k]) / 2;
        bool is_bounded = layer->above[k] + layer->below[k] < ENDLESS;
        middle[k] = interval_of(side_clamp(part[k], layer->at[k] + (is_bounded ? lean : 0)));
    }
    struct interval g = box_range(box, gate->feature.g, middle, NULL);
    return contains(g, 0) && g.lower < g.upper;
}

/* Along the last axis alone. An earlier one may lead to where dependent limits meet, and there any
 * layer fills the range. */
static void approach(const struct log_integrand *nearness, const struct interval *sides, double *t)
{
    struct interval line[MAX_DIMS];
    unsigned free_axes = 0;
    for (unsigned k = nearness->box->dims; k-- > 0;) {
        line[k] = free_axes == 0 ? sides[k] : interval_of(t[k]);
        free_axes += sides[k].lower < sides[k].upper;
    }
    if (free_axes > 1)
        climb_within(nearness, line, CLIMB_SWEEPS, t);
}

/* Newton's method for a zero of g, by the shortest steps. */
void layer_start_near(const struct box *box, const struct gate *gate, const struct interval *part,
                      const struct peak *peak, double *t)
{
    for (unsigned k = 0; k < box->dims; k++)
        t[k] = side_clamp(part[k], peak->typical[k]);
    double g = box_evaluate(box, gate->feature.g, t, NULL), slopes[MAX_DIMS], next[MAX_DIMS];
    for (unsigned step = 0; step < NEWTON_STEPS && gate_has_several_axes(gate); step++) {
        double squares = 0;
        memcpy(next, t, box->dims * sizeof *t);
        for (unsigned k = 0; k < box->dims; k++) {
            next[k] += SLOPE_STEP * (peak->below[k] + peak->above[k]);
            slopes[k] = gate_moves_along(gate, k)
                            ? (box_evaluate(box, gate->feature.g, next, NULL) - g) / SLOPE_STEP
                            : 0;
            squares += slopes[k] * slopes[k];
            next[k] = t[k];
        }
        if (!isnormal(squares))
            return;
        for (unsigned k = 0; k < box->dims; k++)
            next[k] = side_clamp(part[k], t[k] - SHORT_OF_ZERO * g * (slopes[k] / squares) *
                                                     (peak->below[k] + peak->above[k]));
        double next_g = box_evaluate(box, gate->feature.g, next, NULL);
        if (!(fabs(next_g) < fabs(g)))
            return;
        memcpy(t, next, box->dims * sizeof *t);
        g = next_g;
    }
}

bool layer_find(const struct box *box, const struct gate *gate, const struct interval *part,
                struct layer *layer)
{
    struct interval sides[MAX_DIMS];
    pin_idle_axes(box, gate, part, layer->at, sides);
    const struct log_integrand nearness = nearness_from(box, gate, layer->at);
    if (!gate_is_of_support(gate))
        approach(&nearness, sides, layer->at);
    double height =
        climb_to_top(&nearness, sides, GATE_DROP, layer->at, layer->below, layer->above);
    if (isnan(height) || is_blunted_pole(box, gate, layer))
        return false;
    /* A support that reaches the part's edge shows there, as any jump does. */
    bool is_enclosed = false;
    for (unsigned k = 0; k < box->dims; k++) {
        if (!gate_moves_along(gate, k)) {
            layer->below[k] = layer->at[k] - part[k].lower;
            layer->above[k] = part[k].upper - layer->at[k];
        }
        is_enclosed |= ends_inside(layer, part, k);
    }
    return !gate_is_of_support(gate) ||
           (height > INSIDE_SUPPORT && is_enclosed && !is_rounding_of_edge(box, gate, part, layer));
}

struct freezing {
    expr_id source, variable;
};

static expr_id as_variable(void *context, expr_id id)
{
    const struct freezing *freezing = context;
    return id == freezing->source ? freezing->variable : id < freezing->source ? id : EXPR_NONE;
}

/* The integrand itself, if that cannot be had. */
static expr_id frozen_integrand(const struct integral *integral, struct gate *gate)
{
    if (gate->frozen != EXPR_NONE)
        return gate->frozen;
    struct builder builder = {.graph = integral->graph};
    struct freezing freezing = {
        gate->feature.source,
        build_node(&builder, (struct expr_node){.op = EXPR_VARIABLE, .slot = integral->dims})};
    expr_id frozen = build_replacing(&builder, integral->integrand, as_variable, &freezing);
    return gate->frozen = frozen == EXPR_NONE ? integral->integrand : frozen;
}

/* The log of how much the integrand at `t` owes to the gate, which has another value `outside`.
 * Changing nothing else keeps the background's own slope out of it. */
static double log_effect(const struct box *box, struct gate *gate, const double *t,
                         const double *outside)
{
    const struct integral *integral = box->integral;
    expr_id frozen = frozen_integrand(integral, gate);
    double x[MAX_DIMS + 1], log_jacobian = box_place(box, t, x);
    x[box->dims] = box_evaluate(box, gate->feature.source, outside, NULL);
    double with = evaluate_real(integral->evaluator, integral->integrand, x);
    double without = frozen == integral->integrand ? box_evaluate(box, frozen, outside, NULL)
                                                   : evaluate_real(integral->evaluator, frozen, x);
    double effect = log(fabs(with - without)) + log_jacobian;
    return effect < INFINITY ? effect : -INFINITY;
}

/* The change of the integrand from one side to the other, less what its slope accounts for. A step
 * such as z/sqrt(1 + z^2) shows only so. */
static double log_jump_across(const struct box *box, const struct interval *part,
                              const struct layer *layer, unsigned k)
{
    static const double places[] = {-3, -1, 1, 3}, weights[] = {0.5, -1.5, 1.5, -0.5};
    double t[MAX_DIMS], jump = 0, log_jacobian = 0;
    double reach = OUTSIDE_WIDTHS * fmax(layer->below[k], layer->above[k]);
    memcpy(t, layer->at, box->dims * sizeof *t);
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        t[k] = layer->at[k] + places[i] * reach;
        if (!contains(part[k], t[k]))
            return -INFINITY;
        log_jacobian = 0;
        jump += weights[i] * box_evaluate(box, box->integral->integrand, t, &log_jacobian);
    }
    double log_jump = log(fabs(jump)) + log_jacobian;
    return fabs(log_jump - layer->log_height) < 2 ? log_jump : -INFINITY;
}

/* At several places across it, as the integrand may be zero at any one. */
static void weigh_across(const struct box *box, struct gate *gate, const struct interval *part,
                         struct layer *layer, unsigned k)
{
    static const double places[] = {0, 0.03, 0.4, 1};
    double t[MAX_DIMS], outside[MAX_DIMS], most = -INFINITY;
    memcpy(t, layer->at, box->dims * sizeof *t);
    memcpy(outside, layer->at, box->dims * sizeof *t);
    for (int side = 0; side < 2; side++) {
        double reach = side ? layer->above[k] : -layer->below[k];
        outside[k] = side_clamp(part[k], layer->at[k] + OUTSIDE_WIDTHS * reach);
        for (size_t i = 0; i < COUNT_OF(places) && reach != 0 && isfinite(reach); i++) {
            t[k] = layer->at[k] + places[i] * reach;
            most = fmax(most, log_effect(box, gate, t, outside));
        }
    }
    layer->log_height = most;
    t[k] = side_clamp(part[k], layer->at[k] - OUTSIDE_WIDTHS * layer->below[k]);
    layer->log_step = fmax(log_effect(box, gate, t, outside), log_effect(box, gate, outside, t));
    /* Where g keeps its sign the two sides are alike, but for how far it has let go. */
    if (!(box_evaluate(box, gate->feature.g, t, NULL) *
              box_evaluate(box, gate->feature.g, outside, NULL) <
          0))
        layer->log_step = log_jump_across(box, part, layer, k);
}

/* Whether a step well out of it along axis k can be made good along the others. */
static bool goes_on_along(const struct box *box, const struct gate *gate,
                          const struct interval *part, const struct layer *layer, unsigned k)
{
    double t[MAX_DIMS];
    struct interval sides[MAX_DIMS];
    for (int side = 0; side < 2; side++) {
        memcpy(t, layer->at, box->dims * sizeof *t);
        double reach = side ? layer->above[k] : -layer->below[k];
        t[k] += 2 * reach;
        if (reach == 0 || !contains(part[k], t[k]))
            continue;
        pin_idle_axes(box, gate, part, t, sides);
        sides[k] = interval_of(t[k]);
        const struct log_integrand nearness = nearness_from(box, gate, t);
        double top = log_integrand_height(&nearness, layer->at);
        for (unsigned j = 0; j < box->dims; j++) {
            double stride = 1e3 * (layer->below[j] + layer->above[j]);
            sides[j] = clipped(sides[j], t[j] - stride, t[j] + stride);
        }
        climb_within(&nearness, sides, CLIMB_SWEEPS, t);
        if (log_integrand_height(&nearness, t) > top - 1)
            return true;
    }
    return false;
}

double layer_weigh(const struct box *box, struct gate *gate, const struct interval *part,
                   const double *shares, struct layer *layer)
{
    unsigned thinnest = 0, next = box->dims;
    double product = 1;
    for (unsigned k = 0; k < box->dims; k++) {
        product *= shares[k];
        if (gate_moves_along(gate, k) &&
            (shares[k] < shares[thinnest] || !gate_moves_along(gate, thinnest)))
            thinnest = k;
    }
    for (unsigned k = 0; k < box->dims; k++)
        if (k != thinnest && shares[k] < (next < box->dims ? shares[next] : 0.5))
            next = k;
    weigh_across(box, gate, part, layer, thinnest);
    layer->is_sheet = layer->log_height > -INFINITY && next < box->dims &&
                      goes_on_along(box, gate, part, layer, next);
    return layer->is_sheet ? shares[thinnest] : product;
}

bool layer_is_thin_sheet(const struct box *box, struct gate *gate)
{
    double at[MAX_DIMS], below[MAX_DIMS], above[MAX_DIMS], shares[MAX_DIMS];
    struct layer layer = {.at = at, .below = below, .above = above};
    box_generic_position(box, 0, at);
    if (!layer_find(box, gate, box->sides, &layer))
        return false;
    unsigned thin_axes = 0;
    for (unsigned k = 0; k < box->dims; k++) {
        double length = side_is_finite(box->sides[k]) ? side_length(box->sides[k]) : 1;
        shares[k] = fmin(1, (below[k] + above[k]) / length);
        thin_axes += shares[k] < THIN_SHARE;
    }
    if (thin_axes > 0)
        layer_weigh(box, gate, box->sides, shares, &layer);
    return layer.is_sheet;
}

static bool is_thinner_than(const struct box *box, const struct gate *gate, const struct peak *peak)
{
    double at[MAX_DIMS], below[MAX_DIMS], above[MAX_DIMS];
    memcpy(at, peak->typical, box->dims * sizeof *at);
    if (!layer_find(box, gate, box->sides, &(struct layer){at, below, .above = above}))
        return false;
    for (unsigned k = 0; k < box->dims; k++)
        if (below[k] + above[k] < THIN_SHARE * (peak->below[k] + peak->above[k]))
            return true;
    return false;
}

void layers_watch_unsurveyed(const struct box *box, const struct survey *survey,
                             struct gates *gates)
{
    for (unsigned i = gates->watched_count; i < gates->count && survey->peak_count > 0; i++) {
        const struct gate *gate = &gates->items[i];
        if (gate->feature.place != FEATURE_STEEP && is_thinner_than(box, gate, survey->peaks))
            gates_watch(gates, i);
    }
}

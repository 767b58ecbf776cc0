/* A panel over many knots of a table need not be cut at them, if the table is smooth there.
 *
 * With a polynomial in the table's place the integrand would have no kinks, and the null rules
 * would hold. So what they can miss is what the distance between the two does to the integrand. */
#include "daemon/formula/graph/build.h"
#include "daemon/integrate/adaptive/mesh.h"
#include "daemon/integrate/adaptive/report.h"

#include <stdlib.h>

enum {
    MANY_KNOTS = 32, /* fewer are cut at as quickly */
    DEGREE = 12,     /* well within what the nodes resolve */
    EVEN_CHECKS = 2 * DEGREE,
    CHECK_WORK = 16 * DEGREE,
};

/* Derived, roughly: twice for the integral and the rule, and twice for a cubic between checks. */
#define DISTANCE_MARGIN 4.0

/* Through a table's values at Chebyshev's extreme points. */
struct table_fit {
    const struct integral *integral;
    struct expr_node table;
    double us[DEGREE + 1], values[DEGREE + 1];
};

/* By the barycentric formula. */
static double distance_at(const struct table_fit *fit, double u)
{
    double value = table_value(fit->integral->evaluator->tables, &fit->table, u, 0);
    double above = 0, below = 0;
    integral_pace(fit->integral, CHECK_WORK);
    for (int j = 0; j <= DEGREE; j++) {
        if (u == fit->us[j])
            return 0;
        double weight = (j % 2 ? -1 : 1) * (j == 0 || j == DEGREE ? 0.5 : 1) / (u - fit->us[j]);
        above += weight * (fit->values[j] - value);
        below += weight;
    }
    return isfinite(above / below) ? fabs(above / below) : INFINITY;
}

static double distance_from_polynomial(const struct integral *integral, struct expr_node node,
                                       struct interval range)
{
    const struct expr_table *table = &integral->evaluator->tables[node.slot];
    struct table_fit fit = {integral, node, {0}, {0}};
    double width = range.upper - range.lower, most = 0;
    for (int j = 0; j <= DEGREE; j++) {
        fit.us[j] = range.lower + width * (1 - cos(M_PI * j / DEGREE)) / 2;
        fit.values[j] = table_value(integral->evaluator->tables, &node, fit.us[j], 0);
    }
    for (int i = 0; i < EVEN_CHECKS; i++)
        most = fmax(most, distance_at(&fit, range.lower + width * (i + 0.5) / EVEN_CHECKS));
    i64 count = (i64)table->count, end = scalar_knots_below(range.upper, table->xs, count);
    double before = range.lower;
    for (i64 k = scalar_knots_below(range.lower, table->xs, count); k <= end; k++) {
        double knot = k < end ? table->xs[k] : range.upper;
        most = fmax(most, fmax(distance_at(&fit, knot), distance_at(&fit, (before + knot) / 2)));
        before = knot;
    }
    return most;
}

struct table_shift {
    struct builder builder;
    expr_id table;
};

static expr_id shift_table(void *context, expr_id id)
{
    struct table_shift *shift = context;
    if (id != shift->table)
        return id < shift->table ? id : EXPR_NONE;
    expr_id amount =
        build_node(&shift->builder, (struct expr_node){.op = EXPR_VARIABLE, .slot = 1});
    return build_binary(&shift->builder, EXPR_ADD, id, amount);
}

/* The integral over the panel of the most that the table's distance moves the integrand. */
static double effect_of_table(struct mesh *mesh, const struct panel *panel, expr_id id,
                              const double *x)
{
    const struct integral *integral = mesh->run->integral;
    const struct expr_node node = *expr_node(integral->graph, id);
    if (node.axes > 1 || node.free_indices)
        return INFINITY;
    struct interval range = evaluate_interval(integral->evaluator, node.a,
                                              (struct interval[]){between(x[0], x[RULE_LAST])});
    if (is_empty(range) || range.may_be_nan || !isfinite(range.upper - range.lower))
        return INFINITY;
    double distance = DISTANCE_MARGIN * distance_from_polynomial(integral, node, range), effect = 0;
    gpuq_error ignored;
    struct table_shift shift = {{integral->graph, &ignored, GPUQ_OK}, id};
    expr_id shifted = build_replacing(&shift.builder, integral->integrand, shift_table, &shift);
    if (shifted == EXPR_NONE)
        return INFINITY;
    bool is_geometric = panel_is_geometric(panel->lower, panel->upper);
    double scale = is_geometric ? log(panel->upper / panel->lower) : panel->upper - panel->lower;
    for (int i = 1; i < RULE_LAST; i++) {
        double f[3];
        for (int k = 0; k < 3; k++)
            f[k] =
                evaluate_real(integral->evaluator, shifted, (double[]){x[i], (k - 1) * distance});
        effect += rule_weights[i] * (fabs(f[0] - f[1]) + fabs(f[2] - f[1])) / 2 *
                  fabs(is_geometric ? scale * x[i] : scale);
    }
    mesh->evaluations += 3 * (RULE_SAMPLES - 2);
    return isnan(effect) ? INFINITY : effect;
}

static bool holds_many_knots(const struct analysis *analysis, const struct panel *panel)
{
    const struct expr_features *features = &analysis->features;
    double knots = 0;
    for (size_t i = 0; i < features->break_count; i++) {
        const struct expr_feature *item = &features->items[i];
        if (item->place == FEATURE_AT_KNOTS)
            knots += fabs(watch_value(analysis, item, panel->upper) -
                          watch_value(analysis, item, panel->lower));
    }
    return knots >= MANY_KNOTS;
}

/* The panel's events do not say which feature they are of, so the others are watched again. */
static bool has_other_breaks(const struct analysis *analysis, const struct panel *panel,
                             const double *x)
{
    const struct panel_order order = {panel->lower, panel->upper, {0, 0}};
    for (size_t k = 0; k < analysis->features.break_count; k++) {
        const struct expr_feature *item = &analysis->features.items[k];
        if (item->place == FEATURE_AT_KNOTS)
            continue;
        double samples[2 * RULE_SAMPLES] = {0};
        for (int i = 0; i < RULE_SAMPLES; i++)
            samples[2 * i + 1] = watch_value(analysis, item, x[i]);
        struct panel_report report;
        report_from_samples(&order, report_layout(item, 1), samples, 2, &report);
        if (panel_may_hide(&report))
            return true;
    }
    return false;
}

double mesh_bound_knots(struct mesh *mesh, const struct panel *panel)
{
    const struct analysis *analysis = mesh->run->analysis;
    const struct integral *integral = analysis->integral;
    if (!watch_sees_all_places(analysis) || panel->report.events.steeps || panel->has_overflow ||
        integral->cost >= VERY_COSTLY_FORMULA || !holds_many_knots(analysis, panel))
        return INFINITY;
    double x[RULE_SAMPLES], bound = 0;
    report_list_points(panel->lower, panel->upper, x);
    bool *reached;
    if (has_other_breaks(analysis, panel, x) ||
        graph_reach(integral->graph, &integral->integrand, 1, REACH_ALL, &reached,
                    &integral->graph->pacer.failure) != GPUQ_OK)
        return INFINITY;
    for (expr_id id = 0; id <= integral->integrand && isfinite(bound); id++) {
        const struct expr_node *node = expr_node(integral->graph, id);
        if (reached[id] && node->op == EXPR_INTERP && (node->variables || node->free_indices))
            bound += effect_of_table(mesh, panel, id, x);
    }
    free(reached);
    return bound;
}

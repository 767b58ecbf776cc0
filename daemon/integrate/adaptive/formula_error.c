/* What rounding inside the formula does to the panels, and their null rules cannot show: it is the
 * same from one sample to the next. A few of each panel's nodes stand for all. */
#include "daemon/integrate/adaptive/sampler.h"
#include "daemon/integrate/adaptive/tail.h"

#define WIDE_GAIN (WIDE_EPSILON / DBL_EPSILON)

/* The others are sampled in wide numbers that keep their own account. */
static bool is_counted(const struct mesh *mesh, const struct panel *panel)
{
    return panel->kind == PANEL_PLAIN &&
           (panel->tail == NO_TAIL || mesh->tails[panel->tail].oscillates);
}

/* `bound` is that for doubles. */
static double error_at(const struct mesh *mesh, const struct panel *panel, double x, double bound)
{
    double drops_from = mesh->drops_from[x > 0];
    if (drops_from > 0 && fabs(x) >= drops_from)
        return 0;
    bool is_wide = mesh->is_wide || panel->has_overflow;
    return is_wide && !mesh->run->integral->rounding.has_lost_constant ? (double)(WIDE_GAIN * bound)
                                                                       : bound;
}

static void add_panel(struct mesh *mesh, const struct panel *panel, const double *bounds)
{
    bool is_geometric = panel_is_geometric(panel->lower, panel->upper);
    double scale = is_geometric ? log(panel->upper / panel->lower) : panel->upper - panel->lower;
    double error = 0, worst = mesh->worst_cancellation;
    for (int i = 0; i < FEW_NODES; i++) {
        double x = panel_point(panel, few_nodes[i]);
        error += few_weights[i] * error_at(mesh, panel, x, bounds[i]) * fabs(scale) *
                 (is_geometric ? fabs(x) : 1);
    }
    mesh->cancellation = fmin(mesh->cancellation + error, DBL_MAX);
    /* Far out it only grows, and where it began to matter says more. */
    if (error > worst && !(worst > mesh->magnitude && worst > 0)) {
        mesh->worst_cancellation = error;
        mesh->cancels_near = panel_place(panel);
    }
}

static double bound_on_host(const struct mesh *mesh, const struct panel *panel, int node)
{
    return integral_cancellation_at(mesh->run->integral,
                                    &(double){panel_point(panel, few_nodes[node])});
}

/* As integral_cancellation_at reads them. */
static void take_bounds(struct mesh *mesh, struct panel *panel, double *bounds)
{
    for (int i = 0; i < FEW_NODES; i++) {
        bool is_dead = panel->report.events.non_finite && panel->report.magnitude == 0;
        if (isnan(bounds[i]) || (isinf(bounds[i]) && is_dead))
            bounds[i] = 0;
        else if (isinf(bounds[i]) && panel->has_overflow)
            bounds[i] = bound_on_host(mesh, panel, i);
    }
    add_panel(mesh, panel, bounds);
}

/* Of the panels from *next on, as many as fill a walk. */
static gpuq_status weigh_some_on_host(struct mesh *mesh, size_t *next, gpuq_error *err)
{
    const struct integral *integral = mesh->run->integral;
    const struct column_program *program = mesh->run->analysis->rounding_program;
    const struct panel *panels[COLUMN_POINTS / FEW_NODES];
    double x[COLUMN_POINTS], bounds[COLUMN_POINTS];
    size_t count = 0;
    for (; *next < mesh->count && count < COUNT_OF(panels); ++*next) {
        const struct panel *panel = panels[count] = mesh_panel(mesh, *next);
        if (!is_counted(mesh, panel))
            continue;
        for (size_t node = 0; node < FEW_NODES; node++)
            x[count * FEW_NODES + node] = panel_point(panel, few_nodes[node]);
        count++;
    }
    bool are_walked_together = columns_cost(program) < COSTLY_FORMULA;
    if (are_walked_together)
        TRY(columns_evaluate(integral->evaluator, program, x, count * FEW_NODES, bounds, err));
    for (size_t i = 0; i < count * FEW_NODES; i++)
        if (!are_walked_together || !isfinite(bounds[i]))
            bounds[i] = integral_cancellation_at(integral, &x[i]);
    for (size_t i = 0; i < count; i++)
        add_panel(mesh, panels[i], bounds + i * FEW_NODES);
    return GPUQ_OK;
}

gpuq_status mesh_weigh_cancellation(struct mesh *mesh, gpuq_error *err)
{
    static const struct probe_pass pass = {PROBE_CANCELLATION, is_counted, take_bounds};
    if (mesh->run->integral->rounding.absolute == EXPR_NONE)
        return GPUQ_OK;
    mesh->worst_cancellation = mesh->cancellation = 0;
    if (sampler_has(mesh->part, PROBE_CANCELLATION))
        return sampler_probe(mesh, 0, &pass, err);
    const struct integral *integral = mesh->run->integral;
    struct column_program **program = &mesh->run->analysis->rounding_program;
    if (!*program)
        TRY(columns_prepare(integral->graph, &integral->rounding.absolute, 1, program, err));
    for (size_t next = 0; next < mesh->count;)
        TRY(weigh_some_on_host(mesh, &next, err));
    return GPUQ_OK;
}

gpuq_status mesh_is_exactly_zero(const struct mesh *mesh, bool *is_zero, gpuq_error *err)
{
    const struct integral *integral = mesh->run->integral;
    expr_id may_be_nonzero = EXPR_NONE;
    TRY(integral_may_be_nonzero(integral, &may_be_nonzero, err));
    *is_zero = may_be_nonzero != EXPR_NONE;
    for (size_t i = 0; i < mesh->count * FEW_NODES && *is_zero; i++) {
        const struct panel *panel = mesh_panel(mesh, i / FEW_NODES);
        double x = panel->origin + panel_point(panel, few_nodes[i % FEW_NODES]);
        *is_zero = panel->kind != PANEL_PLAIN ||
                   evaluate_real(integral->evaluator, may_be_nonzero, &x) == 0;
    }
    return GPUQ_OK;
}

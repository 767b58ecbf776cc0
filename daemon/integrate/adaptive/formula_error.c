/* What rounding inside the formula does to the panels, and their null rules cannot show: it is the
 * same from one sample to the next. A few of each panel's nodes stand for all. */
#include "daemon/integrate/adaptive/tail.h"

#define WIDE_GAIN (WIDE_EPSILON / DBL_EPSILON)

/* The others are sampled in wide numbers that keep their own account. */
static bool is_counted(const struct mesh *mesh, const struct panel *panel)
{
    return panel->kind == PANEL_PLAIN &&
           (panel->tail == NO_TAIL || mesh->tails[panel->tail].oscillates);
}

static double error_at(struct mesh *mesh, const struct panel *panel, double x)
{
    const struct integral *integral = mesh->run->integral;
    double error = integral_cancellation_at(integral, &x), drops_from = mesh->drops_from[x > 0];
    if (drops_from > 0 && fabs(x) >= drops_from)
        return 0;
    bool is_wide = mesh->is_wide || panel->has_overflow;
    return is_wide && !integral->rounding.has_lost_constant ? (double)(WIDE_GAIN * error) : error;
}

static double error_of_panel(struct mesh *mesh, const struct panel *panel)
{
    bool is_geometric = panel_is_geometric(panel->lower, panel->upper);
    double scale = is_geometric ? log(panel->upper / panel->lower) : panel->upper - panel->lower;
    double error = 0;
    for (int i = 0; i < FEW_NODES; i++) {
        double x = panel_point(panel, few_nodes[i]);
        error +=
            few_weights[i] * error_at(mesh, panel, x) * fabs(scale) * (is_geometric ? fabs(x) : 1);
    }
    return error;
}

void mesh_weigh_cancellation(struct mesh *mesh)
{
    if (mesh->run->integral->rounding.absolute == EXPR_NONE)
        return;
    double worst = mesh->cancellation = 0;
    for (size_t i = 0; i < mesh->count; i++) {
        const struct panel *panel = mesh_panel(mesh, i);
        double error = is_counted(mesh, panel) ? error_of_panel(mesh, panel) : 0;
        mesh->cancellation = fmin(mesh->cancellation + error, DBL_MAX);
        /* Far out it only grows, and where it began to matter says more. */
        if (error > worst && !(worst > mesh->magnitude && worst > 0)) {
            worst = error;
            mesh->cancels_near = panel_place(panel);
        }
    }
}

gpuq_status mesh_is_exactly_zero(const struct mesh *mesh, bool *is_zero, gpuq_error *err)
{
    const struct integral *integral = mesh->run->integral;
    expr_id may_be_nonzero = EXPR_NONE;
    if (mesh->magnitude == 0 && mesh->estimate->error == 0)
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

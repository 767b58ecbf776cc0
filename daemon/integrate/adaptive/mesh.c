#include "daemon/integrate/adaptive/tail.h"

#include "daemon/engine/head_memory.h"

#include <stdlib.h>

enum {
    PANEL_EVALUATIONS = RULE_SAMPLES + 2, /* its ends may be checked on the host */
    FIRST_PARTS = 4,
    UNWATCHED_FIRST_PARTS = 64,
    ENCLOSURE_PARTS = 8,
    CHARGED_PANELS = 1 << 12,      /* at a time; the first so many are free, and never wait */
    MOST_DOUBLED_PANELS = 1 << 16, /* then room for all, which is free until used, saves copying */
};

static bool make_room(struct mesh *mesh)
{
    if (mesh->count == mesh->charged + CHARGED_PANELS) {
        if (mesh->estimate->ending ||
            head_memory_take(mesh->run->job, CHARGED_PANELS * sizeof *mesh->panels, NULL) !=
                GPUQ_OK)
            return false;
        mesh->charged += CHARGED_PANELS;
    }
    if (mesh->count < mesh->capacity)
        return true;
    if (mesh->capacity == MAX_PANELS)
        return false;
    size_t capacity = mesh->capacity ? 2 * mesh->capacity : 64;
    if (capacity > MOST_DOUBLED_PANELS)
        capacity = MAX_PANELS;
    struct panel *panels = pacer_grow(&mesh->run->integral->graph->pacer, mesh->panels,
                                      mesh->count * sizeof *panels, capacity * sizeof *panels);
    if (!panels)
        return false;
    mesh->panels = panels;
    mesh->capacity = capacity;
    return true;
}

void mesh_release(struct mesh *mesh)
{
    size_t size = sizeof *mesh->panels;
    pacer_free(&mesh->run->integral->graph->pacer, mesh->panels, mesh->charged * size);
    head_memory_give(mesh->run->job, mesh->charged * size);
    free(mesh->tails);
    free(mesh->audited_operands);
}

struct panel *mesh_add(struct mesh *mesh, const struct panel *like, double lower, double upper)
{
    if (!make_room(mesh)) {
        mesh_end(mesh, END_OUT_OF_MEMORY, like->origin + lower);
        return NULL;
    }
    struct panel *panel = mesh_panel(mesh, mesh->count++);
    *panel = (struct panel){.origin = like->origin,
                            .lower = lower,
                            .upper = upper,
                            .kind = like->kind,
                            .tail = like->tail,
                            .level = like->level,
                            .mean_of = like->mean_of};
    int cost = like->kind == PANEL_MEAN ? mean_cost(&mesh->tails[like->mean_of].filter) : 1;
    mesh->promised += (uint64_t)cost * PANEL_EVALUATIONS;
    mesh->promised_wide += like->kind == PANEL_MEAN ? cost * RULE_SAMPLES : 0;
    return panel;
}

bool mesh_affords(const struct mesh *mesh, double panels)
{
    double wanted = (double)mesh->promised + panels * PANEL_EVALUATIONS;
    if (!evaluator_may_work(mesh->run->integral->evaluator, mesh->last_work) ||
        mesh->wide_left < mesh->promised_wide ||
        (mesh->is_wide && wanted > (double)mesh->wide_left))
        return false;
    /* A wide run samples each panel twice: in the kernel for the watchers, then on the host. */
    return (double)mesh->evaluations + wanted * (mesh->is_wide ? 2 : 1) <=
           (double)mesh->max_evaluations;
}

/* Outward from the end nearer zero, in ratios that square each time up to 2^128. Far rungs avoid
 * powers of two: x^2 overflows at one, and a cliff between two panels would show in neither. */
static void cover_by_ladder(struct mesh *mesh, const struct panel *like, double lower, double upper)
{
    double near = lower > 0 ? lower : upper, far = lower > 0 ? upper : lower;
    for (int rung = 0; near != far; rung++) {
        double next = rung < 2 ? 4 * near : ldexp(0.9 * near, rung < 7 ? 1 << rung : 128);
        if (!(fabs(next) < fabs(far) / 2))
            next = far;
        mesh_add(mesh, like, fmin(near, next), fmax(near, next));
        near = next;
    }
}

void mesh_cover(struct mesh *mesh, const struct panel *like, double lower, double upper)
{
    if (!(lower < upper))
        return;
    if (panel_is_geometric(lower, upper)) {
        cover_by_ladder(mesh, like, lower, upper);
        return;
    }
    int parts = mesh->sees_all_places ? FIRST_PARTS : UNWATCHED_FIRST_PARTS;
    if (!mesh_affords(mesh, 4 * parts) || panel_is_tiny(lower, lower + (upper - lower) / parts))
        parts = 1;
    double from = lower;
    for (int part = 1; part <= parts; part++) {
        double to = part == parts ? upper : lower + (upper - lower) / parts * part;
        mesh_add(mesh, like, from, to);
        from = to;
    }
}

void mesh_end(struct mesh *mesh, enum ending ending, double x)
{
    estimate_end(mesh->estimate, ending, mesh->run->integral, &x);
}

static double point_between(double lower, double upper, double u)
{
    if (u == 1)
        return upper;
    return panel_is_geometric(lower, upper) ? lower * exp(u * log(upper / lower))
                                            : lower + (upper - lower) * u;
}

double panel_point(const struct panel *panel, double u)
{
    return point_between(panel->lower, panel->upper, u);
}

double panel_place(const struct panel *panel)
{
    if (panel->kind == PANEL_CAP)
        return panel->upper < 0 ? panel->origin : copysign(INFINITY, panel->lower);
    return panel->origin + panel_point(panel, 0.5);
}

double panel_sample_point(const struct panel *panel, int sample)
{
    double width = panel->upper - panel->lower;
    if (sample == 0)
        return panel->lower + panel_nudge(panel->lower, width);
    if (sample == RULE_LAST)
        return panel->upper - panel_nudge(panel->upper, width);
    return panel_point(panel, rule_nodes[sample]);
}

struct wide_value mesh_evaluate(struct mesh *mesh, double origin, long double offset, bool snaps)
{
    const struct integral *integral = mesh->run->integral;
    if (integral->evaluator->work > mesh->last_work) {
        mesh_end(mesh, END_OUT_OF_EVALUATIONS, (double)(origin + offset));
        return (struct wide_value){.value = NAN, .is_lost = true};
    }
    mesh->evaluations++;
    mesh->wide_left--;
    double drops_from = mesh->drops_from[origin + offset > 0];
    if (drops_from > 0 && fabsl(origin + offset) >= drops_from)
        return evaluate_wide_without_lost_terms(integral->evaluator, integral->integrand, &origin,
                                                offset);
    /* A wide run is for digits that doubles lose, in the formula's constants too. */
    return evaluate_wide(integral->evaluator,
                         mesh->is_wide ? integral->formula : integral->integrand, &origin, offset,
                         snaps);
}

double mesh_enclose(struct mesh *mesh, double lower, double upper, bool spread_only,
                    bool *may_be_nan)
{
    int parts = panel_is_geometric(lower, upper) && isfinite(upper / lower) ? ENCLOSURE_PARTS : 1;
    struct interval x = {.upper = lower};
    double bound = 0;
    for (int part = 1; part <= parts; part++) {
        x.lower = x.upper;
        x.upper = point_between(lower, upper, (double)part / parts);
        struct interval f =
            evaluate_interval(mesh->run->integral->evaluator, mesh->run->integral->integrand, &x);
        double height = spread_only ? f.upper - f.lower : fmax(f.upper, -f.lower);
        bound += f.lower <= f.upper && height >= 0 ? height * (x.upper - x.lower) : INFINITY;
        if (may_be_nan && f.may_be_nan)
            *may_be_nan = true;
    }
    return bound;
}

#include "daemon/jobs/integrate/survey/terrain.h"

#include <stdlib.h>

#define ENCLOSURE_COST 4

gpuq_status terrain_open(struct terrain *terrain, struct job *job, const struct box *box,
                         struct term term, gpuq_error *err)
{
    const struct expr_graph *graph = box->integral->graph;
    *terrain = (struct terrain){.job = job, .box = box, .err = err};
    terrain->cost = expr_cost(graph, &term.log_size, 1) + box->dims;
    terrain->x = calloc(box->dims, sizeof *terrain->x);
    terrain->x_ranges = calloc(box->dims, sizeof *terrain->x_ranges);
    if (!terrain->x || !terrain->x_ranges)
        return terrain->status = error_no_memory(err, "the survey");
    terrain->status = expr_program_create(graph, term.log_size, &terrain->log_size, err);
    if (terrain->status == GPUQ_OK && term.shortfall != EXPR_NONE)
        terrain->status = expr_program_create(graph, term.shortfall, &terrain->shortfall, err);
    return terrain->status;
}

gpuq_status terrain_close(struct terrain *terrain)
{
    expr_program_destroy(terrain->log_size);
    expr_program_destroy(terrain->shortfall);
    free(terrain->x);
    free(terrain->x_ranges);
    return terrain->status;
}

static bool may_work(struct terrain *terrain, double evaluations)
{
    terrain->work += evaluations * terrain->cost;
    if (terrain->status == GPUQ_OK && terrain->work - terrain->paused_at > WORK_BETWEEN_PAUSES) {
        terrain->paused_at = terrain->work;
        terrain->status = job_pause(terrain->job, terrain->err);
    }
    return terrain->status == GPUQ_OK;
}

double terrain_height(struct terrain *terrain, const double *t)
{
    if (!may_work(terrain, 1))
        return -INFINITY;
    const struct expr_env *env = &terrain->box->integral->env;
    double height = box_place(terrain->box, t, terrain->x);
    height += expr_evaluate(terrain->log_size, terrain->x, env);
    if (height > TERRAIN_FLOOR)
        return height;
    double shortfall = terrain->shortfall ? expr_evaluate(terrain->shortfall, terrain->x, env) : 0;
    return shortfall > 0 ? TERRAIN_FLOOR * (1000 + log(shortfall)) : -INFINITY;
}

double terrain_ceiling(struct terrain *terrain, const struct interval *part)
{
    if (!may_work(terrain, ENCLOSURE_COST))
        return -INFINITY;
    const struct expr_env *env = &terrain->box->integral->env;
    double log_jacobian = box_enclose(terrain->box, part, terrain->x_ranges);
    struct interval size = expr_enclose(terrain->log_size, terrain->x_ranges, env);
    if (size.lower > size.upper || size.upper == -INFINITY || log_jacobian == -INFINITY)
        return -INFINITY;
    return size.upper + log_jacobian;
}

#include "daemon/integrate/analysis/log_integrand.h"

#include <stdlib.h>

#define ENCLOSURE_COST 4

gpuq_status log_integrand_open(struct log_integrand *log_f, struct job *job, const struct box *box,
                               struct term term, gpuq_error *err)
{
    const struct expr_graph *graph = box->integral->graph;
    *log_f = (struct log_integrand){.job = job, .box = box, .err = err};
    log_f->cost = expr_cost(graph, &term.log_size, 1) + box->dims;
    log_f->x = calloc(box->dims, sizeof *log_f->x);
    log_f->x_ranges = calloc(box->dims, sizeof *log_f->x_ranges);
    if (!log_f->x || !log_f->x_ranges)
        return log_f->status = error_no_memory(err, "the survey");
    log_f->status = expr_program_create(graph, term.log_size, &log_f->log_size, err);
    if (log_f->status == GPUQ_OK && term.shortfall != EXPR_NONE)
        log_f->status = expr_program_create(graph, term.shortfall, &log_f->shortfall, err);
    return log_f->status;
}

gpuq_status log_integrand_close(struct log_integrand *log_f)
{
    expr_program_destroy(log_f->log_size);
    expr_program_destroy(log_f->shortfall);
    free(log_f->x);
    free(log_f->x_ranges);
    return log_f->status;
}

static bool may_work(struct log_integrand *log_f, double evaluations)
{
    log_f->work += evaluations * log_f->cost;
    if (log_f->status == GPUQ_OK && log_f->work - log_f->paused_at > WORK_BETWEEN_PAUSES) {
        log_f->paused_at = log_f->work;
        log_f->status = job_pause(log_f->job, log_f->err);
    }
    return log_f->status == GPUQ_OK;
}

double log_integrand_height(struct log_integrand *log_f, const double *t)
{
    if (!may_work(log_f, 1))
        return -INFINITY;
    const struct expr_env *env = &log_f->box->integral->env;
    double height = box_place(log_f->box, t, log_f->x);
    height += expr_evaluate(log_f->log_size, log_f->x, env);
    if (height > LOG_INTEGRAND_FLOOR)
        return height;
    double shortfall = log_f->shortfall ? expr_evaluate(log_f->shortfall, log_f->x, env) : 0;
    return shortfall > 0 ? LOG_INTEGRAND_FLOOR * (1000 + log(shortfall)) : -INFINITY;
}

double log_integrand_ceiling(struct log_integrand *log_f, const struct interval *part)
{
    if (!may_work(log_f, ENCLOSURE_COST))
        return -INFINITY;
    const struct expr_env *env = &log_f->box->integral->env;
    double log_jacobian = box_enclose(log_f->box, part, log_f->x_ranges);
    struct interval size = expr_enclose(log_f->log_size, log_f->x_ranges, env);
    if (size.lower > size.upper || size.upper == -INFINITY || log_jacobian == -INFINITY)
        return -INFINITY;
    return size.upper + log_jacobian;
}

#include "daemon/integrate/analysis/log_integrand.h"

double log_integrand_height(const struct log_integrand *log_f, const double *t)
{
    struct evaluator *evaluator = log_f->box->integral->evaluator;
    double x[MAX_DIMS], log_jacobian = box_place(log_f->box, t, x);
    log_jacobian = log_f->is_bare ? 0 : log_jacobian;
    double height = evaluate_real(evaluator, log_f->term.log_size, x);
    if (height + log_jacobian > LOG_INTEGRAND_FLOOR)
        return height + log_jacobian;
    expr_id distance = log_f->term.shortfall;
    double shortfall = distance == EXPR_NONE ? 0 : evaluate_real(evaluator, distance, x);
    return shortfall > 0 ? LOG_INTEGRAND_FLOOR * (1000 + log(shortfall)) : -INFINITY;
}

double log_integrand_ceiling(const struct log_integrand *log_f, const struct interval *part)
{
    double log_jacobian = 0;
    struct interval size = box_range(log_f->box, log_f->term.log_size, part, &log_jacobian);
    if (is_empty(size) || size.upper == -INFINITY || log_jacobian == -INFINITY)
        return -INFINITY;
    return size.upper + log_jacobian;
}

bool log_integrand_may_be_infinite(const struct log_integrand *log_f, const double *t,
                                   const double *below, const double *above)
{
    const struct box *box = log_f->box;
    struct interval near[MAX_DIMS];
    for (unsigned k = 0; k < box->dims; k++) {
        double reach = 0x1p-40 * (fabs(t[k]) + below[k] + above[k]);
        near[k] = between(side_clamp(box->sides[k], t[k] - reach),
                          side_clamp(box->sides[k], t[k] + reach));
    }
    return log_integrand_ceiling(log_f, near) == INFINITY;
}

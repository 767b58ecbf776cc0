/* The kernels' rule and watchers (quadrature/sampler.cuh), run on the host over stored samples. */
#ifndef GPUQ_INTEGRATE_ADAPTIVE_REPORT_H
#define GPUQ_INTEGRATE_ADAPTIVE_REPORT_H

#include "daemon/formula/passes/features.h"
#include "daemon/quadrature/panel.cuh"

/* Of features that are listed by place. */
struct watch_layout report_layout(const struct expr_feature *features, size_t count);

void report_list_points(double lower, double upper, double x[RULE_SAMPLES]);

/* `samples` has a row for each of those points: the integrand, the watched values, and any more. */
void report_from_samples(const struct panel_order *order, struct watch_layout layout,
                         const double *samples, size_t width, struct panel_report *report);

#endif

#include "daemon/integrate/adaptive/report.h"

#include "daemon/quadrature/on_host.h"

#include "daemon/quadrature/sampler.cuh"

#include <sys/param.h>

struct watch_layout report_layout(const struct expr_feature *features, size_t count)
{
    struct watch_layout layout = {.count = (int)count};
    for (size_t i = 0; i < count; i++) {
        layout.first_stair += features[i].place == FEATURE_AT_ZERO;
        layout.first_gate += features[i].place < FEATURE_STEEP;
        layout.first_wave += features[i].place <= FEATURE_STEEP;
    }
    return layout;
}

void report_list_points(double lower, double upper, double x[RULE_SAMPLES])
{
    struct panel_sampler sampler =
        panel_begin(&(struct panel_order){lower, upper, {0, 0}}, MAP_PLAIN);
    for (int first = 0; first < RULE_SAMPLES; first += LANES) {
        real block = panel_next_points(&sampler, first);
        for (int lane = 0; lane < LANES && first + lane < RULE_SAMPLES; lane++)
            x[first + lane] = block[lane];
    }
}

void report_from_samples(const struct panel_order *order, struct watch_layout layout,
                         const double *samples, size_t width, struct panel_report *report)
{
    struct panel_sampler sampler = panel_begin(order, MAP_PLAIN);
    struct triple triples[EXPR_MAX_FEATURES];
    real out[1 + EXPR_MAX_FEATURES];
    for (int first = 0; first < RULE_SAMPLES; first += LANES) {
        FOR_LANES (lane) {
            const double *row = samples + (size_t)MIN(first + lane, RULE_LAST) * width;
            out[0][lane] = row[0];
            for (int k = 1; k <= layout.count; k++)
                out[k][lane] = row[k];
        }
        panel_next_points(&sampler, first);
        panel_take(&sampler, first, out, layout, triples);
    }
    panel_end(&sampler, report);
}

#include "daemon/quadrature/inner_on_host.h"

#include "daemon/quadrature/on_host.h"

#include "daemon/quadrature/inner.cuh"

enum {
    MOST_SAMPLE_SIZE = INNER_SAMPLE_SIZE(INNER_MOST_WATCHED)
};

struct inner_result inner_integrate(const struct inner_task *task, double *work_left,
                                    inner_sample_fn *sample_at, void *context)
{
    const int size = INNER_SAMPLE_SIZE(task->layout.count);
    struct inner_quadrature q = {0};
    real samples[INNER_BLOCKS * MOST_SAMPLE_SIZE] = {0};
    struct triple triples[INNER_MOST_WATCHED] = {0};
    double sample[MOST_SAMPLE_SIZE] = {0}, sampled_at = NAN;
    inner_begin(&q, *task);
    while (inner_wants(&q, samples, triples, work_left)) {
        for (int i = 0; i < q.blocks * LANES; i++) {
            double t = LANE(q.points[i / LANES], i % LANES);
            if (t != sampled_at) /* as it is in a search's lanes, and in a panel's spare one */
                sample_at(context, sampled_at = t, sample);
            for (int k = 0; k < size; k++)
                LANE(samples[i / LANES * size + k], i % LANES) = sample[k];
        }
    }
    return q.result;
}

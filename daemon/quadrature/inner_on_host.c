#include "daemon/quadrature/inner_on_host.h"

#include "daemon/quadrature/on_host.h"

#include "daemon/quadrature/inner.cuh"

#include <string.h>
#include <sys/param.h>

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
    double t[RULE_SAMPLES], rows[RULE_SAMPLES * MOST_SAMPLE_SIZE];
    memset(rows, 0, (size_t)(RULE_SAMPLES * size) * sizeof *rows);
    inner_begin(&q, *task);
    while (inner_wants(&q, samples, triples, work_left)) {
        /* A search's lanes repeat its one point, and a panel's spare lane its last. */
        const int count = q.stage == INNER_SEARCHING ? 1 : RULE_SAMPLES;
        for (int i = 0; i < count; i++)
            t[i] = LANE(q.points[i / LANES], i % LANES);
        sample_at(context, t, count, rows);
        for (int i = 0; i < q.blocks * LANES; i++) {
            for (int k = 0; k < size; k++)
                LANE(samples[i / LANES * size + k], i % LANES) = rows[MIN(i, count - 1) * size + k];
        }
    }
    return q.result;
}

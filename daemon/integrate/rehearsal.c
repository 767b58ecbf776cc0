#include "daemon/integrate/rehearsal.h"

#include "daemon/integrate/integrate.h"

enum {
    EVALUATIONS = 4096
};

void integrate_rehearse(struct job *job)
{
    static const struct job_limits limits = {
        .formula = {.max_text_bytes = 100, .max_depth = 100, .max_nodes = 10000, .max_cost = 10000},
        .max_dimensions = 2};
    static const struct range ranges[] = {{"x", "0", "1"}, {"y", "0", "x"}};
    static const struct rehearsal {
        gpuq_method method;
        size_t variables;
        const char *formula;
    } rehearsals[] = {
        {GPUQ_METHOD_ADAPTIVE, 1, "(1 - exp(-x))/x^1.5"},
        {GPUQ_METHOD_CUBATURE, 2, "sin(x - y)/(1 + x*y)"},
        {GPUQ_METHOD_QMC, 2, "exp(-(x + y)^2)"},
    };
    for (size_t i = 0; i < COUNT_OF(rehearsals); i++) {
        const struct integrate_request request = {.setting.limits = &limits,
                                                  .formula = rehearsals[i].formula,
                                                  .ranges = ranges,
                                                  .range_count = rehearsals[i].variables,
                                                  .method = rehearsals[i].method,
                                                  .max_evaluations = EVALUATIONS};
        struct integrate_answer answer;
        (void)integrate_run(job, &request, &answer, &(gpuq_error){0});
        text_free(&answer.remarks);
    }
}

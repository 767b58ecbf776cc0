#include "daemon/integrate/rehearsal.h"

#include "daemon/integrate/integrate.h"

#include <stdlib.h>

enum {
    EVALUATIONS = 4096,
    READY_BYTES = 4 << 20, /* for some fifty new formulas, whose kept forms take fresh pages */
    PAGE_BYTES = 4096,
};

/* malloc keeps what is freed: see main.c. */
static void touch_heap(void)
{
    volatile char *heap = malloc(READY_BYTES);
    for (size_t at = 0; heap && at < READY_BYTES; at += PAGE_BYTES)
        heap[at] = 0;
    free((void *)heap);
}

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
    touch_heap();
}

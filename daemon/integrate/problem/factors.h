/* An integral as a product of integrals over separate variables. */
#ifndef GPUQ_INTEGRATE_PROBLEM_FACTORS_H
#define GPUQ_INTEGRATE_PROBLEM_FACTORS_H

#include "daemon/integrate/problem/integral.h"

enum {
    MOST_FACTORED_DIMS = 12
};

/* The integrals borrow from the whole, and their arrays lie here. */
struct factors {
    unsigned count; /* 0 if it is no such product */
    struct integral items[MOST_FACTORED_DIMS];
    struct axis axes[MOST_FACTORED_DIMS];
    expr_id roots[3 * MOST_FACTORED_DIMS];
};

/* Adds nodes to the graph. Free *out, even on a failure. */
gpuq_status factors_find(const struct integral *whole, struct factors **out, gpuq_error *err);

#endif

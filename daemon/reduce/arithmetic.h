/* The part of a request's formulas that lies above the reducers, worked out on the host. Integers
 * stay exact, to thousands of bits; all else is arithmetic on doubles. */
#ifndef GPUQ_REDUCE_ARITHMETIC_H
#define GPUQ_REDUCE_ARITHMETIC_H

#include "daemon/reduce/reducer.h"

struct arithmetic {
    const struct elements *elements;
    struct reducer *reducers; /* those that the formulas reach, by round */
    size_t reducer_count;

    const struct number **reduced; /* the reducers' values, by node */
};

/* Close it also after a failure. */
gpuq_status arithmetic_open(struct arithmetic *arithmetic, const struct elements *elements,
                            const expr_id *roots, size_t count, gpuq_error *err);
void arithmetic_close(struct arithmetic *arithmetic);

/* The value of a root or of a reducer's further argument, once its reducers have theirs. It lasts
 * until the next call. Fails for an integer modulo 0. */
gpuq_status arithmetic_value(const struct arithmetic *arithmetic, expr_id id,
                             const struct number **out, gpuq_error *err);

#endif

/* The part of a request's formulas that lies above the reducers, worked out on the host. Integers
 * stay exact, to thousands of bits; all else is arithmetic on doubles. */
#ifndef GPUQ_REDUCE_ARITHMETIC_H
#define GPUQ_REDUCE_ARITHMETIC_H

#include "daemon/reduce/reducer.h"

struct arithmetic_step;

struct arithmetic {
    const struct elements *elements;
    struct reducer *reducers; /* those that the formulas reach, by round */
    size_t reducer_count;

    struct arithmetic_step *steps;
    size_t step_count;
    const struct number **values; /* by node */
    double *reduced;              /* by node, for loops and tables */
};

/* Close it also after a failure. */
gpuq_status arithmetic_open(struct arithmetic *arithmetic, const struct elements *elements,
                            const expr_id *roots, size_t count, gpuq_error *err);
void arithmetic_close(struct arithmetic *arithmetic);

/* Works out the values that wait for the reducers of this round and for no later one. Round 0 is
 * what needs no reducer. */
gpuq_status arithmetic_run(struct arithmetic *arithmetic, unsigned round, gpuq_error *err);

/* The value of a root or of a reducer's further argument. Fails for an integer modulo 0. */
gpuq_status arithmetic_value(const struct arithmetic *arithmetic, expr_id id,
                             const struct number **out, gpuq_error *err);

#endif

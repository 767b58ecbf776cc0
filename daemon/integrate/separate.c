#include "daemon/integrate/separate.h"

#include <float.h>

enum {
    LEAST_FACTOR_BUDGET = 2000 /* a first round may take nearly that, whatever it is allowed */
};

#define TOLERANCE_SHARE 0.9 /* the rest is for the products of the factors' errors */

struct separation {
    const struct run *run;
    struct factors *factors;
    uint64_t spent;
    struct estimate results[MOST_FACTORED_DIMS];
};

static long double largest_size(const struct estimate *estimate)
{
    return (long double)fabs(estimate->value) + estimate->error;
}

/* A bound on the product of all the factors but one, or of all if that is none of them. */
static long double largest_product(const struct separation *s, unsigned left_out)
{
    long double product = 1;
    for (unsigned i = 0; i < s->factors->count; i++)
        product *= i == left_out ? 1 : largest_size(&s->results[i]);
    return product;
}

static struct goal goal_of_factor(const struct separation *s, unsigned i)
{
    struct goal goal = *s->run->goal;
    double share = TOLERANCE_SHARE / s->factors->count;
    goal.rtol *= share;
    long double others = largest_product(s, i);
    goal.atol =
        others > 0 && isfinite(others) ? (double)fminl(goal.atol * share / others, DBL_MAX) : 0;
    return goal;
}

static gpuq_status integrate_factor(struct separation *s, unsigned i, gpuq_error *err)
{
    struct goal goal = goal_of_factor(s, i);
    if (goal.max_evaluations) {
        if (goal.max_evaluations < s->spent + LEAST_FACTOR_BUDGET) {
            s->results[i] = NO_ESTIMATE;
            return GPUQ_OK;
        }
        goal.max_evaluations -= s->spent;
    }
    struct integral *factor = &s->factors->items[i];
    integral_update_limits(factor);
    struct analysis analysis = {.integral = factor};
    const struct run like = {s->run->job, factor, &analysis, .goal = &goal};
    gpuq_status status =
        run_to_end(factor->dims == 1 ? &adaptive_method : &race_method, &like, &s->results[i], err);
    analysis_release(&analysis);
    s->spent += s->results[i].evaluations;
    /* The clock may end a job, but not choose its method. */
    if (status == GPUQ_OK && s->results[i].ending == END_OUT_OF_TIME)
        return error_set(err, GPUQ_ERR_TIMEOUT, "out of time");
    return status;
}

static bool has_no_value(const struct estimate *estimate)
{
    return estimate->outcome == GPUQ_DIVERGENT || estimate->ending == END_UNDEFINED ||
           estimate->ending == END_INFINITE;
}

/* A factor without a value settles it, unless another may be zero. */
static const struct estimate *find_verdict(const struct separation *s)
{
    const struct estimate *verdict = NULL;
    for (const struct estimate *its = s->results; its < s->results + s->factors->count; its++) {
        if (has_no_value(its))
            verdict = its;
        else if (!(fabs(its->value) > its->error))
            return NULL;
    }
    return verdict;
}

/* Leaves it without an ending if it misses the tolerance. */
static void multiply(const struct separation *s, struct estimate *product)
{
    long double value = 1, error = 0;
    bool are_converged = true, has_zero = false;
    *product = (struct estimate){.method = GPUQ_METHOD_ADAPTIVE};
    for (unsigned i = 0; i < s->factors->count; i++) {
        const struct estimate *its = &s->results[i];
        error = error * largest_size(its) + fabsl(value) * its->error;
        value *= its->value;
        are_converged &= its->ending == END_CONVERGED;
        has_zero |= fabs(its->value) <= its->error && s->run->goal->atol == 0; /* to rounding */
        product->is_exactly_zero |= its->is_exactly_zero;
        product->method = its->method == GPUQ_METHOD_ADAPTIVE ? product->method : its->method;
    }
    product->value = (double)value;
    product->error = (double)(error + DBL_EPSILON * fabsl(value));
    if (are_converged && !isfinite(product->value))
        estimate_end(product, END_TOO_LARGE, NULL, NULL);
    if (are_converged &&
        (has_zero || product->error <= goal_tolerance(s->run->goal, product->value)))
        estimate_end(product, END_CONVERGED, NULL, NULL);
}

gpuq_status separate_factors(const struct run *run, uint64_t spent, struct estimate *product,
                             gpuq_error *err)
{
    *product = NO_ESTIMATE;
    TRY(analysis_factor(run->analysis, err));
    struct separation s = {run, run->analysis->factors, .spent = spent};
    for (unsigned i = 0; i < s.factors->count; i++)
        s.results[i].value = 1;
    /* What an absolute tolerance asks of one factor is known only once the others are. */
    int passes = s.factors->count == 0 ? 0 : run->goal->atol > 0 ? 2 : 1;
    for (int pass = 0; pass < passes && !product->ending && isfinite(largest_product(&s, ~0U));
         pass++) {
        for (unsigned i = 0; i < s.factors->count; i++)
            TRY(integrate_factor(&s, i, err));
        multiply(&s, product);
        if (find_verdict(&s))
            *product = *find_verdict(&s);
        product->evaluations = s.spent - spent;
    }
    return GPUQ_OK;
}

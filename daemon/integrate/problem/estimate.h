/* What is asked of an integral, what comes back, and every way in which it can end. */
#ifndef GPUQ_INTEGRATE_PROBLEM_ESTIMATE_H
#define GPUQ_INTEGRATE_PROBLEM_ESTIMATE_H

#include "daemon/request/request.h"

#include <math.h>

/* With the defaults filled in. */
struct goal {
    gpuq_method method;
    double rtol, atol;
    uint64_t max_evaluations; /* 0: the method's default for this dimension and back end */
    unsigned budget_divisor;  /* for a short run, which gets that share of the budget; or 0 */
    uint64_t points;          /* for fixed rules; for qmc and vegas, see docs/integration.md */
    uint64_t seed;
    double *per_worker;                  /* where a fixed rule puts each worker's share; or NULL */
    const struct summand_goal *summands; /* if the integral has any */
};

static inline double goal_tolerance(const struct goal *goal, double value)
{
    return fmax(goal->atol, goal->rtol * fabs(value));
}

/* estimate.c gives each its outcome and its words. */
enum ending {
    END_NOT_YET,
    END_CONVERGED,
    END_FIXED,
    END_OUT_OF_TIME,
    END_OUT_OF_MEMORY,
    END_OUT_OF_EVALUATIONS,
    END_NO_HEADWAY,
    END_LARGE_VALUES,
    END_MAYBE_ZERO,
    END_ONLY_ZEROS,
    END_MISSED_DETAIL,
    END_DISAGREEMENT,
    END_ROUNDING,
    END_UNRESOLVED,
    END_TOO_SMALL,
    END_LIMITS_MERGE,
    END_CANCELS_IF_ANYTHING,
    END_SLOW_CONVERGENCE,
    END_LOST_DIGITS,
    END_DIVERGES,
    END_SEEMS_TO_DIVERGE,
    END_DIVERGENT_POLE,
    END_DIVERGENT_TAIL,
    END_ENDLESS_WAVES,
    END_UNDEFINED,
    END_INFINITE,
    END_BEYOND_DOUBLES,
    END_TOO_LARGE,
    END_UNDEFINED_LIMIT,
    END_NO_LOGARITHM,
    END_NO_DERIVATIVE,
    END_UNFOLLOWED_JUMP,
};

struct estimate {
    double value, error; /* a fixed rule's error is NaN */
    enum ending ending;
    gpuq_outcome outcome; /* 0 until it has ended */
    gpuq_method method;
    uint64_t evaluations;
    bool is_exactly_zero; /* and not just too small for a double */
    char note[256];       /* why the tolerance was not met */
};

#define NO_ESTIMATE ((struct estimate){.value = NAN, .error = INFINITY})

struct integral;

/* The first ending stands. The note names the variables `x`, unless that is NULL, and for an ending
 * that rounding causes, what loses the digits there. */
void estimate_end(struct estimate *estimate, enum ending ending, const struct integral *integral,
                  const double *x);

/* Replaces any earlier ending. */
void estimate_overrule(struct estimate *estimate, enum ending ending);

struct estimate estimate_without_value(enum ending ending);

static inline bool estimate_is_settled(const struct estimate *estimate)
{
    return estimate->outcome == GPUQ_CONVERGED || estimate->outcome == GPUQ_FIXED;
}

/* Whether it has ended by saying that there is no value to be had. */
static inline bool estimate_rules_out_value(const struct estimate *estimate)
{
    return estimate->outcome == GPUQ_DIVERGENT || estimate->outcome == GPUQ_NON_FINITE ||
           estimate->ending == END_SEEMS_TO_DIVERGE || estimate->ending == END_CANCELS_IF_ANYTHING;
}

/* Takes out what its ending makes meaningless, before a user sees it. */
void estimate_publish(struct estimate *estimate, const struct goal *goal);

#endif

/* How an integrand's fronts and limits move with a parameter, as the host sees it for the item in
 * hand. The files of this folder share it. */
#ifndef GPUQ_INTEGRATE_CALCULUS_MOTION_H
#define GPUQ_INTEGRATE_CALCULUS_MOTION_H

#include "daemon/formula/passes/derivative.h"
#include "daemon/formula/passes/derivative_fronts.h"
#include "daemon/integrate/method/method.h"

/* A loop about a front. Its index has become a parameter, which the host steps. */
struct stepped_loop {
    expr_id lower, upper;
    uint32_t slot;
};

struct tracked_front {
    struct front front;
    expr_id rate;  /* of g in the parameter; EXPR_NONE if it stands still */
    expr_id slope; /* of a g that moves, in the one variable */
    bool is_continuous, is_unfollowed;
    unsigned loop_count;
    struct stepped_loop *loops; /* the innermost first */
};

struct motion {
    struct integral *written; /* before any change for the derivative or the poles */
    expr_id parameter;
    struct tracked_front *fronts;
    size_t front_count;
    uint32_t index_slots[32]; /* by a binder's slot: 1 + the parameter for its index, or 0 */
    double last_work;         /* of the evaluator, for this item */

    /* In one variable. */
    expr_id limit_rates[2];
    expr_id tail_rate; /* the integrand's derivative, if its tails need a check; or EXPR_NONE */
    bool is_costly; /* too much so for wide numbers, so the integrand has a bound on its rounding */
    struct rounding_bound rounding;
};

/* Why the derivative cannot be vouched for, and in one variable where. */
struct objection {
    enum ending ending;
    double at;
};

static inline void objection_raise(struct objection *objection, enum ending ending, double at)
{
    if (!objection->ending)
        *objection = (struct objection){ending, at};
}

/* ---- motion.c ---- */

static inline double *motion_parameter(const struct motion *motion)
{
    const struct integral *integral = motion->written;
    return &integral->parameters[expr_node(integral->graph, motion->parameter)->slot];
}

/* Takes on a front of the list. A failure is left in the builder. */
void motion_track(struct motion *motion, struct derivation *by_parameter,
                  struct derivation *by_variable, const struct fronts *fronts, size_t number,
                  bool is_unfollowed);
void motion_release(struct motion *motion);

static inline bool motion_may_work(const struct motion *motion)
{
    return evaluator_may_work(motion->written->evaluator, motion->last_work);
}

/* Calls `visit` for each turn of the loops about a front, or once, while it returns true. False if
 * it did not, or the work ran out. */
typedef bool turn_visitor(void *context, const struct tracked_front *front);
bool motion_visit_turns(const struct motion *motion, const struct tracked_front *front,
                        turn_visitor *visit, void *context);

/* The values of g at which a front lies are numbered. */
struct level_range {
    double first, last; /* none if first > last */
};

struct level_range motion_levels_in(const struct motion *motion, const struct front *front,
                                    struct interval g);
double motion_level(const struct motion *motion, const struct front *front, double number);

/* Whether a front may lie in a box of the variables. */
bool motion_may_meet(const struct motion *motion, const struct front *front,
                     const struct interval *x);

/* Objects to a front that is about to appear all over the region at once, as abs(a) does at 0, and
 * to a jump that no flow follows and that may lie in the region. */
void motion_check(const struct motion *motion, struct objection *objection);

/* Objects if mass of the derivative runs off to infinity as the parameter nears its value. So it
 * does at a = b in cos(a x) cos(b x)/(1 + x^2), whose integral has a kink there. */
void motion_check_tails(const struct motion *motion, struct objection *objection);

/* ---- crossings.c ---- */

/* A front or a limit, at a point of the one variable. */
struct crossing {
    double x, reach; /* it lies no further off */
    double velocity, doubt;
    bool is_singular;
    int side; /* -1 for the lower end of the range, 1 for the upper, and 0 for a front */
};

struct crossings {
    struct crossing *items;
    size_t count, room;
};

bool crossings_add(const struct motion *motion, struct crossings *crossings,
                   struct crossing crossing);

/* Adds those of the fronts that move, between finite ends or not. */
void crossings_find(const struct motion *motion, struct interval range, struct crossings *out,
                    struct objection *objection);

/* ---- moving_terms.c ---- */

enum {
    MOST_WINDOWS = 256
};

/* A stretch about a singular point, to be integrated as if it moved along with that. */
struct window {
    double lower, upper, velocity;
};

/* What is to be added to the integral of the derivative, from the lesser limit to the greater. */
struct moving_terms {
    double value, error, magnitude;
    double noise, noise_norm;  /* the sum and the norm of the errors that the heights bring */
    struct objection conflict; /* the error is mostly the gap between two one-sided derivatives */
    size_t window_count;
    struct window windows[MOST_WINDOWS];
};

static inline void moving_terms_clear(struct moving_terms *terms)
{
    terms->value = terms->error = terms->magnitude = terms->noise = terms->noise_norm = 0;
    terms->conflict.ending = END_NOT_YET;
    terms->window_count = 0;
}

/* Adds to terms that are clear. */
void moving_terms_find(const struct motion *motion, struct moving_terms *out,
                       struct objection *objection);

#endif

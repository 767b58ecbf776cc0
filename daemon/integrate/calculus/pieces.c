#include "daemon/integrate/calculus/pieces.h"

#include "daemon/formula/lower/lower.h"
#include "daemon/formula/passes/solve.h"
#include "daemon/integrate/calculus/principal_value.h"
#include "daemon/integrate/problem/prepare.h"
#include "daemon/quadrature/rounding.cuh"
#include "daemon/request/names.h"

#include <stdlib.h>

enum {
    MOST_ROUNDS = 3
};

struct solved_piece {
    struct window window;
    struct estimate estimate;
};

static expr_id add_argument(struct integral *integral, struct builder *b, uint32_t *slot)
{
    if (b->status == GPUQ_OK)
        b->status = names_add_argument(integral->names, 0, slot, b->err);
    /* As if swept, so that no pass takes its first value for a constant. */
    return build_node(
        b, (struct expr_node){.op = EXPR_PARAMETER, .slot = *slot, .uses = EXPR_USES_SWEPT});
}

/* The derivative along the motion, in which a denominator's own vanishes at a pole as that does. */
static void differentiate(struct pieces *pieces, const struct motion *motion, struct builder *b)
{
    struct integral *integral = pieces->integral;
    struct axis *axis = integral->axes;
    axis->lower = axis->as_written[0] = add_argument(integral, b, &pieces->lower);
    axis->upper = axis->as_written[1] = add_argument(integral, b, &pieces->upper);
    axis->lower_value = axis->upper_value = NAN;
    expr_id velocity = add_argument(integral, b, &pieces->velocity);
    struct derivation still = {b, .tables = integral->evaluator->tables}, along;
    derivation_seed(&still, motion->parameter, build_real(b, 1));
    derivation_extend(&still, expr_variable(b, 0), velocity, &along);
    struct fronts fronts, numerators = {0};
    fronts_find(b, integral->evaluator->tables, integral->integrand, &fronts);
    for (size_t i = 0; i < fronts.count && axis->pole_count > 0; i++) {
        const struct front *front = &fronts.items[i];
        expr_id g = front->source == EXPR_NONE ? front->g : expr_node(b->graph, front->source)->a;
        expr_id rate = front->effects & FRONT_DIVIDES ? derivation_of(&along, g) : EXPR_NONE;
        if (rate != EXPR_NONE)
            fronts_add(b, &numerators, rate, FRONT_DIVIDES);
    }
    expr_id at_rest = derivative_or_zero(b, derivation_of(&still, integral->integrand));
    expr_id moving = derivative_or_zero(b, derivation_of(&along, integral->integrand));
    integral->integrand = BUILD(b, "where(a == 0, b, c)", velocity, at_rest, moving);
    principal_value_fold(integral, b, &numerators);
    fronts_release(&fronts);
    fronts_release(&numerators);
    derivation_release(&along);
    derivation_release(&still);
}

static gpuq_status open_pieces(struct pieces *pieces, const struct motion *motion,
                               const struct method *method, gpuq_error *err)
{
    TRY(integral_copy(motion->written, motion->written->integrand, &pieces->integral, err));
    struct integral *integral = pieces->integral;
    pieces->analysis.integral = integral;
    struct builder builder = {.graph = integral->graph, .err = err};
    differentiate(pieces, motion, &builder);
    TRY(builder.status);
    return method == &fixed_rule_method ? integral_finish(integral, err)
                                        : integral_stabilize(integral, err);
}

void pieces_release(struct pieces *pieces)
{
    analysis_release(&pieces->analysis);
    integral_free_copy(pieces->integral);
}

/* The windows and the stretches between them. Returns their number. */
static size_t lay_out(const struct motion *motion, const struct moving_terms *terms,
                      struct solved_piece *out)
{
    const struct axis *axis = motion->written->axes;
    double from = fmin(axis->lower_value, axis->upper_value);
    size_t count = 0;
    for (size_t i = 0; i <= terms->window_count; i++) {
        bool is_last = i == terms->window_count;
        double to = is_last ? fmax(axis->lower_value, axis->upper_value) : terms->windows[i].lower;
        if (from < to)
            out[count++].window = (struct window){from, to, 0};
        if (!is_last)
            from = (out[count++].window = terms->windows[i]).upper;
    }
    return count;
}

struct piecework {
    struct pieces *pieces;
    const struct motion *motion;
    const struct moving_terms *terms;
    const struct method *method;
    const struct run *like;
    struct solved_piece *items;
    size_t count;
};

static gpuq_status run_piece(const struct piecework *work, struct solved_piece *piece,
                             const struct goal *goal, gpuq_error *err)
{
    struct run run = *work->like;
    run.goal = goal;
    if (work->terms->window_count > 0) {
        struct pieces *pieces = work->pieces;
        bool is_reversed = motion_sign(work->motion) < 0;
        double *parameters = pieces->integral->parameters;
        parameters[is_reversed ? pieces->upper : pieces->lower] = piece->window.lower;
        parameters[is_reversed ? pieces->lower : pieces->upper] = piece->window.upper;
        parameters[pieces->velocity] = piece->window.velocity;
        integral_update_limits(pieces->integral);
        analysis_forget_item(&pieces->analysis);
        run = (struct run){run.job, pieces->integral, &pieces->analysis, .goal = goal};
    }
    uint64_t spent = piece->estimate.evaluations;
    TRY(run_to_end(work->method, &run, &piece->estimate, err));
    piece->estimate.evaluations += spent;
    return GPUQ_OK;
}

/* A piece may miss a tolerance of its own for a reason that leaves its error good. */
static bool has_good_error(const struct estimate *estimate)
{
    return estimate_is_settled(estimate) || estimate->ending == END_ROUNDING ||
           estimate->ending == END_TOO_SMALL;
}

static bool is_worse(const struct estimate *one, const struct estimate *other)
{
    if (estimate_rules_out_value(one) != estimate_rules_out_value(other))
        return estimate_rules_out_value(one);
    return has_good_error(one) != has_good_error(other) ? has_good_error(other)
                                                        : one->error > other->error;
}

/* With the ending of the worst piece. */
static struct estimate add_up(const struct piecework *work, bool *is_met)
{
    const struct moving_terms *terms = work->terms;
    const struct estimate *worst = &work->items->estimate;
    double value = motion_sign(work->motion) * terms->value, error = terms->error;
    double magnitude = terms->magnitude;
    uint64_t evaluations = 0;
    for (const struct solved_piece *piece = work->items; piece < work->items + work->count;
         piece++) {
        value += piece->estimate.value;
        error += piece->estimate.error;
        magnitude += fabs(piece->estimate.value);
        evaluations += piece->estimate.evaluations;
        worst = is_worse(&piece->estimate, worst) ? &piece->estimate : worst;
    }
    struct estimate total = *worst;
    total.value = value;
    total.error = error;
    total.evaluations = evaluations;
    total.is_exactly_zero = value == 0 && has_good_error(worst) && worst->ending != END_TOO_SMALL;
    *is_met = has_good_error(worst) && (error <= goal_tolerance(work->like->goal, value) ||
                                        is_zero_to_rounding(value, error, magnitude));
    return total;
}

static gpuq_status run_rounds(const struct piecework *work, struct estimate *estimate,
                              gpuq_error *err)
{
    const struct moving_terms *terms = work->terms;
    struct goal goal = *work->like->goal;
    goal.rtol /= 2;
    goal.atol = goal_tolerance(work->like->goal, terms->value) / (2 * (double)work->count);
    bool is_met = false;
    for (int round = 0; round < MOST_ROUNDS && !is_met; round++) {
        bool has_run = false;
        for (struct solved_piece *piece = work->items; piece < work->items + work->count; piece++) {
            const struct estimate *own = &piece->estimate;
            bool may_gain = own->ending == END_CONVERGED
                                ? own->error > goal.atol
                                : !estimate_rules_out_value(own) && own->error <= goal.atol &&
                                      !has_good_error(own);
            if (round > 0 && !may_gain)
                continue;
            TRY(run_piece(work, piece, &goal, err));
            has_run = true;
        }
        *estimate = add_up(work, &is_met);
        if (!has_run || !isfinite(estimate->value + estimate->error))
            break;
        /* The pieces have cancelled, or one that is nearly zero could not be had to its own size.
         */
        double tolerance = goal_tolerance(work->like->goal, estimate->value);
        goal.rtol = 0;
        goal.atol =
            fmax(fmax(tolerance - terms->error, terms->error) / (2 * (double)work->count), DBL_MIN);
    }
    if (estimate->ending == END_FIXED)
        return GPUQ_OK;
    if (is_met) {
        estimate_overrule(estimate, END_CONVERGED);
    } else if (has_good_error(estimate) && terms->conflict.ending &&
               2 * terms->error >= estimate->error) {
        estimate->ending = END_NOT_YET;
        estimate_end(estimate, terms->conflict.ending, work->motion->written, &terms->conflict.at);
    } else if (estimate->ending == END_CONVERGED) {
        estimate_overrule(estimate, END_ROUNDING);
    }
    estimate_publish(estimate, work->like->goal);
    return GPUQ_OK;
}

gpuq_status pieces_solve(struct pieces *pieces, const struct motion *motion,
                         const struct moving_terms *terms, const struct method *method,
                         const struct run *like, struct estimate *estimate, gpuq_error *err)
{
    if (terms->window_count == 0 && terms->magnitude == 0 && terms->error == 0)
        return run_to_end(method, like, estimate, err);
    if (terms->window_count > 0 && !pieces->integral)
        TRY(open_pieces(pieces, motion, method, err));
    struct piecework work = {pieces, motion,
                             terms,  method,
                             like,   calloc(2 * terms->window_count + 1, sizeof *work.items),
                             1};
    if (!work.items)
        return error_no_memory(err, "a derivative");
    if (terms->window_count > 0)
        work.count = lay_out(motion, terms, work.items);
    gpuq_status status = run_rounds(&work, estimate, err);
    free(work.items);
    return status;
}

/* The derivative of an integral is the integral of its integrand's derivative, and terms for all
 * that moves with the parameter. In one variable the host finds those, item by item
 * (moving_terms.c). In several they are written into the integrand (passes/derivative_flow.h).
 * Either way the derivative comes first, and a principal value is then taken of that. */
#include "daemon/integrate/calculus/calculus.h"

#include "daemon/formula/graph/schedule.h"
#include "daemon/formula/passes/derivative_flow.h"
#include "daemon/formula/passes/derivative_walls.h"
#include "daemon/formula/passes/solve.h"
#include "daemon/integrate/analysis/box.h"
#include "daemon/integrate/calculus/pieces.h"
#include "daemon/integrate/calculus/principal_value.h"
#include "daemon/integrate/calculus/unit_range.h"
#include "daemon/request/names.h"

#include <stdlib.h>

enum {
    MOST_LISTED_LEVELS = 12
};

#define MOST_HOST_WORK 1e10 /* for one item, in additions; tuned */
#define MOST_WIDE_COST 2000 /* of an integrand that the host takes in wide numbers; tuned */
#define MOST_TAIL_COST 1e5  /* of a derivative whose tails the host samples; tuned */

struct calculus {
    struct motion motion;
    struct pieces pieces;
    bool has_terms; /* there is one variable, and a limit or a front in it moves */
};

static bool is_swept(const struct expr_graph *graph, expr_id id)
{
    return id != EXPR_NONE && (expr_node(graph, id)->uses & EXPR_USES_SWEPT);
}

/* A kink in a limit is one in the integral. */
static void find_fronts(struct builder *b, const struct integral *integral, struct fronts *out)
{
    expr_id all = integral->integrand;
    for (const struct axis *axis = integral->axes; axis < integral->axes + integral->dims; axis++)
        for (int side = 0; side < 2; side++)
            all = build_binary(b, EXPR_ADD, all, axis->as_written[side]);
    fronts_find(b, integral->evaluator->tables, all, out);
}

static void open_one_variable(struct calculus *calculus, struct integral *integral,
                              struct derivation *still)
{
    struct builder *b = still->builder;
    struct motion *motion = &calculus->motion;
    struct derivation by_variable = {b, .tables = still->tables};
    derivation_seed(&by_variable, expr_variable(b, 0), build_real(b, 1));
    struct fronts fronts;
    find_fronts(b, integral, &fronts);
    for (int side = 0; side < 2; side++) {
        motion->limit_rates[side] = derivation_of(still, integral->axes->as_written[side]);
        calculus->has_terms |= motion->limit_rates[side] != EXPR_NONE;
    }
    for (size_t i = 0; i < fronts.count; i++) {
        const struct front *front = &fronts.items[i];
        calculus->has_terms |= front_breaks(front) && expr_varies(b->graph, front->g) &&
                               derivation_of(still, front->g) != EXPR_NONE;
    }
    for (size_t i = 0; i < fronts.count; i++)
        motion_track(motion, still, calculus->has_terms ? &by_variable : NULL, &fronts, i, false);
    fronts_release(&fronts);
    derivation_release(&by_variable);
    motion->is_costly =
        calculus->has_terms && expr_cost(b->graph, &integral->integrand, 1) > MOST_WIDE_COST;
    if (motion->is_costly)
        expr_bound_rounding(b, integral->integrand, MATHS_OF_CPU, &motion->rounding);
    integral->integrand = derivation_of(still, integral->integrand);
    bool is_finite = isfinite(integral->axes->lower_value) && isfinite(integral->axes->upper_value);
    if (!is_finite && integral->integrand != EXPR_NONE &&
        expr_cost(b->graph, &integral->integrand, 1) <= MOST_TAIL_COST)
        motion->tail_rate = integral->integrand;
}

/* Where interval arithmetic can tell by now, takes the effects off a front that lies outside the
 * region, and gives each of a few levels that lie in it a front of its own. */
static void confine_fronts(const struct motion *motion, struct builder *b, struct fronts *fronts)
{
    const struct integral *integral = motion->written;
    for (const struct axis *axis = integral->axes; axis < integral->axes + integral->dims; axis++)
        if (is_swept(b->graph, axis->lower) || is_swept(b->graph, axis->upper))
            return;
    struct interval sides[MAX_DIMS], whole[MAX_DIMS];
    const struct box box = box_of(integral, sides);
    box_enclose(&box, sides, whole);
    for (size_t i = fronts->count; i-- > 0;) {
        const struct front front = fronts->items[i];
        if (!front_breaks(&front) || front.loop != NO_LOOP || is_swept(b->graph, front.g) ||
            is_swept(b->graph, front.clear_side))
            continue;
        if (!motion_may_meet(motion, &front, whole))
            fronts->items[i].effects = 0;
        struct level_range levels = motion_levels_in(
            motion, &front, evaluate_interval(integral->evaluator, front.g, whole));
        if (front.place == FEATURE_AT_ZERO || !(levels.last - levels.first < MOST_LISTED_LEVELS))
            continue;
        fronts->items[i].effects = 0;
        for (int k = 0; k <= levels.last - levels.first; k++) {
            expr_id level = build_real(b, motion_level(motion, &front, levels.first + k));
            fronts_add(b, fronts, build_binary(b, EXPR_SUBTRACT, front.g, level), front.effects);
        }
    }
}

/* Along the last variable of each jump, and so of each wall in turn. */
static void add_walls(const struct integral *integral, struct builder *b, struct fronts *fronts)
{
    for (size_t i = 0; i < fronts->count && b->status == GPUQ_OK; i++) {
        const struct front front = fronts->items[i];
        unsigned k = integral->dims - 1;
        while (k > 0 && !expr_involves(b->graph, front.g, expr_variable(b, k)))
            k--;
        if (k == 0 || front.loop != NO_LOOP)
            continue;
        struct walls walls;
        walls_find(b, integral->evaluator->tables, &front, expr_variable(b, k), &walls);
        for (const struct front *wall = walls.items; wall < walls.items + walls.count; wall++)
            if (expr_varies(b->graph, wall->g) &&
                (wall->clear_side == EXPR_NONE || is_swept(b->graph, wall->clear_side) ||
                 evaluate_real(integral->evaluator, wall->clear_side, NULL) == 0))
                fronts_append(b, fronts, *wall);
    }
}

static void add_flow(struct calculus *calculus, struct integral *integral, struct derivation *still,
                     struct fronts *fronts)
{
    struct builder *b = still->builder;
    struct flow_axis axes[MAX_DIMS];
    confine_fronts(&calculus->motion, b, fronts);
    add_walls(integral, b, fronts);
    for (unsigned k = 0; k < integral->dims; k++) {
        const struct axis *axis = &integral->axes[k];
        axes[k] = (struct flow_axis){expr_variable(b, k), axis->as_written[0], axis->as_written[1],
                                     axis->pole_count > 0};
        for (size_t i = 0; i < axis->pole_count; i++)
            fronts_add(b, fronts, build_binary(b, EXPR_SUBTRACT, axes[k].variable, axis->poles[i]),
                       FRONT_IS_SINGULAR);
    }
    size_t unfollowed = 0;
    integral->integrand =
        flow_derivative(still, integral->integrand, axes, integral->dims, fronts, &unfollowed);
    for (size_t i = 0; i < fronts->count; i++)
        motion_track(&calculus->motion, still, NULL, fronts, i, i < unfollowed);
}

/* A flow has no room between limits that are equal, so those that move are fixed first. */
static void fix_moving_limits(struct integral *integral, struct derivation *still)
{
    for (unsigned k = 0; k < integral->dims; k++) {
        const struct axis *axis = &integral->axes[k];
        if (axis->pole_count == 0 && (derivation_of(still, axis->as_written[0]) != EXPR_NONE ||
                                      derivation_of(still, axis->as_written[1]) != EXPR_NONE))
            integral_fix_limits(integral, still->builder, k);
    }
}

static gpuq_status differentiate(struct calculus *calculus, struct integral *integral,
                                 struct derivation *still)
{
    struct builder *b = still->builder;
    derivation_seed(still, calculus->motion.parameter, build_real(b, 1));
    if (integral->dims > 1)
        fix_moving_limits(integral, still);
    TRY(b->status);
    TRY(integral_copy(integral, integral->integrand, &calculus->motion.written, b->err));
    if (integral->dims == 1) {
        open_one_variable(calculus, integral, still);
    } else {
        struct fronts fronts;
        find_fronts(b, integral, &fronts);
        if (b->status == GPUQ_OK)
            add_flow(calculus, integral, still, &fronts);
        fronts_release(&fronts);
    }
    integral->integrand = derivative_or_zero(b, integral->integrand);
    return b->status;
}

gpuq_status calculus_open(struct integral *integral, expr_id parameter, struct calculus **out,
                          gpuq_error *err)
{
    *out = NULL;
    struct builder builder = {.graph = integral->graph, .err = err};
    if (parameter != EXPR_NONE) {
        const struct expr_node *node = expr_node(integral->graph, parameter);
        if (node->must_be_whole)
            return error_set(
                err, GPUQ_ERR_INVALID,
                "'%.80s' bounds a loop or is a subscript, so there is no derivative in it",
                names_parameter(integral->names, node->slot));
        struct calculus *calculus = *out = calloc(1, sizeof *calculus);
        if (!calculus)
            return error_no_memory(err, "a derivative");
        calculus->motion = (struct motion){.parameter = parameter, .tail_rate = EXPR_NONE};
        struct derivation still = {&builder, .tables = integral->evaluator->tables};
        gpuq_status status = differentiate(calculus, integral, &still);
        derivation_release(&still);
        TRY(status);
        if (!calculus->has_terms && calculus->motion.front_count == 0 &&
            calculus->motion.tail_rate == EXPR_NONE) {
            calculus_close(calculus);
            *out = NULL;
        }
    }
    principal_value_fold(integral, &builder, NULL);
    return builder.status;
}

void calculus_close(struct calculus *calculus)
{
    if (!calculus)
        return;
    pieces_release(&calculus->pieces);
    motion_release(&calculus->motion);
    free(calculus);
}

static gpuq_status examine_item(struct calculus *calculus, struct moving_terms *terms,
                                struct objection *objection, gpuq_error *err)
{
    struct motion *motion = &calculus->motion;
    motion->last_work = motion->written->evaluator->work + MOST_HOST_WORK;
    integral_update_limits(motion->written);
    *objection = (struct objection){END_NOT_YET, NAN};
    motion_check(motion, objection);
    motion_check_tails(motion, objection);
    moving_terms_clear(terms);
    if (calculus->has_terms && !objection->ending)
        moving_terms_find(motion, terms, objection);
    return evaluator_check(motion->written->evaluator, err);
}

gpuq_status calculus_amend(struct calculus *calculus, const struct run *like,
                           struct estimate *estimate, gpuq_error *err)
{
    struct moving_terms terms;
    struct objection objection;
    TRY(examine_item(calculus, &terms, &objection, err));
    estimate->value += motion_sign(&calculus->motion) * terms.value;
    estimate->error += terms.error;
    if (objection.ending || terms.window_count > 0 ||
        (terms.error > 0 && estimate->error > goal_tolerance(like->goal, estimate->value)))
        estimate->ending = END_NOT_YET;
    return GPUQ_OK;
}

gpuq_status calculus_solve(struct calculus *calculus, const struct method *method,
                           const struct run *like, struct estimate *estimate, gpuq_error *err)
{
    if (!calculus)
        return run_to_end(method, like, estimate, err);
    struct moving_terms terms;
    struct objection objection;
    TRY(examine_item(calculus, &terms, &objection, err));
    if (!objection.ending)
        return pieces_solve(&calculus->pieces, &calculus->motion, &terms, method, like, estimate,
                            err);
    *estimate = NO_ESTIMATE;
    estimate_end(estimate, objection.ending, calculus->motion.written,
                 isnan(objection.at) ? NULL : &objection.at);
    return GPUQ_OK;
}

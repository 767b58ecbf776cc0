#include "daemon/integrate/calculus/motion.h"

#include "daemon/formula/functions/scalar.cuh"
#include "daemon/integrate/analysis/box.h"
#include "daemon/request/names.h"

#include <stdlib.h>

enum {
    /* A front that is no jump is looked for in no more turns than this. If it matters, the method
     * finds that the derivative has no integral. */
    MOST_OPTIONAL_TURNS = 4096,
    GENERIC_POINTS = 3,
    /* A step of the parameter acts where x is about its reciprocal, in some unit. */
    FIRST_OCTAVE = 10,
    LAST_OCTAVE = 100,
    FIRST_OCTAVE_AT_ZERO = 80,
    MOST_EMPTY_OCTAVES = 2,
    TAIL_SAMPLES = 256,
    STEADY_DEVIATIONS = 6, /* which a mean of zero exceeds twice in 1e9 */
};

#define TAIL_STEP 0x1p-20 /* relative; its square is still far above rounding */
#define TAIL_STEP_AT_ZERO 0x1p-100
#define FADED_SHARE 0x1p-20     /* of a change's greatest, where the search ends; tuned */
#define LEAST_STEADY_SHARE 0.05 /* of a wave's height: TAIL_SAMPLES would show no less */

/* ---- Tracking ---- */

static expr_id index_parameter(struct motion *motion, struct builder *b, uint32_t binder_slot)
{
    uint32_t *slot = &motion->index_slots[binder_slot];
    if (*slot == 0 && b->status == GPUQ_OK) {
        b->status = names_add_argument(motion->written->names, 0, slot, b->err);
        ++*slot;
    }
    return build_node(
        b, (struct expr_node){.op = EXPR_PARAMETER, .slot = *slot - 1, .uses = EXPR_USES_SWEPT});
}

static expr_id without_indices(struct motion *motion, struct builder *b, expr_id id)
{
    while (id != EXPR_NONE && expr_node(b->graph, id)->free_indices) {
        uint32_t slot = (uint32_t)__builtin_ctz(expr_node(b->graph, id)->free_indices);
        id = build_at_index(b, id, slot, index_parameter(motion, b, slot));
    }
    return id;
}

/* Returns how many turns they make at most. */
static double list_loops(struct motion *motion, struct builder *b, const struct fronts *fronts,
                         struct tracked_front *tracked)
{
    unsigned needed = expr_node(b->graph, tracked->front.g)->free_indices;
    if (needed &&
        !(tracked->loops = malloc(COUNT_OF(motion->index_slots) * sizeof *tracked->loops)))
        b->status = error_no_memory(b->err, "a derivative");
    double turns = 1;
    for (int at = tracked->front.loop; at != NO_LOOP && b->status == GPUQ_OK;
         at = fronts->loops[at].outer) {
        const struct expr_node binder = *expr_node(b->graph, fronts->loops[at].binder);
        if (!(needed >> binder.slot & 1))
            continue;
        needed = (needed & ~(1U << binder.slot)) | expr_node(b->graph, binder.b)->free_indices |
                 expr_node(b->graph, binder.c)->free_indices;
        turns *= binder.number;
        index_parameter(motion, b, binder.slot);
        struct stepped_loop *loop = &tracked->loops[tracked->loop_count++];
        loop->slot = motion->index_slots[binder.slot] - 1;
        loop->lower = without_indices(motion, b, binder.b);
        loop->upper = without_indices(motion, b, binder.c);
    }
    return turns;
}

static bool is_continuous(const struct motion *motion, struct builder *b, expr_id g)
{
    struct fronts inner;
    fronts_find(b, motion->written->evaluator->tables, g, &inner);
    bool jumps = false;
    for (size_t i = 0; i < inner.count; i++)
        jumps |= (inner.items[i].effects & FRONT_JUMPS) && expr_varies(b->graph, inner.items[i].g);
    fronts_release(&inner);
    return !jumps;
}

static bool may_switch(const struct expr_graph *graph, const struct tracked_front *tracked)
{
    unsigned effects =
        FRONT_JUMPS | FRONT_KINKS | (expr_varies(graph, tracked->front.g) ? 0 : FRONT_IS_EDGE);
    return tracked->rate != EXPR_NONE && (tracked->front.effects & effects);
}

void motion_track(struct motion *motion, struct derivation *by_parameter,
                  struct derivation *by_variable, const struct fronts *fronts, size_t number,
                  bool is_unfollowed)
{
    struct builder *b = by_parameter->builder;
    const struct front *front = &fronts->items[number];
    struct tracked_front tracked = {*front, derivation_of(by_parameter, front->g), EXPR_NONE,
                                    .is_unfollowed = is_unfollowed};
    bool moves = tracked.rate != EXPR_NONE;
    bool is_located =
        by_variable && b->status == GPUQ_OK && front_breaks(front) &&
        expr_varies(b->graph, front->g) &&
        (moves || !expr_is_stepwise(b, by_variable->tables, front->g, by_variable->seeds[0]));
    if (b->status != GPUQ_OK || !(is_located || may_switch(b->graph, &tracked) || is_unfollowed))
        return;
    if (list_loops(motion, b, fronts, &tracked) > MOST_OPTIONAL_TURNS &&
        !(front->effects & FRONT_JUMPS)) {
        free(tracked.loops);
        return;
    }
    if (is_located && moves) {
        tracked.slope = derivative_or_zero(b, derivation_of(by_variable, front->g));
        tracked.is_continuous = is_continuous(motion, b, front->g);
    }
    expr_id *const formulas[] = {&tracked.front.g, &tracked.front.clear_side, &tracked.rate,
                                 &tracked.slope};
    for (size_t i = 0; i < COUNT_OF(formulas); i++)
        *formulas[i] = without_indices(motion, b, *formulas[i]);
    if (!motion->fronts && !(motion->fronts = malloc(fronts->count * sizeof *motion->fronts))) {
        b->status = error_no_memory(b->err, "a derivative");
        free(tracked.loops);
        return;
    }
    motion->fronts[motion->front_count++] = tracked;
}

void motion_release(struct motion *motion)
{
    for (size_t i = 0; i < motion->front_count; i++)
        free(motion->fronts[i].loops);
    free(motion->fronts);
    integral_free_copy(motion->written);
}

static bool visit_loops(const struct motion *motion, const struct tracked_front *front,
                        unsigned loops, turn_visitor *visit, void *context)
{
    if (loops == 0)
        return motion_may_work(motion) && visit(context, front);
    const struct stepped_loop *loop = &front->loops[loops - 1];
    struct evaluator *evaluator = motion->written->evaluator;
    double *index = &motion->written->parameters[loop->slot];
    double last = evaluate_real(evaluator, loop->upper, NULL);
    *index = evaluate_real(evaluator, loop->lower, NULL);
    while (*index <= last) {
        if (!visit_loops(motion, front, loops - 1, visit, context))
            return false;
        ++*index;
    }
    return true;
}

bool motion_visit_turns(const struct motion *motion, const struct tracked_front *front,
                        turn_visitor *visit, void *context)
{
    return visit_loops(motion, front, front->loop_count, visit, context);
}

/* ---- Levels ---- */

struct level_range motion_levels_in(const struct motion *motion, const struct front *front,
                                    struct interval g)
{
    if (is_empty(g) || g.lower == INFINITY || g.upper == -INFINITY)
        return (struct level_range){1, 0};
    if (front->place == FEATURE_AT_ZERO)
        return (struct level_range){!contains(g, 0), 0};
    if (front->place == FEATURE_AT_INTEGERS)
        return (struct level_range){ceil(g.lower), floor(g.upper)};
    const struct expr_table *table = &motion->written->evaluator->tables[front->table];
    return (struct level_range){
        (double)scalar_knots_below(nextafter(g.lower, -INFINITY), table->xs, (i64)table->count),
        (double)scalar_knots_below(g.upper, table->xs, (i64)table->count) - 1};
}

double motion_level(const struct motion *motion, const struct front *front, double number)
{
    return front->place == FEATURE_AT_KNOTS
               ? motion->written->evaluator->tables[front->table].xs[(size_t)number]
               : number;
}

bool motion_may_meet(const struct motion *motion, const struct front *front,
                     const struct interval *x)
{
    struct evaluator *evaluator = motion->written->evaluator;
    struct level_range levels =
        motion_levels_in(motion, front, evaluate_interval(evaluator, front->g, x));
    return levels.first <= levels.last &&
           (front->clear_side == EXPR_NONE ||
            evaluate_interval(evaluator, front->clear_side, x).lower <= 0);
}

/* ---- Checks for any number of variables ---- */

struct region_check {
    const struct motion *motion;
    struct interval whole[MAX_DIMS], points[GENERIC_POINTS][MAX_DIMS];
};

static bool is_off_switch(void *context, const struct tracked_front *front)
{
    const struct region_check *check = context;
    struct evaluator *evaluator = check->motion->written->evaluator;
    int points = expr_varies(evaluator->graph, front->front.g) ? GENERIC_POINTS : 1;
    for (int i = 0; i < points; i++) {
        if (!motion_may_meet(check->motion, &front->front, check->points[i]))
            continue;
        struct interval rate = evaluate_interval(evaluator, front->rate, check->points[i]);
        /* The root of a^2 + b^2 has a kink at zero, though that sum is at rest there. */
        if ((!is_empty(rate) && !contains(rate, 0)) ||
            (points == 1 && (front->front.effects & FRONT_IS_EDGE)))
            return false;
    }
    return true;
}

static bool lies_outside(void *context, const struct tracked_front *tracked)
{
    const struct region_check *check = context;
    const struct front *front = &tracked->front;
    if (!motion_may_meet(check->motion, front, check->whole))
        return true;
    /* A pole needs a change of sign to make a jump. */
    struct interval g =
        evaluate_interval(check->motion->written->evaluator, front->g, check->whole);
    return (front->effects & FRONT_IS_SINGULAR) && front->place == FEATURE_AT_ZERO &&
           (g.lower >= 0 || g.upper <= 0);
}

static void lay_out(struct region_check *check)
{
    struct interval sides[MAX_DIMS];
    const struct box box = box_of(check->motion->written, sides);
    box_enclose(&box, sides, check->whole);
    for (unsigned i = 0; i < GENERIC_POINTS; i++) {
        double t[MAX_DIMS], x[MAX_DIMS];
        box_generic_position(&box, i, t);
        box_place(&box, t, x);
        for (unsigned k = 0; k < box.dims; k++)
            check->points[i][k] = interval_of(x[k]);
    }
}

void motion_check(const struct motion *motion, struct objection *objection)
{
    struct region_check *check = NULL;
    for (size_t i = 0; i < motion->front_count && !objection->ending; i++) {
        const struct tracked_front *front = &motion->fronts[i];
        bool is_switch = may_switch(motion->written->graph, front);
        if (!is_switch && !front->is_unfollowed)
            continue;
        if (!check) {
            if (!(check = malloc(sizeof *check))) {
                evaluator_lack_memory(motion->written->evaluator);
                return;
            }
            check->motion = motion;
            lay_out(check);
        }
        if (is_switch && !motion_visit_turns(motion, front, is_off_switch, check))
            objection_raise(objection,
                            motion_may_work(motion) ? END_NO_DERIVATIVE : END_UNFOLLOWED_JUMP, NAN);
        if (front->is_unfollowed && !motion_visit_turns(motion, front, lies_outside, check))
            objection_raise(objection, END_UNFOLLOWED_JUMP, NAN);
    }
    free(check);
}

/* ---- Tails ---- */

/* A step of the parameter, and the tail in which its effect is sought. */
struct tail_probe {
    const struct motion *motion;
    double start, direction, step;
    bool has_underflowed; /* the derivative has, at the last point, with the step and without */
};

/* What the step does to the derivative's mass in a unit of log x; 0 where that is not known. */
static double mass_change(struct tail_probe *probe, double distance)
{
    const struct motion *motion = probe->motion;
    double *parameter = motion_parameter(motion), x = probe->start + probe->direction * distance;
    const double own = *parameter;
    double before = evaluate_real(motion->written->evaluator, motion->tail_rate, &x);
    *parameter += probe->step;
    double after = evaluate_real(motion->written->evaluator, motion->tail_rate, &x);
    *parameter = own;
    probe->has_underflowed = !(fabs(before) > 0) && !(fabs(after) > 0);
    double change = distance * (after - before);
    return isfinite(change) ? change : 0;
}

/* Its mean over an octave, or 0 if that may be only the scatter of a wave. */
static double steady_mass_change(struct tail_probe *probe, int octave, double scale)
{
    double sum = 0, squares = 0;
    for (unsigned i = 0; i < TAIL_SAMPLES; i++) {
        double change = mass_change(probe, ldexp(1 + generic_fraction(i, 0), octave)) / scale;
        sum += change;
        squares += change * change;
    }
    return fabs(sum) > STEADY_DEVIATIONS * sqrt(squares) ? scale * sum / TAIL_SAMPLES : 0;
}

/* The greatest over the octaves. If `least` is positive, of the steady changes in those octaves
 * where one sample is larger than that. */
static double greatest_mass_change(struct tail_probe probe, double step, double least)
{
    bool is_at_zero = *motion_parameter(probe.motion) == 0;
    probe.step = step * (is_at_zero ? 1 : *motion_parameter(probe.motion));
    double most = 0;
    for (int octave = is_at_zero ? FIRST_OCTAVE_AT_ZERO : FIRST_OCTAVE, empty = 0;
         octave < (is_at_zero ? DBL_MAX_EXP - 1 : LAST_OCTAVE) && empty < MOST_EMPTY_OCTAVES &&
         motion_may_work(probe.motion);
         octave += 2) {
        double change = fabs(mass_change(&probe, ldexp(M_SQRT2, octave)));
        bool has_faded = probe.has_underflowed || change < most * FADED_SHARE;
        empty = has_faded && !is_at_zero ? empty + 1 : 0;
        if (least > 0)
            change = change > least ? fabs(steady_mass_change(&probe, octave, change)) : 0;
        most = fmax(most, change);
    }
    return most;
}

/* Whether a step changes the tail's mass much as its square does. From one to the other, a change
 * that falls even as the step's tenth root would lose more. */
static bool loses_mass(struct tail_probe probe)
{
    double step = *motion_parameter(probe.motion) == 0 ? TAIL_STEP_AT_ZERO : TAIL_STEP;
    double lasting = greatest_mass_change(probe, step * step, 0), share = pow(step, 0.1);
    if (!(lasting > 0 && lasting > share * greatest_mass_change(probe, step, 0)))
        return false;
    double least = lasting * LEAST_STEADY_SHARE;
    return greatest_mass_change(probe, step * step, least) >
           share * greatest_mass_change(probe, step, least);
}

void motion_check_tails(const struct motion *motion, struct objection *objection)
{
    const double ends[] = {motion->written->axes->lower_value, motion->written->axes->upper_value};
    for (size_t i = 0; i < COUNT_OF(ends) && motion->tail_rate != EXPR_NONE; i++)
        if (isinf(ends[i]) && ends[0] != ends[1] &&
            loses_mass((struct tail_probe){motion, isinf(ends[1 - i]) ? 0 : ends[1 - i],
                                           copysign(1, ends[i]), 0, false}))
            objection_raise(objection, END_NO_DERIVATIVE, ends[i]);
}

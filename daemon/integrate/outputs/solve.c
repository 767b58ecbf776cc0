#include "daemon/integrate/outputs/solve.h"

#include "daemon/integrate/outputs/joint.h"
#include "daemon/integrate/outputs/logarithm.h"

enum {
    MOST_RESCALINGS = 6,
    PILOT_SHARE = 32, /* of the budget; tuned */
};

/* Derived: two errors of under 1/sqrt(2) of the tolerance each keep the modulus within it. */
#define SHARE_OF_PART 0.7

struct goal outputs_goal_of_part(const struct outputs *outputs)
{
    struct goal goal = *outputs->goal;
    double share = outputs->shape.is_complex ? SHARE_OF_PART : 1;
    goal.rtol *= share;
    goal.atol *= share;
    return goal;
}

static void forget_item(struct real_part *parts, size_t count)
{
    for (struct real_part *part = parts; part < parts + count; part++)
        analysis_forget_item(&part->analysis);
}

static struct goal goal_of_lane(const struct outputs *outputs, uint32_t scale)
{
    return logarithm_goal(outputs->goal, outputs->whole->parameters[scale],
                          outputs->shape.grad_count > 0);
}

/* Of the parts that a kernel for many, or a joint, has ended. */
static gpuq_status amend_parts(const struct outputs *outputs, struct bundle *bundle,
                               gpuq_error *err)
{
    for (size_t i = 0; i < bundle->part_count; i++) {
        struct real_part *part = &bundle->parts[i];
        if (!part->calculus || !part->estimate.ending)
            continue;
        uint32_t scale = bundle->first_scale + (uint32_t)(i / parts_of_lane(outputs));
        const struct goal goal =
            outputs->is_log ? goal_of_lane(outputs, scale) : outputs_goal_of_part(outputs);
        const struct run like = part_as_run(outputs, bundle, part, &goal);
        if (part->estimate.ending == END_CONVERGED)
            TRY(calculus_amend(part->calculus, &like, &part->estimate, err));
        else
            part->estimate.ending = END_NOT_YET;
    }
    return GPUQ_OK;
}

/* All before any part runs, so that they can share their points. A lane that has been left to run
 * alone starts afresh. */
static gpuq_status find_scales(const struct outputs *outputs, struct bundle *bundle,
                               gpuq_error *err)
{
    for (size_t lane = 0; lane < bundle->family->width; lane++) {
        struct real_part *parts = bundle->parts + lane * parts_of_lane(outputs);
        if (parts->estimate.ending)
            continue;
        for (size_t i = 0; i < parts_of_lane(outputs); i++)
            parts[i].estimate.ending = END_NOT_YET;
        TRY(logarithm_find_scale(&parts->analysis, bundle->first_scale + (uint32_t)lane, err));
    }
    return GPUQ_OK;
}

gpuq_status bundle_begin_item(const struct outputs *outputs, struct bundle *bundle, gpuq_error *err)
{
    bundle->siblings.version++;
    forget_item(bundle->parts, bundle->part_count);
    bool has_limits = true;
    for (struct real_part *part = bundle->parts; part < bundle->parts + bundle->part_count; part++)
        has_limits &= !part->integral || integral_update_limits(part->integral);
    TRY(evaluator_check(outputs->whole->evaluator, err));
    for (size_t i = 0; i < bundle->part_count && !has_limits; i++) {
        bundle->parts[i].estimate = (struct estimate){.value = NAN, .error = NAN};
        estimate_end(&bundle->parts[i].estimate, END_UNDEFINED_LIMIT, outputs->whole, NULL);
    }
    if (!has_limits)
        return GPUQ_OK;
    for (size_t lane = 0; lane < bundle->family->width && outputs->is_log; lane++)
        outputs->whole->parameters[bundle->first_scale + lane] = NAN;
    const struct goal goal = outputs_goal_of_part(outputs);
    TRY(joints_solve(outputs, bundle, &goal, err));
    TRY(amend_parts(outputs, bundle, err));
    return outputs->is_log ? find_scales(outputs, bundle, err) : GPUQ_OK;
}

/* Counts the evaluations of earlier runs too. */
static gpuq_status run_part(const struct outputs *outputs, struct bundle *bundle,
                            struct real_part *part, const struct goal *goal, gpuq_error *err)
{
    const struct run like = part_as_run(outputs, bundle, part, goal);
    uint64_t spent = part->estimate.evaluations;
    TRY(calculus_solve(part->calculus, outputs->method, &like, &part->estimate, err));
    part->estimate.evaluations += spent;
    return GPUQ_OK;
}

/* ---- Complex numbers ---- */

static double known_size(const struct estimate *estimate)
{
    return estimate->ending ? fmax(fabs(estimate->value) - estimate->error, 0) : 0;
}

/* The part need be no better than the other's size asks. Runs it unless that would change nothing.
 */
static gpuq_status run_beside(const struct outputs *outputs, struct bundle *bundle,
                              struct real_part *part, const struct real_part *other,
                              gpuq_error *err)
{
    const struct estimate *own = &part->estimate;
    struct goal goal = outputs_goal_of_part(outputs);
    double atol = goal.rtol * known_size(&other->estimate);
    bool may_gain = own->outcome == GPUQ_MAX_EVALS || own->outcome == GPUQ_ROUNDOFF;
    if (own->ending && !(may_gain && atol > goal_tolerance(&goal, own->value)))
        return GPUQ_OK;
    goal.atol = fmax(goal.atol, atol);
    return run_part(outputs, bundle, part, &goal, err);
}

/* A part that is nearly zero would take a whole budget in vain, if it came before the other. A
 * short run of each tells which is the larger. */
static gpuq_status find_larger(const struct outputs *outputs, struct bundle *bundle,
                               struct real_part *pair, size_t *larger, gpuq_error *err)
{
    struct goal pilot = outputs_goal_of_part(outputs);
    *larger = pair[1].estimate.ending != END_NOT_YET;
    if (outputs->method == &adaptive_method || outputs->method == &fixed_rule_method ||
        pilot.points || pair[0].estimate.ending)
        return GPUQ_OK;
    pilot.budget_divisor = PILOT_SHARE;
    for (int i = 0; i < 2; i++) {
        pilot.atol = fmax(pilot.atol, pilot.rtol * known_size(&pair[0].estimate));
        TRY(run_part(outputs, bundle, &pair[i], &pilot, err));
    }
    *larger = fabs(pair[1].estimate.value) > fabs(pair[0].estimate.value);
    for (int i = 0; i < 2; i++)
        if (pair[i].estimate.outcome == GPUQ_MAX_EVALS)
            pair[i].estimate.ending = END_NOT_YET;
    return GPUQ_OK;
}

static void join_parts(struct estimate *real, struct estimate *imag)
{
    struct estimate joined =
        estimate_is_settled(real) || estimate_rules_out_value(imag) ? *imag : *real;
    bool has_value = !estimate_rules_out_value(&joined) || isnan(joined.error);
    joined.value = has_value ? real->value : NAN;
    joined.error = hypot(real->error, imag->error);
    joined.evaluations = real->evaluations + imag->evaluations;
    imag->value = has_value ? imag->value : NAN;
    *real = joined;
}

static gpuq_status solve_complex(const struct outputs *outputs, struct bundle *bundle,
                                 struct real_part *pair, gpuq_error *err)
{
    size_t larger = 0;
    TRY(find_larger(outputs, bundle, pair, &larger, err));
    struct real_part *first = &pair[larger], *second = &pair[!larger];
    TRY(run_beside(outputs, bundle, first, second, err));
    if (estimate_rules_out_value(&first->estimate) && !isnan(first->estimate.error)) {
        second->estimate = first->estimate;
        second->estimate.evaluations = 0;
    }
    TRY(run_beside(outputs, bundle, second, first, err));
    TRY(run_beside(outputs, bundle, first, second, err));
    join_parts(&pair[0].estimate, &pair[1].estimate);
    return GPUQ_OK;
}

/* ---- Logarithms ---- */

static gpuq_status solve_scaled(const struct outputs *outputs, struct bundle *bundle,
                                struct real_part *parts, uint32_t scale, gpuq_error *err)
{
    for (int rescalings = 0;; rescalings++) {
        const struct goal goal = goal_of_lane(outputs, scale);
        parts->integral->ended_at[0] = NAN;
        TRY(run_part(outputs, bundle, parts, &goal, err));
        bool has_changed = false;
        if (rescalings < MOST_RESCALINGS)
            TRY(logarithm_correct_scale(&parts->analysis, scale, &parts->estimate, &has_changed,
                                        err));
        if (!has_changed)
            return GPUQ_OK;
        bundle->siblings.version++;
        forget_item(parts, parts_of_lane(outputs));
    }
}

static gpuq_status solve_logarithms(const struct outputs *outputs, struct bundle *bundle,
                                    size_t lane, gpuq_error *err)
{
    struct real_part *parts = bundle->parts + lane * parts_of_lane(outputs);
    uint32_t scale = bundle->first_scale + (uint32_t)lane;
    if (parts->estimate.ending == END_UNDEFINED_LIMIT)
        return GPUQ_OK;
    double at[MAX_DIMS];
    parts->integral->ended_at = at;
    gpuq_status status =
        parts->estimate.ending ? GPUQ_OK : solve_scaled(outputs, bundle, parts, scale, err);
    parts->integral->ended_at = NULL;
    TRY(status);
    struct goal goal = goal_of_lane(outputs, scale);
    goal.atol = SHARE_OF_QUOTIENT * outputs->goal->atol * known_size(&parts->estimate);
    for (struct real_part *part = parts + 1; part < parts + parts_of_lane(outputs); part++) {
        if (parts->estimate.value > 0 && !part->estimate.ending)
            TRY(run_part(outputs, bundle, part, &goal, err));
        logarithm_of_derivative(&part->estimate, &parts->estimate);
    }
    logarithm_of_estimate(&parts->estimate, outputs->goal, outputs->whole->parameters[scale]);
    return GPUQ_OK;
}

gpuq_status bundle_solve_lane(const struct outputs *outputs, struct bundle *bundle, size_t lane,
                              gpuq_error *err)
{
    if (outputs->is_log)
        return solve_logarithms(outputs, bundle, lane, err);
    struct real_part *part = bundle->parts + lane * parts_of_lane(outputs);
    for (size_t k = 0; k <= outputs->shape.grad_count; k++, part += parts_of_output(outputs)) {
        if (outputs->shape.is_complex && part[1].integral) {
            TRY(solve_complex(outputs, bundle, part, err));
            continue;
        }
        if (!part->estimate.ending)
            TRY(run_part(outputs, bundle, part, outputs->goal, err));
        if (outputs->shape.is_complex)
            part[1].estimate.value = isnan(part->estimate.value) ? NAN : 0;
    }
    return GPUQ_OK;
}

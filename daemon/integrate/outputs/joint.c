#include "daemon/integrate/outputs/joint.h"

#include "daemon/formula/graph/schedule.h"
#include "daemon/integrate/outputs/cofactors.h"
#include "daemon/integrate/outputs/logarithm.h"
#include "daemon/integrate/problem/prepare.h"
#include "daemon/request/names.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

/* Tuned. */
enum {
    LEAST_SHARED_COST = 300, /* below it, cubature is no quicker for keeping values in memory */
    POINT_COST = 20,         /* of placing a point, for each axis */
    WEIGHED_PEAKS = 4,
    WEIGHED_POINTS = 8, /* about each */
};

#define MOST_JOINT_COST 0.7 /* as a share of the cost of the parts one by one; tuned */
#define FAIR_WEIGHT 4.0     /* a weight that is off by less is left as it is; tuned */

struct joint {
    struct joint *next;
    struct integral *integral;
    struct analysis analysis;
    unsigned count;
    struct real_part *parts[MOST_SUMMED];
    expr_id common, cofactors[MOST_SUMMED], summands[MOST_SUMMED];
    uint32_t first_weight; /* of the parameters */
};

/* ---- Making them ---- */

static bool have_one_region(const struct integral *a, const struct integral *b)
{
    for (unsigned k = 0; k < a->dims; k++) {
        const struct axis *own = &a->axes[k], *other = &b->axes[k];
        if (own->lower != other->lower || own->upper != other->upper ||
            own->break_count != other->break_count ||
            (own->break_count > 0 &&
             memcmp(own->breaks, other->breaks, own->break_count * sizeof *own->breaks) != 0))
            return false;
    }
    return true;
}

static bool would_pay(const struct outputs *outputs, const struct joint *joint)
{
    const struct integral *first = joint->parts[0]->integral;
    bool is_sampled = outputs->method == &sampling_method;
    double placing = is_sampled ? POINT_COST * first->dims : 0, apart = 0;
    for (unsigned i = 0; i < joint->count; i++)
        apart += joint->parts[i]->integral->cost + placing;
    double together = expr_cost(first->graph, joint->cofactors, joint->count) + placing;
    return together < MOST_JOINT_COST * apart && (is_sampled || together > LEAST_SHARED_COST) &&
           names_bindings(first->names).parameter_count < FRAME_MAX_PARAMETERS - 4 * MOST_SUMMED;
}

static gpuq_status build_sum(const struct outputs *outputs, struct joint *joint, gpuq_error *err)
{
    const struct integral *first = joint->parts[0]->integral;
    struct algebra algebra = {{.graph = first->graph, .err = err}, first->evaluator};
    struct builder *builder = &algebra.builder;
    joint->common = cofactors_find(&algebra, joint->cofactors, joint->count, outputs->is_log);
    joint->first_weight = names_bindings(first->names).parameter_count;
    expr_id sum = EXPR_NONE;
    for (unsigned i = 0; i < joint->count; i++) {
        struct expr_node weight = {.op = EXPR_PARAMETER, .uses = EXPR_USES_SWEPT};
        TRY(names_add_argument(first->names, 1, &weight.slot, err));
        expr_id term =
            build_binary(builder, EXPR_MULTIPLY, build_node(builder, weight), joint->cofactors[i]);
        joint->summands[i] = algebra_times(&algebra, joint->common, term);
        sum = i == 0 ? term : build_binary(builder, EXPR_ADD, sum, term);
    }
    sum = algebra_times(&algebra, joint->common, sum);
    TRY(builder->status);
    TRY(integral_copy(first, sum, &joint->integral, err));
    joint->analysis.integral = joint->integral;
    return integral_sum_jointly(joint->integral, joint->summands, joint->count, err);
}

static gpuq_status add_joint(const struct outputs *outputs, struct bundle *bundle,
                             const struct joint *gathered, gpuq_error *err)
{
    if (gathered->count < 2 || !would_pay(outputs, gathered))
        return GPUQ_OK;
    struct joint *joint = malloc(sizeof *joint);
    if (!joint)
        return error_no_memory(err, "an integral's parts");
    *joint = *gathered;
    LL_APPEND(bundle->joints, joint);
    return build_sum(outputs, joint, err);
}

gpuq_status joints_find(const struct outputs *outputs, struct bundle *bundle, gpuq_error *err)
{
    if (bundle->part_count < 2 || outputs->method == &adaptive_method ||
        outputs->method == &fixed_rule_method)
        return GPUQ_OK;
    struct joint gathered = {0};
    for (struct real_part *part = bundle->parts; part < bundle->parts + bundle->part_count;
         part++) {
        if (!part->integral ||
            (gathered.count > 0 && !have_one_region(gathered.parts[0]->integral, part->integral)))
            continue;
        gathered.cofactors[gathered.count] = part->integral->integrand;
        gathered.parts[gathered.count++] = part;
        if (gathered.count < MOST_SUMMED)
            continue;
        TRY(add_joint(outputs, bundle, &gathered, err));
        gathered.count = 0;
    }
    return add_joint(outputs, bundle, &gathered, err);
}

void joints_free(struct joint *joints)
{
    while (joints) {
        struct joint *next = joints->next;
        analysis_release(&joints->analysis);
        integral_free_copy(joints->integral);
        free(joints);
        joints = next;
    }
}

/* ---- Weights ---- */

/* In no simple ratio to each other, so that what the integrands have in common does not cancel. */
static double plain_weight(unsigned which)
{
    return 1 + fmod(which * 0.6180339887498949, 1);
}

/* Roughly, from points about the heaviest peaks. */
static void measure_parts(const struct joint *joint, double *sizes, double *means)
{
    const struct box *box = &joint->analysis.box;
    const struct survey *survey = joint->analysis.survey;
    for (unsigned p = 0; p < survey->peak_count && p < WEIGHED_PEAKS; p++) {
        const struct peak *peak = &survey->peaks[p];
        double log_volume = peak->log_mass - peak->log_height, t[MAX_DIMS];
        double common = box_evaluate(box, joint->common, peak->typical, &log_volume);
        for (unsigned point = 0; point < WEIGHED_POINTS; point++) {
            for (unsigned k = 0; k < box->dims; k++) {
                double share = generic_fraction(point, k);
                t[k] = peak->centre[k] + share * peak->above[k] - (1 - share) * peak->below[k];
            }
            for (unsigned i = 0; i < joint->count; i++) {
                double mass = common * exp(log_volume) / WEIGHED_POINTS *
                              box_evaluate(box, joint->cofactors[i], t, NULL);
                sizes[i] += isfinite(mass) ? fabs(mass) : 0;
                means[i] += isfinite(mass) ? mass : 0;
            }
        }
    }
}

/* Gives the summands one sign, and tolerances that are about equal. Returns the log of the factor
 * by which that has changed their sum. */
static double choose_weights(const struct joint *joint, struct summand_goal *goals)
{
    double sizes[MOST_SUMMED] = {0}, means[MOST_SUMMED] = {0}, tolerances[MOST_SUMMED], loosest = 0;
    measure_parts(joint, sizes, means);
    for (unsigned i = 0; i < joint->count; i++) {
        double size = hypot(sizes[i], goals[i].partner == NO_PARTNER ? 0 : sizes[goals[i].partner]);
        tolerances[i] = fmax(goals[i].rtol * size, goals[i].atol);
        loosest = fmax(loosest, tolerances[i]);
    }
    double before = 0, after = 0;
    bool are_fair = true;
    for (unsigned i = 0; i < joint->count; i++) {
        double factor = isnormal(loosest / tolerances[i]) ? loosest / tolerances[i] : 1;
        are_fair &= factor < FAIR_WEIGHT && means[i] >= 0;
        goals[i].weight = copysign(ldexp(plain_weight(i), ilogb(factor)), means[i]);
        before += sizes[i] * plain_weight(i);
        after += sizes[i] * fabs(goals[i].weight);
    }
    for (unsigned i = 0; i < joint->count && are_fair; i++)
        goals[i].weight = plain_weight(i);
    return are_fair || !isnormal(after / before) ? 0 : log(after / before);
}

static void set_weights(const struct joint *joint, const struct summand_goal *goals)
{
    for (unsigned i = 0; i < joint->count; i++)
        joint->integral->parameters[joint->first_weight + i] = goals[i].weight;
}

static gpuq_status weigh(struct joint *joint, struct summand_goal *goals, gpuq_error *err)
{
    TRY(analysis_find_peaks(&joint->analysis, err));
    bool were_plain = true;
    double log_factor = choose_weights(joint, goals);
    for (unsigned i = 0; i < joint->count; i++)
        were_plain &= goals[i].weight == plain_weight(i);
    set_weights(joint, goals);
    if (!were_plain)
        analysis_scale_item(&joint->analysis, log_factor);
    return evaluator_check(joint->integral->evaluator, err);
}

/* ---- Running them ---- */

static int partner_of(const struct outputs *outputs, const struct bundle *bundle,
                      const struct joint *joint, unsigned which)
{
    ptrdiff_t own = joint->parts[which] - bundle->parts;
    for (unsigned i = 0; i < joint->count && outputs->shape.is_complex; i++)
        if (joint->parts[i] - bundle->parts == (own ^ 1))
            return (int)i;
    return NO_PARTNER;
}

/* With no scale yet, a lane's parameter holds NaN. The joint's lanes all get the same. */
static gpuq_status find_scale(const struct outputs *outputs, const struct bundle *bundle,
                              struct joint *joint, double *scale, gpuq_error *err)
{
    size_t first = (size_t)(joint->parts[0] - bundle->parts) / parts_of_lane(outputs);
    size_t last = (size_t)(joint->parts[joint->count - 1] - bundle->parts) / parts_of_lane(outputs);
    double *scales = joint->integral->parameters + bundle->first_scale;
    if (isnan(scales[first])) {
        for (size_t lane = first; lane <= last; lane++)
            scales[lane] = 0;
        TRY(logarithm_find_scale(&joint->analysis, bundle->first_scale + (uint32_t)first, err));
    }
    for (size_t lane = first; lane <= last; lane++)
        scales[lane] = *scale = scales[first];
    return GPUQ_OK;
}

static void hand_out(const struct joint *joint, const struct estimate *whole,
                     const struct summand_goal *goals, const struct summand_estimate *found)
{
    bool has_run_out = whole->outcome == GPUQ_MAX_EVALS || whole->outcome == GPUQ_TIMED_OUT;
    for (unsigned i = 0; i < joint->count; i++) {
        struct estimate *own = &joint->parts[i]->estimate;
        bool is_settled = whole->ending == END_CONVERGED && isnormal(found[i].error) &&
                          found[i].error <= summand_tolerance(goals, found, i);
        uint64_t evaluations = own->evaluations + (i == 0 ? whole->evaluations : 0);
        if (is_settled || (has_run_out && isfinite(whole->error) &&
                           summand_is_awaited(goals, found, joint->count, i))) {
            *own = *whole;
            own->value = found[i].value / goals[i].weight;
            own->error = found[i].error / fabs(goals[i].weight);
            own->ending = isnormal(own->error) ? own->ending : END_NOT_YET;
        }
        own->evaluations = evaluations;
    }
}

static gpuq_status solve_joint(const struct outputs *outputs, const struct bundle *bundle,
                               struct joint *joint, struct goal goal, gpuq_error *err)
{
    struct summand_goal goals[MOST_SUMMED] = {0};
    struct summand_estimate found[MOST_SUMMED];
    for (unsigned i = 0; i < joint->count; i++)
        goals[i] = (struct summand_goal){.weight = plain_weight(i)};
    set_weights(joint, goals);
    analysis_forget_item(&joint->analysis);
    integral_update_limits(joint->integral);
    if (outputs->is_log) {
        double scale = 0;
        TRY(find_scale(outputs, bundle, joint, &scale, err));
        goal = logarithm_goal(&goal, scale, outputs->shape.grad_count > 0);
    }
    for (unsigned i = 0; i < joint->count; i++)
        goals[i] = (struct summand_goal){plain_weight(i), goal.rtol, goal.atol,
                                         partner_of(outputs, bundle, joint, i)};
    TRY(weigh(joint, goals, err));
    goal.summands = goals;
    const struct run like = {outputs->job, joint->integral, &joint->analysis, &goal,
                             .summands = found};
    struct estimate whole;
    TRY(run_to_end(outputs->method, &like, &whole, err));
    hand_out(joint, &whole, goals, found);
    return GPUQ_OK;
}

gpuq_status joints_solve(const struct outputs *outputs, struct bundle *bundle,
                         const struct goal *goal, gpuq_error *err)
{
    for (struct joint *joint = bundle->joints; joint; joint = joint->next)
        TRY(solve_joint(outputs, bundle, joint, *goal, err));
    return GPUQ_OK;
}

#include "daemon/integrate/outputs/logarithm.h"

#include "daemon/formula/lower/lower.h"
#include "daemon/integrate/analysis/climb.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_BRANCHES = 16,
    MOST_DEPTH = 16,
};

#define SCALE_STEP 600.0   /* derived: well within the 709 at which exp overflows */
#define WIDEST_SPREAD 100. /* of a peak's log height and log mass, before both must be centred */

/* ---- The integrand ---- */

struct exponentiation {
    struct builder builder;
    unsigned branches;
};

static bool is_log_of_condition(const struct expr_graph *graph, const struct expr_node *node)
{
    return expr_calls(node, "log") && expr_node(graph, node->a)->type == TYPE_BOOL;
}

static bool is_choice(const struct expr_graph *graph, const struct expr_node *node)
{
    return node->variables && (node->op == EXPR_WHERE || node->op == EXPR_MAX ||
                               expr_calls(node, "logaddexp") || is_log_of_condition(graph, node));
}

static bool holds_choice(const struct expr_graph *graph, expr_id id, unsigned depth)
{
    const struct expr_node *node = expr_node(graph, id);
    if (depth == MOST_DEPTH || !expr_is_sum(node))
        return is_choice(graph, node);
    return holds_choice(graph, node->a, depth + 1) ||
           (node->op == EXPR_ADD && is_choice(graph, expr_node(graph, node->b)));
}

/* Of exp(id + rest). Choices are made outside the exponential, where the analysis sees each branch
 * as a term with a peak of its own, and a branch of minus infinity as the edge of a support. */
static expr_id exponentiate(struct exponentiation *e, expr_id id, expr_id rest)
{
    struct builder *builder = &e->builder;
    if (builder->status != GPUQ_OK)
        return EXPR_NONE;
    struct expr_node node = *expr_node(builder->graph, id);
    if (expr_is_number_in(&node, -INFINITY, -INFINITY))
        return build_real(builder, 0);
    if (e->branches >= MOST_BRANCHES || !holds_choice(builder->graph, id, 0))
        return BUILD(builder, "exp(a + b)", id, rest);
    if (expr_is_sum(&node)) {
        bool is_first = holds_choice(builder->graph, node.a, 1);
        return exponentiate(e, is_first ? node.a : node.b,
                            build_binary(builder, node.op, rest, is_first ? node.b : node.a));
    }
    if (is_log_of_condition(builder->graph, &node))
        return build_where(builder, node.a, exponentiate(e, rest, build_real(builder, 0)),
                           build_real(builder, 0));
    e->branches++;
    expr_id *branches = node.operands + (node.op == EXPR_WHERE);
    for (int i = 0; i < 2; i++)
        branches[i] = exponentiate(e, branches[i], rest);
    return node.op == EXPR_CALL ? build_binary(builder, EXPR_ADD, node.a, node.b)
                                : build_node(builder, node);
}

gpuq_status logarithm_make_integrand(const struct integral *whole, expr_id formula, uint32_t scale,
                                     expr_id *out, gpuq_error *err)
{
    struct exponentiation e = {{.graph = whole->graph, .err = err}, 0};
    const struct expr_node parameter = {
        .op = EXPR_PARAMETER, .slot = scale, .uses = EXPR_USES_SWEPT};
    *out = exponentiate(&e, formula,
                        build_unary(&e.builder, EXPR_NEGATE, build_node(&e.builder, parameter)));
    return e.builder.status;
}

/* ---- The scale ---- */

static double scale_of_peak(const struct peak *peak)
{
    double spread = peak->log_mass - peak->log_height;
    double scale = round(peak->log_height + (fabs(spread) > WIDEST_SPREAD ? spread / 2 : 0));
    return isfinite(scale) ? scale : 0;
}

gpuq_status logarithm_find_scale(struct analysis *analysis, uint32_t scale, gpuq_error *err)
{
    double *parameter = &analysis->integral->parameters[scale];
    *parameter = 0;
    TRY(analysis_find_peaks(analysis, err));
    const struct survey *survey = analysis->survey;
    *parameter = survey->peak_count > 0 ? scale_of_peak(survey->peaks) : 0;
    analysis_scale_item(analysis, -*parameter);
    return evaluator_check(analysis->integral->evaluator, err);
}

/* Of the highest term, at the top of the hill on which the run ended. */
static double height_near_ending(const struct analysis *analysis)
{
    const struct integral *integral = analysis->integral;
    bool is_box = true;
    for (unsigned k = 0; k < integral->dims; k++)
        is_box &= !integral->axes[k].is_dependent;
    double highest = -INFINITY;
    for (unsigned i = analysis->terms.first_inner > 1; i < analysis->terms.first_inner; i++) {
        const struct log_integrand log_f = {&analysis->box, analysis->terms.items[i], true};
        double t[MAX_DIMS];
        memcpy(t, integral->ended_at, integral->dims * sizeof *t);
        if (is_box)
            climb_within(&log_f, analysis->box.sides, CLIMB_SWEEPS, t);
        highest = fmax(highest, evaluate_real(integral->evaluator, log_f.term.log_size, t));
    }
    return highest;
}

gpuq_status logarithm_correct_scale(struct analysis *analysis, uint32_t scale,
                                    const struct estimate *estimate, bool *has_changed,
                                    gpuq_error *err)
{
    const struct integral *integral = analysis->integral;
    enum ending ending = estimate->ending;
    double change = ending == END_TOO_SMALL   ? -SCALE_STEP
                    : ending == END_TOO_LARGE ? SCALE_STEP
                                              : 0;
    bool may_overflow = ending == END_TOO_LARGE || ending == END_INFINITE ||
                        ending == END_BEYOND_DOUBLES || ending == END_LOST_DIGITS;
    if (may_overflow && isfinite(integral->ended_at[0])) {
        TRY(analysis_lay_out(analysis, err));
        double height = height_near_ending(analysis);
        change = height > SCALE_STEP && height < INFINITY ? round(height) : change;
    }
    integral->parameters[scale] += change;
    *has_changed = change != 0;
    return evaluator_check(integral->evaluator, err);
}

/* ---- The answer ---- */

static double tolerance_of(const struct goal *goal)
{
    return fmax(goal->rtol, goal->atol);
}

/* Of log(integral), and of its sum with the scale. */
static double rounding_of(double logarithm, double scale)
{
    return DBL_EPSILON * (fabs(logarithm) + fabs(logarithm + scale) / 2);
}

struct goal logarithm_goal(const struct goal *goal, double scale, bool has_derivatives)
{
    double tolerance = tolerance_of(goal);
    struct goal own = *goal;
    own.rtol = -expm1(-fmax(tolerance - rounding_of(WIDEST_SPREAD, scale), tolerance / 2));
    own.rtol *= has_derivatives ? SHARE_OF_QUOTIENT : 1;
    own.atol = 0;
    return own;
}

void logarithm_of_derivative(struct estimate *derivative, const struct estimate *integral)
{
    double least = integral->value - (isnan(integral->error) ? 0 : integral->error);
    derivative->value /= integral->value;
    derivative->error = (derivative->error + fabs(derivative->value) * integral->error) / least;
    if (!(least > 0)) {
        derivative->value = NAN;
        derivative->error = INFINITY;
        estimate_overrule(derivative, END_NO_LOGARITHM);
    }
}

void logarithm_of_estimate(struct estimate *estimate, const struct goal *goal, double scale)
{
    double integral = estimate->value, logarithm = log(integral);
    estimate->value = logarithm + scale;
    if (integral < 0 && estimate_is_settled(estimate))
        estimate_overrule(estimate, END_NO_LOGARITHM);
    if (isnan(estimate->error) || (estimate->is_exactly_zero && estimate->error == 0))
        return;
    estimate->error = estimate->error < integral
                          ? rounding_of(logarithm, scale) - log1p(-estimate->error / integral)
                          : INFINITY;
    if (estimate->ending == END_CONVERGED && estimate->error > tolerance_of(goal))
        estimate_overrule(estimate, END_ROUNDING);
}

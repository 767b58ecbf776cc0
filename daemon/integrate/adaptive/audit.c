/* Interval arithmetic in place of the watchers, for a formula that is not fully watched, even
 * with loop_watch.h.
 *
 * The enclosure of a long sum is far wider than the sum itself moves, as its terms rise and fall
 * against each other. So each term is judged alone first, by the ranges of its operands. */
#include "daemon/integrate/adaptive/mesh.h"

#include "daemon/formula/graph/schedule.h"

/* Tuned, so that the nodes would show anything gentler. */
#define GENTLE_ARGUMENT 16.0 /* the range of an exponent or a phase over a panel */
#define GENTLE_RATIO 64.0    /* of a denominator's largest size to its least */
#define SHUT_ARGUMENT 750.0  /* derived: exp underflows */

enum {
    STRIDE_GROWTH = 8,
    MOST_FAILED_STRIDES = 8,
};

enum roughness {
    GENTLE,
    MAY_BE_ROUGH, /* it may have a pole, or many kinks or waves */
    MAY_SWITCH,   /* it may have a kink or a jump, and a narrow support between two */
    STEEP,        /* it may have a peak or an edge between the nodes */
};

struct panel_audit {
    enum roughness worst;
    bool is_geometric, sees_loops_only;
};

static double width_of(struct interval a)
{
    return a.upper - a.lower;
}

static enum roughness judge_argument(struct interval a)
{
    double nearest = magnitudes(a).lower;
    if (nearest > SHUT_ARGUMENT || width_of(a) <= GENTLE_ARGUMENT + nearest)
        return GENTLE;
    return is_unbounded(a) ? MAY_BE_ROUGH : STEEP;
}

/* Of something that is singular where `a` is zero. Over a geometric panel, any power moves far. */
static enum roughness judge_distance(const struct panel_audit *audit, struct interval a)
{
    struct interval size = magnitudes(a);
    if (size.upper < GENTLE_RATIO * size.lower)
        return GENTLE;
    return size.lower > 0 && !audit->is_geometric && !is_unbounded(a) ? STEEP : MAY_BE_ROUGH;
}

static enum roughness worse(enum roughness a, enum roughness b)
{
    return a > b ? a : b;
}

static enum roughness judge_power(const struct panel_audit *audit, struct interval base,
                                  struct interval exponent, struct interval result)
{
    bool is_polynomial = exponent.lower == exponent.upper && exponent.lower >= 0 &&
                         exponent.lower == floor(exponent.lower);
    enum roughness roughness = is_polynomial ? GENTLE : judge_distance(audit, base);
    struct interval size = magnitudes(result);
    if (magnitudes(exponent).upper <= GENTLE_ARGUMENT || size.upper == 0)
        return roughness;
    return worse(roughness,
                 judge_argument(between(log(fmax(size.lower, DBL_TRUE_MIN)), log(size.upper))));
}

static enum roughness judge_call(const struct panel_audit *audit, const struct function *function,
                                 const struct interval *arguments, struct interval result)
{
    struct interval last = arguments[function_arity(function) - 1];
    bool may_hide = function_hides_variation(function) && width_of(result) > 0;
    enum roughness roughness = may_hide || is_unbounded(result) ? MAY_BE_ROUGH : GENTLE;
    if (function->variation == VARIES_NEAR_ZERO)
        return worse(roughness, judge_argument(last));
    if (function->variation == VARIES_IN_STEPS)
        return width_of(result) < 1 ? GENTLE : MAY_BE_ROUGH;
    if (function_repeats(function) && width_of(last) > GENTLE_ARGUMENT)
        roughness = MAY_BE_ROUGH;
    const double edges[] = {function->domain.lower, function->domain.upper};
    for (size_t i = 0; i < COUNT_OF(edges); i++) {
        if (isfinite(edges[i]))
            roughness =
                worse(roughness,
                      judge_distance(audit, between(last.lower - edges[i], last.upper - edges[i])));
    }
    bool has_breaks = function->breaks[0].g[0] != '\0';
    return has_breaks && (contains(arguments[0], 0) || contains(last, 0)) ? MAY_BE_ROUGH
                                                                          : roughness;
}

static enum roughness judge_step(const struct panel_audit *audit, const struct expr_node *step,
                                 const struct interval *in, struct interval result)
{
    if (step->op == EXPR_CALL)
        return judge_call(audit, step->function, in, result);
    if (step->op == EXPR_POWER)
        return judge_power(audit, in[0], in[1], result);
    if (step->op == EXPR_DIVIDE)
        return judge_distance(audit, in[1]);
    if (step->op == EXPR_MODULO || expr_reads_table(step))
        return MAY_BE_ROUGH;
    bool may_switch = step->type == TYPE_BOOL && result.lower != result.upper;
    if (step->op == EXPR_MIN || step->op == EXPR_MAX)
        may_switch = in[0].lower < in[1].upper && in[1].lower < in[0].upper;
    if (step->op == EXPR_ABS || step->op == EXPR_WHERE)
        may_switch = contains(in[0], 0) && width_of(in[0]) > 0;
    return may_switch ? MAY_SWITCH : GENTLE;
}

static void on_step(void *context, const struct expr_node *step, const struct interval *operands,
                    struct interval result)
{
    struct panel_audit *audit = context;
    bool is_in_loop = step->free_indices || step_closes_binder(step);
    if (step->variables && (is_in_loop || !audit->sees_loops_only) && !is_empty(result))
        audit->worst = worse(audit->worst, judge_step(audit, step, operands, result));
}

static enum roughness judge_terms(struct mesh *mesh, struct interval x)
{
    const struct integral *integral = mesh->run->integral;
    struct panel_audit audit = {GENTLE, panel_is_geometric(x.lower, x.upper),
                                mesh->run->analysis->features.count < EXPR_MAX_FEATURES};
    /* Without the marks it is only slower. */
    if (!mesh->audited_operands &&
        !(expr_node(integral->graph, integral->integrand)->uses & EXPR_USES_BINDER))
        mesh->audited_operands = evaluator_mark_operands(integral->evaluator, integral->integrand);
    evaluate_operands_observed(integral->evaluator, integral->integrand, &x, mesh->audited_operands,
                               on_step, &audit);
    return audit.worst;
}

/* A switch that seems to lie in any sliver, as in min(x, 1*x), would never be closed in on. */
static bool switch_has_place(struct mesh *mesh, struct interval x)
{
    double from = x.lower + width_of(x) * M_1_PI;
    return judge_terms(mesh, between(from, from + width_of(x) * 0x1p-20)) < MAY_SWITCH;
}

/* An end that is at fault is closed in on anyway, and a pole there would pass for a peak. */
static double audited_end(const struct panel *panel, int side)
{
    bool is_at_fault =
        !panel_knows_end(&panel->report, side) || panel_end_is_unbounded(&panel->report, side);
    return panel_sample_point(panel, side ? RULE_LAST - is_at_fault : is_at_fault);
}

/* What is gentle over a stretch is gentle over its parts. So after a gentle panel, one walk tries
 * a longer stretch for all its panels; less and less often, if that fails. */
static bool lies_in_gentle_stretch(struct mesh *mesh, struct interval x)
{
    if (x.lower >= mesh->gentle.lower && x.upper <= mesh->gentle.upper)
        return true;
    double stride = STRIDE_GROWTH * width_of(mesh->gentle);
    if (!(stride > 2 * width_of(x)) || x.lower < mesh->gentle.lower)
        return false;
    if (mesh->audits_alone > 0) {
        mesh->audits_alone--;
        return false;
    }
    const struct axis *axis = mesh->run->integral->axes;
    x.upper = fmax(x.upper, fmin(x.lower + stride, fmax(axis->lower_value, axis->upper_value)));
    if (judge_terms(mesh, x) != GENTLE) {
        mesh->failed_strides += mesh->failed_strides < MOST_FAILED_STRIDES;
        mesh->audits_alone = 1U << mesh->failed_strides;
        return false;
    }
    mesh->gentle = x;
    return true;
}

void mesh_audit(struct mesh *mesh, struct panel *panel)
{
    struct panel_report *report = &panel->report;
    if (panel_may_hide(report))
        return;
    struct interval x = between(audited_end(panel, 0), audited_end(panel, 1));
    if (lies_in_gentle_stretch(mesh, x))
        return;
    enum roughness roughness = judge_terms(mesh, x);
    mesh->gentle = roughness == GENTLE ? x : (struct interval){0};
    if (roughness == GENTLE || (roughness != STEEP && mesh->audits_left == 0))
        return;
    if (roughness == STEEP || (roughness == MAY_SWITCH && switch_has_place(mesh, x)) ||
        mesh_enclose(mesh, x.lower, x.upper, true, NULL) >
            16 * report->variation + report->rounding) {
        report->events.steeps = 1 << RULE_LAST / 2;
        mesh->audits_left -= roughness != STEEP;
    }
}

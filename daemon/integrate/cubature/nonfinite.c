#include "daemon/integrate/cubature/nonfinite.h"

#include <assert.h>
#include <float.h>

enum {
    NEIGHBOURS = 4,
    BORDER_BISECTIONS = 24,
    SEARCH_BOXES = 256,
    SEARCH_DEPTH = 40,
};

#define NEIGHBOUR_DISTANCE 1e-5 /* as a share of the region */

struct inquiry {
    const struct box *box;
    const struct side *sides;
    const double *anchor;
};

static bool is_finite_at(const struct inquiry *q, const double *t)
{
    return box_log_size(q->box, t) < INFINITY;
}

static bool is_isolated(const struct inquiry *q)
{
    for (unsigned i = 0; i < NEIGHBOURS; i++) {
        double t[CUBATURE_MAX_DIMS];
        for (unsigned k = 0; k < q->box->dims; k++) {
            const struct side *side = &q->sides[k];
            double share = fmod((k + 1) * (k + 2 + i) * M_SQRT2, 1) * (i % 2 ? -1 : 1);
            double reach = fmin(fabs(side->to - side->from), 100 * fabs(side->mark - side->from));
            t[k] = side->mark + NEIGHBOUR_DISTANCE * share * reach;
        }
        if (!is_finite_at(q, t))
            return false;
    }
    return true;
}

/* Whether it is only rounding that puts the node outside a domain, as at the rim of a disc. */
static bool is_on_edge(const struct inquiry *q, const double *x)
{
    const struct integral *integral = q->box->integral;
    struct interval near[CUBATURE_MAX_DIMS];
    for (unsigned k = 0; k < q->box->dims; k++) {
        if (isnan(x[k])) {
            struct interval lower =
                evaluate_interval(integral->evaluator, integral->axes[k].lower, near);
            struct interval upper =
                evaluate_interval(integral->evaluator, integral->axes[k].upper, near);
            return lower.lower <= lower.upper && upper.lower <= upper.upper;
        }
        double ulps = 8 * DBL_EPSILON * fabs(x[k]);
        near[k] = (struct interval){x[k] - ulps, x[k] + ulps, false};
    }
    struct interval values = evaluate_interval(integral->evaluator, integral->integrand, near);
    return values.lower <= values.upper && side_is_finite(values);
}

static void point_on_way(const struct inquiry *q, double share, double *t)
{
    for (unsigned k = 0; k < q->box->dims; k++)
        t[k] = share == 1 ? q->sides[k].mark
                          : q->anchor[k] + share * (q->sides[k].mark - q->anchor[k]);
}

/* Leaves t at the first point on the way from the anchor where the integrand is not finite. */
static void find_border(const struct inquiry *q, double *t)
{
    double log_good = -1000, log_bad = 0;
    for (unsigned i = 0; i < BORDER_BISECTIONS; i++) {
        double middle = (log_good + log_bad) / 2;
        point_on_way(q, exp2(middle), t);
        *(is_finite_at(q, t) ? &log_good : &log_bad) = middle;
    }
    point_on_way(q, exp2(log_bad), t);
}

/* The log of the mass that the region would have if the integrand were everywhere as at t. */
static double log_mass_at(const struct inquiry *q, const double *t)
{
    double x[CUBATURE_MAX_DIMS], log_volume = box_place(q->box, t, x);
    for (unsigned k = 0; k < q->box->dims; k++) {
        const struct side *side = &q->sides[k];
        double reach = side->kind == SIDE_TAIL ? fabs(t[k] - side->from) : 0;
        log_volume += log(fmax(reach, fabs(side->to - side->from)));
    }
    struct wide_value at =
        evaluate_wide(q->box->integral->evaluator, q->box->integral->integrand, x, 0, false);
    if (isnan(at.value) && at.out_of_range)
        return INFINITY;
    return (double)logl(fabsl(at.value)) + log_volume;
}

static enum nonfinite_kind classify(const struct inquiry *q, double negligible, double *x)
{
    double t[CUBATURE_MAX_DIMS];
    point_on_way(q, 1, t);
    box_place(q->box, t, x);
    if (is_isolated(q))
        return NONFINITE_ISOLATED;
    double at_node = log_mass_at(q, t);
    if (isnan(at_node) && is_on_edge(q, x))
        return NONFINITE_HARMLESS;
    find_border(q, t);
    double at_border = log_mass_at(q, t);
    if (isnan(at_node) || isnan(at_border))
        return NONFINITE_UNDEFINED;
    bool node_matters = isfinite(at_node) && at_node > log(negligible);
    return node_matters || at_border > log(negligible) ? NONFINITE_OVERFLOW : NONFINITE_HARMLESS;
}

gpuq_status nonfinite_examine(const struct nonfinite_setting *setting, const struct side *sides,
                              struct nonfinite *nonfinite, gpuq_error *err)
{
    const struct integral *integral = setting->box->integral;
    struct inquiry q = {.box = setting->box, .sides = sides, .anchor = setting->anchor};
    nonfinite->kind = classify(&q, setting->negligible, nonfinite->x);
    return evaluator_check(integral->evaluator, err);
}

struct nan_search {
    struct inquiry inquiry;
    struct interval part[CUBATURE_MAX_DIMS];
    struct side found[CUBATURE_MAX_DIMS];
    int boxes_left;
};

static bool part_may_be_nan(const struct nan_search *s)
{
    const struct box *box = s->inquiry.box;
    return box_range(box, box->integral->integrand, s->part, NULL).may_be_nan;
}

static bool find_nan(struct nan_search *s, unsigned depth)
{
    if (depth == SEARCH_DEPTH || s->boxes_left-- <= 0 || !part_may_be_nan(s))
        return false;
    double t[CUBATURE_MAX_DIMS];
    unsigned dims = s->inquiry.box->dims;
    assert(dims > 0);
    for (unsigned k = 0; k < dims; k++) {
        t[k] = side_middle(s->part[k]);
        double reach = fmin(fmin(t[k] - s->part[k].lower, s->part[k].upper - t[k]), DBL_MAX);
        s->found[k] = (struct side){.from = t[k] - reach, .to = t[k], .mark = t[k]};
    }
    if (!is_finite_at(&s->inquiry, t) && !is_isolated(&s->inquiry))
        return true;
    struct interval *side = &s->part[depth % dims], whole = *side;
    side->upper = t[depth % dims];
    bool is_found = find_nan(s, depth + 1);
    *side = (struct interval){t[depth % dims], whole.upper, false};
    is_found = is_found || find_nan(s, depth + 1);
    *side = whole;
    return is_found;
}

gpuq_status nonfinite_search(const struct nonfinite_setting *setting, struct nonfinite *nonfinite,
                             gpuq_error *err)
{
    const struct box *box = setting->box;
    struct nan_search s = {.inquiry.box = box, .boxes_left = SEARCH_BOXES};
    s.inquiry.sides = s.found;
    for (unsigned k = 0; k < box->dims; k++)
        s.part[k] = box->sides[k];
    bool is_found = find_nan(&s, 0);
    nonfinite->kind = NONFINITE_HARMLESS;
    return is_found ? nonfinite_examine(setting, s.found, nonfinite, err) : GPUQ_OK;
}

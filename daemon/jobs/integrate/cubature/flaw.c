#include "daemon/jobs/integrate/cubature/flaw.h"

#include "daemon/jobs/integrate/adaptive/precise.h"

enum {
    NEIGHBOURS = 4,
    BORDER_BISECTIONS = 24,
};

#define NEIGHBOUR_DISTANCE 1e-5 /* as a share of the region */

struct inquiry {
    const struct box *box;
    const struct side *sides;
    const double *anchor;
    struct expr_program *integrand;
    struct precise *precise;
};

static bool is_finite_at(const struct inquiry *q, const double *t)
{
    double x[CUBATURE_MAX_DIMS];
    return box_place(q->box, t, x) < INFINITY &&
           isfinite(expr_evaluate(q->integrand, x, &q->box->integral->env));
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
    struct precise_value at = precise_evaluate(q->precise, x, 0, false, &q->box->integral->env);
    if (isnan(at.value) && at.out_of_range)
        return INFINITY;
    return (double)logl(fabsl(at.value)) + log_volume;
}

static enum flaw_kind classify(const struct inquiry *q, double negligible)
{
    if (is_isolated(q))
        return FLAW_ISOLATED;
    double t[CUBATURE_MAX_DIMS];
    point_on_way(q, 1, t);
    double at_node = log_mass_at(q, t);
    find_border(q, t);
    double at_border = log_mass_at(q, t);
    if (isnan(at_node) || isnan(at_border))
        return FLAW_UNDEFINED;
    bool node_matters = isfinite(at_node) && at_node > log(negligible);
    return node_matters || at_border > log(negligible) ? FLAW_OVERFLOW : FLAW_HARMLESS;
}

gpuq_status flaw_examine(const struct box *box, const struct any_region *region,
                         const double *anchor, double negligible, struct flaw *flaw,
                         gpuq_error *err)
{
    const struct integral *integral = box->integral;
    struct inquiry q = {.box = box, .sides = region->sides, .anchor = anchor};
    TRY(expr_program_create(integral->graph, integral->integrand, &q.integrand, err));
    gpuq_status status = precise_create(integral->graph, integral->integrand, &q.precise, err);
    if (status == GPUQ_OK) {
        double t[CUBATURE_MAX_DIMS];
        point_on_way(&q, 1, t);
        box_place(box, t, flaw->x);
        flaw->kind = classify(&q, negligible);
    }
    precise_destroy(q.precise);
    expr_program_destroy(q.integrand);
    return status;
}

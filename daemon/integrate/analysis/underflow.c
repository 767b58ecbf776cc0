#include "daemon/integrate/analysis/underflow.h"

#include <string.h>

enum {
    ONSET_BISECTIONS = 8
};

#define MASS_MARGIN 4.0 /* a peak's mass is rough, and its flanks lose more than its top; tuned */
#define MOST_LINE_WORK 2e7 /* in additions */
/* A line's points, in doublings of the distance: the first, and the ratio of each to the last. */
#define FIRST_OCTAVES 0.25
#define OCTAVE_RATIO 1.5
#define MOST_OCTAVES 1000.0
#define MOST_OCTAVES_TO_PLAIN_END 24.0 /* tuned: without a pole, no mass lies nearer */

static bool cannot_lose(const struct analysis *analysis)
{
    return analysis->has_range_loss && analysis->range_loss.error == EXPR_NONE;
}

static bool may_lose_at(struct analysis *analysis, const double *x)
{
    struct evaluator *evaluator = analysis->integral->evaluator;
    double value;
    return !cannot_lose(analysis) &&
           evaluate_leaves_range(evaluator, analysis->integral->integrand, x, &value) &&
           isfinite(value) &&
           analysis_find_range_loss(analysis, &evaluator->graph->pacer.failure) == GPUQ_OK &&
           !cannot_lose(analysis);
}

static double error_at(const struct analysis *analysis, const double *x)
{
    return fmin(evaluate_real(analysis->integral->evaluator, analysis->range_loss.error, x),
                DBL_MAX);
}

double underflow_error_at(struct analysis *analysis, const double *x)
{
    return may_lose_at(analysis, x) ? error_at(analysis, x) : 0;
}

bool underflow_takes_peaks(const struct analysis *analysis)
{
    const struct survey *survey = analysis->survey;
    return survey->peak_count > 0 && survey->peaks[0].log_mass <= log(DBL_MIN);
}

bool underflow_takes_all(const struct analysis *analysis)
{
    const struct survey *survey = analysis->survey;
    double log_least = log(DBL_TRUE_MIN) - NEGLIGIBLE_LOG_MASS;
    if (survey->peak_count == 0 || survey->peaks[0].log_mass > log_least)
        return false;
    const struct box *box = &analysis->box;
    return survey->is_complete ||
           log_integrand_ceiling(&analysis->whole, box->sides) + box_log_volume(box, box->sides) <
               log_least;
}

/* The share of the integrand at a position that doubles get wrong for that reason. */
static double lost_share(const struct box *box, const double *t)
{
    const struct integral *integral = box->integral;
    double x[MAX_DIMS];
    box_place(box, t, x);
    double value;
    if (!evaluate_leaves_range(integral->evaluator, integral->integrand, x, &value))
        return 0;
    if (!isfinite(value))
        return 1;
    struct wide_value wide = evaluate_wide(integral->evaluator, integral->integrand, x, 0, false);
    if (!isnormal(wide.value))
        return value == 0;
    /* Ordinary rounding is counted elsewhere. */
    double share = (double)fabsl(1 - value / wide.value);
    return share > 1e-9 ? fmin(share, 1) : 0;
}

/* From a peak towards the upper or the lower ends of the axes from `first` up to `end`. */
struct line {
    struct analysis *analysis;
    const struct peak *peak;
    unsigned first, end;
    bool goes_up;
};

/* A loss is at its largest where it sets in, and may have faded to nothing by the next point. */
struct loss_at {
    enum {
        IN_RANGE,
        OUT_OF_RANGE,
        LOSING
    } stage;
    double log_density; /* of the mass that is lost, for each octave */
};

/* Each octave halves the distance to a finite end, or doubles that from the peak on the way to an
 * infinite one. */
static struct loss_at loss_after(const struct line *line, double octaves)
{
    const struct box *box = &line->analysis->box;
    const unsigned dims = box->dims;
    double t[MAX_DIMS], lengths[MAX_DIMS], x[MAX_DIMS], scale = exp2(octaves);
    memcpy(t, line->peak->typical, dims * sizeof *t);
    for (unsigned k = 0; k < dims; k++) {
        double end = line->goes_up ? box->sides[k].upper : box->sides[k].lower;
        lengths[k] = line->peak->below[k] + line->peak->above[k];
        if (k < line->first || k >= line->end)
            continue;
        t[k] = isinf(end) ? t[k] + copysign(lengths[k] * (scale - 1), end)
                          : end + (t[k] - end) / scale;
        lengths[k] = isinf(end) ? lengths[k] * scale : fabs(t[k] - end);
        if (!isfinite(t[k]))
            return (struct loss_at){IN_RANGE, -INFINITY};
    }
    double log_density = box_place(box, t, x);
    if (!may_lose_at(line->analysis, x))
        return (struct loss_at){IN_RANGE, -INFINITY};
    log_density += log(error_at(line->analysis, x));
    for (unsigned k = 0; k < dims && log_density > -INFINITY; k++)
        log_density += log(lengths[k]);
    return log_density > -INFINITY ? (struct loss_at){LOSING, log_density}
                                   : (struct loss_at){OUT_OF_RANGE, -INFINITY};
}

/* Between two points, of which the second is at a later stage. */
static double mass_from_onset(const struct line *line, double before, double after,
                              struct loss_at last)
{
    double onset = after, log_most = last.log_density;
    for (int i = 0; i < ONSET_BISECTIONS; i++) {
        double middle = (before + onset) / 2;
        struct loss_at loss = loss_after(line, middle);
        *(loss.stage >= last.stage ? &onset : &before) = middle;
        log_most = fmax(log_most, loss.log_density);
    }
    double fall = fmin(log_most - last.log_density, -log(DBL_EPSILON));
    return exp(log_most) * (after - before) / fmax(1, fall);
}

static double mass_lost_along(const struct line *line)
{
    const struct box *box = &line->analysis->box;
    double most = MOST_OCTAVES_TO_PLAIN_END, mass = 0, before = 0;
    for (unsigned k = line->first; k < line->end; k++)
        if (line->peak->is_singular || !side_is_finite(box->sides[k]))
            most = MOST_OCTAVES;
    struct loss_at last = {IN_RANGE, -INFINITY};
    for (double octaves = FIRST_OCTAVES; before < most && !cannot_lose(line->analysis);) {
        struct loss_at loss = loss_after(line, octaves);
        double next = fmin(most, OCTAVE_RATIO * octaves);
        if (loss.stage > last.stage)
            mass += mass_from_onset(line, before, octaves, loss);
        mass += exp(loss.log_density) * (next - octaves);
        last = loss;
        before = octaves;
        octaves = next;
    }
    return mass;
}

/* Along the diagonal, and then each axis. */
static double mass_lost_around(struct analysis *analysis, const struct peak *peak, double last_work)
{
    unsigned dims = analysis->box.dims;
    double mass = 0;
    for (unsigned i = 0;
         i < 2 * (dims + 1) && evaluator_may_work(analysis->integral->evaluator, last_work); i++) {
        unsigned end = i < 2 ? dims : i / 2;
        mass += mass_lost_along(&(struct line){analysis, peak, i < 2 ? 0 : end - 1, end, i % 2});
    }
    return mass;
}

double underflow_lost_mass(struct analysis *analysis)
{
    const struct survey *survey = analysis->survey;
    double mass = 0, last_work = analysis->integral->evaluator->work + MOST_LINE_WORK;
    for (const struct peak *peak = survey->peaks; peak < survey->peaks + survey->peak_count;
         peak++) {
        double share = lost_share(&analysis->box, peak->typical);
        mass += share > 0 ? share * exp(peak->log_mass) : 0;
        mass += mass_lost_around(analysis, peak, last_work);
    }
    return fmin(MASS_MARGIN * mass, DBL_MAX / 4);
}

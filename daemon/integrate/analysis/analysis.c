#include "daemon/integrate/analysis/analysis.h"

#include "daemon/integrate/analysis/divergence.h"
#include "daemon/integrate/analysis/layer.h"
#include "daemon/integrate/analysis/nonfinite.h"
#include "daemon/integrate/analysis/underflow.h"
#include "daemon/integrate/problem/prepare.h"

#include <assert.h>
#include <stdlib.h>

gpuq_status analysis_find_features(struct analysis *analysis, gpuq_error *err)
{
    const struct integral *integral = analysis->integral;
    if (!analysis->has_features)
        TRY(expr_find_features(integral->graph, integral->roots, integral_root_count(integral),
                               &analysis->features, err));
    analysis->has_features = true;
    return GPUQ_OK;
}

size_t analysis_list_watched(const struct analysis *analysis, expr_id roots[1 + EXPR_MAX_FEATURES])
{
    roots[0] = analysis->integral->integrand;
    for (size_t i = 0; i < analysis->features.count; i++)
        roots[1 + i] = analysis->features.items[i].g;
    return 1 + analysis->features.count;
}

gpuq_status analysis_factor(struct analysis *analysis, gpuq_error *err)
{
    return analysis->factors ? GPUQ_OK : factors_find(analysis->integral, &analysis->factors, err);
}

gpuq_status analysis_find_range_loss(struct analysis *analysis, gpuq_error *err)
{
    if (analysis->has_range_loss)
        return GPUQ_OK;
    analysis->has_range_loss = true;
    return integral_find_range_loss(analysis->integral, &analysis->range_loss, err);
}

gpuq_status analysis_lay_out(struct analysis *analysis, gpuq_error *err)
{
    const struct integral *integral = analysis->integral;
    if (analysis->box.sides)
        return GPUQ_OK;
    TRY(analysis_find_features(analysis, err));
    if (analysis->terms.count == 0)
        TRY(terms_find(integral->graph, integral->integrand, &analysis->terms, err));
    struct interval *sides = calloc(integral->dims, sizeof *sides);
    if (!sides)
        return error_no_memory(err, "the region");
    analysis->box = box_of(integral, sides);
    analysis->whole = (struct log_integrand){&analysis->box, analysis->terms.items[0], false};
    if (!(analysis->gates = malloc(sizeof *analysis->gates)))
        return error_no_memory(err, "the gates");
    return gates_find(&analysis->box, &analysis->features, analysis->gates, err);
}

/* Leaves `t` at the position that it is about. */
static enum ending find_verdict(const struct analysis *analysis, double *t)
{
    assert(analysis->survey);
    if (analysis->survey->is_zero)
        return END_CONVERGED;
    if (nonfinite_find_undefined(analysis, t))
        return END_UNDEFINED;
    if (underflow_takes_all(analysis))
        return END_TOO_SMALL;
    return divergence_find(&analysis->whole, analysis->survey, t);
}

gpuq_status analysis_find_peaks(struct analysis *analysis, gpuq_error *err)
{
    TRY(analysis_lay_out(analysis, err));
    return analysis->survey
               ? GPUQ_OK
               : survey_create(&analysis->box, &analysis->terms, &analysis->survey, err);
}

gpuq_status analysis_survey(struct analysis *analysis, gpuq_error *err)
{
    if (analysis->has_verdict)
        return GPUQ_OK;
    TRY(analysis_find_peaks(analysis, err));
    analysis->has_verdict = true;
    double t[MAX_DIMS];
    layers_watch_unsurveyed(&analysis->box, analysis->survey, analysis->gates);
    analysis->verdict = find_verdict(analysis, t);
    analysis->lost_mass = analysis->verdict ? 0 : underflow_lost_mass(analysis);
    if (analysis->verdict && analysis->verdict != END_CONVERGED &&
        analysis->verdict != END_TOO_SMALL) {
        if (!(analysis->verdict_at = malloc(analysis->box.dims * sizeof *t)))
            return error_no_memory(err, "the survey");
        box_place(&analysis->box, t, analysis->verdict_at);
    }
    return evaluator_check(analysis->integral->evaluator, err);
}

void analysis_forget_item(struct analysis *analysis)
{
    free(analysis->box.sides);
    free(analysis->gates);
    free(analysis->survey);
    free(analysis->verdict_at);
    analysis->box.sides = NULL;
    analysis->survey = NULL;
    analysis->gates = NULL;
    analysis->verdict_at = NULL;
    analysis->has_verdict = false;
}

/* The search compares terms and poles with the whole, which may have been out of range. */
static bool peaks_outlast_scaling(const struct analysis *analysis)
{
    const struct survey *survey = analysis->survey;
    bool has_pole = false;
    for (unsigned i = 0; i < survey->peak_count; i++)
        has_pole |= survey->peaks[i].is_singular;
    return analysis->terms.first_inner == 1 && survey->peak_count > 0 && !has_pole;
}

void analysis_scale_item(struct analysis *analysis, double log_factor)
{
    struct survey *kept = NULL;
    if (analysis->survey && peaks_outlast_scaling(analysis)) {
        kept = analysis->survey;
        analysis->survey = NULL;
        survey_scale(kept, log_factor);
    }
    analysis_forget_item(analysis);
    analysis->survey = kept;
}

void analysis_release(struct analysis *analysis)
{
    analysis_forget_item(analysis);
    free(analysis->factors);
    columns_free(analysis->watching_program);
    columns_free(analysis->rounding_program);
    kept_sampler_release(&analysis->kept);
}

void analysis_mark(struct analysis *analysis)
{
    analysis->keeps_features = analysis->has_features;
    analysis->keeps_range_loss = analysis->has_range_loss;
}

size_t analysis_forget_run(struct analysis *analysis)
{
    struct analysis marked = {.integral = analysis->integral,
                              .has_features = analysis->keeps_features,
                              .has_range_loss = analysis->keeps_range_loss};
    size_t bytes = 0;
    if (marked.has_range_loss)
        marked.range_loss = analysis->range_loss;
    if (marked.has_features) {
        bytes = kept_sampler_forget_run(&analysis->kept) +
                columns_bytes(analysis->watching_program) +
                columns_bytes(analysis->rounding_program);
        marked.features = analysis->features;
        marked.kept = analysis->kept;
        marked.watching_program = analysis->watching_program;
        marked.rounding_program = analysis->rounding_program;
        analysis->kept.sampler = NULL;
        analysis->watching_program = analysis->rounding_program = NULL;
    }
    analysis_release(analysis);
    *analysis = marked;
    analysis_mark(analysis);
    return bytes;
}

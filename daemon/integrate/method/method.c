#include "daemon/integrate/method/method.h"

#include <stdlib.h>

gpuq_status run_open(const struct method *method, const struct run *like, struct run **out,
                     gpuq_error *err)
{
    unsigned summands = like->integral->summand_count;
    struct run *run = *out = calloc(1, method->run_bytes + summands * sizeof *run->summands);
    if (!run)
        return error_no_memory(err, "an integral");
    *run = *like;
    run->method = method;
    run->summands = (struct summand_estimate *)((char *)run + method->run_bytes);
    for (unsigned i = 0; i < summands; i++)
        run->summands[i] = (struct summand_estimate){NAN, INFINITY};
    run->estimate = NO_ESTIMATE;
    run->estimate.method = run->goal->method;
    if (method->open)
        TRY(method->open(run, err));
    return evaluator_check(run->integral->evaluator, err);
}

gpuq_status run_advance(struct run *run, uint64_t limit, gpuq_error *err)
{
    if (!run->estimate.ending)
        TRY(run->method->advance(run, limit, err));
    return evaluator_check(run->integral->evaluator, err);
}

void run_close(struct run *run)
{
    if (run && run->method->close)
        run->method->close(run);
    free(run);
}

gpuq_status run_to_end(const struct method *method, const struct run *like,
                       struct estimate *estimate, gpuq_error *err)
{
    struct run *run;
    gpuq_status status = run_open(method, like, &run, err);
    if (status == GPUQ_OK)
        status = run_advance(run, UINT64_MAX, err);
    *estimate = run ? run->estimate : NO_ESTIMATE;
    for (unsigned i = 0; run && i < like->integral->summand_count; i++)
        like->summands[i] = run->summands[i];
    run_close(run);
    if ((status == GPUQ_ERR_TIMEOUT || status == GPUQ_ERR_NOMEM) && !isnan(estimate->value)) {
        estimate_overrule(estimate,
                          status == GPUQ_ERR_TIMEOUT ? END_OUT_OF_TIME : END_OUT_OF_MEMORY);
        status = GPUQ_OK;
    }
    estimate_publish(estimate, like->goal);
    return status;
}

double run_shortfall(const struct run *run)
{
    unsigned summands = run->integral->summand_count;
    return summands > 0 && isfinite(run->estimate.error)
               ? summands_judge(run->goal->summands, run->summands, summands).shortfall
               : run->estimate.error / goal_tolerance(run->goal, run->estimate.value);
}

void run_end_at_zero(struct run *run)
{
    struct estimate *estimate = &run->estimate;
    estimate->value = estimate->error = 0;
    estimate->is_exactly_zero = true;
    if (isfinite(integral_relative_rounding(run->integral))) {
        run_end(run, END_CONVERGED, NULL);
        return;
    }
    estimate->error = INFINITY;
    run_end(run, END_LIMITS_MERGE, NULL);
}

void run_end_in_underflow(struct run *run)
{
    run->estimate.value = run->estimate.error = 0;
    run_end(run, END_CONVERGED, NULL); /* estimate_publish holds that to the tolerance */
}

gpuq_status run_survey(struct run *run, gpuq_error *err)
{
    struct analysis *analysis = run->analysis;
    TRY(analysis_survey(analysis, err));
    if (analysis->verdict == END_CONVERGED) {
        run_end_at_zero(run);
    } else if (analysis->verdict == END_TOO_SMALL) {
        run_end_in_underflow(run);
    } else if (analysis->verdict) {
        run_end(run, analysis->verdict, analysis->verdict_at);
    }
    return GPUQ_OK;
}

void run_report(const struct run *run, double fraction)
{
    const struct estimate *now = &run->estimate;
    /* A sweep reports its count of items. */
    if (run->integral->swept_count == 0 && !run->integral->is_partial)
        job_progress(run->job,
                     &(struct progress){fraction, now->value, now->error, now->evaluations});
}

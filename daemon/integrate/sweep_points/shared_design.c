#include "daemon/integrate/sweep_points/shared_design.h"

#include "daemon/formula/lower/lower.h"
#include "daemon/formula/passes/solve.h"
#include "daemon/integrate/sampling/map.h"
#include "daemon/integrate/sweep/values.h"
#include "daemon/integrate/sweep_boxes/item_groups.h"

#include <stdlib.h>

#define MOST_FITTING_POINTS 0x1p22 /* of which training takes a quarter */

static gpuq_status open_fitting(struct run *run, gpuq_error *err)
{
    return sampling_open((struct sampling *)run, err);
}

static void close_fitting(struct run *run)
{
    sampling_close((struct sampling *)run);
}

static const struct method fitting_method = {sizeof(struct sampling), open_fitting,
                                             .close = close_fitting};

/* Takes the open item nearest after the middle of the batch, or else before it. */
static gpuq_status choose_model(const struct run *run, struct shared_design *design,
                                gpuq_error *err)
{
    const struct batch *batch = run->batch;
    size_t place = batch->count / 2;
    for (size_t i = 0; i < batch->count && batch->outcomes[place] != SWEEP_UNSETTLED; i++)
        place = (place + 1) % batch->count;
    TRY(integral_copy(run->integral, run->integral->integrand, &design->model, err));
    integral_list_roots(design->model);
    sweep_values_get(batch->swept, batch->first + place, design->model->parameters);
    design->analysis.integral = design->model;
    if (!integral_update_limits(design->model))
        return GPUQ_OK;
    TRY(analysis_lay_out(&design->analysis, err));
    design->is_usable = !design->analysis.box.is_empty;
    return GPUQ_OK;
}

static gpuq_status train_maps(struct run *run, struct shared_design *design, gpuq_error *err)
{
    design->goal = *run->goal;
    struct run like = {run->job, design->model, &design->analysis, .goal = &design->goal};
    TRY(run_open(&fitting_method, &like, &design->fitting, err));
    struct sampling *s = (struct sampling *)design->fitting;
    struct design *trained = calloc(1, sizeof *trained);
    if (!trained)
        return error_no_memory(err, "a sweep");
    s->limit = fmin(fmin(MOST_FITTING_POINTS, (double)s->run.budget), tier_evaluations(run->goal));
    gpuq_status status = sampling_is_over(s) ? GPUQ_OK : channels_fit(s, &design->channels, err);
    if (status == GPUQ_OK && design->channels.count == 1)
        status = channels_train(s, &design->channels, GPUQ_METHOD_VEGAS, trained, err);
    free(trained);
    s->leader = NULL;
    run->estimate.evaluations += s->run.estimate.evaluations;
    design->is_usable = !sampling_is_over(s) && design->channels.count == 1;
    design->weight = ldexp(1, design->channels.powers[0]);
    design->unresolved_share = design->channels.unresolved_shares[0];
    return status;
}

static gpuq_status lay_evenly(struct shared_design *design, gpuq_error *err)
{
    const struct box *box = &design->analysis.box;
    design->is_usable = !box->is_infinite;
    design->weight = 1;
    for (unsigned k = 0; k < box->dims; k++)
        design->weight *= side_length(box->sides[k]);
    return design->is_usable ? rotation_find(box, &design->rotation, err) : GPUQ_OK;
}

static gpuq_status write_input(const struct run *run, struct shared_design *design, gpuq_error *err)
{
    const struct box *box = &design->analysis.box;
    const size_t row = box->dims * sizeof(double);
    struct sobol *sobol;
    TRY(sobol_create(box->dims, 0, run->goal->seed, &box->integral->graph->pacer, &sobol, err));
    /* Points that maps were trained on would seem better than they are. */
    const uint32_t stream = design->fitting ? ((struct sampling *)design->fitting)->streams : 0;
    const gpuq_status status = sampling_write_points(sobol, stream, box, &design->input, err);
    free(sobol);
    TRY(status);
    if (design->channels.shear) {
        text_append(&design->input, design->channels.shapes + SHAPE_CENTRE * box->dims, row);
        text_append(&design->input, design->channels.shear, box->dims * row);
        design->placing_rows = 1 + box->dims;
    } else if (design->rotation) {
        text_append(&design->input, design->rotation, row);
        design->placing_rows = 1;
    }
    return text_check(&design->input, "Sobol points", err);
}

gpuq_status shared_design_fit(struct run *run, bool is_mapped, struct shared_design *design,
                              gpuq_error *err)
{
    TRY(choose_model(run, design, err));
    if (design->is_usable)
        TRY(is_mapped ? train_maps(run, design, err) : lay_evenly(design, err));
    design->is_usable &= isnormal(design->weight);
    return design->is_usable ? write_input(run, design, err) : GPUQ_OK;
}

void shared_design_release(struct shared_design *design)
{
    run_close(design->fitting);
    channels_free(&design->channels);
    analysis_release(&design->analysis);
    integral_free_copy(design->model);
    free(design->rotation);
    text_free(&design->input);
    *design = (struct shared_design){0};
}

/* An item whose limit is infinite where the model's is not, or the other way, gets NaN. */
expr_id shared_design_place(const struct shared_design *design, struct builder *builder,
                            expr_id *variables)
{
    const struct integral *model = design->model;
    const struct box *box = &design->analysis.box;
    expr_id jacobian = build_real(builder, 1);
    double sign = box->sign;
    for (unsigned k = 0; k < box->dims && builder->status == GPUQ_OK; k++) {
        const struct axis *axis = &model->axes[k];
        const struct interval side = box->sides[k];
        const unsigned uses =
            expr_node(model->graph, axis->lower)->uses | expr_node(model->graph, axis->upper)->uses;
        variables[k] = EXPR_NONE;
        if (!(uses & (EXPR_USES_VARIABLE | EXPR_USES_SWEPT)))
            continue;
        const expr_id lower = expr_substitute(builder, axis->lower, variables, k);
        const expr_id upper = expr_substitute(builder, axis->upper, variables, k);
        const expr_id position = expr_variable(builder, k);
        if (side_is_finite(side)) {
            const expr_id scale =
                BUILD(builder, "(b - a)/c", lower, upper, build_real(builder, side_length(side)));
            variables[k] = BUILD(builder, "a + (b - c)*d", lower, position,
                                 build_real(builder, side.lower), scale);
            jacobian = build_binary(builder, EXPR_MULTIPLY, jacobian, scale);
            sign *= axis->lower_value > axis->upper_value ? -1 : 1;
            continue;
        }
        const bool is_from_upper = isinf(axis->lower_value);
        const expr_id endless =
            build_real(builder, is_from_upper ? axis->lower_value : axis->upper_value);
        const expr_id start = is_from_upper ? upper : lower;
        const expr_id origin = build_real(builder, isinf(side.lower) ? side.upper : side.lower);
        jacobian = BUILD(builder, "where(a == b, c, nan)", is_from_upper ? lower : upper, endless,
                         jacobian);
        if (isinf(side.lower) && isinf(side.upper))
            jacobian = BUILD(builder, "where(a == -b, c, nan)", start, endless, jacobian);
        else
            variables[k] =
                BUILD(builder, "where(abs(a) < inf, a + (b - c), nan)", start, position, origin);
    }
    return sign < 0 ? build_unary(builder, EXPR_NEGATE, jacobian) : jacobian;
}

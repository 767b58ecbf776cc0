#include "daemon/integrate/inner/appeals.h"

#include "daemon/formula/eval/integral.h"
#include "daemon/integrate/method/method.h"
#include "daemon/integrate/problem/prepare.h"

#include <stdio.h>
#include <stdlib.h>

#define RTOL_SHARE 0.0625 /* of the request's tolerance */
#define LEAST_RTOL 1e-13
/* In additions. Integrals that fail take the longest, and one point's failure says most of it. */
#define MOST_APPEAL_WORK 2e8
#define MOST_WASTED_WORK 1e9
#define LEAST_EVALUATIONS 1e4
#define LAUNCHES_WORK 1e6

/* A node of the request's graph, whose value the copy takes as a parameter. */
struct capture {
    expr_id node;
    uint32_t slot;
};

/* All that changes from one appeal to the next is a parameter, so a copy is compiled once. */
struct inner_copy {
    struct inner_copy *next;
    expr_id body;
    uint32_t index_slot;
    bool is_sound; /* its body could be copied */

    struct capture *captures;
    size_t capture_count;
    uint32_t limit_slots[2];
    struct integral integral;
    struct axis axis;
    expr_id roots[3];
    struct analysis analysis;
    struct appeals appeals;

    struct estimate estimate; /* under the present parameters, once it has an ending */
};

/* ---- Copying ---- */

static expr_id new_parameter(struct inner_copy *copy, struct builder *builder, uint32_t *slot)
{
    if (builder->status == GPUQ_OK)
        builder->status = names_add_argument(copy->integral.names, NAN, slot, builder->err);
    return build_node(
        builder, (struct expr_node){.op = EXPR_PARAMETER, .slot = *slot, .uses = EXPR_USES_SWEPT});
}

static bool is_captured(const struct inner_copy *copy, const struct expr_node *node)
{
    return node->free_indices >> copy->index_slot == 0;
}

static expr_id copy_node(struct inner_copy *copy, struct builder *builder, expr_id id,
                         struct expr_node node, const expr_id *images)
{
    if (node.op == EXPR_NUMBER)
        return build_node(builder, node);
    if (is_captured(copy, &node)) {
        struct capture *capture = &copy->captures[copy->capture_count++];
        capture->node = id;
        return new_parameter(copy, builder, &capture->slot);
    }
    if (node.op == EXPR_INDEX && node.slot == copy->index_slot)
        return build_node(builder, (struct expr_node){.op = EXPR_VARIABLE});
    if (node.op == EXPR_PICK && builder->status == GPUQ_OK)
        builder->status = GPUQ_ERR_LIMIT; /* its names have no slots here */
    if (node.op == EXPR_INDEX || node.op == EXPR_BINDER)
        node.slot -= copy->index_slot + 1;
    for (int i = 0; i < MAX_OPERANDS && node.operands[i] != EXPR_NONE; i++)
        node.operands[i] = images[node.operands[i]];
    return build_node(builder, node);
}

static gpuq_status copy_body(struct inner_copy *copy, const struct expr_graph *from,
                             gpuq_error *err)
{
    struct builder builder = {.graph = copy->integral.graph, .err = err};
    const size_t size = (size_t)copy->body + 1;
    expr_id *images = calloc(size, sizeof *images); /* at first, whether it is needed */
    copy->captures = calloc(FRAME_MAX_PARAMETERS + 1, sizeof *copy->captures);
    if (!images || !copy->captures) {
        free(images);
        return error_no_memory(err, "an inner integral");
    }
    images[copy->body] = 1;
    for (expr_id id = copy->body; id >= 0; id--) {
        const struct expr_node *node = expr_node(from, id);
        for (int i = 0; i < MAX_OPERANDS && node->operands[i] != EXPR_NONE; i++)
            images[node->operands[i]] |= images[id] && !is_captured(copy, node);
    }
    for (expr_id id = 0; id <= copy->body && builder.status == GPUQ_OK; id++)
        if (images[id])
            images[id] = copy_node(copy, &builder, id, *expr_node(from, id), images);
    copy->integral.integrand = images[copy->body];
    free(images);
    struct axis *axis = &copy->axis;
    axis->lower = axis->as_written[0] = new_parameter(copy, &builder, &copy->limit_slots[0]);
    axis->upper = axis->as_written[1] = new_parameter(copy, &builder, &copy->limit_slots[1]);
    return builder.status;
}

static gpuq_status fill_copy(struct appeals *appeals, const struct expr_node *node,
                             struct inner_copy *copy, gpuq_error *err)
{
    struct integral *integral = &copy->integral;
    *integral = (struct integral){
        .library = pool_of(appeals->job)->backend == BACKEND_CUDA ? MATHS_OF_CUDA : MATHS_OF_CPU,
        .rounding.absolute = EXPR_NONE,
        .is_partial = true,
        .dims = 1,
        .axes = &copy->axis,
        .roots = copy->roots};
    copy->axis = (struct axis){.lower_value = NAN, .upper_value = NAN};
    (void)snprintf(copy->axis.name, sizeof copy->axis.name, "%s", node->index_name);
    copy->analysis.integral = integral;
    copy->appeals = (struct appeals){appeals->job, .outer = appeals};

    TRY(names_fork(appeals->names, &integral->names, err));
    appeals_attach(&copy->appeals, integral->names);
    integral->parameters = names_parameters(integral->names);
    integral->evaluator = names_evaluator(integral->names);
    integral->graph = integral->evaluator->graph;
    integral->graph->keeps_extreme_constants = true;
    TRY(copy_body(copy, names_evaluator(appeals->names)->graph, err));
    return integral_stabilize(integral, err);
}

/* An integral and the bound on its error share a copy. */
static gpuq_status find_copy(struct appeals *appeals, expr_id integral, struct inner_copy **out,
                             gpuq_error *err)
{
    const struct expr_graph *graph = names_evaluator(appeals->names)->graph;
    const struct expr_node *node = expr_node(graph, integral);
    for (*out = appeals->copies; *out; *out = (*out)->next) {
        graph_pace(graph, 2);
        if ((*out)->body == node->a && (*out)->index_slot == node->slot)
            return GPUQ_OK;
    }
    struct inner_copy *copy = calloc(1, sizeof *copy);
    if (!copy)
        return error_no_memory(err, "an inner integral");
    copy->next = appeals->copies;
    copy->body = node->a;
    copy->index_slot = node->slot;
    *out = appeals->copies = copy;
    gpuq_status status = fill_copy(appeals, node, copy, err);
    copy->is_sound = status == GPUQ_OK;
    return status == GPUQ_ERR_LIMIT ? GPUQ_OK : status;
}

void appeals_release(struct appeals *appeals)
{
    while (appeals->copies) {
        struct inner_copy *copy = appeals->copies;
        appeals->copies = copy->next;
        appeals_release(&copy->appeals);
        analysis_release(&copy->analysis);
        names_destroy(copy->integral.names);
        free(copy->captures);
        free(copy);
    }
}

/* ---- Hearing ---- */

static void set_parameter(struct inner_copy *copy, uint32_t slot, double value)
{
    if (copy->integral.parameters[slot] != value)
        copy->estimate.ending = END_NOT_YET;
    copy->integral.parameters[slot] = value;
}

static bool take_values(struct inner_copy *copy, const struct inner_appeal *appeal)
{
    for (size_t i = 0; i < copy->capture_count; i++) {
        double value;
        if (!appeal_captured_value(appeal, copy->captures[i].node, &value))
            return false;
        set_parameter(copy, copy->captures[i].slot, value);
    }
    set_parameter(copy, copy->limit_slots[0], appeal->lower);
    set_parameter(copy, copy->limit_slots[1], appeal->upper);
    return integral_update_limits(&copy->integral);
}

static gpuq_status run_method(struct job *job, struct inner_copy *copy, struct inner_appeal *appeal,
                              gpuq_error *err)
{
    struct integral *integral = &copy->integral;
    const double cost = integral->cost + SAMPLE_COST, work_before = integral->evaluator->work;
    const struct goal goal = {.method = GPUQ_METHOD_ADAPTIVE,
                              .rtol = integral->rtol = fmax(RTOL_SHARE * appeal->rtol, LEAST_RTOL),
                              .atol = DBL_MIN,
                              .max_evaluations =
                                  (uint64_t)fmax(MOST_APPEAL_WORK / cost, LEAST_EVALUATIONS)};
    const struct run like = {
        .job = job, .integral = integral, .analysis = &copy->analysis, .goal = &goal};
    analysis_forget_item(&copy->analysis);
    TRY(run_to_end(&adaptive_method, &like, &copy->estimate, err));
    appeal->work = LAUNCHES_WORK + cost * (double)copy->estimate.evaluations +
                   (integral->evaluator->work - work_before);
    /* A value that the clock has cut short must not go into another. */
    if (copy->estimate.ending == END_OUT_OF_TIME || copy->estimate.ending == END_OUT_OF_MEMORY)
        return error_set(
            err, copy->estimate.ending == END_OUT_OF_TIME ? GPUQ_ERR_TIMEOUT : GPUQ_ERR_NOMEM,
            "in an inner integral: %s", copy->estimate.note);
    return GPUQ_OK;
}

static enum inner_verdict verdict_of(const struct inner_copy *copy)
{
    const struct estimate *estimate = &copy->estimate;
    if (estimate->ending == END_TOO_LARGE || estimate->ending == END_BEYOND_DOUBLES)
        return INNER_OUT_OF_REACH;
    if (estimate_rules_out_value(estimate))
        return INNER_FAILED;
    if (estimate->outcome == GPUQ_CONVERGED ||
        estimate->error <= copy->integral.graph->inner_rtol * fabs(estimate->value))
        return INNER_MET;
    if (estimate->error < fabs(estimate->value))
        return INNER_MISSED;
    return estimate->ending == END_SLOW_CONVERGENCE ? INNER_FAILED : INNER_OUT_OF_REACH;
}

static void give_verdict(const struct inner_copy *copy, struct inner_appeal *appeal)
{
    const struct estimate *estimate = &copy->estimate;
    enum inner_verdict verdict = verdict_of(copy);
    appeal->result = verdict <= INNER_MISSED
                         ? (struct inner_result){estimate->value, estimate->error, verdict}
                         : (struct inner_result){NAN, INFINITY, verdict};
    appeal->failure.outcome = estimate->outcome;
    (void)snprintf(appeal->failure.why, sizeof appeal->failure.why, "%.*s",
                   (int)sizeof appeal->failure.why - 1, estimate->note);
}

static gpuq_status try_appeal(struct appeals *appeals, struct inner_appeal *appeal, gpuq_error *err)
{
    struct appeals *first = appeals;
    while (first->outer)
        first = first->outer;
    struct inner_copy *copy;
    TRY(job_check_slice(appeals->job, err));
    TRY(find_copy(appeals, appeal->integral, &copy, err));
    if (!copy->is_sound || !take_values(copy, appeal))
        return GPUQ_OK;
    if (!copy->estimate.ending && first->wasted_work > MOST_WASTED_WORK &&
        !names_evaluator(appeals->names)->seeks_failure)
        return GPUQ_OK;
    if (!copy->estimate.ending)
        TRY(run_method(appeals->job, copy, appeal, err));
    give_verdict(copy, appeal);
    first->wasted_work += appeal->result.verdict == INNER_MET ? 0 : appeal->work;
    return GPUQ_OK;
}

static void hear_appeal(void *context, struct inner_appeal *appeal)
{
    struct appeals *appeals = context;
    struct pacer *pacer = &names_evaluator(appeals->names)->graph->pacer;
    gpuq_error err;
    gpuq_status status = try_appeal(appeals, appeal, &err);
    if (job_was_preempted(appeals->job) && (status == GPUQ_OK || status == GPUQ_ERR_TIMEOUT))
        names_evaluator(appeals->names)->forgoes_integrals = true;
    else if (status != GPUQ_OK && !pacer_has_failed(pacer))
        pacer->failure.status = error_set(&pacer->failure, status, "%s", err.message);
}

void appeals_begin_item(struct evaluator *evaluator)
{
    struct appeals *appeals = evaluator->appeal_context;
    evaluator->appealed = 0;
    evaluator->forgoes_integrals = false;
    appeals->wasted_work = 0;
    for (struct inner_copy *copy = appeals->copies; copy; copy = copy->next) {
        copy->estimate.ending = END_NOT_YET;
        if (copy->integral.evaluator)
            appeals_begin_item(copy->integral.evaluator);
    }
}

void appeals_attach(void *appeals, struct formula_names *names)
{
    struct evaluator *evaluator = names_evaluator(names);
    ((struct appeals *)appeals)->names = names;
    evaluator->hear_appeal = hear_appeal;
    evaluator->appeal_context = appeals;
}

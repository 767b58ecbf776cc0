#include "daemon/integrate/outputs/parts.h"

#include "daemon/engine/head_memory.h"
#include "daemon/formula/syntax/lexer.h"
#include "daemon/integrate/adaptive/sampler.h"
#include "daemon/integrate/analysis/support.h"
#include "daemon/integrate/outputs/joint.h"
#include "daemon/integrate/outputs/logarithm.h"
#include "daemon/integrate/problem/prepare.h"
#include "daemon/request/names.h"

#include <assert.h>
#include <stdlib.h>

enum {
    MOST_GRADS = 256,
    MOST_PARTS = 4096, /* with formulas of their own */
};

/* What the request's formulas came to. */
struct wanted {
    expr_id *components;
    expr_id grads[MOST_GRADS];
};

static gpuq_status list_components(struct outputs *outputs, struct wanted *wanted, gpuq_error *err)
{
    const struct expr_graph *graph = outputs->whole->graph;
    struct answer_shape *shape = &outputs->shape;
    const expr_id root = outputs->whole->integrand;
    shape->is_vector = expr_node(graph, root)->op == EXPR_LIST;
    shape->components = !shape->is_vector;
    for (expr_id rest = root; shape->is_vector && rest != EXPR_NONE;
         rest = expr_node(graph, rest)->b)
        shape->components++;
    assert(shape->components > 0);
    if (!(wanted->components = malloc(shape->components * sizeof *wanted->components)))
        return error_no_memory(err, "an integral's components");
    expr_id rest = root;
    for (size_t i = shape->components; i-- > 0; rest = expr_node(graph, rest)->b) {
        wanted->components[i] = shape->is_vector ? expr_node(graph, rest)->a : root;
        shape->is_complex |= expr_node(graph, wanted->components[i])->op == EXPR_COMPLEX;
    }
    return GPUQ_OK;
}

/* Of a complex parameter, the real part. */
static gpuq_status find_parameter(struct integral *whole, const char *name, expr_id *out,
                                  struct text *remarks, gpuq_error *err)
{
    unsigned used = names_bindings(whole->names).parameter_count;
    gpuq_status status =
        expr_is_name(name) ? names_parse_outputs(whole->names, name, out, err) : GPUQ_ERR_FORMULA;
    if (status == GPUQ_OK && expr_node(whole->graph, *out)->op == EXPR_COMPLEX)
        *out = expr_node(whole->graph, *out)->a;
    if (status == GPUQ_ERR_FORMULA ||
        (status == GPUQ_OK && expr_node(whole->graph, *out)->op != EXPR_PARAMETER))
        return error_set(
            err, GPUQ_ERR_INVALID,
            "a derivative is taken in a parameter, given or swept, and '%.80s' is none", name);
    if (names_bindings(whole->names).parameter_count > used)
        text_printf(remarks, "no formula uses '%.80s', so the derivative in it is zero\n", name);
    return status;
}

static gpuq_status list_grads(struct outputs *outputs, const struct integrate_request *request,
                              struct wanted *wanted, struct text *remarks, gpuq_error *err)
{
    if (request->grad_count > MOST_GRADS)
        return error_set(err, GPUQ_ERR_LIMIT,
                         "derivatives in %zu parameters are asked for; the limit is %d",
                         request->grad_count, MOST_GRADS);
    for (size_t i = 0; i < request->grad_count; i++) {
        TRY(find_parameter(outputs->whole, request->grads[i], &wanted->grads[i], remarks, err));
        for (size_t j = 0; j < i; j++)
            if (wanted->grads[j] == wanted->grads[i])
                return error_set(err, GPUQ_ERR_INVALID,
                                 "the derivative in '%.80s' is asked for twice", request->grads[i]);
    }
    outputs->shape.grad_count = (uint32_t)request->grad_count;
    return GPUQ_OK;
}

static gpuq_status check_shape(const struct outputs *outputs,
                               const struct integrate_request *request, gpuq_error *err)
{
    const struct answer_shape *shape = &outputs->shape;
    if (!answer_is_plain(shape) && !request->takes_any_shape)
        return error_set(err, GPUQ_ERR_UNSUPPORTED,
                         "the integral is %s, and this client can take only one real number",
                         shape->is_vector ? "a vector" : "complex");
    if (request->per_worker && (!answer_is_plain(shape) || outputs->is_log))
        return error_set(err, GPUQ_ERR_INVALID,
                         "only one real integral has a share for each worker");
    if (outputs->is_log && shape->is_complex)
        return error_set(err, GPUQ_ERR_INVALID,
                         "the logarithm of an integrand must be real, and this formula is complex");
    if (outputs->is_log && request->poles_count > 0)
        return error_set(err, GPUQ_ERR_INVALID,
                         "an integrand that is given by its logarithm is positive, and so has no "
                         "principal value");
    return GPUQ_OK;
}

static gpuq_status open_part(const struct outputs *outputs, expr_id integrand, expr_id grad,
                             struct real_part *part, gpuq_error *err)
{
    TRY(integral_copy(outputs->whole, integrand, &part->integral, err));
    part->integral->is_partial = outputs->is_log || !answer_is_plain(&outputs->shape);
    part->analysis.integral = part->integral;
    if ((part->integral->constants = outputs->constants))
        outputs->constants->of_other_parts = outputs->constants->count;
    TRY(calculus_open(part->integral, grad, &part->calculus, err));
    if (outputs->method == &fixed_rule_method)
        return integral_finish(part->integral, err);
    if (!part->calculus)
        TRY(support_become_limits(part->integral, err));
    return integral_stabilize(part->integral, err);
}

static gpuq_status open_lane(const struct outputs *outputs, const struct wanted *wanted,
                             struct bundle *bundle, size_t lane, gpuq_error *err)
{
    expr_id formula = bundle->family->formulas[lane];
    if (outputs->is_log)
        TRY(logarithm_make_integrand(outputs->whole, formula, bundle->first_scale + (uint32_t)lane,
                                     &formula, err));
    const struct expr_node node = *expr_node(outputs->whole->graph, formula);
    bool has_imag = node.op == EXPR_COMPLEX &&
                    !expr_is_number_in(expr_node(outputs->whole->graph, node.b), 0, 0);
    struct real_part *part = bundle->parts + lane * parts_of_lane(outputs);
    for (size_t k = 0; k <= outputs->shape.grad_count; k++, part += parts_of_output(outputs)) {
        expr_id grad = k == 0 ? EXPR_NONE : wanted->grads[k - 1];
        TRY(open_part(outputs, node.op == EXPR_COMPLEX ? node.a : formula, grad, part, err));
        if (has_imag)
            TRY(open_part(outputs, node.b, grad, part + 1, err));
    }
    return GPUQ_OK;
}

static gpuq_status list_siblings(struct bundle *bundle, gpuq_error *err)
{
    struct siblings *siblings = &bundle->siblings;
    if (bundle->part_count == 1)
        return GPUQ_OK;
    if (!(siblings->of = malloc(bundle->part_count * sizeof *siblings->of)))
        return error_no_memory(err, "an integral's parts");
    for (size_t i = 0; i < bundle->part_count; i++) {
        struct real_part *part = &bundle->parts[i];
        if (!part->integral)
            continue;
        /* A kernel for them all reads the parameters that later ones have added. */
        part->integral->bindings = names_bindings(part->integral->names);
        part->sibling = siblings->count++;
        siblings->of[part->sibling] = (struct sibling){part->integral, &part->analysis};
    }
    return GPUQ_OK;
}

static size_t part_bytes(const struct integral *whole)
{
    return sizeof(struct real_part) + sizeof *whole + whole->dims * sizeof *whole->axes;
}

static gpuq_status open_bundle(const struct outputs *outputs, const struct wanted *wanted,
                               struct bundle *bundle, gpuq_error *err)
{
    struct integral *whole = outputs->whole;
    size_t width = bundle->family->width, count = width * parts_of_lane(outputs);
    if (count > 1)
        TRY(head_memory_take(outputs->job, count * part_bytes(whole), err));
    if (!(bundle->parts = calloc(count, sizeof *bundle->parts)))
        return error_no_memory(err, "an integral's parts");
    bundle->part_count = count;
    bundle->first_scale = names_bindings(whole->names).parameter_count;
    for (size_t lane = 0; lane < width && outputs->is_log; lane++)
        TRY(names_add_argument(whole->names, 0, &(uint32_t){0}, err));
    for (size_t lane = 0; lane < width; lane++)
        TRY(open_lane(outputs, wanted, bundle, lane, err));
    TRY(list_siblings(bundle, err));
    return joints_find(outputs, bundle, err);
}

static gpuq_status open_bundles(struct outputs *outputs, const struct wanted *wanted,
                                gpuq_error *err)
{
    const struct families *families = &outputs->families;
    assert(families->count > 0);
    size_t parts = 0;
    for (size_t i = 0; i < families->count; i++)
        parts += families->of[i].width * parts_of_lane(outputs);
    if (parts > MOST_PARTS)
        return error_set(err, GPUQ_ERR_LIMIT,
                         "the components and their derivatives come to %zu different real "
                         "integrands; the limit is %d",
                         parts, MOST_PARTS);
    if (!(outputs->bundles = calloc(families->count, sizeof *outputs->bundles)))
        return error_no_memory(err, "an integral's parts");
    for (size_t i = 0; i < families->count; i++) {
        outputs->bundles[i].family = &families->of[i];
        TRY(open_bundle(outputs, wanted, &outputs->bundles[i], err));
    }
    return GPUQ_OK;
}

static gpuq_status open_wanted(struct outputs *outputs, const struct integrate_request *request,
                               struct wanted *wanted, struct text *remarks, gpuq_error *err)
{
    TRY(list_components(outputs, wanted, err));
    TRY(list_grads(outputs, request, wanted, remarks, err));
    TRY(check_shape(outputs, request, err));
    /* The limit is for what the client wrote, and each part's analysis adds nodes of its own. */
    struct expr_graph *graph = outputs->whole->graph;
    if (!answer_is_plain(&outputs->shape)) {
        graph->limits.max_nodes = 4 * graph->size + 2 * graph->limits.max_nodes;
        if (!(outputs->constants = calloc(1, sizeof *outputs->constants)))
            return error_no_memory(err, "an integral's parts");
    }
    TRY(families_find(outputs->whole, wanted->components, outputs->shape.components,
                      &outputs->families, err));
    return open_bundles(outputs, wanted, err);
}

gpuq_status outputs_open(struct outputs *outputs, const struct integrate_request *request,
                         struct text *remarks, gpuq_error *err)
{
    struct wanted wanted = {0};
    gpuq_status status = open_wanted(outputs, request, &wanted, remarks, err);
    free(wanted.components);
    return status;
}

static void close_bundle(struct bundle *bundle)
{
    kept_sampler_release(&bundle->siblings.kept);
    for (struct real_part *part = bundle->parts; part < bundle->parts + bundle->part_count;
         part++) {
        calculus_close(part->calculus);
        analysis_release(&part->analysis);
        integral_free_copy(part->integral);
    }
    joints_free(bundle->joints);
    free(bundle->siblings.of);
    free(bundle->parts);
}

void outputs_close(struct outputs *outputs)
{
    for (size_t i = 0; outputs->bundles && i < outputs->families.count; i++)
        if (outputs->bundles[i].parts)
            close_bundle(&outputs->bundles[i]);
    free(outputs->bundles);
    free(outputs->constants);
    families_release(&outputs->families);
}

bool outputs_have_joints(const struct outputs *outputs)
{
    for (size_t i = 0; i < outputs->families.count; i++)
        if (outputs->bundles[i].joints)
            return true;
    return false;
}

gpuq_status outputs_mark(struct outputs *outputs, gpuq_error *err)
{
    outputs->marked_constants = outputs->constants ? outputs->constants->count : 0;
    for (struct bundle *bundle = outputs->bundles;
         outputs->method == &adaptive_method && bundle < outputs->bundles + outputs->families.count;
         bundle++) {
        struct real_part *first = bundle->parts, *end = first + bundle->part_count;
        for (struct real_part *part = first; part < end; part++)
            if (part->integral)
                TRY(analysis_find_features(&part->analysis, err));
        const struct run like = part_as_run(outputs, bundle, first, NULL);
        TRY(sampler_prepare(&like, err));
        for (struct real_part *part = first; part < end; part++)
            analysis_mark(&part->analysis);
    }
    return GPUQ_OK;
}

size_t outputs_forget_run(struct outputs *outputs)
{
    size_t bytes = 0;
    if (outputs->constants)
        outputs->constants->count = outputs->marked_constants;
    for (struct bundle *bundle = outputs->bundles;
         bundle < outputs->bundles + outputs->families.count; bundle++) {
        bytes += kept_sampler_forget_run(&bundle->siblings.kept);
        for (struct real_part *part = bundle->parts; part < bundle->parts + bundle->part_count;
             part++) {
            integral_pace(outputs->whole, sizeof *part / 8);
            bytes += analysis_forget_run(&part->analysis);
            part->estimate = (struct estimate){0};
        }
        const struct family *family = bundle->family;
        bytes += bundle->part_count * part_bytes(outputs->whole) +
                 family->member_count * (1 + family->column_count) * sizeof(double);
    }
    return bytes;
}

struct run part_as_run(const struct outputs *outputs, struct bundle *bundle, struct real_part *part,
                       const struct goal *goal)
{
    return (struct run){outputs->job,
                        part->integral,
                        &part->analysis,
                        goal,
                        .siblings = bundle->siblings.count > 1 ? &bundle->siblings : NULL,
                        .sibling = part->sibling};
}

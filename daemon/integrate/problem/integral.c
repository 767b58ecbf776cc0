/* From a request's text to a checked integral. */
#include "daemon/integrate/problem/integral.h"

#include "daemon/formula/emit/describe.h"
#include "daemon/formula/graph/schedule.h"
#include "daemon/formula/passes/nonzero.h"
#include "daemon/integrate/problem/prepare.h"
#include "daemon/request/names.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_RUN_DIGITS = 9
};

/* The variables of one range: "x", or "x1..x20". */
struct variable_run {
    int stem_length;
    unsigned long first, count;
    bool is_numbered;
};

static size_t stem_length(const char *name, size_t length)
{
    while (length > 0 && isdigit((unsigned char)name[length - 1]))
        length--;
    return length;
}

static gpuq_status read_run(const char *text, struct variable_run *run, gpuq_error *err)
{
    const char *dots = strstr(text, "..");
    size_t length = dots ? (size_t)(dots - text) : strlen(text);
    if (length + MAX_RUN_DIGITS >= AXIS_NAME_BYTES)
        return error_set(err, GPUQ_ERR_LIMIT, "a variable's name may have at most %d characters",
                         AXIS_NAME_BYTES - MAX_RUN_DIGITS - 1);
    *run = (struct variable_run){.stem_length = (int)length, .count = 1};
    if (!dots)
        return GPUQ_OK;

    const char *last = dots + 2;
    size_t stem = stem_length(text, length), last_length = strlen(last);
    if (stem == length || length - stem > MAX_RUN_DIGITS ||
        stem != stem_length(last, last_length) || stem == last_length ||
        last_length - stem > MAX_RUN_DIGITS || memcmp(text, last, stem) != 0 ||
        strtoul(last + stem, NULL, 10) < strtoul(text + stem, NULL, 10))
        return error_set(err, GPUQ_ERR_INVALID,
                         "'%.80s' is not a run of variables: write one as x1..x20", text);
    *run = (struct variable_run){(int)stem, strtoul(text + stem, NULL, 10), 0, true};
    run->count = strtoul(last + stem, NULL, 10) - run->first + 1;
    return GPUQ_OK;
}

static gpuq_status allocate_axes(struct integral *integral, const struct integrate_request *request,
                                 gpuq_error *err)
{
    uint64_t dims = 0;
    for (size_t i = 0; i < request->range_count; i++) {
        struct variable_run run;
        TRY(read_run(request->ranges[i].variable, &run, err));
        dims += run.count;
    }
    if (!dims)
        return error_set(err, GPUQ_ERR_INVALID, "an integral needs a range, such as x=0:1");
    if (dims > request->setting.limits->max_dimensions)
        return error_set(err, GPUQ_ERR_LIMIT, "the integral has %llu variables; the limit is %u",
                         (unsigned long long)dims, request->setting.limits->max_dimensions);
    integral->axes = calloc(dims, sizeof *integral->axes);
    integral->roots = calloc(1 + 2 * dims, sizeof *integral->roots);
    return integral->axes && integral->roots ? GPUQ_OK : error_no_memory(err, "an integral");
}

/* Only the variables of earlier ranges are known yet, which is just what a limit may use. */
static gpuq_status read_limit(struct integral *integral, const char *text, expr_id *as_written,
                              expr_id *root, double *value, gpuq_error *err)
{
    TRY(names_parse(integral->names, text, false, root, err));
    *as_written = *root;
    return integral_settle_limit(integral, root, value, err);
}

/* A copy of `axis` for each variable of a range. */
static gpuq_status add_axes(struct integral *integral, const char *variables, struct axis axis,
                            gpuq_error *err)
{
    struct variable_run run;
    TRY(read_run(variables, &run, err));
    memcpy(axis.name, variables, (size_t)run.stem_length);
    for (unsigned long i = 0; i < run.count; i++) {
        if (run.is_numbered)
            (void)snprintf(axis.name + run.stem_length, MAX_RUN_DIGITS + 1, "%lu", run.first + i);
        TRY(names_add_variable(integral->names, axis.name, err));
        integral->axes[integral->dims++] = axis;
    }
    return GPUQ_OK;
}

/* Whether the ranges from `range` on would make sense of a faulty limit. Spoils the integral. */
static bool needs_later_variable(struct integral *integral, const char *limit,
                                 const struct range *range, const struct range *end)
{
    gpuq_error ignored;
    for (; range < end; range++)
        if (add_axes(integral, range->variable, (struct axis){0}, &ignored) != GPUQ_OK)
            return false;
    expr_id root;
    return names_parse(integral->names, limit, false, &root, &ignored) == GPUQ_OK;
}

static gpuq_status add_range(struct integral *integral, const struct range *range,
                             const struct range *end, gpuq_error *err)
{
    struct axis axis = {0};
    gpuq_status status = read_limit(integral, range->lower, &axis.as_written[0], &axis.lower,
                                    &axis.lower_value, err);
    bool has_lower = status == GPUQ_OK;
    if (has_lower)
        status = read_limit(integral, range->upper, &axis.as_written[1], &axis.upper,
                            &axis.upper_value, err);
    if (status != GPUQ_OK) {
        bool is_misplaced =
            status == GPUQ_ERR_FORMULA &&
            needs_later_variable(integral, has_lower ? range->upper : range->lower, range, end);
        error_prefix(err, "the %s limit of %s%s: ", has_lower ? "upper" : "lower", range->variable,
                     is_misplaced ? " may use only the variables of earlier ranges" : "");
        return status;
    }
    axis.is_dependent =
        expr_varies(integral->graph, axis.lower) || expr_varies(integral->graph, axis.upper);
    return add_axes(integral, range->variable, axis, err);
}

static gpuq_status add_breaks(struct integral *integral, const struct breaks *breaks,
                              gpuq_error *err)
{
    struct axis *axis = integral->axes, *end = axis + integral->dims;
    while (axis < end && strcmp(axis->name, breaks->variable) != 0)
        axis++;
    if (axis == end)
        return error_set(err, GPUQ_ERR_INVALID, "it is not a variable of the integral");
    integral_pace(integral, 8 * (size_t)integral->dims + axis->break_count);
    expr_id *points =
        realloc(axis->breaks, (axis->break_count + breaks->count + 1) * sizeof *points);
    if (!points)
        return error_no_memory(err, "break points");
    axis->breaks = points;
    for (size_t i = 0; i < breaks->count; i++) {
        expr_id *point = &points[axis->break_count++];
        TRY(names_parse(integral->names, breaks->points[i], false, point, err));
        if (expr_node(integral->graph, *point)->uses & EXPR_USES_VARIABLE)
            return error_set(err, GPUQ_ERR_INVALID, "a point may use parameters, but no variable");
    }
    return GPUQ_OK;
}

void integral_list_roots(struct integral *integral)
{
    integral->roots[0] = integral->integrand;
    for (unsigned k = 0; k < integral->dims; k++) {
        integral->roots[1 + 2 * k] = integral->axes[k].lower;
        integral->roots[2 + 2 * k] = integral->axes[k].upper;
    }
    integral->cost = expr_cost(integral->graph, integral->roots, integral_root_count(integral));
}

static gpuq_status read_request(struct job *job, const struct integrate_request *request,
                                bool is_literal, struct integral *integral, gpuq_error *err)
{
    TRY(allocate_axes(integral, request, err));
    TRY(names_create(job, &request->setting, false, &integral->names, err));
    integral->parameters = names_parameters(integral->names);
    integral->evaluator = names_evaluator(integral->names);
    integral->graph = integral->evaluator->graph;
    integral->graph->keeps_extreme_constants = !is_literal;
    for (; integral->swept_count < request->sweep_count; integral->swept_count++)
        TRY(names_add_swept(integral->names, request->sweeps[integral->swept_count].name, err));
    for (size_t i = 0; i < request->range_count; i++) {
        TRY(add_range(integral, &request->ranges[i], request->ranges + request->range_count, err));
    }
    TRY(names_parse(integral->names, request->formula, false, &integral->integrand, err));

    for (size_t i = 0; i < request->breaks_count; i++) {
        gpuq_status status = add_breaks(integral, &request->breaks[i], err);
        if (status != GPUQ_OK) {
            error_prefix(err, "the breaks of %.80s: ", request->breaks[i].variable);
            return status;
        }
    }
    return GPUQ_OK;
}

gpuq_status integral_create(struct job *job, const struct integrate_request *request,
                            bool is_literal, struct integral **out, gpuq_error *err)
{
    struct integral *integral = calloc(1, sizeof *integral);
    if (!integral)
        return error_no_memory(err, "an integral");
    integral->library = pool_of(job)->backend == BACKEND_CUDA ? MATHS_OF_CUDA : MATHS_OF_CPU;
    integral->rounding.absolute = EXPR_NONE;
    gpuq_status status = read_request(job, request, is_literal, integral, err);
    if (status == GPUQ_OK)
        status = is_literal ? integral_finish(integral, err) : integral_stabilize(integral, err);
    if (status != GPUQ_OK) {
        integral_destroy(integral);
        return status;
    }
    *out = integral;
    return GPUQ_OK;
}

void integral_destroy(struct integral *integral)
{
    if (!integral)
        return;
    for (unsigned k = 0; k < integral->dims; k++)
        free(integral->axes[k].breaks);
    free(integral->axes);
    free(integral->roots);
    names_destroy(integral->names);
    free(integral);
}

static bool update_limit(const struct integral *integral, expr_id root, double *value)
{
    if (expr_varies(integral->graph, root))
        return true;
    *value = evaluate_real(integral->evaluator, root, NULL);
    return !isnan(*value);
}

bool integral_update_limits(struct integral *integral)
{
    for (struct axis *axis = integral->axes; axis < integral->axes + integral->dims; axis++)
        if (!update_limit(integral, axis->lower, &axis->lower_value) ||
            !update_limit(integral, axis->upper, &axis->upper_value))
            return false;
    return true;
}

double integral_relative_rounding(const struct integral *integral)
{
    double share = integral->rounding.relative;
    for (unsigned k = 0; k < integral->dims; k++)
        share += integral->axes[k].length_error;
    return share;
}

double integral_cancellation_at(const struct integral *integral, const double *x)
{
    expr_id bound = integral->rounding.absolute;
    double error = bound == EXPR_NONE ? 0 : evaluate_real(integral->evaluator, bound, x);
    /* What is not finite is judged as such. */
    bool is_known =
        error < INFINITY ||
        (error == INFINITY && isfinite(evaluate_real(integral->evaluator, integral->integrand, x)));
    return is_known ? error : 0;
}

gpuq_status integral_may_be_nonzero(const struct integral *integral, expr_id *out, gpuq_error *err)
{
    struct builder builder = {.graph = integral->graph, .err = err};
    *out = expr_may_be_nonzero(&builder, integral->formula);
    if (builder.status != GPUQ_ERR_LIMIT)
        return builder.status;
    *out = EXPR_NONE;
    return GPUQ_OK;
}

static const char *name_of_leaf(const void *context, const struct expr_node *leaf)
{
    const struct integral *integral = context;
    return leaf->op == EXPR_VARIABLE ? integral->axes[leaf->slot].name
                                     : names_parameter(integral->names, leaf->slot);
}

void integral_describe(const struct integral *integral, expr_id id, size_t most_bytes,
                       struct text *out)
{
    const struct leaf_names names = {name_of_leaf, integral, integral->parameters};
    expr_describe(integral->graph, id, &names, most_bytes, out);
}

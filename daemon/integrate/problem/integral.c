/* From a request's text to a checked integral. */
#include "daemon/integrate/problem/integral.h"

#include "daemon/formula/emit/describe.h"
#include "daemon/formula/graph/schedule.h"
#include "daemon/formula/passes/nonzero.h"
#include "daemon/formula/syntax/lexer.h"
#include "daemon/integrate/problem/item_limits.h"
#include "daemon/integrate/problem/prepare.h"
#include "daemon/request/names.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_RUN_DIGITS = 9,
    MOST_ARGUMENT_RANGES =
        3, /* in more variables, analysis/support.c works with limits as written */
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

static double default_rtol(uint64_t dims)
{
    return dims == 1 ? 1e-10 : dims <= 4 ? 1e-6 : 1e-3;
}

void integral_set_tolerance(struct integral *integral, const struct integrate_request *request,
                            bool is_literal)
{
    integral->rtol = request->rtol == 0 ? default_rtol(integral->dims) : fmax(request->rtol, 0);
    integral->graph->inner_rtol =
        is_literal || integral->rtol == 0 ? default_rtol(1) : integral->rtol;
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
    integral->dims = integral->axes ? (unsigned)dims : 0;
    return integral->axes && integral->roots ? GPUQ_OK : error_no_memory(err, "an integral");
}

bool integral_limit_is_argument(const struct integrate_request *request, const char *limit,
                                double *value)
{
    bool may_be = request->range_count <= MOST_ARGUMENT_RANGES && !request->grad_count &&
                  !request->poles_count &&
                  request->setting.parameter_count < FRAME_MAX_PARAMETERS / 4;
    for (size_t i = 0; may_be && i < request->range_count; i++)
        may_be = !strchr(request->ranges[i].variable, '.');
    return may_be && strlen(limit) <= request->setting.limits->formula.max_text_bytes &&
           expr_is_signed_number(limit, value);
}

void integral_set_limit_arguments(struct integral *whole, const struct integrate_request *request)
{
    for (size_t k = 0; k < request->range_count; k++) {
        const char *limits[] = {request->ranges[k].lower, request->ranges[k].upper};
        for (int side = 0; side < 2; side++) {
            double value;
            if (integral_limit_is_argument(request, limits[side], &value))
                whole->parameters[expr_node(whole->graph, whole->axes[k].as_written[side])->slot] =
                    value;
        }
    }
}

/* Only the variables of earlier ranges are known yet, which is just what a limit may use. */
static gpuq_status read_limit(struct integral *integral, const struct integrate_request *request,
                              const char *text, expr_id *as_written, expr_id *root, double *value,
                              gpuq_error *err)
{
    if (integral_limit_is_argument(request, text, value)) {
        struct builder builder = {.graph = integral->graph, .err = err};
        struct expr_node argument = {.op = EXPR_PARAMETER};
        TRY(names_add_argument(integral->names, *value, &argument.slot, err));
        *as_written = *root = build_node(&builder, argument);
        return builder.status;
    }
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

static gpuq_status add_range(struct integral *integral, const struct integrate_request *request,
                             const struct range *range, gpuq_error *err)
{
    const struct range *end = request->ranges + request->range_count;
    struct axis axis = {0};
    gpuq_status status = read_limit(integral, request, range->lower, &axis.as_written[0],
                                    &axis.lower, &axis.lower_value, err);
    bool has_lower = status == GPUQ_OK;
    if (has_lower)
        status = read_limit(integral, request, range->upper, &axis.as_written[1], &axis.upper,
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

static gpuq_status add_points(struct integral *integral, const struct breaks *given, bool are_poles,
                              gpuq_error *err)
{
    unsigned k = 0;
    while (k < integral->dims && strcmp(integral->axes[k].name, given->variable) != 0)
        k++;
    if (k == integral->dims)
        return error_set(err, GPUQ_ERR_INVALID, "it is not a variable of the integral");
    struct axis *axis = &integral->axes[k];
    expr_id **points = are_poles ? &axis->poles : &axis->breaks;
    size_t *count = are_poles ? &axis->pole_count : &axis->break_count;
    integral_pace(integral, 8 * (size_t)integral->dims + *count);
    expr_id *more = realloc(*points, (*count + given->count + 1) * sizeof *more);
    if (!more)
        return error_no_memory(err, "points of a range");
    *points = more;
    for (size_t i = 0; i < given->count; i++) {
        expr_id *point = &more[(*count)++];
        TRY(names_parse(integral->names, given->points[i], false, point, err));
        uint64_t variables = expr_node(integral->graph, *point)->variables;
        if (variables && !are_poles)
            return error_set(err, GPUQ_ERR_INVALID, "a point may use parameters, but no variable");
        if (variables >> (k < 63 ? k : 63))
            return error_set(err, GPUQ_ERR_INVALID,
                             "a point may use only parameters and the variables of earlier ranges");
        integral->has_poles |= are_poles;
    }
    return GPUQ_OK;
}

static gpuq_status add_all_points(struct integral *integral, const struct breaks *lists,
                                  size_t count, bool are_poles, gpuq_error *err)
{
    for (size_t i = 0; i < count; i++) {
        gpuq_status status = add_points(integral, &lists[i], are_poles, err);
        if (status != GPUQ_OK) {
            error_prefix(err, "the %s of %.80s: ", are_poles ? "poles" : "breaks",
                         lists[i].variable);
            return status;
        }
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
                                bool is_literal, const struct names_hook *hook,
                                struct integral *integral, gpuq_error *err)
{
    TRY(allocate_axes(integral, request, err));
    TRY(names_create(job, &request->setting, false, &integral->names, err));
    hook->call(hook->context, integral->names);
    integral->parameters = names_parameters(integral->names);
    integral->evaluator = names_evaluator(integral->names);
    integral->graph = integral->evaluator->graph;
    integral->graph->keeps_extreme_constants = !is_literal;
    integral_set_tolerance(integral, request, is_literal);
    names_record(integral->names);
    for (; integral->swept_count < request->sweep_count; integral->swept_count++)
        TRY(names_add_swept(integral->names, request->sweeps[integral->swept_count].name, err));
    integral->dims = 0; /* each range adds its own */
    for (size_t i = 0; i < request->range_count; i++)
        TRY(add_range(integral, request, &request->ranges[i], err));
    TRY(names_parse_outputs(integral->names, request->formula, &integral->integrand, err));
    TRY(add_all_points(integral, request->breaks, request->breaks_count, false, err));
    return add_all_points(integral, request->poles, request->poles_count, true, err);
}

gpuq_status integral_read(struct job *job, const struct integrate_request *request, bool is_literal,
                          const struct names_hook *hook, struct integral **out, gpuq_error *err)
{
    struct integral *integral = calloc(1, sizeof *integral);
    if (!integral)
        return error_no_memory(err, "an integral");
    integral->library = pool_of(job)->backend == BACKEND_CUDA ? MATHS_OF_CUDA : MATHS_OF_CPU;
    integral->rounding.absolute = EXPR_NONE;
    gpuq_status status = read_request(job, request, is_literal, hook, integral, err);
    if (status != GPUQ_OK) {
        integral_destroy(integral);
        return status;
    }
    *out = integral;
    return GPUQ_OK;
}

void integral_destroy(struct integral *integral)
{
    struct formula_names *names = integral ? integral->names : NULL;
    integral_free_copy(integral);
    names_destroy(names);
}

/* False if memory is short. */
static bool copy_points(const expr_id *points, size_t count, expr_id **copy)
{
    *copy = count > 0 ? malloc(count * sizeof *points) : NULL;
    if (*copy)
        memcpy(*copy, points, count * sizeof *points);
    return *copy || count == 0;
}

gpuq_status integral_copy(const struct integral *original, expr_id integrand, struct integral **out,
                          gpuq_error *err)
{
    struct integral *copy = *out = malloc(sizeof *copy);
    if (!copy)
        return error_no_memory(err, "an integral");
    *copy = *original;
    copy->integrand = integrand;
    copy->axes = malloc(original->dims * sizeof *copy->axes);
    copy->roots = calloc(integral_root_count(original), sizeof *copy->roots);
    bool has_memory = copy->axes && copy->roots;
    for (copy->dims = 0; has_memory && copy->dims < original->dims; copy->dims++) {
        const struct axis *from = &original->axes[copy->dims];
        struct axis *axis = &copy->axes[copy->dims];
        *axis = *from;
        integral_pace(original, sizeof *axis + from->break_count + from->pole_count);
        has_memory = copy_points(from->breaks, from->break_count, &axis->breaks);
        has_memory &= copy_points(from->poles, from->pole_count, &axis->poles);
    }
    return has_memory ? GPUQ_OK : error_no_memory(err, "an integral");
}

void integral_free_copy(struct integral *copy)
{
    if (!copy)
        return;
    for (unsigned k = 0; k < copy->dims; k++) {
        free(copy->axes[k].breaks);
        free(copy->axes[k].poles);
    }
    free(copy->axes);
    free(copy->roots);
    free(copy);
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
    for (struct axis *axis = integral->axes; axis < integral->axes + integral->dims; axis++) {
        if (!update_limit(integral, axis->lower, &axis->lower_value) ||
            !update_limit(integral, axis->upper, &axis->upper_value))
            return false;
        item_limits_weigh(integral, axis);
    }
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

const struct inner_failure *integral_blame_inner(const struct integral *integral, const double *x,
                                                 const char *place, struct text *out)
{
    const struct inner_failure *failure = NULL;
    for (unsigned i = 0; i < 2 * integral->dims && !failure; i++) {
        expr_id limit = integral->axes[i / 2].as_written[i % 2];
        if (x || !expr_varies(integral->graph, limit))
            failure = evaluate_inner_failure(integral->evaluator, limit, x);
        failure =
            failure && failure->is_mended && !expr_varies(integral->graph, limit) ? NULL : failure;
    }
    if (x && !failure)
        failure = evaluate_inner_failure(integral->evaluator, integral->formula, x);
    const struct leaf_names names = {name_of_leaf, integral, integral->parameters};
    if (failure)
        expr_describe_failure(integral->graph, failure, &names, place, out);
    return failure;
}

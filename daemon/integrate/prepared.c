#include "daemon/integrate/prepared.h"

#include "daemon/formula/eval/premises.h"
#include "daemon/integrate/problem/prepare.h"

#include <stdlib.h>

enum {
    MOST_TRIED = 4 /* of the forms that have a request's key, and were made for other values */
};

static void add_breaks(struct text *key, const struct breaks *lists, size_t count)
{
    kept_key_add_number(key, count);
    for (const struct breaks *list = lists; list < lists + count; list++) {
        kept_key_add_text(key, list->variable);
        kept_key_add_number(key, list->count);
        for (size_t i = 0; i < list->count; i++)
            kept_key_add_text(key, list->points[i]);
    }
}

static void add_limit(struct text *key, const struct integrate_request *request, const char *limit)
{
    bool is_argument = integral_limit_is_argument(request, limit, &(double){0});
    text_append(key, &is_argument, 1);
    if (!is_argument)
        kept_key_add_text(key, limit);
}

void prepared_make_key(struct job *job, const struct integrate_request *request, struct text *key)
{
    kept_key_begin(job, "integrate", &request->setting, key);
    const uint64_t numbers[] = {
        request->method,      request->per_worker,  request->is_log,      request->takes_any_shape,
        request->range_count, request->sweep_count, request->poles_count, request->grad_count};
    text_append(key, numbers, sizeof numbers);
    kept_key_add_text(key, request->formula);
    for (size_t i = 0; i < request->range_count; i++) {
        kept_key_add_text(key, request->ranges[i].variable);
        add_limit(key, request, request->ranges[i].lower);
        add_limit(key, request, request->ranges[i].upper);
    }
    for (size_t i = 0; i < request->sweep_count; i++)
        kept_key_add_text(key, request->sweeps[i].name);
    add_breaks(key, request->breaks, request->breaks_count);
}

static void destroy(struct kept_form *form)
{
    struct prepared *prepared = (struct prepared *)form;
    outputs_close(&prepared->outputs);
    appeals_release(&prepared->appeals);
    integral_destroy(prepared->outputs.whole);
    free(prepared);
}

static void keep(struct prepared *prepared, const struct text *key)
{
    struct outputs *outputs = &prepared->outputs;
    struct job *job = outputs->job;
    prepared->form.bytes = sizeof *prepared + outputs_forget_run(outputs);
    prepared->form.bytes += names_set_aside(outputs->whole->names);
    outputs->job = prepared->appeals.job = NULL;
    kept_put(job, key, &prepared->form);
}

void prepared_close(struct prepared *prepared, const struct text *key)
{
    if (prepared && key && prepared->may_be_kept && !integral_is_abandoned(prepared->outputs.whole))
        keep(prepared, key);
    else if (prepared)
        destroy(&prepared->form);
}

/* New and kept ones both pass through here, and nothing that came before leaves a trace. */
static void begin_run(struct prepared *prepared, const struct integrate_request *request)
{
    struct outputs *outputs = &prepared->outputs;
    bool is_literal = outputs->method == &fixed_rule_method;
    integral_take_request(outputs->whole, request, is_literal, false);
    for (size_t i = 0; i < outputs->families.count; i++) {
        const struct bundle *bundle = &outputs->bundles[i];
        for (size_t k = 0; k < bundle->part_count; k++)
            if (bundle->parts[k].integral)
                integral_take_request(bundle->parts[k].integral, request, is_literal, !is_literal);
    }
    evaluator_restart(outputs->whole->evaluator);
}

static bool holds_for(struct prepared *prepared, struct job *job,
                      const struct integrate_request *request)
{
    struct integral *whole = prepared->outputs.whole;
    prepared->outputs.job = prepared->appeals.job = job;
    names_take_up(whole->names, job, &request->setting);
    integral_set_limit_arguments(whole, request);
    enum names_fit fit = names_fit(whole->names);
    prepared->may_be_kept = fit != NAMES_OUTDATED;
    return fit == NAMES_FIT;
}

struct prepared *prepared_find(struct job *job, const struct integrate_request *request,
                               const struct text *key)
{
    struct prepared *tried[MOST_TRIED], *found = NULL;
    size_t count = 0;
    while (count < MOST_TRIED && (found = (struct prepared *)kept_take(key)) &&
           !holds_for(found, job, request)) {
        tried[count++] = found;
        found = NULL;
    }
    while (count > 0)
        prepared_close(tried[--count], key);
    if (found)
        begin_run(found, request);
    return found;
}

gpuq_status prepared_read(struct job *job, const struct integrate_request *request, bool is_literal,
                          struct prepared **out, gpuq_error *err)
{
    struct prepared *prepared = *out = malloc(sizeof *prepared);
    if (!prepared)
        return error_no_memory(err, "an integral");
    *prepared = (struct prepared){
        .form.destroy = destroy, .outputs = {job, .is_log = request->is_log}, .appeals.job = job};
    return integral_read(job, request, is_literal,
                         &(struct names_hook){appeals_attach, &prepared->appeals},
                         &prepared->outputs.whole, err);
}

gpuq_status prepared_complete(struct prepared *prepared, const struct integrate_request *request,
                              struct text *remarks, gpuq_error *err)
{
    struct outputs *outputs = &prepared->outputs;
    struct formula_names *names = outputs->whole->names;
    TRY(outputs_open(outputs, request, remarks, err));
    /* Derivatives, principal values, inner integrals and joints have state that a run changes. */
    if (request->grad_count > 0 || request->poles_count > 0 ||
        outputs->whole->graph->has_integrals || outputs_have_joints(outputs))
        premises_void(outputs->whole->evaluator);
    else
        TRY(outputs_mark(outputs, err));
    TRY(names_mark(names, &prepared->may_be_kept, err));
    if (prepared->may_be_kept)
        begin_run(prepared, request);
    return GPUQ_OK;
}

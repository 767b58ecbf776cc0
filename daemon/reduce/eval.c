#include "daemon/reduce/eval.h"

#include "daemon/reduce/walk.h"

#include <inttypes.h>
#include <string.h>

enum {
    STORE_COST = 10
};

struct eval_kernel {
    gpuq_dtype dtype;
    unsigned parts;
};

static void describe(void *context, struct kernel_code *code)
{
    const struct eval_kernel *kernel = context;
    code_set(code, "RESULT_PARTS", (int)kernel->parts);
    code_set(code, "NARROWING",
             kernel->dtype == GPUQ_BOOL                 ? TO_BOOL
             : dtype_kind(kernel->dtype) == DTYPE_FLOAT ? TO_FLOAT
                                                        : TO_INTEGER);
    code_set(code, "RESULT_BYTES", (int)dtype_size(kernel->dtype));
}

static gpuq_status fill(struct elements *elements, expr_id root, const struct array *array,
                        gpuq_error *err)
{
    bool is_signed = dtype_kind(array->dtype) == DTYPE_SIGNED;
    u64 greatest = ~0ULL >> (64 - 8 * dtype_size(array->dtype) + is_signed);
    struct eval_args args = {.least = is_signed ? -(i64)greatest - 1 : 0,
                             .greatest = greatest,
                             .misfit_at = WALK_OWN_MAXIMA};
    u64 words[WALK_OWN_MAXIMA + 1] = {0};
    struct eval_kernel kernel = {array->dtype, elements_parts(elements, root)};
    struct walk_order order = {.file = "daemon/reduce/eval.cu",
                               .cost = STORE_COST,
                               .args = &args.walk,
                               .args_size = sizeof args,
                               .work = array->shards,
                               .follows_shards = true,
                               .layout = {.maxima = COUNT_OF(words)},
                               .words = words,
                               .context = &kernel,
                               .describe = describe};
    walk_value(&order, root);
    TRY(walk_run(elements, &order, err));
    if (words[args.misfit_at])
        return error_set(err, GPUQ_ERR_INVALID,
                         "the value at index %" PRId64 " does not fit %s, which holds whole "
                         "numbers from %lld to %llu; round it, or choose another --dtype",
                         elements_index(elements, ~words[args.misfit_at]), dtype_name(array->dtype),
                         args.least, args.greatest);
    return GPUQ_OK;
}

static gpuq_status run(struct job *job, const struct eval_request *request, struct misses *misses,
                       struct elements *elements, const struct array **array, gpuq_error *err)
{
    expr_id root;
    TRY(elements_open(elements, job, &request->setting, request->range, misses, err));
    TRY(names_parse(elements->names, request->formula, false, &root, err));
    TRY(elements_settle(elements, err));

    struct array form = {.dtype = request->dtype, .dims = elements->dims};
    memcpy(form.shape, elements->shape, sizeof form.shape);
    const struct expr_node *node = expr_node(elements->graph, root);
    /* A range's variable is a double, so a bare 1 over it is no formula over integers. */
    if (form.dtype == GPUQ_DTYPE_DEFAULT)
        form.dtype =
            expr_is_integer(node) && node->uses & EXPR_USES_VARIABLE ? GPUQ_INT64 : GPUQ_FLOAT64;
    TRY(store_allocate(request->setting.store, job, &request->to, &form,
                       request->setting.limits->user_memory_bytes, array, err));
    TRY(fill(elements, root, *array, err));
    return misses_conclude(elements, request->report, err);
}

struct evaluation {
    const struct eval_request *request;
    struct array_listing *listing;
};

static gpuq_status attempt(struct misses *misses, void *context, gpuq_error *err)
{
    const struct evaluation *evaluation = context;
    const struct eval_request *request = evaluation->request;
    struct job *job = misses->appeals.job;
    struct elements elements;
    const struct array *array = NULL;
    gpuq_status status = run(job, request, misses, &elements, &array, err);
    elements_close(&elements);
    if (status == GPUQ_OK)
        status = store_publish(request->setting.store, job, &request->to, array,
                               evaluation->listing, err);
    array_release(array);
    return status;
}

gpuq_status eval_run(struct job *job, const struct eval_request *request,
                     struct array_listing *listing, gpuq_error *err)
{
    return misses_attempt(job, request->inner, attempt, &(struct evaluation){request, listing},
                          err);
}

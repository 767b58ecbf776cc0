#include "daemon/reduce/reduce.h"

#include "daemon/reduce/query.h"

#include <stdlib.h>

enum {
    MAX_REDUCERS = 1024,
    MAX_REQUEST_ENTRIES = 16 * MAX_ENTRIES,
};

gpuq_status query_reserve_entries(struct query *query, uint64_t entries, gpuq_error *err)
{
    query->entries += entries;
    if (query->entries > MAX_REQUEST_ENTRIES)
        return error_set(
            err, GPUQ_ERR_LIMIT,
            "the results of one request have %d entries at most; ask for fewer at once",
            MAX_REQUEST_ENTRIES);
    return GPUQ_OK;
}

static gpuq_status parse_option(struct query *query, const char *option, const char *text,
                                expr_id *root, gpuq_error *err)
{
    gpuq_status status =
        *text ? names_parse(query->elements.names, text, false, root, err) : GPUQ_OK;
    if (status != GPUQ_OK)
        error_prefix(err, "in %s: ", option);
    return status;
}

static gpuq_status run(struct job *job, struct query *query, struct misses *misses, gpuq_error *err)
{
    const struct reduce_request *request = query->request;
    struct elements *elements = &query->elements;
    TRY(elements_open(elements, job, &request->setting, request->range, misses, err));
    for (size_t i = 0; i < request->formula_count; i++) {
        TRY(job_pause(job, err));
        TRY(names_parse(elements->names, request->formulas[i], true, &query->roots[i], err));
    }
    TRY(parse_option(query, "--where", request->where, &elements->filter, err));
    TRY(parse_option(query, "--by", request->by, &query->key, err));
    TRY(elements_settle(elements, err));

    TRY(arithmetic_open(&query->arithmetic, elements, query->roots, request->formula_count, err));
    if (query->arithmetic.reducer_count > MAX_REDUCERS)
        return error_set(err, GPUQ_ERR_LIMIT,
                         "a request has %d different reducers at most, not %zu", MAX_REDUCERS,
                         query->arithmetic.reducer_count);
    if (request->has_axis || query->key != EXPR_NONE)
        TRY(query_answer_in_groups(query, err));
    else
        TRY(query_answer_whole(query, err));
    return misses_conclude(elements, request->report, err);
}

/* `context` is a query that has its request, roots and results, and nothing else. */
static gpuq_status attempt(struct misses *misses, void *context, gpuq_error *err)
{
    struct query query = *(const struct query *)context;
    for (size_t i = 0; i < query.request->formula_count && misses->is_second_attempt; i++)
        reduce_result_free(&query.results[i]);
    gpuq_status status = run(misses->appeals.job, &query, misses, err);
    arithmetic_close(&query.arithmetic);
    elements_close(&query.elements);
    return status;
}

gpuq_status reduce_run(struct job *job, const struct reduce_request *request,
                       struct reduce_result *results, gpuq_error *err)
{
    if (!request->formula_count)
        return error_set(err, GPUQ_ERR_INVALID, "there is no formula to reduce");
    if (request->has_axis && *request->by)
        return error_set(err, GPUQ_ERR_INVALID, "--axis and --by cannot go together");
    struct query query = {.request = request, .key = EXPR_NONE, .results = results};
    if (!(query.roots = calloc(request->formula_count, sizeof *query.roots)))
        return error_no_memory(err, "a request");
    gpuq_status status = misses_attempt(job, request->inner, attempt, &query, err);
    free(query.roots);
    return status;
}

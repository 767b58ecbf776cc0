#include "daemon/engine/head_memory.h"
#include "daemon/reduce/group_table.h"
#include "daemon/reduce/pass.h"
#include "daemon/reduce/query.h"
#include "daemon/reduce/result.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    ENTRIES_BETWEEN_PAUSES = 32
};

struct groups {
    struct query *query;
    struct grouping grouping;
    struct tally_list columns, survey;
    struct tally *rows; /* with --by, which leaves out keys that have none */
    struct group_table table;
};

static gpuq_status plan(struct groups *groups, gpuq_error *err)
{
    struct query *query = groups->query;
    for (size_t i = 0; i < query->arithmetic.reducer_count; i++) {
        struct reducer *reducer = &query->arithmetic.reducers[i];
        if (!reducer_has_groups(reducer))
            return error_set(err, GPUQ_ERR_UNSUPPORTED,
                             "%s works with sum, mean, min, max, count, any and all, and with no "
                             "other reducer",
                             query->key == EXPR_NONE ? "--axis" : "--by");
        TRY(reducer_plan(reducer, &groups->columns, err));
    }
    if (query->key == EXPR_NONE)
        TRY(grouping_along_axis(&groups->grouping, &query->elements, query->request->axis, err));
    else
        TRY(grouping_plan_keys(&groups->grouping, query->key, &groups->survey, err));
    if (query->key != EXPR_NONE || !groups->columns.first)
        TRY(tallies_add(&groups->columns, (struct tally_request){TALLY_COUNT, EXPR_NONE, 0, NULL},
                        &groups->rows, err));
    return group_table_plan(&groups->table, &groups->columns, &groups->survey, err);
}

static gpuq_status begin_results(const struct groups *groups, gpuq_error *err)
{
    struct query *query = groups->query;
    const struct grouping *grouping = &groups->grouping;
    uint64_t entries = query->request->formula_count * grouping->entries;
    size_t entry_bytes = sizeof(double) + (query->key == EXPR_NONE ? 0 : sizeof(int64_t));
    TRY(query_reserve_entries(query, entries, err));
    TRY(head_memory_take(query->elements.job, entries * entry_bytes, err));
    for (size_t i = 0; i < query->request->formula_count; i++) {
        struct reduce_result *result = &query->results[i];
        result->kind = query->key == EXPR_NONE ? GPUQ_SHAPED : GPUQ_KEYED;
        result->is_integer = expr_is_integer(expr_node(query->elements.graph, query->roots[i]));
        result->dims = grouping->dims;
        memcpy(result->shape, grouping->shape, sizeof result->shape);
        if (result->kind == GPUQ_KEYED &&
            !(result->keys = calloc(grouping->entries + 1, sizeof *result->keys)))
            return error_no_memory(err, "a result's keys");
    }
    return GPUQ_OK;
}

static gpuq_status add_entry(const struct groups *groups, uint32_t entry, gpuq_error *err)
{
    struct query *query = groups->query;
    for (size_t i = 0; i < query->arithmetic.reducer_count; i++)
        TRY(reducer_finish(&query->arithmetic.reducers[i], &query->elements, err));
    TRY(job_pause(query->elements.job, err));
    for (size_t i = 0; i < query->request->formula_count; i++) {
        struct reduce_result *result = &query->results[i];
        const struct number *value;
        TRY(arithmetic_value(&query->arithmetic, query->roots[i], &value, err));
        if (result->keys)
            result->keys[result->count] = grouping_key(&groups->grouping, entry);
        TRY(result_append(query->elements.job, result, groups->grouping.entries, value, err));
    }
    return GPUQ_OK;
}

static gpuq_status add_entries(struct groups *groups, gpuq_error *err)
{
    bool has_keys = groups->query->key != EXPR_NONE;
    for (uint32_t entry = 0; entry < groups->grouping.entries; entry++) {
        if (entry % ENTRIES_BETWEEN_PAUSES == 0)
            TRY(job_pause(groups->query->elements.job, err));
        TRY(group_table_read(&groups->table, entry, err));
        if (has_keys && !groups->rows->count)
            continue;
        gpuq_status status = add_entry(groups, entry, err);
        if (status == GPUQ_ERR_INVALID)
            error_prefix(err, "for %s %" PRId64 ": ", has_keys ? "key" : "entry",
                         has_keys ? grouping_key(&groups->grouping, entry) : entry);
        TRY(status);
    }
    return GPUQ_OK;
}

static gpuq_status answer(struct groups *groups, gpuq_error *err)
{
    struct elements *elements = &groups->query->elements;
    TRY(plan(groups, err));
    elements->walks_expected += groups->survey.first != NULL;
    TRY(pass_run(&groups->survey, NULL, err));
    if (groups->query->key != EXPR_NONE)
        TRY(grouping_find_keys(&groups->grouping, elements, err));
    TRY(begin_results(groups, err));
    if (groups->grouping.entries)
        TRY(group_table_fill(&groups->table, &groups->grouping, err));
    return add_entries(groups, err);
}

gpuq_status query_answer_in_groups(struct query *query, gpuq_error *err)
{
    struct groups groups = {.query = query,
                            .columns = {.elements = &query->elements},
                            .survey = {.elements = &query->elements}};
    gpuq_status status = answer(&groups, err);
    group_table_close(&groups.table);
    tallies_clear(&groups.columns);
    tallies_clear(&groups.survey);
    free(groups.grouping.sparse_keys);
    return status;
}

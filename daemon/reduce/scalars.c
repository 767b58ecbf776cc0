#include "daemon/engine/head_memory.h"
#include "daemon/reduce/histogram.h"
#include "daemon/reduce/pass.h"
#include "daemon/reduce/query.h"
#include "daemon/reduce/result.h"
#include "daemon/reduce/select.h"
#include "proto/common/file_io.h"

#include <stdlib.h>

static gpuq_status take_arguments(const struct query *query, struct reducer *reducer,
                                  gpuq_error *err)
{
    const expr_id ids[] = {reducer->node.b, reducer->node.c, reducer->node.d};
    for (size_t i = 0; i < COUNT_OF(ids) && ids[i] != EXPR_NONE; i++) {
        const struct number *argument;
        TRY(arithmetic_value(&query->arithmetic, ids[i], &argument, err));
        reducer->arguments[i] = number_to_double(argument);
    }
    return GPUQ_OK;
}

static gpuq_status reserve_bins(struct query *query, const struct reducer *reducer, gpuq_error *err)
{
    for (size_t i = 0; i < query->request->formula_count; i++)
        if (query->roots[i] == reducer->id)
            TRY(query_reserve_entries(query, reducer->tally->setting.histogram.bins, err));
    return GPUQ_OK;
}

/* A histogram is always a whole formula, and goes straight to its result. Its tally's counts are
 * freed at once, unless one of the later reducers, up to `end`, has the same tally. */
static gpuq_status give_histograms(const struct query *query, const struct reducer *reducer,
                                   const struct reducer *end, gpuq_error *err)
{
    struct tally *tally = reducer->tally;
    for (size_t i = 0; i < query->request->formula_count; i++) {
        if (query->roots[i] == reducer->id) {
            TRY(histogram_result(tally, &query->results[i], err));
            TRY(job_pause(query->elements.job, err));
        }
    }
    while (++reducer < end)
        if (reducer->tally == tally)
            return GPUQ_OK;
    free(tally->counts);
    tally->counts = NULL;
    return GPUQ_OK;
}

static gpuq_status run_round(struct query *query, struct reducer *reducers, size_t count,
                             struct tally_list *list, gpuq_error *err)
{
    struct job *job = query->elements.job;
    uint64_t entries_before = query->entries, selecting = 0;
    for (size_t i = 0; i < count; i++) {
        TRY(take_arguments(query, &reducers[i], err));
        TRY(reducer_plan(&reducers[i], list, err));
        if (reducers[i].node.reducer == REDUCER_HIST)
            TRY(reserve_bins(query, &reducers[i], err));
        selecting += reducer_selects(&reducers[i]);
        TRY(job_pause(job, err));
    }
    /* Besides the results: one pass's words or one tally, and two windows for each quantile. */
    uint64_t bins = query->entries - entries_before;
    uint64_t passing_words = smaller(bins, LAUNCH_MAX_WORDS) + 2 * selecting * WINDOW_BINS;
    TRY(head_memory_take(job, (bins + passing_words) * sizeof(u64), err));
    TRY(pass_run(list, NULL, err));
    for (size_t i = 0; i < count; i++)
        TRY(reducers[i].node.reducer == REDUCER_HIST
                ? give_histograms(query, &reducers[i], reducers + count, err)
                : reducer_finish(&reducers[i], &query->elements, err));
    TRY(select_finish(&query->elements, reducers, count, err));
    head_memory_give(job, passing_words * sizeof(u64));
    return GPUQ_OK;
}

gpuq_status query_answer_whole(struct query *query, gpuq_error *err)
{
    struct reducer *first = query->arithmetic.reducers;
    const struct reducer *end = first + query->arithmetic.reducer_count;
    if (first < end)
        query->elements.walks_expected = end[-1].round;
    for (size_t count = 0; first < end; first += count) {
        for (count = 1; first + count < end && first[count].round == first->round;)
            count++;
        struct tally_list list = {.elements = &query->elements};
        gpuq_status status = run_round(query, first, count, &list, err);
        tallies_clear(&list);
        TRY(status);
    }
    for (size_t i = 0; i < query->request->formula_count; i++) {
        const struct number *value;
        if (query->results[i].kind == GPUQ_HISTOGRAM)
            continue;
        TRY(job_pause(query->elements.job, err));
        TRY(arithmetic_value(&query->arithmetic, query->roots[i], &value, err));
        TRY(result_set_scalar(&query->results[i], value, err));
    }
    return GPUQ_OK;
}

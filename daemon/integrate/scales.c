#include "daemon/integrate/scales.h"

#include "daemon/integrate/outputs/logarithm.h"

#include <stdlib.h>
#include <string.h>

/* Derived: exp of so much costs 5 of the formula's bits, and is far from overflow at 709. */
#define SCALE_SLACK 32.0

enum {
    SURE_HALVINGS = 1 /* so that five items are surveyed at least */
};

struct ranked_item {
    double key;
    uint32_t index;
};

struct scale_search {
    struct integral *integral;
    struct analysis *analysis;
    uint32_t slot;
    const struct sweep_values *swept;
    struct ranked_item *order;
    double *scales;
};

static double *scale_at(const struct scale_search *search, size_t rank)
{
    return &search->scales[search->order[rank].index];
}

static gpuq_status survey_item(const struct scale_search *search, size_t rank, gpuq_error *err)
{
    struct integral *integral = search->integral;
    sweep_values_get(search->swept, search->swept->first + search->order[rank].index,
                     integral->parameters);
    integral->parameters[search->slot] = 0;
    analysis_forget_item(search->analysis);
    if (integral_update_limits(integral))
        TRY(logarithm_find_scale(search->analysis, search->slot, err));
    analysis_forget_item(search->analysis);
    *scale_at(search, rank) = integral->parameters[search->slot];
    return GPUQ_OK;
}

static double on_parabola(const struct scale_search *search, const size_t *knots, size_t rank)
{
    double sum = 0;
    for (int i = 0; i < 3; i++) {
        double term = *scale_at(search, knots[i]);
        for (int k = 0; k < 3; k++)
            if (k != i)
                term *= ((double)rank - (double)knots[k]) / ((double)knots[i] - (double)knots[k]);
        sum += term;
    }
    return round(sum);
}

/* Between two ranks that have their scales. */
static gpuq_status fill_between(const struct scale_search *search, size_t low, size_t high,
                                unsigned depth, gpuq_error *err)
{
    if (high - low < 2)
        return GPUQ_OK;
    const size_t middle = low + (high - low) / 2, knots[] = {low, middle, high};
    TRY(survey_item(search, middle, err));
    double share = (double)(middle - low) / (double)(high - low);
    double on_chord = (1 - share) * *scale_at(search, low) + share * *scale_at(search, high);
    if (depth < SURE_HALVINGS || fabs(*scale_at(search, middle) - on_chord) > SCALE_SLACK) {
        TRY(fill_between(search, low, middle, depth + 1, err));
        return fill_between(search, middle, high, depth + 1, err);
    }
    for (size_t rank = low + 1; rank < high; rank++)
        if (rank != middle)
            *scale_at(search, rank) = on_parabola(search, knots, rank);
    return GPUQ_OK;
}

static int by_key(const void *first, const void *second)
{
    const struct ranked_item *a = first, *b = second;
    return a->key != b->key ? (a->key < b->key ? -1 : 1) : a->index < b->index ? -1 : 1;
}

/* The values of one streamed parameter may come in any order. */
gpuq_status scales_find(struct integral *integral, struct analysis *analysis, uint32_t slot,
                        const struct sweep_values *swept, size_t count, double *scales,
                        gpuq_error *err)
{
    struct scale_search search = {integral, analysis, slot, swept, .scales = scales};
    if (!(search.order = malloc(count * sizeof *search.order)))
        return error_no_memory(err, "a sweep");
    bool is_sorted = swept->count == 1 && swept->streamed_count == 1;
    for (uint32_t i = 0; i < count; i++)
        search.order[i] =
            (struct ranked_item){is_sorted && !isnan(swept->columns[i]) ? swept->columns[i] : 0, i};
    if (is_sorted)
        qsort(search.order, count, sizeof *search.order, by_key);
    gpuq_status status = survey_item(&search, 0, err);
    if (status == GPUQ_OK && count > 1)
        status = survey_item(&search, count - 1, err);
    if (status == GPUQ_OK)
        status = fill_between(&search, 0, count - 1, 0, err);
    free(search.order);
    return status;
}

gpuq_status scaled_values_set(struct scaled_values *scaled, const struct sweep_values *swept,
                              const double *parameters, uint32_t slot, const double *scales,
                              size_t count, gpuq_error *err)
{
    struct sweep_run *runs = scaled->values.runs;
    if (!runs && !(runs = malloc((slot + 1) * sizeof *runs)))
        return error_no_memory(err, "a sweep");
    scaled->values = *swept;
    scaled->values.runs = runs;
    scaled->values.count = slot + 1;
    memcpy(runs, swept->runs, swept->count * sizeof *runs);
    for (size_t i = swept->count; i < slot; i++)
        runs[i] = (struct sweep_run){.first = parameters[i], .count = 1, .stride = 1, .column = -1};
    runs[slot] =
        (struct sweep_run){.count = swept->items, .column = (i64)scaled->values.streamed_count++};
    memcpy(swept->columns + swept->streamed_count * swept->capacity, scales,
           count * sizeof *scales);
    return GPUQ_OK;
}

void scaled_values_release(struct scaled_values *scaled)
{
    free(scaled->values.runs);
}

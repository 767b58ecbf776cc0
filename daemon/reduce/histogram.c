#include "daemon/reduce/histogram.h"

#include <stdlib.h>

static double edge_of(const struct histogram_setting *setting, u32 i)
{
    return i == setting->bins ? setting->last_edge : HISTOGRAM_EDGE(setting, i);
}

static gpuq_status place_edges(struct histogram_setting *setting, double low, double high,
                               double bins, gpuq_error *err)
{
    if (!(isfinite(low) && isfinite(high) && low < high))
        return error_set(err, GPUQ_ERR_INVALID,
                         "hist needs finite limits with the lower first, not %.17g and %.17g", low,
                         high);
    if (!(bins >= 1 && bins == floor(bins)))
        return error_set(err, GPUQ_ERR_INVALID,
                         "hist needs a whole number of bins, 1 or more, not %.17g", bins);
    if (bins > MAX_ENTRIES)
        return error_set(err, GPUQ_ERR_LIMIT, "hist takes %d bins at most, not %.17g", MAX_ENTRIES,
                         bins);
    setting->unit = isinf(high - low) ? 2 : high - low < 0x1p-1000 ? 0x1p-200 : 1;
    setting->origin = low / setting->unit;
    setting->step = (high / setting->unit - setting->origin) / bins;
    setting->last_edge = high;
    setting->bins = (u32)bins;
    /* A value's place and the edges come from a few operations on numbers no larger than twice the
     * limits. Half a bin leaves every value in doubt. */
    double doubt = setting->unit == 1 ? fmax(-low, high) / setting->step * 0x1p-48 : 0.5;
    setting->doubt = 2 + (u32)ldexp(fmin(doubt, 0.5), BIN_FRACTION_BITS);
    for (u32 i = 0; i < setting->bins; i++)
        if (edge_of(setting, i) >= edge_of(setting, i + 1))
            return error_set(err, GPUQ_ERR_INVALID,
                             "there are too few doubles from %.17g to %.17g for %.0f bins", low,
                             high, bins);
    return GPUQ_OK;
}

gpuq_status histogram_plan(struct reducer *reducer, struct tally_list *list, gpuq_error *err)
{
    union tally_setting setting = {0};
    const double *arguments = reducer->arguments;
    TRY(place_edges(&setting.histogram, arguments[0], arguments[1], arguments[2], err));
    size_t counters = HISTOGRAM_FIRST_BIN + (size_t)setting.histogram.bins;
    setting.histogram.in_scratch =
        counters * sizeof(u32) + sizeof(u64) <= walk_scratch_limit(list->elements);
    return tallies_add(list, (struct tally_request){TALLY_HISTOGRAM, reducer->node.a, 0, &setting},
                       &reducer->tally, err);
}

gpuq_status histogram_result(const struct tally *tally, struct reduce_result *result,
                             gpuq_error *err)
{
    const struct histogram_setting *setting = &tally->setting.histogram;
    result->kind = GPUQ_HISTOGRAM;
    result->is_integer = true;
    result->integers = calloc(setting->bins, sizeof *result->integers);
    result->histogram = malloc(sizeof *setting);
    if (!result->integers || !result->histogram)
        return error_no_memory(err, "a histogram");
    result->count = setting->bins;
    memcpy(result->integers, tally->counts + HISTOGRAM_FIRST_BIN, setting->bins * sizeof(u64));
    *result->histogram = *setting;
    result->below = tally->counts[HISTOGRAM_BELOW];
    result->above = tally->counts[HISTOGRAM_ABOVE];
    result->nans = tally->counts[HISTOGRAM_NANS];
    return GPUQ_OK;
}

void reduce_result_edges(const struct reduce_result *result, size_t first, size_t count,
                         double *edges)
{
    for (size_t i = 0; i < count; i++)
        edges[i] = edge_of(result->histogram, (u32)(first + i));
}

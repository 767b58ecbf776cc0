#include "daemon/integrate/batcher.h"

#include "daemon/request/names.h"

gpuq_status batcher_note_lateness(struct batcher *b, gpuq_status status)
{
    if (status != GPUQ_ERR_TIMEOUT || !(b->request->sweep_count || b->has_value))
        return status;
    b->is_late = true;
    return GPUQ_OK;
}

void batcher_report(const struct batcher *b)
{
    if (!b->is_late && (b->request->sweep_count || b->outputs->shape.is_vector))
        job_progress(b->outputs->job,
                     &(struct progress){b->items_done / (double)b->items, NAN, NAN,
                                        b->answer->estimate.evaluations + b->tiered.evaluations});
}

gpuq_status batcher_load(struct batcher *b, size_t first, size_t count, gpuq_error *err)
{
    const struct integral *whole = b->outputs->whole;
    uint64_t item = b->window.first + first;
    if (b->loaded == item)
        return GPUQ_OK;
    TRY(sweep_values_load(b->outputs->job, &b->values, item, count, err));
    for (size_t i = 0; names_has_swept_subscripts(whole->names) && i < count; i++) {
        sweep_values_get(&b->values, item + i, whole->parameters);
        TRY(names_check_subscripts(whole->names, err));
    }
    b->loaded = item;
    return GPUQ_OK;
}

#include "daemon/reduce/grouping.h"

#include "daemon/engine/head_memory.h"
#include "daemon/reduce/merge.h"
#include "daemon/reduce/pass.h"
#include "daemon/reduce/reducer.h"

#include <stdlib.h>

/* So many entries cost too little to be worth finding the keys that occur. */
enum {
    FEW_ENTRIES = 4096
};

gpuq_status grouping_along_axis(struct grouping *grouping, const struct elements *elements,
                                int axis, gpuq_error *err)
{
    int dims = (int)elements->dims;
    if (axis < -dims || axis >= dims)
        return error_set(err, GPUQ_ERR_INVALID, "there is no axis %d in %d dimension%s", axis, dims,
                         dims == 1 ? "" : "s");
    unsigned reduced = (unsigned)(axis < 0 ? axis + dims : axis);
    *grouping =
        (struct grouping){.most_elements = elements->shape[reduced], .stride = 1, .key = EXPR_NONE};
    double entries = 1;
    for (unsigned i = 0; i < elements->dims; i++) {
        if (i == reduced)
            continue;
        grouping->shape[grouping->dims++] = elements->shape[i];
        grouping->stride *= i > reduced ? elements->shape[i] : 1;
        entries = elements->shape[i] ? entries * (double)elements->shape[i] : 0;
    }
    if (entries > MAX_ENTRIES)
        return error_set(err, GPUQ_ERR_LIMIT,
                         "reducing along axis %d leaves %.0f entries, but a result has %d at most",
                         axis, entries, MAX_ENTRIES);
    grouping->entries = (uint32_t)entries;
    return GPUQ_OK;
}

gpuq_status grouping_plan_keys(struct grouping *grouping, expr_id key, struct tally_list *survey,
                               gpuq_error *err)
{
    *grouping = (struct grouping){.key = key};
    TRY(tallies_add(survey, (struct tally_request){TALLY_COUNT, EXPR_NONE, 0, NULL},
                    &grouping->rows, err));
    TRY(tallies_add(survey, (struct tally_request){TALLY_COUNT, key, TALLY_FRACTIONS, NULL},
                    &grouping->fractions, err));
    TRY(tallies_add(survey, (struct tally_request){TALLY_EXTREME, key, TALLY_LEAST, NULL},
                    &grouping->least, err));
    return tallies_add(survey, (struct tally_request){TALLY_EXTREME, key, 0, NULL},
                       &grouping->greatest, err);
}

/* ---- Sparse keys ---- */

struct key_search {
    struct elements *elements;
    struct key_set_setting setting;
    struct buffer *sets;
    u64 *keys; /* less the least; with room for as many again, to sort in */
    size_t key_count;
};

static gpuq_status too_many_keys(gpuq_error *err)
{
    return error_set(err, GPUQ_ERR_LIMIT, "--by gives more than %d keys, the most of a result",
                     MAX_ENTRIES);
}

/* A counting sort on each byte in turn. A million keys take qsort too long for one turn. */
static gpuq_status sort_keys(struct key_search *search, gpuq_error *err)
{
    u64 *from = search->keys, *to = search->keys + search->key_count;
    for (unsigned shift = 0; shift < 64; shift += 8) {
        size_t starts[257] = {0};
        for (size_t i = 0; i < search->key_count; i++)
            starts[(from[i] >> shift & 0xff) + 1]++;
        for (size_t byte = 1; byte < COUNT_OF(starts); byte++)
            starts[byte] += starts[byte - 1];
        for (size_t i = 0; i < search->key_count; i++)
            to[starts[from[i] >> shift & 0xff]++] = from[i];
        u64 *sorted = to;
        to = from;
        from = sorted;
        TRY(job_pause(search->elements->job, err));
    }
    return GPUQ_OK;
}

static gpuq_status list_keys(struct key_search *search, unsigned holder, gpuq_error *err)
{
    struct job *job = search->elements->job;
    struct place merged;
    TRY(merge_workers(job, search->sets, holder, 1 + (uint64_t)search->setting.most_keys,
                      (struct merge_args){.key_set = search->setting}, &merged, err));
    u64 listed;
    TRY(pool_read(job, merged, &listed, sizeof listed, err));
    if (listed >= search->setting.most_keys)
        return too_many_keys(err);

    const size_t count = 1 + listed; /* the sets leave out the least */
    TRY(head_memory_take(job, 2 * count * sizeof(u64), err));
    if (!(search->keys = calloc(2 * count, sizeof(u64))))
        return error_no_memory(err, "the keys of --by");
    search->key_count = count;
    merged.offset += sizeof listed;
    TRY(pool_read(job, merged, search->keys + 1, listed * sizeof(u64), err));
    return sort_keys(search, err);
}

static gpuq_status search_keys(struct key_search *search, expr_id key, gpuq_error *err)
{
    struct job *job = search->elements->job;
    unsigned holder = elements_holder(search->elements, &key, 1);
    uint64_t words = 1 + search->setting.most_keys + ((uint64_t)1 << search->setting.slot_bits);
    TRY(pool_alloc_on(job, holder, words * sizeof(u64), &search->sets, err));
    TRY(pool_zero(job, search->sets, err));

    struct tally_list list = {.elements = search->elements};
    union tally_setting setting = {.key_set = search->setting};
    struct tally *tally;
    gpuq_status status =
        tallies_add(&list, (struct tally_request){TALLY_KEY_SET, key, 0, &setting}, &tally, err);
    if (status == GPUQ_OK)
        status = pass_run(&list, search->sets, err);
    tallies_clear(&list);
    return status == GPUQ_OK ? list_keys(search, holder, err) : status;
}

static gpuq_status find_sparse_keys(struct grouping *grouping, struct elements *elements,
                                    gpuq_error *err)
{
    uint64_t rows = grouping->rows->count;
    struct key_search search = {
        .elements = elements,
        .setting = {.least = (u64)grouping->least_key,
                    .slot_bits = 1,
                    .most_keys = rows < MAX_ENTRIES ? (u32)rows : MAX_ENTRIES}};
    while (1U << search.setting.slot_bits < 2 * search.setting.most_keys)
        search.setting.slot_bits++;

    elements->walks_expected++;
    gpuq_status status = search_keys(&search, grouping->key, err);
    grouping->sparse_keys = (int64_t *)search.keys;
    for (size_t i = 0; status == GPUQ_OK && i < search.key_count; i++)
        grouping->sparse_keys[i] = (int64_t)((u64)grouping->sparse_keys[i] + search.setting.least);
    grouping->entries = (uint32_t)search.key_count;
    pool_free(search.sets);
    return status;
}

/* ---- Keys ---- */

static gpuq_status read_key(const struct tally *extreme, int64_t *key, gpuq_error *err)
{
    if (!number_is_finite(&extreme->number) || !dyadic_to_int64(&extreme->number.exact, key))
        return error_set(err, GPUQ_ERR_INVALID, "the keys of --by must fit int64, but one is %.17g",
                         number_to_double(&extreme->number));
    return GPUQ_OK;
}

gpuq_status grouping_find_keys(struct grouping *grouping, struct elements *elements,
                               gpuq_error *err)
{
    uint64_t rows = grouping->most_elements = grouping->rows->count;
    if (!rows)
        return GPUQ_OK;
    if (grouping->fractions->count)
        return error_set(err, GPUQ_ERR_INVALID, "the keys of --by must be whole numbers, but %s",
                         number_is_finite(&grouping->least->number)
                             ? "some have a fraction; floor(k) or round(k) makes them whole"
                             : "some are not finite; --where can leave them out");
    int64_t greatest;
    TRY(read_key(grouping->least, &grouping->least_key, err));
    TRY(read_key(grouping->greatest, &greatest, err));
    u64 span = (u64)greatest - (u64)grouping->least_key;
    if (span >= MAX_ENTRIES || (span >= FEW_ENTRIES && span / 4 >= rows))
        return find_sparse_keys(grouping, elements, err);
    grouping->entries = (uint32_t)span + 1;
    return GPUQ_OK;
}

int64_t grouping_key(const struct grouping *grouping, uint32_t entry)
{
    return grouping->sparse_keys ? grouping->sparse_keys[entry] : grouping->least_key + entry;
}

#include "daemon/reduce/merge.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    SLICE_WORDS = 4 << 20,
    WORD_COST = 30,
};

struct merger {
    struct job *job;
    unsigned workers;
    struct buffer *buffers[2]; /* the workers' own words, and a slice that comes in */
    struct merge_args args;
    struct kernel *kernel;
    uint64_t *for_each_worker; /* and one more */
    struct pool_move *moves;
};

/* Every worker at a multiple of twice the distance takes in the slice of the one so far after. */
static gpuq_status merge_slice(struct merger *merger, unsigned distance, gpuq_error *err)
{
    const struct merge_args *args = &merger->args;
    uint64_t *starts = merger->for_each_worker;
    uint64_t tiles = (args->word_count + MERGE_TILE_WORDS - 1) / MERGE_TILE_WORDS;
    size_t pairs = 0;
    starts[0] = 0;
    for (unsigned worker = 0; worker < merger->workers; worker++) {
        if (worker % (2 * distance) == 0 && worker + distance < merger->workers)
            merger->moves[pairs++] = (struct pool_move){
                {merger->buffers[1], worker, 0},
                {merger->buffers[WORK_BUFFER], worker + distance, args->first_word * sizeof(u64)},
                args->word_count * sizeof(u64)};
        starts[worker + 1] = pairs * tiles;
    }
    TRY(pool_exchange(merger->job, merger->moves, pairs, err));
    const struct launch launch = {.kernel = merger->kernel,
                                  .args = args,
                                  .args_size = sizeof *args,
                                  .buffers = merger->buffers,
                                  .buffer_count = COUNT_OF(merger->buffers),
                                  .tiles = pairs * tiles,
                                  .tile_starts = starts,
                                  .tile_cost = MERGE_TILE_WORDS * WORD_COST};
    return pool_launch(merger->job, &launch, err);
}

static gpuq_status merge_all(struct merger *merger, uint64_t words, gpuq_error *err)
{
    struct merge_args *args = &merger->args;
    for (unsigned worker = 0; worker + 1 < merger->workers; worker += 2)
        merger->for_each_worker[worker] = MIN(words, SLICE_WORDS) * sizeof(u64);
    struct kernel *kernel;
    struct buffer *incoming;
    TRY(pool_kernel(merger->job, &(struct kernel_recipe){.file = "daemon/reduce/merge.cu"}, &kernel,
                    err));
    TRY(pool_alloc(merger->job, merger->for_each_worker, &incoming, err));
    merger->kernel = kernel;
    merger->buffers[1] = incoming;
    for (unsigned distance = 1; distance < merger->workers; distance *= 2)
        for (args->first_word = 0; args->first_word < words; args->first_word += SLICE_WORDS) {
            args->word_count = MIN(words - args->first_word, SLICE_WORDS);
            TRY(merge_slice(merger, distance, err));
        }
    return GPUQ_OK;
}

gpuq_status merge_workers(struct job *job, struct buffer *buffer, unsigned holder, uint64_t words,
                          struct merge_args args, struct place *merged, gpuq_error *err)
{
    *merged = (struct place){buffer, holder == POOL_ALL_WORKERS ? 0 : holder, 0};
    if (holder != POOL_ALL_WORKERS)
        return GPUQ_OK;
    struct merger merger = {job, pool_of(job)->workers, {[WORK_BUFFER] = buffer}, .args = args};
    merger.for_each_worker = calloc(merger.workers + 1, sizeof *merger.for_each_worker);
    merger.moves = calloc(merger.workers, sizeof *merger.moves);
    gpuq_status status = merger.for_each_worker && merger.moves
                             ? merge_all(&merger, words, err)
                             : error_no_memory(err, "a list of workers");
    pool_free(merger.buffers[1]);
    free(merger.for_each_worker);
    free(merger.moves);
    return status;
}

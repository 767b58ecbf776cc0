/* Merges a slice of another worker's table of groups, which lies in buffer 1, into this one's. */
#include "daemon/device/kernel.cuh"

#include "daemon/reduce/reduce_args.cuh"

KERNEL(struct merge_args)
{
    u64 *own = (u64 *)frame->buffers[WORK_BUFFER] + args->first_word;
    const u64 *other = (const u64 *)frame->buffers[1];
    FOR_TILES (tile) {
        u64 first = tile * MERGE_TILE_WORDS, end = first + MERGE_TILE_WORDS;
        for (u64 i = first + team_rank(); i < end && i < args->word_count; i += TEAM)
            own[i] = combine_word(table_word_is_sum(&args->table, args->first_word + i), own[i],
                                  other[i]);
    }
}

/* Merges a slice of another worker's words, which lies in buffer 1, into this one's. */
#define BUILT_FOR_TEAMS 256

#include "daemon/device/kernel.cuh"

#include "daemon/reduce/key_set.cuh"

KERNEL(struct merge_args)
{
    u64 *own = (u64 *)frame->buffers[WORK_BUFFER];
    const u64 *other = (const u64 *)frame->buffers[1];
    FOR_TILES (tile) {
        u64 first = (tile - frame->base_tile) * MERGE_TILE_WORDS, end = first + MERGE_TILE_WORDS;
        for (u64 i = first + team_rank(); i < end && i < args->word_count; i += TEAM) {
            u64 at = args->first_word + i;
            if (!args->key_set.slot_bits)
                own[at] = combine_word(table_word_is_sum(&args->table, at), own[at], other[i]);
            else if (at > 0 && other[i])
                key_set_insert(own, &args->key_set, other[i]);
        }
    }
}

/* Each worker's one tile fills the words with that worker's pattern, for the allreduce to add. */
#define BUILT_FOR_TEAMS 256

#include "daemon/device/kernel.cuh"
#include "daemon/doctor/pattern.cuh"

KERNEL(struct pattern_args)
{
    FOR_TILES (tile)
        for (u64 place = (u64)team_rank(); place < args->words; place += TEAM)
            frame->words[place] = pattern_word(tile, place);
}

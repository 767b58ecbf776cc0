/* A tally gathers one thing about one value in a pass over the elements. A kind K defines
 *
 *   struct K_tally                        a thread's state
 *   K_begin(&state, site)                 the whole team
 *   K_add(&state, site, &value)
 *   K_end(&state, site)                   the whole team; the result goes to the launch's words
 *
 * pass.c says which words each kind takes, and reads them. */
#ifndef GPUQ_REDUCE_TALLY_CUH
#define GPUQ_REDUCE_TALLY_CUH

#include "daemon/device/atomics.cuh"
#include "daemon/reduce/elements.cuh"

/* In the compiled form the parts and flags are constants, so branches on them cost nothing. */
struct tally_site {
    int parts, flags;
    const struct frame *frame;
    const union tally_setting *setting;
    u64 *sums, *maxima;
    u64 *scratch; /* TEAM_SHARED */
};

/* A team's own counts, which are 32 bits wide. The whole team calls these. */
DEVICE void clear_counts(u64 *scratch, u32 count)
{
    for (u32 i = team_rank(); i < count; i += TEAM)
        ((half_word *)scratch)[i] = 0;
    team_sync();
}

DEVICE void publish_counts(const u64 *scratch, u32 count, u64 *words)
{
    team_sync();
    for (u32 i = team_rank(); i < count; i += TEAM) {
        u32 amount = ((const half_word *)scratch)[i];
        if (amount)
            atomic_add(words + i, amount);
    }
}

#endif

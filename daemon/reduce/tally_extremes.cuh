/* Minima and maxima, and the span of bits that a value uses. */
#ifndef GPUQ_REDUCE_TALLY_EXTREMES_CUH
#define GPUQ_REDUCE_TALLY_EXTREMES_CUH

#include "daemon/reduce/tally.cuh"

/* The greatest list of keys: one for each part, and then the complement of the index if asked. */
struct extreme_tally {
    uword keys[RECORD_KEYS];
};

DEVICE int extreme_key_count(struct tally_site site)
{
    return site.parts + (site.flags & TALLY_INDEXED ? 1 : 0);
}

DEVICE void extreme_begin(struct extreme_tally *tally, struct tally_site site)
{
    UNROLL
    for (int i = 0; i < RECORD_KEYS; i++)
        tally->keys[i] = uword_splat(0);
}

DEVICE void extreme_add(struct extreme_tally *tally, struct tally_site site,
                        const struct value *value)
{
    uword keys[RECORD_KEYS];
    UNROLL
    for (int i = 0; i < site.parts; i++) {
        /* Zeros of either sign tie for the first index. */
        real part = site.flags & TALLY_INDEXED ? value->parts[i] + 0.0 : value->parts[i];
        keys[i] = extreme_key(part, site.flags);
    }
    keys[site.parts] = ~value->index;

    mask better = no_lanes();
    UNROLL
    for (int i = extreme_key_count(site) - 1; i >= 0; i--)
        better = (keys[i] > tally->keys[i]) | (better & (keys[i] == tally->keys[i]));
    better = better & value->kept;
    UNROLL
    for (int i = 0; i < extreme_key_count(site); i++)
        tally->keys[i] = uword_choose(better, keys[i], tally->keys[i]);
}

/* No atomic operation is as wide as a record, so it has a version, which is odd while a team
 * writes. Most teams only read it, and find that they have nothing better. */
DEVICE void offer_record(u64 *record, const u64 *keys, int count)
{
    for (;;) {
        u64 version = atomic_read(record);
        memory_fence();
        int better = 0;
        UNROLL
        for (int i = count - 1; i >= 0; i--) {
            u64 held = atomic_read(record + 1 + i);
            better = keys[i] > held || (better && keys[i] == held);
        }
        memory_fence();
        if (version & 1 || atomic_read(record) != version)
            continue;
        if (!better)
            return;
        if (atomic_replace(record, version, version + 1) != version)
            continue;
        memory_fence();
        UNROLL
        for (int i = 0; i < count; i++)
            atomic_write(record + 1 + i, keys[i]);
        memory_fence();
        atomic_write(record, version + 2);
        return;
    }
}

DEVICE void extreme_end(struct extreme_tally *tally, struct tally_site site)
{
    if (extreme_key_count(site) == 1) {
        publish_greatest(site.maxima, tally->keys[0]);
        return;
    }
    u64 best[RECORD_KEYS];
    mask in_the_running = mask_not(no_lanes());
    UNROLL
    for (int i = 0; i < extreme_key_count(site); i++) {
        best[i] = team_greatest(uword_choose(in_the_running, tally->keys[i], uword_splat(0)));
        in_the_running = in_the_running & (tally->keys[i] == best[i]);
    }
    if (team_rank() == 0)
        offer_record(site.sums + site.frame->worker * RECORD_WORDS, best, extreme_key_count(site));
}

/* The greatest finite size, and the least bit that is set in any value, both as doubles' bits. */
struct span_tally {
    uword seen[SEEN_WORDS];
};

DEVICE void span_begin(struct span_tally *tally, struct tally_site site)
{
    UNROLL
    for (int i = 0; i < SEEN_WORDS; i++)
        tally->seen[i] = uword_splat(0);
}

DEVICE void span_add(struct span_tally *tally, struct tally_site site, const struct value *value)
{
    const uword none = uword_splat(0);
    UNROLL
    for (int i = 0; i < site.parts; i++) {
        real size = real_abs(choose(value->kept, value->parts[i], splat(0)));
        uword bits = real_bits(size);
        real least_bit = choose(bits << 12 == 0, size, size - bits_real(bits & (bits - 1)));
        mask counts = is_finite(size) & (size != 0);
        uword seen[SEEN_WORDS] = {uword_choose(counts, bits, none),
                                  uword_choose(counts, ~real_bits(least_bit), none),
                                  uword_choose(is_finite(size), none, uword_splat(1))};
        UNROLL
        for (int j = 0; j < SEEN_WORDS; j++)
            tally->seen[j] = uword_max(tally->seen[j], seen[j]);
    }
}

DEVICE void span_end(struct span_tally *tally, struct tally_site site)
{
    UNROLL
    for (int i = 0; i < SEEN_WORDS; i++)
        publish_greatest(site.maxima + i, tally->seen[i]);
}

#endif

/* A window of radix selection, and the set of keys for --by. */
#ifndef GPUQ_REDUCE_TALLY_KEYS_CUH
#define GPUQ_REDUCE_TALLY_KEYS_CUH

#include "daemon/reduce/tally.cuh"

#include "daemon/reduce/key_set.cuh"

struct window_tally {
    uword greatest, least; /* as in SEEN_GREATEST and SEEN_LEAST, of keys less the window's low */
};

DEVICE void window_begin(struct window_tally *tally, struct tally_site site)
{
    tally->greatest = tally->least = uword_splat(0);
    if (!site.setting->window.list_size)
        clear_counts(site.scratch, WINDOW_BINS);
}

OUTLINED void list_key(u64 *list, u32 size, u64 key)
{
    u64 position = atomic_add(list, 1);
    if (position < size)
        list[1 + position] = key;
}

DEVICE void window_add(struct window_tally *tally, struct tally_site site,
                       const struct value *value)
{
    const struct window_setting *window = &site.setting->window;
    mask inside = value->kept;
    real part = value->parts[0];
    UNROLL
    for (int i = 1; i < site.parts; i++)
        if (i <= window->part) {
            inside = inside & (part == window->prefix[i - 1]);
            part = value->parts[i];
        }
    uword offset = order_key(part) - window->low;
    inside = inside & (offset <= window->span);
    if (!any_lane(inside))
        return;

    tally->greatest = uword_choose(inside & (offset > tally->greatest), offset, tally->greatest);
    tally->least = uword_choose(inside & (~offset > tally->least), ~offset, tally->least);
    FOR_LANES (lane) {
        if (!LANE(inside, lane))
            continue;
        if (window->list_size)
            list_key((u64 *)site.frame->buffers[WORK_BUFFER] + window->list_at, window->list_size,
                     LANE(offset, lane));
        else
            team_add_half((half_word *)site.scratch + (u32)(LANE(offset, lane) >> window->shift),
                          1);
    }
}

DEVICE void window_end(struct window_tally *tally, struct tally_site site)
{
    if (site.setting->window.list_size)
        return;
    publish_counts(site.scratch, WINDOW_BINS, site.sums);
    publish_greatest(site.maxima + SEEN_GREATEST, tally->greatest);
    publish_greatest(site.maxima + SEEN_LEAST, tally->least);
}

struct key_set_tally {
    u64 *set;
};

DEVICE void key_set_begin(struct key_set_tally *tally, struct tally_site site)
{
    tally->set = (u64 *)site.frame->buffers[WORK_BUFFER];
}

DEVICE void key_set_add(struct key_set_tally *tally, struct tally_site site,
                        const struct value *value)
{
    uword key = value->low_bits - site.setting->key_set.least;
    FOR_LANES (lane)
        if (LANE(value->kept, lane) && LANE(key, lane))
            key_set_insert(tally->set, &site.setting->key_set, LANE(key, lane));
}

DEVICE void key_set_end(struct key_set_tally *tally, struct tally_site site)
{
}

#endif

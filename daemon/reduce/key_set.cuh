/* A set of keys other than 0: see key_set_setting. Its list spares the host reading the slots. */
#ifndef GPUQ_REDUCE_KEY_SET_CUH
#define GPUQ_REDUCE_KEY_SET_CUH

#include "daemon/device/atomics.cuh"
#include "daemon/reduce/reduce_args.cuh"

DEVICE void key_set_insert(u64 *set, const struct key_set_setting *setting, u64 key)
{
    const u64 golden_ratio = 0x9e3779b97f4a7c15ULL;
    u64 mixed = key * golden_ratio;
    u64 slot = (mixed ^ mixed >> 32) * golden_ratio >> (64 - setting->slot_bits);
    u64 *list = set + 1, *slots = list + setting->most_keys;
    for (;; slot = (slot + 1) & ((1ULL << setting->slot_bits) - 1)) {
        u64 held = atomic_read(slots + slot);
        if (held == key || atomic_read(set) > setting->most_keys)
            return;
        if (!held)
            held = atomic_replace(slots + slot, 0, key);
        if (!held) {
            u64 position = atomic_add(set, 1);
            if (position < setting->most_keys)
                list[position] = key;
        }
        if (!held || held == key)
            return;
    }
}

#endif

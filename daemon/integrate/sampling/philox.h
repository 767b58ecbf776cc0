/* Philox4x32-10, the counter-based generator of Salmon, Moraes, Dror and Shaw, "Parallel random
 * numbers: as easy as 1, 2, 3" (2011). */
#ifndef GPUQ_INTEGRATE_SAMPLING_PHILOX_H
#define GPUQ_INTEGRATE_SAMPLING_PHILOX_H

#include <stdint.h>

struct philox_block {
    uint32_t words[4];
};

static inline struct philox_block philox(struct philox_block counter, uint64_t key)
{
    uint32_t low_key = (uint32_t)key, high_key = (uint32_t)(key >> 32);
    for (int round = 0; round < 10; round++) {
        const uint32_t *c = counter.words;
        uint64_t first = UINT64_C(0xd2511f53) * c[0], second = UINT64_C(0xcd9e8d57) * c[2];
        counter =
            (struct philox_block){{(uint32_t)(second >> 32) ^ c[1] ^ low_key, (uint32_t)second,
                                   (uint32_t)(first >> 32) ^ c[3] ^ high_key, (uint32_t)first}};
        low_key += 0x9e3779b9U;
        high_key += 0xbb67ae85U;
    }
    return counter;
}

#endif

/* What the driver gives a kernel's threads. Both C and C++ include it. */
#ifndef GPUQ_TESTS_STANDIN_BLOCK_H
#define GPUQ_TESTS_STANDIN_BLOCK_H

struct cuda_index {
    unsigned x;
};

struct cuda_block {
    struct cuda_index thread, index, threads, blocks;
    char *shared;
    /* These return once all the threads of the block, or of the warp, have called them. */
    int (*sync_block)(int vote);                                        /* whether any voted */
    const unsigned long long *(*sync_warp)(unsigned long long offered); /* each lane's offer */
    void (*trap)(void);
    unsigned long long (*now_ns)(void);
};

typedef void kernel_entry(const struct cuda_block *block, void **arguments);

#endif

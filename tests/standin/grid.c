/* Blocks run one after another, and a block's threads are fibers that change over at barriers.
 * There are thousands of changes in the least of kernels, so they avoid swapcontext's system call.
 */
#include "tests/standin/standin.h"

#include "proto/common/clock.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

enum {
    WARP = 32,
    MAX_THREADS = 1024,
    MAX_SHARED_BYTES = 256 << 10,
    STACK_BYTES = 512 << 10,
    GUARD_BYTES = 64 << 10,
    CACHE_LINE_BYTES = 64
};

typedef void *resume_point[5];

enum thread_state {
    THREAD_READY,
    THREAD_AT_WARP_BARRIER,
    THREAD_AT_BLOCK_BARRIER,
    THREAD_ENDED
};

static struct thread {
    resume_point point;
    bool exists;
    enum thread_state state;
} threads[MAX_THREADS];

static struct {
    struct cuda_block block;
    kernel_entry *entry;
    void **arguments;
    resume_point scheduler;
    unsigned long long offers[WARP], agreed_offers[WARP];
    bool vote, agreed_vote;
    CUresult fault;
} grid;

static __attribute__((noinline)) _Noreturn void jump(resume_point to)
{
    __builtin_longjmp(to, 1);
}

/* With no place to go `to`, it begins at `start`. */
static void leave(resume_point from, resume_point to, const ucontext_t *start)
{
    if (__builtin_setjmp(from))
        return;
    if (to)
        jump(to);
    setcontext(start);
}

/* Through a pointer, lest the optimiser reason that the call changes no register and no memory. */
static __typeof__(leave) *const volatile change_over = leave;

static void stop_as(enum thread_state state)
{
    struct thread *thread = &threads[grid.block.thread.x];
    thread->state = state;
    change_over(thread->point, grid.scheduler, NULL);
}

static int sync_block(int vote)
{
    grid.vote |= vote != 0;
    stop_as(THREAD_AT_BLOCK_BARRIER);
    return grid.agreed_vote;
}

static const unsigned long long *sync_warp(unsigned long long offered)
{
    grid.offers[grid.block.thread.x % WARP] = offered;
    stop_as(THREAD_AT_WARP_BARRIER);
    return grid.agreed_offers;
}

static void trap(void)
{
    grid.fault = CUDA_ERROR_LAUNCH_FAILED;
    stop_as(THREAD_ENDED);
}

static unsigned long long now_ns(void)
{
    return clock_now_ns();
}

static void run_kernels(void)
{
    for (;;) {
        grid.entry(&grid.block, grid.arguments);
        stop_as(THREAD_ENDED);
    }
}

static char *map_between_guards(size_t size)
{
    char *mapping = mmap(NULL, size + 2 * (size_t)GUARD_BYTES, PROT_NONE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (mapping == MAP_FAILED || mprotect(mapping + GUARD_BYTES, size, PROT_READ | PROT_WRITE) != 0)
        abort();
    return mapping + GUARD_BYTES;
}

static void start_thread(unsigned number)
{
    static ucontext_t start;
    if (getcontext(&start) != 0)
        abort();
    /* Stacks that all began at the same place in a page would share a few sets of the cache. */
    start.uc_stack = (stack_t){.ss_sp = map_between_guards(STACK_BYTES),
                               .ss_size = STACK_BYTES - (size_t)number * CACHE_LINE_BYTES};
    makecontext(&start, run_kernels, 0);
    threads[number].exists = true;
    change_over(grid.scheduler, NULL, &start);
}

/* Until each lane has ended or waits for the block. Says whether any waits. */
static bool run_warp(unsigned first)
{
    for (;;) {
        unsigned in_state[THREAD_ENDED + 1] = {0};
        for (unsigned number = first; number < first + WARP && !grid.fault; number++) {
            struct thread *thread = &threads[number];
            grid.block.thread.x = number;
            if (!thread->exists)
                start_thread(number);
            else if (thread->state != THREAD_ENDED)
                change_over(grid.scheduler, thread->point, NULL);
            in_state[thread->state]++;
        }
        if (grid.fault || !in_state[THREAD_AT_WARP_BARRIER])
            return in_state[THREAD_AT_BLOCK_BARRIER];
        if (in_state[THREAD_AT_WARP_BARRIER] != WARP) {
            grid.fault = CUDA_ERROR_ILLEGAL_INSTRUCTION; /* a GPU might hang, or give garbage */
            return false;
        }
        memcpy(grid.agreed_offers, grid.offers, sizeof grid.offers);
    }
}

static void run_block(void)
{
    for (unsigned number = 0; number < grid.block.threads.x; number++)
        threads[number].state = THREAD_READY;
    for (bool any_waits = true; any_waits && !grid.fault;) {
        any_waits = grid.vote = false;
        for (unsigned first = 0; first < grid.block.threads.x; first += WARP)
            any_waits |= run_warp(first);
        grid.agreed_vote = grid.vote;
    }
}

CUresult grid_run(kernel_entry *entry, void **arguments, unsigned blocks, unsigned thread_count,
                  size_t shared_bytes)
{
    static char *shared_memory;
    if (!shared_memory)
        shared_memory = map_between_guards(MAX_SHARED_BYTES);
    if (thread_count % WARP || thread_count > MAX_THREADS || shared_bytes > MAX_SHARED_BYTES)
        return CUDA_ERROR_INVALID_VALUE;
    /* At the end of its mapping, so that an overrun faults. */
    char *shared = shared_memory + (MAX_SHARED_BYTES - shared_bytes) / 16 * 16;
    grid.entry = entry;
    grid.arguments = arguments;
    grid.block = (struct cuda_block){{0},        {0},       {thread_count}, {blocks}, shared,
                                     sync_block, sync_warp, trap,           now_ns};
    for (; grid.block.index.x < blocks && !grid.fault; grid.block.index.x++) {
        memset(shared, 0xa5, shared_bytes);
        run_block();
    }
    return grid.fault;
}
